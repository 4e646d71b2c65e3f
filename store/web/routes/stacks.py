"""The routes that rename and archive stacks. Each joins the log's part to that of the watches and the alerts."""

from collections.abc import Iterable, Iterator

from store.alerts.destinations import read_destinations
from store.contract.stacks import ArchiveReceipt, RenameReceipt
from store.events.envelope import SEVERAL_STACKS
from store.events.types import FindingAccepted, FindingMuted
from store.log.columns import matches
from store.projections.tables import LIVE
from store.service.access import DAEMON, Principal
from store.service.fields import Line, OneStack, StackName
from store.service.states import lifecycle
from store.service.store import Append, Store
from store.service.tokens import active_tokens
from store.service.triage.mutes import in_force
from store.watch.scheduling.watches import drop_watch, move_watch
from store.web.routing import TAKES, endpoint


class Rename(OneStack, frozen=True, kw_only=True):
    to: StackName


class Archive(OneStack, frozen=True, kw_only=True):
    reason: Line = ""


def rename_stack(store: Store, by: Principal, wanted: Rename) -> RenameReceipt:
    old, new = by.stack(wanted.stack), by.stack(wanted.to)

    def command(append: Append) -> tuple[bool, bool]:
        return lifecycle.rename(append, by, old, new).backend, move_watch(append, old, new)

    is_backend, was_watched = store.writer.run(command)
    notes = [f"It is watched. Its checks stop until its watch entry says {new}."] * was_watched
    return RenameReceipt(stack=new, backend=is_backend, left_behind=[*notes, *_left_behind(store, by, old, new)])


def archive_stack(store: Store, by: Principal, wanted: Archive) -> ArchiveReceipt:
    name = by.stack(wanted.stack)

    def command(append: Append) -> int:
        resolved = lifecycle.archive(append, by, name, wanted.reason)
        drop_watch(append, name)
        return resolved

    return ArchiveReceipt(stack=name, resolved=store.writer.run(command))


def _left_behind(store: Store, by: Principal, old: str, new: str) -> Iterator[str]:
    """Patterns are never rewritten, for that would grant or silence what nobody asked to."""
    mutes = [it for it in in_force(store, LIVE.mutes.c.stack == SEVERAL_STACKS) if type(it.data) is not FindingAccepted]
    holders: dict[str, Iterable[tuple[str, tuple[str, ...]]]] = {
        "token": ((it.name, it.stacks) for it in active_tokens(store, DAEMON)),
        "webhook": ((it.wanted.name or it.id, it.wanted.stacks) for it in read_destinations(store)),
        "mute": ((it.id, (it.data_as(FindingMuted).stacks,)) for it in mutes),
    }
    for kind, found in holders.items():
        for name, globs in found:
            if matches(old, globs) and not matches(new, globs):
                which = f"The {kind} {name}" if by.governs_all(globs) else f"Someone else's {kind}"
                yield f"{which} covers {old}, and not {new}."


ROUTES = [
    endpoint("POST", "/v1/stacks/rename", "Give a stack another name.", rename_stack, TAKES.query(Rename)),
    endpoint("POST", "/v1/stacks/archive", "Take a stack out of the fleet.", archive_stack, TAKES.query(Archive)),
    endpoint(
        "POST",
        "/v1/stacks/unarchive",
        "Bring an archived stack back.",
        lifecycle.unarchive_stack,
        TAKES.query(OneStack),
        status=204,
    ),
]
