"""Tokens with which a check reads other stacks' states, as a Terragrunt dependency or a remote state does."""

import secrets

from store.contract.tokens import IssuedToken
from store.log.tables import tokens
from store.service.access import Principal
from store.service.clock import now_micros
from store.service.store import Append, Store
from store.service.tokens import issue_token
from store.watch.requests import ReadTokenRequest

_PREFIX = "rd_"


def lend_read_token(store: Store, by: Principal, wanted: ReadTokenRequest) -> IssuedToken:
    """The watcher's own token never reaches a check. This one has a part of its rights, and cannot lend another."""
    by.require("state:read")
    token_id = _PREFIX + secrets.token_hex(8)
    bearer = Principal(f"check for {by.name}", frozenset({"state:read"}), by.within_reach(wanted.stacks))
    expires = min(now_micros(wanted.seconds), by.expires or now_micros(wanted.seconds))
    spent = (tokens.c.id.startswith(_PREFIX, autoescape=True), tokens.c.expires < now_micros())

    def command(append: Append) -> str:
        append.connection.execute(tokens.delete().where(*spent))
        return issue_token(append.connection, token_id, bearer, expires)

    return IssuedToken(id=token_id, token=store.writer.run(command))


def return_read_token(store: Store, by: Principal, token_id: str) -> None:
    own = (tokens.c.id.startswith(_PREFIX, autoescape=True), tokens.c.name == f"check for {by.name}")
    with store.database.write() as connection:
        connection.execute(tokens.delete().where(tokens.c.id == token_id, *own))
