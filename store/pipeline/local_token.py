"""Lets the commands find the token of a daemon on this machine, and send it to no other."""

import os
from collections.abc import Mapping
from pathlib import Path

from store.pipeline import private_files


def remember(url: str, token_file: Path, env: Mapping[str, str] = os.environ) -> None:
    """Note that the daemon at `url` keeps its admin token in `token_file`."""
    private_files.write(_pointer(url, env), os.fsencode(token_file.resolve()))


def find(url: str, env: Mapping[str, str] = os.environ) -> str | None:
    try:
        token_file = Path(os.fsdecode(_pointer(url, env).read_bytes()))
        return token_file.read_text(encoding="utf-8-sig").strip() or None
    except (OSError, ValueError):
        return None


def _pointer(url: str, env: Mapping[str, str]) -> Path:
    return private_files.state_home(env) / "daemons" / private_files.file_name(url.rstrip("/"))
