"""Signing in, into a sealed cookie that scripts cannot read, and keeping other sites from posting forms."""

import base64
import binascii
import hmac
import secrets
from urllib.parse import urlsplit

import msgspec
from aiohttp import web

from store.errors import DamagedError, ForbiddenError
from store.service.sessions import SESSION_SECONDS, close_session, is_open, open_session
from store.web.context import Context

COOKIE = "driftlog_session"
_PURPOSE = b"session"


class SessionCookie(msgspec.Struct, frozen=True, array_like=True):
    """It holds the token, which is checked on every request, so a revocation ends the session at once."""

    token: str
    form_token: str


def read_session(request: web.Request, context: Context) -> SessionCookie | None:
    try:
        sealed = base64.urlsafe_b64decode(request.cookies.get(COOKIE, "") + "==")
        session = msgspec.msgpack.decode(context.store.keys.open(sealed, _PURPOSE), type=SessionCookie)
    except (binascii.Error, ValueError, DamagedError):
        return None
    return session if is_open(context.store, session.form_token) else None


def begin_session(request: web.Request, reply: web.StreamResponse, context: Context, token: str) -> None:
    session = SessionCookie(token, secrets.token_urlsafe(24))
    open_session(context.store, session.form_token)
    sealed = context.store.keys.seal(msgspec.msgpack.encode(session), _PURPOSE)
    over_tls = request.secure or request.headers.get("Origin", "").startswith("https://")
    # Lax rather than Strict, so that an alert's link opens signed in.
    reply.set_cookie(
        COOKIE,
        base64.urlsafe_b64encode(sealed).decode().rstrip("="),
        max_age=SESSION_SECONDS,
        path=f"{context.prefix}/ui",
        httponly=True,
        samesite="Lax",
        secure=over_tls or None,
    )


def end_session(reply: web.StreamResponse, context: Context, session: SessionCookie | None) -> None:
    if session:
        close_session(context.store, session.form_token)
    reply.del_cookie(COOKIE, path=f"{context.prefix}/ui")


def check_same_origin(request: web.Request, context: Context) -> None:
    """A browser says where a form was posted from. What says nothing is no browser, and has no ambient sign-in."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    ours = (request.host, urlsplit(context.settings.public_url or "").netloc)
    if site not in ("same-origin", "none") and (
        site or (origin and origin.partition("://")[2] not in filter(None, ours))
    ):
        raise ForbiddenError("this form was sent from another site")


def check_form_token(session: SessionCookie, given: str) -> None:
    if not hmac.compare_digest(session.form_token.encode(), given.encode()):
        raise ForbiddenError("this form is from an earlier sign-in or another site. Go back, reload, and try again")
