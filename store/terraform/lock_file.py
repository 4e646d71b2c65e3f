"""The dependency lock file. The tool writes it, so its layout can be relied on."""

import re
from typing import NamedTuple

from store.text import decode_text

LOCK_FILE = ".terraform.lock.hcl"
_BLOCK = re.compile(r'^provider\s+"([^"]+)"\s*\{(.*?)^\}', re.MULTILINE | re.DOTALL)
_VERSION = re.compile(r'^\s*version\s*=\s*"([^"]+)"', re.MULTILINE)
_HASH = re.compile(r'"(\w+:[^"]+)"')
_HASHES = re.compile(r"hashes\s*=\s*\[[^\]]*\]")


class LockedProvider(NamedTuple):
    address: str
    version: str
    hashes: frozenset[str]


def locked_providers(content: bytes) -> list[LockedProvider]:
    return [_provider(block) for block in _BLOCK.finditer(decode_text(content, errors="replace"))]


def with_hashes(content: bytes, hashes: dict[LockedProvider, frozenset[str]]) -> bytes:
    def rewritten(block: re.Match[str]) -> str:
        listed = "".join(f'    "{it}",\n' for it in sorted(hashes.get(_provider(block), ())))
        return _HASHES.sub(lambda _: f"hashes = [\n{listed}  ]", block[0]) if listed else block[0]

    return _BLOCK.sub(rewritten, decode_text(content, errors="replace")).encode()


def _provider(block: re.Match[str]) -> LockedProvider:
    version = _VERSION.search(block[2])
    return LockedProvider(block[1], version[1] if version else "", frozenset(_HASH.findall(block[2])))
