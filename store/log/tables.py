"""The tables that migrations own: the log, and the operational state that cannot be rebuilt from it."""

import sqlalchemy as sa

from store.log.columns import ByteOrderedText, Position

metadata = sa.MetaData()

# One row. An append takes it for the whole transaction, which makes positions gapless and in commit order.
head = sa.Table(
    "log_head",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("position", sa.BigInteger, nullable=False),
    sa.Column("time", sa.BigInteger, nullable=False),
    # Which keys the log is under, so that a daemon notices an import or a restore beneath it.
    sa.Column("keys_id", sa.LargeBinary),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("position", Position, primary_key=True, autoincrement=False),
    sa.Column("id", ByteOrderedText, nullable=False),
    sa.Column("stack", ByteOrderedText, nullable=False),
    sa.Column("type", ByteOrderedText, nullable=False),
    sa.Column("version", sa.SmallInteger, nullable=False),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Column("actor", ByteOrderedText, nullable=False),
    sa.Column("data", sa.LargeBinary, nullable=False),
    sa.Column("hash", sa.LargeBinary, nullable=False),
    sa.Index("events_by_stack", "stack", "position"),
    sa.Index("events_by_type", "type", "position"),
)

blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column("name", sa.LargeBinary, primary_key=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("purpose", ByteOrderedText, primary_key=True),
    sa.Column("wrapped", sa.LargeBinary, nullable=False),
)

tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("id", ByteOrderedText, primary_key=True),
    sa.Column("hash", sa.LargeBinary, nullable=False, unique=True),
    sa.Column("name", ByteOrderedText, nullable=False),
    sa.Column("scopes", sa.JSON, nullable=False),
    sa.Column("stacks", sa.JSON, nullable=False),
    sa.Column("created", sa.BigInteger, nullable=False),
    sa.Column("expires", sa.BigInteger),
    sa.Column("revoked", sa.BigInteger),
)

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("hash", sa.LargeBinary, primary_key=True),
    sa.Column("expires", sa.BigInteger, nullable=False),
    sa.Index("sessions_by_expiry", "expires"),
)

# The last refused backend request of each stack. Terraform hides error bodies, so `driftlog status` shows it.
refusals = sa.Table(
    "refusals",
    metadata,
    sa.Column("stack", ByteOrderedText, primary_key=True),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Column("reason", ByteOrderedText, nullable=False),
)

# Who is expected to check each watched stack and when, and the lease of the check that is running.
watches = sa.Table(
    "watches",
    metadata,
    sa.Column("stack", ByteOrderedText, primary_key=True),
    sa.Column("watch", sa.LargeBinary, nullable=False),
)

destinations = sa.Table(
    "destinations",
    metadata,
    sa.Column("id", ByteOrderedText, primary_key=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    # The position up to which its deliveries have been made.
    sa.Column("cursor", sa.BigInteger, nullable=False),
    sa.Column("created", sa.BigInteger, nullable=False),
    sa.Column("disabled", ByteOrderedText),
    # The destination's last Retry-After header sets this.
    sa.Column("paused_until", sa.BigInteger),
)

deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("number", Position, primary_key=True),
    sa.Column("id", ByteOrderedText, nullable=False, unique=True),
    sa.Column("destination", ByteOrderedText, nullable=False),
    sa.Column("stack", ByteOrderedText, nullable=False),
    sa.Column("type", ByteOrderedText, nullable=False),
    # Which events it tells of. The message is made when it is sent, so that it is redacted with all that is known.
    sa.Column("subject", sa.LargeBinary, nullable=False),
    sa.Column("status", ByteOrderedText, nullable=False),
    sa.Column("created", sa.BigInteger, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    # When it may next be tried. Claiming it moves this past the attempt's time limit.
    sa.Column("due", sa.BigInteger, nullable=False),
    sa.Column("outcome", ByteOrderedText),
    sa.Index("deliveries_by_queue", "status", "destination", "stack", "number"),
    sqlite_autoincrement=True,
)
