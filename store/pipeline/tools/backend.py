"""Where a folder keeps its state, as `init` recorded it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx
import msgspec

from store.pipeline.uploads.client import LOOPBACK

# A write that fails mid-apply stops the apply. Eight retries wait two minutes, which outlasts a restart.
PATIENT = {"TF_HTTP_RETRY_MAX": "8"}
_CA = "TF_HTTP_CLIENT_CA_CERTIFICATE_PEM"
# Linux starts no program with a longer variable. Such a file is the system's bundle, which the tool reads itself.
_MAX_CA_CHARACTERS = 120_000


class _Backend(msgspec.Struct):
    type: str = ""
    config: dict[str, Any] = {}


class _Initialised(msgspec.Struct):
    backend: _Backend | None = None


def http_backend(folder: Path, env: Mapping[str, str]) -> _Backend | None:
    try:
        record = (_data_folder(folder, env) / "terraform.tfstate").read_bytes()
        backend = msgspec.json.decode(record, type=_Initialised).backend
    except (OSError, msgspec.DecodeError):
        return None
    return backend if backend and backend.type == "http" else None


def stack_in(daemon_url: str, folder: Path, env: Mapping[str, str]) -> str | None:
    """Returns the stack's name if this daemon is the folder's backend, locks included."""
    backend = http_backend(folder, env)
    if backend is None:
        return None
    state, *locks = (
        str(backend.config.get(name) or env.get(f"TF_HTTP_{name.upper()}", ""))
        for name in ("address", "lock_address", "unlock_address")
    )
    path = _path_below(daemon_url, state)
    if path is None or not path.startswith("state/") or any(_path_below(daemon_url, x) is None for x in locks if x):
        return None
    return path.removeprefix("state/").strip("/")


def workspace(folder: Path, env: Mapping[str, str]) -> str | None:
    """Returns the selected workspace, unless that is the default one."""
    record = _data_folder(folder, env) / "environment"
    name = env.get("TF_WORKSPACE") or (record.read_text(errors="replace").strip() if record.is_file() else "")
    return None if name in ("", "default") else name


def credentials(token: str | None, env: Mapping[str, str], ca: str | None = None) -> dict[str, str]:
    """Returns the variables that let the tool reach the daemon. Settings in the backend block win over them."""
    trust = {_CA: ca} if ca and len(ca) <= _MAX_CA_CHARACTERS and not env.get(_CA) else {}
    if not token or env.get("TF_HTTP_PASSWORD"):
        return trust
    return trust | {"TF_HTTP_USERNAME": env.get("TF_HTTP_USERNAME") or "driftlog", "TF_HTTP_PASSWORD": token}


def _data_folder(folder: Path, env: Mapping[str, str]) -> Path:
    return folder / (env.get("TF_DATA_DIR") or ".terraform")


def _path_below(base_url: str, address: str) -> str | None:
    try:
        base, url = httpx.URL(base_url), httpx.URL(address)
    except httpx.InvalidURL:
        return None
    same_host = base.host == url.host or (base.host in LOOPBACK and url.host in LOOPBACK)
    prefix = base.path.rstrip("/") + "/"
    if same_host and (base.scheme, base.port) == (url.scheme, url.port) and url.path.startswith(prefix):
        return url.path.removeprefix(prefix)
    return None
