"""An event, the fixed names of its types, and its msgpack form."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from store.errors import BadRequestError, SetupError
from store.events import audit, conditions, fixes, types

P = TypeVar("P", bound=types.Payload)

# Stored names never derive from class names, so that a class can be renamed.
TYPES: dict[str, type[types.Payload]] = {
    "lock.acquired": types.LockAcquired,
    "lock.released": types.LockReleased,
    "lock.forced": types.LockForced,
    "state.written": types.StateWritten,
    "state.deleted": types.StateDeleted,
    "state.restored": types.StateRestored,
    "state.imported": types.StateImported,
    "state.copied": types.StateCopied,
    "refresh.observed": types.RefreshObserved,
    "plan.observed": types.PlanObserved,
    "apply.observed": types.ApplyObserved,
    "refresh.recorded": types.RefreshRecorded,
    "plan.recorded": types.PlanRecorded,
    "apply.recorded": types.ApplyRecorded,
    "plan.judged": types.PlanJudged,
    "drift.detected": types.DriftDetected,
    "drift.changed": types.DriftChanged,
    "drift.resolved": types.DriftResolved,
    "finding.muted": types.FindingMuted,
    "finding.accepted": types.FindingAccepted,
    "finding.unmuted": types.FindingUnmuted,
    "history.pruned": types.HistoryPruned,
    "schema.recorded": types.SchemaRecorded,
    "source.compared": types.SourceCompared,
    "stack.configured": types.StackConfigured,
    "stack.renamed": types.StackRenamed,
    "stack.archived": types.StackArchived,
    "stack.unarchived": types.StackUnarchived,
    "workspace.configured": types.WorkspaceConfigured,
    "workspace.deleted": types.WorkspaceDeleted,
    "log.rewound": types.LogRewound,
    **fixes.TYPES,
    **conditions.TYPES,
    **audit.TYPES,
}
NAMES = {kind: name for name, kind in TYPES.items()}


def _add_layout(fields: dict[str, Any]) -> dict[str, Any]:
    """Upgrade `plan.judged` from version 1, which wrote each of its lists out in full."""
    lists = (name for name in ("findings", "unopened", "undoes") if fields.get(name))
    return fields | {"layout": {name: [(0, 0, len(fields[name]))] for name in lists}}


# A new field with a default needs no new version. Any other change appends a step here, from version 1 upward.
UPGRADES: dict[str, list[Callable[[dict[str, Any]], dict[str, Any]]]] = {"plan.judged": [_add_layout]}

# In place of a stack's name, on an event that concerns several.
SEVERAL_STACKS = "*"
MAX_STACK_NAME = 200
_STACK_NAME = re.compile(r"[A-Za-z0-9._-]+(/[A-Za-z0-9._-]+)*")


class LogEvent(msgspec.Struct, frozen=True):
    position: int
    id: str
    stack: str
    time: datetime
    actor: str
    data: types.Payload

    def data_as(self, kind: type[P]) -> P:
        if not isinstance(self.data, kind):
            raise TypeError(f"event {self.position} is a {self.type}")
        return self.data

    @property
    def type(self) -> str:
        return NAMES[type(self.data)]


def current_version(name: str) -> int:
    return len(UPGRADES.get(name, ())) + 1


def encode_data(data: types.Payload) -> bytes:
    return msgspec.msgpack.encode(data)


def decode_data(name: str, version: int, stored: bytes) -> types.Payload:
    if name not in TYPES or version > current_version(name):
        raise SetupError(f"the log holds `{name}` version {version}, from a newer driftlog: upgrade this one")
    if version == current_version(name):
        return msgspec.msgpack.decode(stored, type=TYPES[name])
    fields = msgspec.msgpack.decode(stored)
    for upgrade in UPGRADES[name][version - 1 :]:
        fields = upgrade(fields)
    return msgspec.convert(fields, TYPES[name])


def plan_record(event: LogEvent) -> types.PlanRecorded | None:
    """Return the record of a plan or of a refresh-only plan, or None for any other event."""
    if isinstance(event.data, types.RefreshRecorded):
        return event.data.record
    return event.data if isinstance(event.data, types.PlanRecorded) else None


def check_stack_name(name: str) -> str:
    # Clients and proxies fold the segments "." and ".." away, which would send a state to another stack.
    if len(name) > MAX_STACK_NAME or not _STACK_NAME.fullmatch(name) or {".", ".."} & set(name.split("/")):
        raise BadRequestError(
            f"{name[:MAX_STACK_NAME]!r} is not a stack name: use up to {MAX_STACK_NAME} letters, digits,"
            " '.', '_' and '-', in segments joined by '/'"
        )
    return name


@lru_cache(maxsize=256)
def iso(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
