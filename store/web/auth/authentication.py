"""Finding out who is asking."""

import base64
import binascii
import hmac

from aiohttp import web

from store.errors import ThrottledError, UnauthenticatedError
from store.pipeline.uploads.credentials import is_jwt
from store.service.access import Principal
from store.service.tokens import authenticate, token_hash
from store.web.context import Context

ADMIN = Principal("admin")
# Room for the longest OIDC token as a Basic password, which is a third longer again.
MAX_HEADER_BYTES = 24 * 2**10


async def identify(request: web.Request, context: Context) -> Principal:
    return await principal_of(presented_token(request), request, context)


async def principal_of(token: str, request: web.Request, context: Context) -> Principal:
    """Find who a token belongs to.

    Only failures are rate limited, so that a stranger at the same address cannot stop an apply.
    """
    try:
        return await _owner(token, context)
    except UnauthenticatedError as refusal:
        client = context.sign_ins.client(request.remote, request.headers.getall("X-Forwarded-For", []))
        if context.sign_ins.fail(client):
            limit = f"more than {context.sign_ins.limit} sign-ins from {client} have failed within a minute"
            raise ThrottledError(f"{refusal}, and {limit}") from None
        raise


async def _owner(token: str, context: Context) -> Principal:
    if hmac.compare_digest(token_hash(token), context.admin_token_hash):
        return ADMIN
    if is_jwt(token):
        if context.verify_oidc is None:
            raise UnauthenticatedError("this is an OIDC token, and the daemon has no [[oidc]] entry")
        return await context.verify_oidc(token)
    return await context.promptly(authenticate, context.store, token)


def presented_token(request: web.Request) -> str:
    scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
    token = credentials.strip() if scheme.lower() == "bearer" else ""
    if scheme.lower() == "basic":
        try:
            token = base64.b64decode(credentials).decode().partition(":")[2].strip()
        except (binascii.Error, ValueError):
            raise UnauthenticatedError("the Basic credentials cannot be read") from None
    if not token:
        raise UnauthenticatedError("send a token as `Authorization: Bearer TOKEN`, or as the Basic password")
    return token
