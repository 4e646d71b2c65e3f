"""Who is asking, and what they may do."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import sqlalchemy as sa
from msgspec import UnsetType

from store.errors import BadRequestError, ForbiddenError
from store.events.envelope import check_stack_name
from store.log.columns import is_glob, matches, matching

Scope = Literal["read", "outputs", "record", "state:read", "state:write", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)


@dataclass(frozen=True)
class Principal:
    name: str
    scopes: frozenset[Scope] = frozenset({"admin"})
    stacks: tuple[str, ...] = ("*",)
    # Only for the bearer of an OIDC token: the life of the token that it may be exchanged for.
    exchange_seconds: float | None = None
    # When its token ends, in microseconds.
    expires: int | None = None
    token_id: str = ""

    @property
    def holder(self) -> str:
        """Return what a lock keeps of its taker. The `cloud` backend has no other way to say whose a lock is."""
        return self.token_id or self.name

    @property
    def has_every_stack(self) -> bool:
        return "*" in self.stacks

    def has(self, *scopes: Scope) -> bool:
        return not self.scopes.isdisjoint({"admin", *scopes})

    def require(self, *scopes: Scope) -> None:
        """Refuse unless the caller has at least one of these scopes."""
        if not self.has(*scopes):
            raise ForbiddenError(f"the token {self.name!r} needs the scope {' or '.join(scopes)}")

    def publishing(self) -> "Principal":
        """Return this caller with only the `read` scope, for text that goes on to others, such as an alert."""
        return replace(self, scopes=frozenset({"read"}))

    def sees(self, stack: str) -> bool:
        return stack in self.stacks or matches(stack, self.stacks)

    def governs(self, glob: str) -> bool:
        """Tell whether every stack that the glob can match is this caller's. Only a `*` can stand in for a wildcard."""
        return matches(glob, [it for it in self.stacks if it == glob or "?" not in it or not is_glob(glob)])

    def governs_all(self, globs: Iterable[str]) -> bool:
        return all(map(self.governs, globs))

    def within_reach(self, globs: tuple[str, ...] | UnsetType) -> tuple[str, ...]:
        """Return the stacks of a new token or destination, which by default are the caller's own."""
        for glob in globs or ():
            if not self.governs(glob):
                raise ForbiddenError(
                    f"{glob} takes in stacks that the token {self.name!r} is not for: it has {', '.join(self.stacks)}"
                )
        return globs or self.stacks

    def require_sight(self, stack: str) -> None:
        """Refuse a caller who may not see the stack.

        The refusal does not name it, because the caller gave only an ID.
        """
        if not self.sees(stack):
            raise ForbiddenError(f"this belongs to a stack that the token {self.name!r} is not for")

    def stack(self, name: str) -> str:
        """Return the name, once it is known to be valid and to be a stack that this caller may use."""
        if not self.sees(check_stack_name(name)):
            raise ForbiddenError(f"the token {self.name!r} is not for the stack {name}")
        return name

    def within(self, column: sa.ColumnElement[Any], glob: str) -> sa.ColumnElement[bool]:
        """Build a filter for the stacks that fit a glob and that this caller may see.

        A forbidden stack's exact name is refused.
        """
        if not is_glob(glob):
            return column == self.stack(glob)
        return sa.and_(matching(column, [glob]), matching(column, self.stacks))


DAEMON = Principal("driftlog")
NOBODY = Principal("anonymous", frozenset(), ())


def check_stack_pattern(pattern: str) -> None:
    try:
        check_stack_name(re.sub(r"[*?]", "x", pattern))
    except BadRequestError:
        raise BadRequestError(
            f"{pattern!r} can match no stack: give a stack's name, with * or ? as wildcards"
        ) from None
