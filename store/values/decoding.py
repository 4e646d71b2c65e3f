"""What a text says once its escapes, base64 and gzip are undone, in any order and within a budget."""

import binascii
import html
import re
import string
import zlib
from collections.abc import Iterator
from urllib.parse import unquote, unquote_plus

# The budget of one text, in bytes: a start, so many times its length, and never more than the last.
BUDGET_START = 64_000
BUDGET_FACTOR = 64
MAX_BUDGET = 64_000_000
# A small layer costs this much all the same, so that the budget bounds their number too.
_LAYER_COST = 128
_CHUNK = 1024

_GZIP = re.compile(rb"\x1f\x8b\x08[\x00-\x1f]")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_NOT_BASE64 = bytes(set(range(256)) - set(f"{string.ascii_letters}{string.digits}+/-_".encode()))
_UNREADABLE = "\ufffd"
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})+|\\U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|\\[\\"'/bfnrt]""")
_LETTERS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_ENTITY = re.compile(r"&#?\w{2,8};")


class UndecidedError(Exception):
    """The text could not be searched to its end, so it may hold anything."""


class Budget:
    def __init__(self, text: str) -> None:
        self.left = min(BUDGET_START + BUDGET_FACTOR * len(text), MAX_BUDGET)

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise UndecidedError


class Decoder:
    """A decoder undoes encodings.

    It drops results under `shortest` characters, which is what ends the decoding of noise.
    """

    def __init__(self, shortest: int) -> None:
        self._shortest = shortest
        self._readable = re.compile(f"[^{_UNREADABLE}]{{{shortest},}}")

    def layers(self, text: str, budget: Budget) -> Iterator[str]:
        """Yield the text, and then whatever it decodes to."""
        seen, pending = {text}, [text]
        while pending:
            yield (layer := pending.pop())
            for inner in self._decoded(layer, budget):
                if len(inner) >= self._shortest and inner not in seen:
                    budget.spend(max(len(inner), _LAYER_COST))
                    seen.add(inner)
                    pending.append(inner)

    def _decoded(self, text: str, budget: Budget) -> Iterator[str]:
        # Each is undone apart from the others, because a secret may itself look like an escape of another kind.
        if "\\" in text:
            yield _ESCAPE.sub(_unescaped, text)
        if "%" in text:
            yield from (unquote(text), unquote_plus(text))
        if "&" in text:
            yield _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
        if "$${" in text or "%%{" in text:
            yield text.replace("$${", "${").replace("%%{", "%{")
        # With all else taken out, line breaks do not matter, and any base64 in the text begins at one of four offsets.
        digits = text.encode("ascii", "ignore").translate(_URL_SAFE, _NOT_BASE64)
        if len(digits) * 3 // 4 >= self._shortest:
            for offset in range(4):
                spare = (len(digits) - offset) % 4 == 1
                yield from self._texts(binascii.a2b_base64(digits[offset : len(digits) - spare] + b"=="), budget)

    def _texts(self, data: bytes, budget: Budget) -> Iterator[str]:
        pending = [data]
        while pending:
            data = pending.pop()
            yield _UNREADABLE.join(self._readable.findall(data.decode(errors="replace")))
            for header in _GZIP.finditer(data):
                pending.append(_inflated(data, header.start(), budget))


def _unescaped(escape: re.Match[str]) -> str:
    kind, text = escape[0][1], escape[0]
    if kind == "u":
        return bytes.fromhex(text.replace("\\u", "")).decode("utf-16-be", "replace")
    return chr(int(text[2:], 16)) if kind == "U" else _LETTERS.get(kind, kind)


def _inflated(data: bytes, start: int, budget: Budget) -> bytes:
    inflater, parts = zlib.decompressobj(zlib.MAX_WBITS | 16), []
    for at in range(start, len(data), _CHUNK):
        try:
            parts.append(inflater.decompress(data[at : at + _CHUNK], budget.left + 1))
        except zlib.error:
            # A more forgiving reader could still get something out of it.
            raise UndecidedError from None
        budget.spend(max(len(parts[-1]), _CHUNK))
        if inflater.eof:
            break
    return b"".join(parts)
