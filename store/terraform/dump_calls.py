"""Which dumps belong to one call. Names give only a millisecond and the RPC, so the content decides the rest."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from store.terraform.dumps import Dump
from store.values.equality import canonical
from store.values.model import Value, has_unknown

# Each call's files in the order that they are written, and what each is called when shown.
STAGES = {
    "PlanResourceChange": {
        "Config": "config",
        "PriorState": "prior",
        "ProposedNewState": "proposed",
        "PlannedState": "planned",
    },
    "ApplyResourceChange": {"Config": "config", "PlannedState": "planned", "PriorState": "prior", "NewState": "new"},
    "ReadResource": {"CurrentState": "current", "NewState": "new"},
    "ReadDataSource": {"Config": "config", "State": "new"},
}
_REQUEST_MILLISECONDS = 500  # The files of one request are written one straight after another.
_QUIET_MILLISECONDS = 250  # Counting alone would end a burst too early where a file was lost.
_CANDIDATES = 64  # Terraform runs 10 calls at once by default.


class _Content:
    """What a file or a call says, in a form that is quick to compare."""

    def __init__(self, values: list[Value]) -> None:
        self.text = hash(canonical(values))
        self.names = next((frozenset(value) for value in values if isinstance(value, dict)), None)
        self.leaves = {leaf for value in values for leaf in _leaves(value, ())}
        self.places = {place for place, _ in self.leaves}


@dataclass(eq=False)
class ProviderCall:
    rpc: str
    dumps: dict[str, Dump] = field(default_factory=dict)
    # Another pairing would fit the files as well.
    guessed: bool = False

    @property
    def started(self) -> int:
        return min(dump.name.millisecond for dump in self.dumps.values())

    @property
    def latest(self) -> int:
        return max(dump.name.millisecond for dump in self.dumps.values())

    @property
    def missing(self) -> list[str]:
        return [stage for stage in STAGES.get(self.rpc, {}).values() if stage not in self.dumps]


def pair_calls(dumps: Iterable[Dump]) -> list[ProviderCall]:
    """In the order that they began. A file of any other RPC stands alone."""
    calls: list[ProviderCall] = []
    staged: dict[tuple[str, str], list[Dump]] = defaultdict(list)
    for dump in sorted(dumps, key=lambda it: (it.name.millisecond, it.name.text)):
        if dump.name.field in STAGES.get(dump.name.rpc, ()):
            staged[dump.name.rpc, dump.name.field].append(dump)
        else:
            calls.append(ProviderCall(dump.name.rpc, {dump.name.field: dump}))
    for rpc, stages in STAGES.items():
        begun: list[ProviderCall] = []
        for name, stage in stages.items():
            for waiting, files in list(_bursts(begun, staged[rpc, name])):
                begun += [ProviderCall(rpc, {stage: dump}) for dump in _Burst(waiting, files).assign(stage)]
        calls += begun
    return sorted(calls, key=lambda call: call.started)


def _bursts(calls: list[ProviderCall], files: list[Dump]) -> Iterator[tuple[list[ProviderCall], list[Dump]]]:
    """Stretches of time that end in a pause, with no call waiting for this file."""
    queue = sorted(calls, key=lambda call: call.latest, reverse=True)
    waiting: list[ProviderCall] = []
    arrived: list[Dump] = []
    for dump in files:
        now = dump.name.millisecond
        pause = now - arrived[-1].name.millisecond if arrived else 0
        expired = not dump.name.response and pause > _REQUEST_MILLISECONDS
        if expired or (pause > _QUIET_MILLISECONDS and len(arrived) >= len(waiting)):
            yield waiting, arrived
            waiting, arrived = [], []
        while queue and queue[-1].latest <= now:
            call = queue.pop()
            if dump.name.response or now - call.latest <= _REQUEST_MILLISECONDS:
                waiting.append(call)
        arrived.append(dump)
    yield waiting, arrived


class _Burst:
    """Calls that overlap, and the files that they compete for."""

    def __init__(self, calls: list[ProviderCall], files: list[Dump]) -> None:
        self._files = files
        self._times = {call: call.latest for call in calls}
        self._content: dict[ProviderCall | Dump, _Content] = {dump: _Content([dump.value]) for dump in files}
        self._content |= {call: _Content([dump.value for dump in call.dumps.values()]) for call in calls}
        self._fits: dict[ProviderCall | Dump, dict[ProviderCall | Dump, int]] = defaultdict(dict)
        self._pairs: list[tuple[ProviderCall, Dump]] = []
        self._partners: dict[ProviderCall | Dump, ProviderCall | Dump] = {}
        self._calls = calls
        self._by_names: dict[frozenset[str] | None, list[ProviderCall]] = defaultdict(list)
        for call in calls:
            self._by_names[self._content[call].names].append(call)
        for dump in files:
            for call in self._candidates(dump):
                agreed, disputed = self._agreement(call, dump)
                self._fits[call][dump] = self._fits[dump][call] = agreed - disputed
                self._pairs.append((call, dump))

    def assign(self, stage: str) -> list[Dump]:
        """Give each call its file, best fits first, and return the files that are left."""
        chosen = []
        for call, dump in sorted(self._pairs, key=lambda it: (-self._fits[it[0]][it[1]], self._gap(*it))):
            if call not in self._partners and dump not in self._partners:
                self._partners[call], self._partners[dump] = dump, call
                chosen.append((call, dump))
        for call, dump in chosen:
            call.dumps[stage] = dump
            call.guessed |= self._is_leftover(call, dump) or self._has_rival(call, dump) or self._has_rival(dump, call)
        return [dump for dump in self._files if dump not in self._partners]

    def _gap(self, call: ProviderCall, dump: Dump) -> int:
        return dump.name.millisecond - self._times[call]

    def _candidates(self, dump: Dump) -> Iterator[ProviderCall]:
        """The latest calls before it that have its attribute names. A null has none, and may be any call's."""
        names = self._content[dump].names
        for calls in (self._by_names[names], self._by_names[None]) if names is not None else (self._calls,):
            end = bisect_right(calls, dump.name.millisecond, key=self._times.__getitem__)
            latest = calls[max(end - _CANDIDATES, 0) : end]
            yield from (it for it in latest if dump.name.response or self._gap(it, dump) <= _REQUEST_MILLISECONDS)

    def _is_leftover(self, call: ProviderCall, dump: Dump) -> bool:
        """Where files were lost, the best of what is left may still be another call's."""
        agreed, disputed = self._agreement(call, dump)
        rivals = (self._fits[call] | self._fits[dump]).keys() - {call, dump}
        lossy = any(rival not in self._partners for rival in rivals)
        return disputed > 0 and (lossy or (bool(rivals) and disputed > agreed))

    def _agreement(self, call: ProviderCall, dump: Dump) -> tuple[int, int]:
        ours, theirs = self._content[call], self._content[dump]
        agreed = len(ours.leaves & theirs.leaves)
        return agreed, len(ours.places & theirs.places) - agreed

    def _has_rival(self, one: ProviderCall | Dump, partner: ProviderCall | Dump) -> bool:
        """Whether a swap would fit as well, and show something else."""
        for rival, fit in self._fits[one].items():
            other = self._partners.get(rival)
            if self._alike(rival, partner) or (other and self._alike(other, one)):
                continue
            if other is None:
                if fit >= self._fits[one][partner]:
                    return True
            elif partner in self._fits[other]:
                swapped = fit + self._fits[other][partner]
                if swapped >= self._fits[one][partner] + self._fits[other][rival]:
                    return True
        return False

    def _alike(self, one: ProviderCall | Dump, other: ProviderCall | Dump) -> bool:
        return self._content[one].text == self._content[other].text


def _leaves(value: Value, place: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _leaves(member, (*place, name))
    elif (value is not None or not place) and not has_unknown(value):
        yield place, canonical(value)
