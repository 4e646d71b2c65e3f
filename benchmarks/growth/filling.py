"""A long history, quickly: one stack's is made through the daemon, and the rest is copied from it.

The copies share the template's blobs and hashes, so the log serves and rebuilds but would not verify.
"""

import hashlib
from typing import Any

import msgspec

from store.log import tables
from store.log.bulk import insert_rows
from store.log.reading import scan
from store.service.store import Store
from tests.support import files
from tests.support.daemon import Daemon

STACKS, EVENTS_EACH, RESOURCES_EACH = 1000, 100, 10
_POSITIONS = {"position", "joins", "version_before", "version_after"}
# For each table, the columns that hold positions, and the rest.
_REPEATED = {
    "events": ("position", "id, stack, type, version, time, actor, data, hash"),
    "runs": ("position, observed, recorded, judged, applied", "id, stack, kind, digest, pruned"),
    "versions": ("position, run", "stack, time, serial, manifest, late, pruned"),
}


def stack_name(number: int) -> str:
    return f"stack-{number:04}"


def things(size: int) -> dict[str, Any]:
    return {f"thing_{number}": {"size": 0 if number else size, "zone": "west"} for number in range(RESOURCES_EACH)}


def write_template(daemon: Daemon) -> None:
    """Two applies, then plans under a lock, the last of which finds drift."""
    stack = files.Stack(daemon, stack_name(0))
    for serial in (1, 2):
        planned = stack.plan(things(1) if serial == 2 else {}, things(serial), config=str(serial))
        stack.run(files.state(serial, things(serial)))
        stack.apply(planned)
    while len(stack.types()) < EVENTS_EACH - 4:
        stack.run(operation=files.PLAN)
        stack.plan(things(2), things(2), config="2")
    stack.plan(things(3), things(2), stored=things(2), config="2")
    assert stack.open()


def copy_to_every_stack(store: Store) -> None:
    with store.database.write() as connection:
        template = [(row, msgspec.msgpack.decode(row.data)) for row in scan(connection)]
        for number in range(1, STACKS):
            name, shift = stack_name(number), number * len(template)
            rows = [
                (row.position + shift, _renamed(row.id, shift), name, *row[3:7], _packed(data, shift), row.hash)
                for row, data in template
            ]
            insert_rows(connection, tables.events, rows)
        connection.execute(tables.head.update().values(position=STACKS * len(template)))


def repeat(store: Store, times: int) -> None:
    """Make the log, the runs and the versions that many times as long."""
    head = store.head()
    with store.database.write() as connection:
        for table, (positions, rest) in _REPEATED.items():
            shifted = ", ".join(f"{name} + turn * {head}" for name in positions.split(", "))
            connection.exec_driver_sql(
                f"INSERT INTO {table} ({positions}, {rest}) SELECT {shifted}, {rest}"
                f" FROM generate_series(1, {times - 1}) turn, {table} ORDER BY 1"
            )
        connection.execute(tables.head.update().values(position=head * times))


def _packed(data: Any, shift: int) -> bytes:
    return msgspec.msgpack.encode(_moved(data, shift))


def _moved(data: Any, shift: int, field: str = "") -> Any:
    if isinstance(data, dict):
        return {name: _moved(member, shift, name) for name, member in data.items()}
    if isinstance(data, list):
        return [_moved(member, shift) for member in data]
    if field in _POSITIONS and data:
        return data + shift
    return _renamed(data, shift) if field in ("id", "apply") and isinstance(data, str) else data


def _renamed(identifier: str, shift: int) -> str:
    return hashlib.sha256(f"{shift} {identifier}".encode()).hexdigest()[: len(identifier)]
