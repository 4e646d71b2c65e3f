"""Current resources, each one's history, and the search terms.

These trail the log by a cursor for each stack and move in short steps, so that a large state holds up no write. Every
reader catches up first. A step commits only if the cursor is where it was found, so daemons can share the work.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from store.errors import UnreadableError
from store.log.blobs import Blobs
from store.log.bulk import insert_rows
from store.log.database import Database, batches, insert, upsert
from store.log.manifests import Manifest, ManifestEntry, Manifests, changes
from store.projections.moves import Change, Moves
from store.projections.renames import current_name, first_name
from store.projections.tables import Tables
from store.projections.terms import Terms
from store.terraform.instance import read_instance
from store.terraform.schema import Schemas

STEP = 100


@dataclass(frozen=True)
class Indexer:
    database: Database
    blobs: Blobs
    manifests: Manifests
    terms: Terms
    tables: Tables

    def behind(self, *conditions: sa.ColumnElement[bool]) -> list[str]:
        stacks, cursors = self.tables.stacks, self.tables.index_cursors
        query = (
            sa.select(stacks.c.name)
            .outerjoin(cursors, cursors.c.stack == stacks.c.name)
            .where(stacks.c.state_position > sa.func.coalesce(cursors.c.position, 0), *conditions)
        )
        with self.database.read() as connection:
            return list(connection.scalars(query))

    def advance(self, stack: str, until: tuple[int, int] | None = None) -> bool:
        """Index the stack's next version, stopping at the cursor `until`. Return False if there was nothing to do."""
        with self.database.read() as connection:
            epoch, cursor = self.database.timeline.epoch, self._cursor(connection, stack)
            versions = self.tables.versions.c
            current = sa.select(versions.position, versions.manifest).where(versions.stack == stack, ~versions.late)
            old = connection.execute(current.where(versions.position == cursor[0])).first()
            new = connection.execute(current.where(versions.position > cursor[0]).order_by("position").limit(1)).first()
            self._require(connection, epoch)
        if new is None or (until and cursor >= until):
            return False
        before, after = self.manifests.load(old.manifest if old else None), self.manifests.load(new.manifest)
        changed = _changed(before, after)
        moves = Moves(changed)
        steps = list(batches(changed, STEP)) or [[]]
        for number in range(cursor[1], len(steps)):
            reached = (new.position, 0) if number == len(steps) - 1 else (cursor[0], number + 1)
            if (
                not self._step(epoch, stack, new.position, steps[number], moves, (cursor[0], number), reached)
                or reached == until
            ):
                break
        return True

    def _require(self, connection: sa.Connection, epoch: int) -> None:
        if self.database is self.blobs.database:  # The scratch database of a replay has no log.
            self.database.timeline.require(connection, epoch)

    def _cursor(self, connection: sa.Connection, stack: str) -> tuple[int, int]:
        cursors = self.tables.index_cursors.c
        row = connection.execute(sa.select(cursors.position, cursors.step).where(cursors.stack == stack)).first()
        return (row.position, row.step) if row else (0, 0)

    def _step(
        self,
        epoch: int,
        stack: str,
        position: int,
        changed: list[Change],
        moves: Moves,
        found: tuple[int, int],
        reached: tuple[int, int],
    ) -> bool:
        bodies = self.blobs.get_present(entry.blob for change in changed for entry in change if entry)
        rows: dict[str, list[Any]] = defaultdict(list)
        with self.database.read() as connection:
            first = first_name(connection, stack, self.tables)
        for was, now in changed:
            self._note(rows, stack, first, position, (was, now), moves, bodies)
        with self.database.write() as connection:
            self._require(connection, epoch)
            if not self._move_cursor(connection, stack, found, reached):
                return False
            self._write(connection, rows)
        return True

    def _note(
        self,
        rows: dict[str, list[Any]],
        stack: str,
        first: str,
        position: int,
        change: Change,
        moves: Moves,
        bodies: dict[bytes, bytes],
    ) -> None:
        was, now = change
        entry = now or was
        assert entry is not None
        who, key = entry.who, self.terms.key(first, entry.who.address, entry.who.deposed)
        history = {"key": self.terms.key(first, who.address), "position": position, "deposed": who.deposed}
        rows["history"].append(history | moves.describe(change))
        if now:
            columns = {name: getattr(who, name) for name in who.__struct_fields__}
            rows["resources"].append({"key": key, "stack": stack, "blob": now.blob, **columns})
        else:
            rows["removed"].append({"which": key})
        old, new = self._terms(was, bodies), self._terms(now, bodies)
        # A piece can be erased, or stored again, between two versions' turns. So the old terms are no sure guide.
        rows["terms"] += [(term, key) for term in new]
        if was and was.blob not in bodies:
            rows["erased"].append({"which": key})
        rows["old terms"] += [{"old": term, "which": key} for term in old - new]

    def _terms(self, entry: ManifestEntry | None, bodies: dict[bytes, bytes]) -> set[int]:
        if entry is None:
            return set()
        try:
            # Without a schema, so that the terms depend on the instance alone. A search checks each match again.
            value = read_instance(entry.who, bodies[entry.blob], Schemas()).value if entry.blob in bodies else None
        except UnreadableError:
            value = None
        return self.terms.of_resource(entry.who, value)

    def _move_cursor(self, connection: sa.Connection, stack: str, found: tuple[int, int], to: tuple[int, int]) -> bool:
        cursors = self.tables.index_cursors
        if found == (0, 0):
            start = {"stack": stack, "position": 0, "step": 0}
            connection.execute(insert(connection, cursors).on_conflict_do_nothing(), start)
            if current_name(connection, stack, self.tables) != stack:
                connection.execute(cursors.delete().where(cursors.c.stack == stack))  # It was renamed just now.
        unmoved = (cursors.c.stack == stack, cursors.c.position == found[0], cursors.c.step == found[1])
        return connection.execute(cursors.update().where(*unmoved).values(position=to[0], step=to[1])).rowcount == 1

    def _write(self, connection: sa.Connection, rows: dict[str, list[Any]]) -> None:
        resources, terms, which = (
            self.tables.resources,
            self.tables.search_terms,
            sa.bindparam("which", type_=sa.BigInteger),
        )
        statements: dict[str, sa.Executable] = {
            "history": self.tables.resource_changes.insert(),
            "removed": resources.delete().where(resources.c.key == which),
            "old terms": terms.delete().where(terms.c.term == sa.bindparam("old"), terms.c.key == which),
        }
        upsert(connection, resources, rows["resources"])
        if rows["erased"]:
            connection.execute(terms.delete().where(terms.c.key.in_([row["which"] for row in rows["erased"]])))
        for name, statement in statements.items():
            if rows[name]:
                connection.execute(statement, rows[name])
        insert_rows(connection, terms, sorted(rows["terms"]), skip_existing=True)


def _changed(before: Manifest, after: Manifest) -> list[Change]:
    """List the instances that changed, including by `state replace-provider`, which changes none of their bytes."""
    kept = ((before.objects.get(key), now) for key, now in after.objects.items())
    return [
        *changes(before, after),
        *((was, now) for was, now in kept if was and was.blob == now.blob and was.who != now.who),
    ]
