"""Where a command finds its token: from a CI job's OIDC provider, or from a daemon on this machine."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import httpx

from store import private_files
from store.errors import SetupError, UnavailableError
from store.text import decode_text

Identity = Callable[[], str]


def is_jwt(token: str) -> bool:
    return token.startswith("eyJ") and token.count(".") == 2


def in_github_actions(daemon_url: str, env: Mapping[str, str]) -> Identity | None:
    """The audience is the daemon's URL by default, so that no other service can use what the daemon was sent."""
    url, secret = env.get("ACTIONS_ID_TOKEN_REQUEST_URL"), env.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
    audience = env.get("DRIFTLOG_OIDC_AUDIENCE", "").strip() or daemon_url.rstrip("/")
    return partial(_ask_github, url, secret, audience) if url and secret else None


def _ask_github(url: str, secret: str, audience: str) -> str:
    try:
        address = httpx.URL(url).copy_merge_params({"audience": audience})
        reply = httpx.get(address, headers={"Authorization": f"Bearer {secret}"}, timeout=30)
        if not reply.is_success:
            kind = UnavailableError if reply.is_server_error or reply.status_code == 429 else SetupError
            raise kind(f"GitHub answered {reply.status_code} when it was asked for the job's OIDC token.")
        return str(reply.json()["value"])
    except httpx.RequestError as error:
        raise UnavailableError(f"Cannot reach GitHub for the job's OIDC token: {type(error).__name__}.") from None
    except (httpx.InvalidURL, ValueError, KeyError, TypeError):
        raise SetupError("ACTIONS_ID_TOKEN_REQUEST_URL does not answer with an OIDC token.") from None


def remember(url: str, token_file: Path, env: Mapping[str, str] = os.environ) -> None:
    """Note that the daemon at `url` keeps its admin token in `token_file`."""
    private_files.write(_pointer(url, env), os.fsencode(token_file.resolve()))


def find(url: str, env: Mapping[str, str] = os.environ) -> str | None:
    try:
        token_file = Path(os.fsdecode(_pointer(url, env).read_bytes()))
        return decode_text(token_file.read_bytes()).strip() or None
    except (OSError, ValueError):
        return None


def _pointer(url: str, env: Mapping[str, str]) -> Path:
    return private_files.state_home(env) / "daemons" / private_files.file_name(url.rstrip("/"))
