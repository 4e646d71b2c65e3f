"""Finding out who is asking."""

import asyncio
import base64
import binascii
import hmac

from aiohttp import web

from store.errors import UnauthenticatedError
from store.service.access import Principal
from store.service.tokens import authenticate, token_hash
from store.web.context import Context

ADMIN = Principal("admin")


async def identify(request: web.Request, context: Context) -> Principal:
    return await principal_of(presented_token(request), context)


async def principal_of(token: str, context: Context) -> Principal:
    if hmac.compare_digest(token_hash(token), context.admin_token_hash):
        return ADMIN
    return await asyncio.to_thread(authenticate, context.store, token)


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
