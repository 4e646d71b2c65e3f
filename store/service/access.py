"""Who is asking, and what they may do."""

import re
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import sqlalchemy as sa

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
        return matches(stack, self.stacks)

    def require_sight(self, stack: str) -> None:
        """Refuse a caller who may not see the stack.

        The refusal does not name it, because the caller gave only an ID.
        """
        if not self.sees(stack):
            raise ForbiddenError(f"this belongs to a stack that the token {self.name!r} is not for")

    def require_every_stack(self) -> None:
        if "*" not in self.stacks:
            raise ForbiddenError(f"the token {self.name!r} is limited to some stacks, and this concerns them all")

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
