"""The `cloud` block and the `remote` backend: the stack that one names, and how the tool signs in to its host."""

import hashlib
import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import httpx

from store import private_files
from store.pipeline.uploads.client import LOOPBACK
from store.pipeline.uploads.credentials import cli_credentials, token_variable

KINDS = ("cloud", "remote")


@dataclass(frozen=True)
class CloudBlock:
    hostname: str
    organization: str
    # A block has one workspace's name, or else chooses several by a prefix or by tags.
    name: str = ""
    prefix: str = ""

    @classmethod
    def of(cls, kind: str, config: Mapping[str, Any], env: Mapping[str, str]) -> Self:
        workspaces = config.get("workspaces") or {}
        workspaces = workspaces[0] if isinstance(workspaces, list) else workspaces
        given = env if kind == "cloud" else {}
        return cls(
            str(config.get("hostname") or given.get("TF_CLOUD_HOSTNAME", "")),
            str(config.get("organization") or given.get("TF_CLOUD_ORGANIZATION", "")),
            str(workspaces.get("name") or ""),
            str(workspaces.get("prefix") or ""),
        )

    def stack(self, workspace: str | None) -> str | None:
        name = self.name or (workspace and self.prefix + workspace)
        return f"{self.organization}/{name}" if self.organization and name else None

    def workspace_of(self, stack: str) -> str | None:
        """Return the workspace to select for a stack, where the block leaves a choice."""
        start = f"{self.organization}/{self.prefix}"
        return stack.removeprefix(start) if stack.startswith(start) and not self.name else None


def is_host(hostname: str, daemon_url: str) -> bool:
    """The tool speaks only HTTPS to such a host."""
    try:
        host, daemon = httpx.URL(f"https://{hostname}"), httpx.URL(daemon_url)
    except httpx.InvalidURL:
        return False
    same = host.host == daemon.host or (host.host in LOOPBACK and daemon.host in LOOPBACK)
    return same and (daemon.scheme, daemon.port) == ("https", host.port)


def host_in_error(errors: bytes) -> str | None:
    """Find the host for which `init` had no token, or whose certificate it did not trust."""
    found = re.search(rb"(?:terraform|tofu) login (\S+)|https://([^/\s]+)/\.well-known/terraform", errors)
    return (found[1] or found[2]).decode(errors="replace") if found else None


def credentials(hostname: str, token: str | None, env: Mapping[str, str], ca: str | None) -> dict[str, str]:
    """The user's own credentials for the host win."""
    found = {"SSL_CERT_FILE": str(_bundle_with(ca, env))} if ca else {}
    return found | ({token_variable(hostname): token} if token and not cli_credentials(hostname, env) else {})


def _bundle_with(ca: str, env: Mapping[str, str]) -> Path:
    """The tool takes an authority only from the variable that its providers read too, so theirs must stay in it."""
    usual = env.get("SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile
    content = b""
    with suppress(OSError):
        content = Path(usual).read_bytes() if usual else b""
    if usual and ca.encode() in content:
        return Path(usual)
    content += b"\n" + ca.encode()
    bundle = private_files.state_home(env) / "trust" / f"{hashlib.sha256(content).hexdigest()[:16]}.pem"
    if not bundle.is_file():
        private_files.write(bundle, content)
    return bundle
