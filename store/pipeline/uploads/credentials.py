"""Where a command finds its token: from a CI job's OIDC provider, a daemon on this machine, or `terraform login`."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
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
        scheme, _, rest = url.partition("://")
        return cli_credentials(rest.partition("/")[0].removesuffix(":443"), env) if scheme == "https" else None


def token_variable(hostname: str) -> str:
    return f"TF_TOKEN_{hostname.replace('-', '__').replace('.', '_')}"


def cli_credentials(hostname: str, env: Mapping[str, str]) -> str | None:
    """Return the token that the tool has for a host, from its variable or its own files."""
    for name, token in env.items():
        if name.startswith("TF_TOKEN_") and token_variable(name[9:]).lower() == token_variable(hostname).lower():
            return token
    home = Path(env.get("HOME") or Path.home())
    settings = env.get("TF_CLI_CONFIG_FILE")
    folders = [home / ".terraform.d", Path(env.get("XDG_CONFIG_HOME") or home / ".config") / "opentofu"]
    usual = [*(it / "credentials.tfrc.json" for it in folders), home / ".terraformrc", home / ".tofurc"]
    # This reads both `credentials "HOST" { token = "..." }` and its JSON form.
    block = re.compile(rf'"{re.escape(hostname)}"\s*:?\s*\{{\s*"?token"?\s*[=:]\s*"([^"]+)"', re.IGNORECASE)
    for file in [Path(settings)] if settings else usual:
        with suppress(OSError, ValueError):
            if found := block.search(decode_text(file.read_bytes())):
                return found[1]
    return None


def _pointer(url: str, env: Mapping[str, str]) -> Path:
    return private_files.state_home(env) / "daemons" / private_files.file_name(url.rstrip("/"))
