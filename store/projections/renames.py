"""A renamed stack's rows move to its new name. Its events keep the name under which they were appended."""

import sqlalchemy as sa

from store.errors import RenamedError
from store.events.stack import StackSummary
from store.log.database import insert, upsert
from store.projections.tables import LIVE, Tables


def move_rows(connection: sa.Connection, tables: Tables, old: str, stack: StackSummary) -> None:
    # The cursor goes first, and is made if need be, so that the rename waits for an index step that is under way.
    start = {"stack": old, "position": 0, "step": 0}
    connection.execute(insert(connection, tables.index_cursors).on_conflict_do_nothing(), start)
    moved = (tables.runs, tables.versions, tables.findings, tables.mutes, tables.receipts, tables.schemas)
    for table in (tables.index_cursors, tables.resources, *moved):
        connection.execute(table.update().where(table.c.stack == old).values(stack=stack.name))
    connection.execute(tables.stacks.delete().where(tables.stacks.c.name == old))
    rows = [{"name": name, "stack": stack.name, "first": stack.first_name} for name in sorted(stack.names)]
    upsert(connection, tables.names, rows)


def current_name(connection: sa.Connection, name: str, tables: Tables = LIVE) -> str:
    return connection.scalar(sa.select(tables.names.c.stack).where(tables.names.c.name == name)) or name


def first_name(connection: sa.Connection, name: str, tables: Tables = LIVE) -> str:
    return connection.scalar(sa.select(first_name_of(name, tables))) or name


def first_name_of(name: str, tables: Tables = LIVE) -> sa.ColumnElement[str]:
    first = sa.select(tables.names.c.first).where(tables.names.c.name == name)
    return sa.func.coalesce(first.scalar_subquery(), name)


def former_names(connection: sa.Connection) -> dict[str, str]:
    """Map each name that a stack no longer has to the one that it has now."""
    names = LIVE.names.c
    return dict(connection.execute(sa.select(names.name, names.stack).where(names.name != names.stack)).all())


def refuse_former_name(connection: sa.Connection, name: str, tables: Tables = LIVE) -> None:
    """A former name is never given out again. To Terraform it would read as an empty state, with all to create."""
    if (current := current_name(connection, name, tables)) != name:
        raise RenamedError(name, current)
