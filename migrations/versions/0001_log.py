"""The log, its keys, and the operational tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

WORDS = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
POSITION = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def upgrade() -> None:
    create_log()
    create_operational_tables()


def create_log() -> None:
    head = op.create_table(
        "log_head",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        required("position", sa.BigInteger),
        required("time", sa.BigInteger),
        sa.Column("keys_id", sa.LargeBinary),
    )
    op.bulk_insert(head, [{"id": 1, "position": 0, "time": 0}])
    op.create_table(
        "events",
        sa.Column("position", POSITION, primary_key=True, autoincrement=False),
        required("id", WORDS),
        required("stack", WORDS),
        required("type", WORDS),
        required("version", sa.SmallInteger),
        required("time", sa.BigInteger),
        required("actor", WORDS),
        required("data", sa.LargeBinary),
        required("hash", sa.LargeBinary),
    )
    op.create_index("events_by_stack", "events", ["stack", "position"])
    op.create_index("events_by_type", "events", ["type", "position"])
    op.create_table("blobs", sa.Column("name", sa.LargeBinary, primary_key=True), required("sealed", sa.LargeBinary))
    op.create_table("keys", sa.Column("purpose", WORDS, primary_key=True), required("wrapped", sa.LargeBinary))
    if op.get_bind().dialect.name == "postgresql":
        # Encrypted bytes do not compress, so PostgreSQL need not try.
        op.execute("ALTER TABLE blobs ALTER COLUMN sealed SET STORAGE EXTERNAL")
        op.execute(
            "CREATE FUNCTION refuse_event_change() RETURNS trigger LANGUAGE plpgsql AS"
            " $$ BEGIN RAISE EXCEPTION 'events are never updated or deleted'; END $$"
        )
        op.execute(
            "CREATE TRIGGER events_are_immutable BEFORE UPDATE OR DELETE OR TRUNCATE ON events"
            " FOR EACH STATEMENT EXECUTE FUNCTION refuse_event_change()"
        )
    else:
        for verb in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER events_refuse_{verb} BEFORE {verb} ON events"
                " BEGIN SELECT RAISE(ABORT, 'events are never updated or deleted'); END"
            )


def create_operational_tables() -> None:
    op.create_table(
        "tokens",
        sa.Column("id", WORDS, primary_key=True),
        required("hash", sa.LargeBinary, unique=True),
        required("name", WORDS),
        required("scopes", sa.JSON),
        required("stacks", sa.JSON),
        required("created", sa.BigInteger),
        sa.Column("expires", sa.BigInteger),
        sa.Column("revoked", sa.BigInteger),
    )
    op.create_table(
        "refusals",
        sa.Column("stack", WORDS, primary_key=True),
        required("time", sa.BigInteger),
        required("reason", WORDS),
    )
    op.create_table("watches", sa.Column("stack", WORDS, primary_key=True), required("watch", sa.LargeBinary))
    op.create_table(
        "destinations",
        sa.Column("id", WORDS, primary_key=True),
        required("sealed", sa.LargeBinary),
        required("cursor", sa.BigInteger),
        required("created", sa.BigInteger),
        sa.Column("disabled", WORDS),
        sa.Column("paused_until", sa.BigInteger),
    )
    op.create_table(
        "deliveries",
        sa.Column("number", POSITION, primary_key=True),
        required("id", WORDS, unique=True),
        required("destination", WORDS),
        required("stack", WORDS),
        required("type", WORDS),
        required("subject", sa.LargeBinary),
        required("status", WORDS),
        required("created", sa.BigInteger),
        required("attempts", sa.Integer),
        required("due", sa.BigInteger),
        sa.Column("outcome", WORDS),
        sqlite_autoincrement=True,
    )
    op.create_index("deliveries_by_queue", "deliveries", ["status", "destination", "stack", "number"])
