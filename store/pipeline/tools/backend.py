"""Where a folder keeps its state, as `init` recorded it."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
import msgspec

from store.pipeline.tools import cloud
from store.pipeline.tools.cloud import CloudBlock
from store.pipeline.uploads.client import LOOPBACK

# A write that fails mid-apply stops the apply. Eight retries wait two minutes, which outlasts a restart.
PATIENT = {"TF_HTTP_RETRY_MAX": "8"}
BACKEND_RECORD = _STATE = "terraform.tfstate"
_STATE_FORMAT = 4
_CA = "TF_HTTP_CLIENT_CA_CERTIFICATE_PEM"
# Linux starts no program with a longer variable. Such a file is the system's bundle, which the tool reads itself.
_MAX_CA_CHARACTERS = 120_000


class _Backend(msgspec.Struct):
    type: str = ""
    config: dict[str, Any] = {}


class _StateHeader(msgspec.Struct):
    # An encrypted state has none.
    version: int = 0


class _Initialised(msgspec.Struct):
    backend: _Backend | None = None


def recorded_backend(folder: Path, env: Mapping[str, str]) -> _Backend | None:
    """Returns None if the record cannot be read. With no record at all, the state is local."""
    try:
        record = (data_folder(folder, env) / BACKEND_RECORD).read_bytes()
        return msgspec.json.decode(record, type=_Initialised).backend
    except FileNotFoundError:
        return _Backend("local")
    except (OSError, msgspec.DecodeError):
        return None


def http_backend(folder: Path, env: Mapping[str, str]) -> _Backend | None:
    backend = recorded_backend(folder, env)
    return backend if backend and backend.type == "http" else None


def cloud_block(folder: Path, env: Mapping[str, str]) -> CloudBlock | None:
    backend = recorded_backend(folder, env)
    return CloudBlock.of(backend.type, backend.config, env) if backend and backend.type in cloud.KINDS else None


def is_local(folder: Path, env: Mapping[str, str]) -> bool:
    backend = recorded_backend(folder, env)
    return backend is None or backend.type == "local"


def local_state(folder: Path, env: Mapping[str, str]) -> bytes | None:
    """Returns a local state that the tool would print just as it is stored, which spares starting the tool."""
    backend, name = recorded_backend(folder, env), workspace(folder, env)
    if backend is None or backend.type != "local":
        return None
    path = (
        _workspace_folder(folder, backend) / name / _STATE if name else folder / (backend.config.get("path") or _STATE)
    )
    with suppress(OSError, msgspec.DecodeError):
        if msgspec.json.decode(body := path.read_bytes(), type=_StateHeader).version == _STATE_FORMAT:
            return body
    return None


def known_workspaces(folder: Path, env: Mapping[str, str]) -> list[str] | None:
    """Returns None where only the backend can say."""
    backend = recorded_backend(folder, env)
    if backend is None or backend.type not in ("local", "http"):
        return None
    others = _workspace_folder(folder, backend).glob("*/") if backend.type == "local" else ()
    return ["default", *sorted(it.name for it in others if it.name != "default")]


def _workspace_folder(folder: Path, backend: _Backend) -> Path:
    return folder / str(backend.config.get("workspace_dir") or "terraform.tfstate.d")


def is_hosted(daemon_url: str, folder: Path, env: Mapping[str, str]) -> bool:
    """A `cloud` block may name the daemon while no workspace is selected yet."""
    block = cloud_block(folder, env)
    return cloud.is_host(block.hostname, daemon_url) if block else stack_in(daemon_url, folder, env) is not None


def stack_in_block(folder: Path, env: Mapping[str, str]) -> str | None:
    """Returns ORGANIZATION/WORKSPACE, whatever host the block names."""
    block = cloud_block(folder, env)
    return block.stack(workspace(folder, env)) if block else None


def stack_in(daemon_url: str, folder: Path, env: Mapping[str, str]) -> str | None:
    """Returns the stack's name if this daemon is the folder's backend, locks included."""
    if block := cloud_block(folder, env):
        return stack_in_block(folder, env) if cloud.is_host(block.hostname, daemon_url) else None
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
    record = data_folder(folder, env) / "environment"
    name = env.get("TF_WORKSPACE") or (record.read_text(errors="replace").strip() if record.is_file() else "")
    return None if name in ("", "default") else name


def credentials(folder: Path, token: str | None, env: Mapping[str, str], ca: str | None = None) -> dict[str, str]:
    """Returns the variables that let the tool reach the daemon. Settings in the backend block win over them."""
    if block := cloud_block(folder, env):
        return cloud.credentials(block.hostname, token, env, ca)
    backend = http_backend(folder, env)
    # OpenTofu refuses a username beside such a header.
    if backend and any(name.lower() == "authorization" for name in backend.config.get("headers") or ()):
        token = None
    trust = {_CA: ca} if ca and len(ca) <= _MAX_CA_CHARACTERS and not env.get(_CA) else {}
    if not token or env.get("TF_HTTP_PASSWORD"):
        return trust
    return trust | {"TF_HTTP_USERNAME": env.get("TF_HTTP_USERNAME") or "driftlog", "TF_HTTP_PASSWORD": token}


def data_folder(folder: Path, env: Mapping[str, str]) -> Path:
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
