"""What became of each object between two state versions. A state does not record a move, so it is inferred."""

from collections import defaultdict
from collections.abc import Callable

from store.log.manifests import ManifestEntry

# One address and deposed key, as it was and as it is.
Change = tuple[ManifestEntry | None, ManifestEntry | None]


class Moves:
    """This pairs what left an address with what came to another, where the `id`, or else the bytes, leave no doubt."""

    def __init__(self, changed: list[Change]) -> None:
        self._origins: dict[ManifestEntry, str] = {}
        self._destinations: dict[ManifestEntry, str] = {}
        displaced = [(was, now) for was, now in changed if not (was and now and _identity(was) == _identity(now))]
        for identity in (_identity, lambda entry: entry.blob):
            left = _grouped([was for was, _ in displaced if was and was not in self._destinations], identity)
            came = _grouped([now for _, now in displaced if now and now not in self._origins], identity)
            for key, arrivals in came.items():
                if len(arrivals) == len(left[key]) == 1:
                    self._origins[arrivals[0]] = left[key][0].who.address
                    self._destinations[left[key][0]] = arrivals[0].who.address

    def describe(self, change: Change) -> dict[str, str | None]:
        was, now = change
        origin = self._origins.get(now) if now else None
        destination = self._destinations.get(was) if was else None
        if origin:
            action = "moved"
        elif now is None:
            action = "moved away" if destination else "removed"
        elif was is None or destination:
            action = "deposed" if now.who.deposed else "created"
        else:
            another = now.who.mode == "managed" and was.remote and now.remote and was.remote != now.remote
            action = "replaced" if another else "updated"
        return {"action": action, "moved_from": origin, "moved_to": destination}


def _identity(entry: ManifestEntry) -> bytes:
    return entry.remote or entry.blob


def _grouped(
    entries: list[ManifestEntry], identity: Callable[[ManifestEntry], bytes]
) -> dict[object, list[ManifestEntry]]:
    groups: dict[object, list[ManifestEntry]] = defaultdict(list)
    for entry in entries:
        if entry.who.mode == "managed":
            groups[entry.who.type, entry.who.deposed, identity(entry)].append(entry)
    return groups
