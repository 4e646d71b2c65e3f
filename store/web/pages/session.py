"""Signing in, into a sealed cookie that scripts cannot read, and keeping other sites from posting forms."""

import base64
import binascii
import hmac
import secrets
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec
from aiohttp import web

from store.errors import DamagedError, ForbiddenError
from store.service.sessions import SESSION_SECONDS, close_session, is_open, open_session
from store.web.context import Context

T = TypeVar("T")

_DRAFT_SECONDS = 900
# Sealed and in base64, this is about the 4 kB that a browser keeps.
_MAX_COOKIE_BYTES = 2900


class SessionCookie(msgspec.Struct, frozen=True, array_like=True):
    """It holds the token, which is checked on every request, so a revocation ends the session at once."""

    token: str
    form_token: str


def read_session(request: web.Request, context: Context) -> SessionCookie | None:
    session = read_cookie(request, context, "session", SessionCookie)
    return session if session and is_open(context.store, session.form_token) else None


def begin_session(request: web.Request, reply: web.StreamResponse, context: Context, token: str) -> None:
    session = SessionCookie(token, secrets.token_urlsafe(24))
    open_session(context.store, session.form_token)
    set_cookie(request, reply, context, "session", session, SESSION_SECONDS)


def keep_draft(
    request: web.Request, reply: web.StreamResponse, context: Context, page: str, fields: dict[str, str]
) -> None:
    if len(msgspec.msgpack.encode((page, fields))) <= _MAX_COOKIE_BYTES:
        set_cookie(request, reply, context, "draft", (page, fields), _DRAFT_SECONDS)


def read_draft(request: web.Request, context: Context, page: str) -> dict[str, str] | None:
    draft = read_cookie(request, context, "draft", tuple[str, dict[str, str]])
    return draft[1] if draft and draft[0] == page else None


def drop_draft(reply: web.StreamResponse, context: Context) -> None:
    drop_cookie(reply, context, "draft")


def read_cookie(request: web.Request, context: Context, name: str, shape: type[T]) -> T | None:
    try:
        sealed = base64.urlsafe_b64decode(request.cookies.get(f"driftlog_{name}", "") + "==")
        return msgspec.msgpack.decode(context.store.keys.open(sealed, name.encode()), type=shape)
    except (binascii.Error, ValueError, DamagedError):
        return None


def set_cookie(
    request: web.Request, reply: web.StreamResponse, context: Context, name: str, content: object, seconds: int
) -> None:
    sealed = context.store.keys.seal(msgspec.msgpack.encode(content), name.encode())
    # A browser that comes back from an identity provider sends no `Origin`.
    origin = request.headers.get("Origin") or (context.settings.public_url if request.method == "GET" else None)
    # Lax rather than Strict, so that an alert's link opens signed in.
    reply.set_cookie(
        f"driftlog_{name}",
        base64.urlsafe_b64encode(sealed).decode().rstrip("="),
        max_age=seconds,
        path=f"{context.prefix}/ui",
        httponly=True,
        samesite="Lax",
        secure=request.secure or (origin or "").startswith("https://") or None,
    )


def drop_cookie(reply: web.StreamResponse, context: Context, name: str) -> None:
    reply.del_cookie(f"driftlog_{name}", path=f"{context.prefix}/ui")


def end_session(reply: web.StreamResponse, context: Context, session: SessionCookie | None) -> None:
    if session:
        close_session(context.store, session.form_token)
    drop_cookie(reply, context, "session")


def check_same_origin(request: web.Request, context: Context) -> None:
    """A browser says where a form was posted from. What says nothing is no browser, and has no ambient sign-in."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    ours = (request.host, urlsplit(context.settings.public_url or "").netloc)
    if site not in ("same-origin", "none") and (
        site or (origin and origin.partition("://")[2] not in filter(None, ours))
    ):
        raise ForbiddenError("this form was sent from another site")


def is_own_form(session: SessionCookie, form_token: str) -> bool:
    return hmac.compare_digest(session.form_token.encode(), form_token.encode())
