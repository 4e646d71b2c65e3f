"""Which of the pages' sessions are open. A cookie counts only while its row is here, on every replica."""

import sqlalchemy as sa

from store.log.database import insert
from store.log.tables import sessions
from store.service.clock import now_micros
from store.service.store import Store
from store.service.tokens import token_hash

SESSION_SECONDS = 12 * 3600


def open_session(store: Store, secret: str) -> None:
    with store.database.write() as connection:
        connection.execute(sessions.delete().where(sessions.c.expires <= now_micros()))
        connection.execute(sessions.insert(), {"hash": token_hash(secret), "expires": now_micros(SESSION_SECONDS)})


def is_open(store: Store, secret: str) -> bool:
    query = sa.select(sessions).where(sessions.c.hash == token_hash(secret), sessions.c.expires > now_micros())
    with store.database.read() as connection:
        return connection.execute(query).first() is not None


def close_session(store: Store, secret: str) -> None:
    with store.database.write() as connection:
        connection.execute(sessions.delete().where(sessions.c.hash == token_hash(secret)))


def use_once(store: Store, nonce: str) -> bool:
    """Tell whether this is the first use of a form, on any replica."""
    row = {"hash": token_hash(nonce), "expires": now_micros(SESSION_SECONDS)}
    with store.database.write() as connection:
        inserting = insert(connection, sessions).on_conflict_do_nothing().returning(sessions.c.hash)
        return connection.execute(inserting, row).first() is not None
