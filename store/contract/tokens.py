"""Tokens. A token's secret is in the reply that makes it, and in no other."""

from msgspec import Struct


class IssuedToken(Struct, frozen=True, kw_only=True):
    """This token was just made. `token` is its secret, which is never shown again."""

    id: str
    token: str


class ExchangedToken(IssuedToken, frozen=True, kw_only=True):
    """This token was given for an OIDC token and has the same rights. It lasts for `expires_in` seconds."""

    expires_in: float


class TokenSummary(Struct, frozen=True, kw_only=True):
    """A token allows its `scopes` on the stacks that match a glob in `stacks`.

    `name` is the actor in the events that it causes. `created`, `expires` and `revoked` are times, and the last two
    are null for a token that never expires or was not revoked.
    """

    id: str
    name: str
    scopes: tuple[str, ...]
    stacks: tuple[str, ...]
    created: str
    expires: str | None
    revoked: str | None


class TokenList(Struct, frozen=True, kw_only=True):
    """The tokens are listed oldest first and on one page, so `next` is null."""

    tokens: list[TokenSummary]
    next: None = None
