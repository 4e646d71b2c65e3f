"""Verifying OIDC tokens. It is imported only where an issuer is configured."""

import logging
from collections.abc import Sequence
from typing import Any

import jwt

from store.alerts.network import DIRECT, Router
from store.errors import BadRequestError, SetupError, UnauthenticatedError
from store.service.access import Principal
from store.service.oidc_rules import check_rule, principal_for, rule_warning
from store.settings import Oidc
from store.web.auth.issuer_keys import IssuerKeys, Key, is_protected

log = logging.getLogger(__name__)

# No shared secrets: a public key must never serve as one.
ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
CLOCK_SKEW_SECONDS = 60
MAX_TOKEN_CHARACTERS = 16 * 2**10
_MALFORMED = (jwt.PyJWTError, ValueError, TypeError, KeyError, OverflowError, RecursionError)


class Issuers:
    def __init__(self, entries: Sequence[Oidc], router: Router = DIRECT) -> None:
        self._issuers: dict[str, tuple[Oidc, IssuerKeys]] = {}
        for entry in entries:
            if entry.issuer in self._issuers:
                raise SetupError(f"[[oidc]] names {entry.issuer} twice. Put all its rules under one entry")
            _check(entry)
            self._issuers[entry.issuer] = entry, IssuerKeys(entry.issuer, router=router)

    async def verify(self, token: str) -> Principal:
        _, issuer = _unverified(token)
        if not isinstance(issuer, str) or issuer not in self._issuers:
            raise UnauthenticatedError(f"no [[oidc]] entry names this token's issuer, {str(issuer)[:200]!r}")
        entry, keys = self._issuers[issuer]
        claims = await verified_claims(token, keys, entry.issuer, entry.audience)
        return principal_for(entry, claims, name_issuer=len(self._issuers) > 1)


async def verified_claims(token: str, keys: IssuerKeys, issuer: str, audience: str) -> dict[str, Any]:
    header, _ = _unverified(token)
    if header.get("alg") not in ALGORITHMS:
        raise UnauthenticatedError(f"an OIDC token must be signed with one of {', '.join(ALGORITHMS)}")
    return _claims(token, header["alg"], await keys.find(header.get("kid")), issuer, audience)


def _check(entry: Oidc) -> None:
    if not is_protected(entry.issuer):
        raise SetupError(f"[[oidc]] the issuer {entry.issuer!r} must be an https URL")
    for number, rule in enumerate(entry.rules, 1):
        try:
            check_rule(entry.issuer, rule)
        except BadRequestError as error:
            raise SetupError(f"[[oidc]] {entry.issuer}, rule {number}: {error}") from None
        if warning := rule_warning(entry.issuer, rule):
            log.warning("[[oidc]] %s, rule %d: %s", entry.issuer, number, warning)


def _unverified(token: str) -> tuple[dict[str, Any], object]:
    if len(token) > MAX_TOKEN_CHARACTERS:
        raise UnauthenticatedError(f"this OIDC token is longer than the limit of {MAX_TOKEN_CHARACTERS} characters")
    try:
        return jwt.get_unverified_header(token), jwt.decode(token, options={"verify_signature": False}).get("iss")
    except _MALFORMED:
        raise UnauthenticatedError("this OIDC token cannot be read") from None


def _claims(token: str, algorithm: str, keys: list[Key], issuer: str, audience: str) -> dict[str, Any]:
    for key in keys:
        if key.get("alg", algorithm) != algorithm:
            continue
        try:
            return jwt.decode(
                token,
                jwt.PyJWK(key, algorithm),
                [algorithm],
                {"require": ["exp", "sub"]},
                audience=audience,
                issuer=issuer,
                leeway=CLOCK_SKEW_SECONDS,
            )
        except jwt.InvalidSignatureError:
            continue
        except jwt.ExpiredSignatureError:
            raise UnauthenticatedError("this OIDC token has expired") from None
        except jwt.InvalidAudienceError:
            raise UnauthenticatedError(f"this OIDC token's audience must be {audience}") from None
        except jwt.InvalidTokenError as error:
            raise UnauthenticatedError(f"this OIDC token is not valid: {error}") from None
        except _MALFORMED:
            continue
    raise UnauthenticatedError("this OIDC token's signature is not its issuer's")
