"""Files named on the command line: bounded, perhaps gzipped, and named in every error."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from store.errors import TooLargeError, UnreadableError

T = TypeVar("T")

STANDARD_INPUT = "-"
MAX_INPUT_BYTES = 512 * 2**20
_CHUNK_BYTES = 2**20


def read_input(name: str, parse: Callable[[bytes], T], limit: int = MAX_INPUT_BYTES) -> T:
    with naming(name):
        if name == STANDARD_INPUT:
            body = _bounded(sys.stdin.buffer.read, limit)
        else:
            with open(name, "rb") as file:  # noqa: PTH123
                body = _bounded(file.read, limit)
        return parse(_inflated(body, limit) if body.startswith(b"\x1f\x8b") else body)


@contextmanager
def naming(name: str) -> Iterator[None]:
    label = "standard input" if name == STANDARD_INPUT else name
    try:
        yield
    except (UnreadableError, TooLargeError) as error:
        raise type(error)(f"{label}: {error}") from None
    except OSError as error:
        raise UnreadableError(f"{label}: {error.strerror or error}") from None


def _inflated(body: bytes, limit: int) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
            return _bounded(file.read, limit)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UnreadableError("this file starts as gzip but is cut off or damaged") from None


def _bounded(read: Callable[[int], bytes], limit: int) -> bytes:
    chunks, size = [], 0
    while chunk := read(_CHUNK_BYTES):
        size += len(chunk)
        if size > limit:
            raise TooLargeError(f"this file holds more than the limit of {limit // 2**20} MB")
        chunks.append(chunk)
    return b"".join(chunks)
