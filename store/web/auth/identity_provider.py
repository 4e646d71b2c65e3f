"""Signing a person in with the team's identity provider: OpenID Connect's code flow, with PKCE."""

import asyncio
import logging
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import msgspec
from authlib.oauth2.auth import ClientAuth
from authlib.oauth2.rfc6749.parameters import prepare_grant_uri, prepare_token_request
from authlib.oauth2.rfc7636 import create_s256_code_challenge

from store.alerts.network import Router
from store.errors import BadRequestError, SetupError, UnauthenticatedError, UnavailableError
from store.service.access import Principal
from store.service.oidc_rules import check_group, person_for
from store.settings import SignIn
from store.web.auth.issuer_keys import (
    FETCH_FAILURES,
    FETCH_SECONDS,
    Discovery,
    IssuerKeys,
    discover,
    fetch,
    is_protected,
)
from store.web.auth.oidc import verified_claims

log = logging.getLogger(__name__)

CALLBACK = "/ui/sign-in/callback"


class Attempt(msgspec.Struct, frozen=True, array_like=True):
    """The browser keeps this, sealed, while it is with the provider."""

    next: str
    state: str = msgspec.field(default_factory=secrets.token_urlsafe)
    nonce: str = msgspec.field(default_factory=secrets.token_urlsafe)
    verifier: str = msgspec.field(default_factory=lambda: secrets.token_urlsafe(48))


class _Tokens(msgspec.Struct):
    id_token: str


class IdentityProvider:
    def __init__(self, settings: SignIn, public_url: str | None, router: Router) -> None:
        if not public_url:
            raise SetupError("[sign_in] needs `public_url`, to which the identity provider sends people back")
        if not is_protected(settings.issuer):
            raise SetupError(f"[sign_in] the issuer {settings.issuer!r} must be an https URL")
        for group in settings.groups:
            try:
                check_group(group)
            except BadRequestError as error:
                raise SetupError(f"[sign_in] the group {group.group!r}: {error}") from None
        self._secret = os.environ.get(settings.client_secret_env or "", "").strip()
        if settings.client_secret_env and not self._secret:
            raise SetupError("[sign_in] the variable that `client_secret_env` names is not set")
        self._settings, self._router, self._callback = settings, router, public_url + CALLBACK
        self._keys = IssuerKeys(settings.issuer, router=router)
        self._discovered: Discovery | None = None

    async def address_for(self, attempt: Attempt) -> str:
        async with self._asking() as provider:
            return prepare_grant_uri(
                provider.authorization_endpoint,
                self._settings.client_id,
                "code",
                self._callback,
                list(dict.fromkeys(["openid", *self._settings.request_scopes])),
                attempt.state,
                nonce=attempt.nonce,
                code_challenge=create_s256_code_challenge(attempt.verifier),
                code_challenge_method="S256",
            )

    async def person(self, attempt: Attempt, code: str) -> Principal:
        settings = self._settings
        async with self._asking() as provider:
            form = prepare_token_request(
                "authorization_code", "", self._callback, code=code, code_verifier=attempt.verifier
            )
            client = ClientAuth(settings.client_id, self._secret or None, self._method(provider))
            typed = {"Content-Type": "application/x-www-form-urlencoded"}
            url, headers, body = client.prepare("POST", provider.token_endpoint, typed, form)
            token = msgspec.json.decode(await fetch(url, self._router, body, headers), type=_Tokens).id_token
        claims = await verified_claims(token, self._keys, settings.issuer, settings.client_id)
        if claims.get("nonce") != attempt.nonce or claims.get("azp", settings.client_id) != settings.client_id:
            raise UnauthenticatedError("the identity provider's answer belongs to another sign-in")
        return person_for(settings, claims)

    def _method(self, provider: Discovery) -> str:
        offered = provider.token_endpoint_auth_methods_supported
        if not self._secret:
            return "none"
        return "client_secret_post" if offered and "client_secret_basic" not in offered else "client_secret_basic"

    @asynccontextmanager
    async def _asking(self) -> AsyncIterator[Discovery]:
        """The discovery is kept until something fails, so that a stranger's clicks cost the provider nothing."""
        try:
            async with asyncio.timeout(2 * FETCH_SECONDS):
                found = self._discovered = self._discovered or await discover(self._settings.issuer, self._router)
                if not (is_protected(found.authorization_endpoint) and is_protected(found.token_endpoint)):
                    raise ValueError("it names no https endpoints for signing in")
                yield found
        except FETCH_FAILURES as error:
            self._discovered = None
            log.warning("cannot sign in with %s: %s", self._settings.issuer, str(error) or type(error).__name__)
            raise UnavailableError("the identity provider failed or refused. The daemon's log says how") from None
