"""The one reader of request bodies. It counts bytes after inflation, and only runs once the caller is known."""

import asyncio
import base64
import binascii
import hashlib
import io
import time
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress

from aiohttp import http_exceptions, web

from store.errors import BadRequestError, DriftlogError, StalledError, TooLargeError, UnavailableError
from store.settings import Limits

MEGABYTE = 2**20
# For a lock, a token or a webhook.
SMALL_BODY = 64 * 1024
# What an upload must send in each `stalled_upload_seconds`, so that a trickle cannot keep its place for ever.
MIN_PROGRESS = 16 * 1024
_GZIP_MAGIC = b"\x1f\x8b"


class UnsupportedEncodingError(DriftlogError):
    status = 415


class _Gunzip:
    """This inflates gzip in bounded steps, through as many members as the file has."""

    def __init__(self) -> None:
        self._member = zlib.decompressobj(wbits=31)

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        try:
            while chunk:
                if self._member.eof:
                    self._member = zlib.decompressobj(wbits=31)
                yield self._member.decompress(chunk, MEGABYTE)
                chunk = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
        except zlib.error:
            raise BadRequestError("the body is not valid gzip") from None

    def finish(self) -> None:
        if not self._member.eof:
            raise BadRequestError("the gzip body is cut off")


class _Checksum:
    """This works out Content-MD5 in a thread while the next megabyte arrives."""

    def __init__(self, request: web.Request) -> None:
        self._expected, self._digest = _content_md5(request), hashlib.md5(usedforsecurity=False)
        self._waiting = bytearray()
        self._working: asyncio.Future[None] | None = None

    async def add(self, chunk: bytes) -> None:
        if self._expected is None:
            return
        self._waiting += chunk
        if len(self._waiting) >= MEGABYTE:
            if self._working:
                await self._working
            self._working = asyncio.get_running_loop().run_in_executor(None, self._digest.update, self._waiting)
            self._waiting = bytearray()

    async def check(self) -> None:
        if self._working:
            await self._working
        self._digest.update(self._waiting)
        if self._expected not in (None, self._digest.digest()):
            raise BadRequestError("the body does not match its Content-MD5: it was damaged on the way")


class BodyReader:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._uploads = self._bytes = 0
        self._last_ended = 0.0

    async def drain(self, seconds: float, quiet: float = 0) -> None:
        """Wait until no upload has been in flight for `quiet` seconds."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._uploads or time.monotonic() - self._last_ended < quiet:
                    await asyncio.sleep(0.05)

    async def small(self, request: web.Request, limit: int = SMALL_BODY) -> bytes:
        return b"".join([part async for part in self._parts(request, limit)])

    async def discard(self, request: web.Request) -> None:
        # `show -json` of a state can be several times as large as the state.
        async for _ in self._parts(request, 4 * self._limits.body_megabytes * MEGABYTE):
            pass

    @asynccontextmanager
    async def upload(self, request: web.Request) -> AsyncIterator[bytes]:
        """Read an upload's body, which counts against the limits in flight until the block ends."""
        limits, body, size = self._limits, io.BytesIO(), 0
        if self._uploads >= limits.uploads_in_flight:
            raise UnavailableError(f"the limit of {limits.uploads_in_flight} uploads in flight is reached")
        self._uploads += 1
        try:
            async for part in self._parts(request, limits.body_megabytes * MEGABYTE):
                size, self._bytes = size + len(part), self._bytes + len(part)
                if size < self._bytes > limits.megabytes_in_flight * MEGABYTE:
                    raise UnavailableError(f"the limit of {limits.megabytes_in_flight} MB in flight is reached")
                body.write(part)
            yield body.getvalue()
        finally:
            self._uploads, self._bytes = self._uploads - 1, self._bytes - size
            self._last_ended = time.monotonic()

    async def _parts(self, request: web.Request, limit: int) -> AsyncIterator[bytes]:
        encoding = request.headers.get("Content-Encoding", "identity").lower()
        if encoding not in ("identity", "gzip", "x-gzip"):
            raise UnsupportedEncodingError("the only Content-Encoding that is accepted is gzip")
        _check_size(request.content_length or 0, limit)
        gunzip, received, size = None, 0, 0
        async for chunk in self._chunks(request):
            # curl users send a .gz file with no header.
            if not received and (encoding != "identity" or chunk.startswith(_GZIP_MAGIC)):
                gunzip = _Gunzip()
            _check_size(received := received + len(chunk), limit)
            for part in gunzip.feed(chunk) if gunzip else (chunk,):
                _check_size(size := size + len(part), limit)
                yield part
                if gunzip:
                    await asyncio.sleep(0)
        if gunzip:
            gunzip.finish()

    async def _chunks(self, request: web.Request) -> AsyncIterator[bytes]:
        seconds, checksum = self._limits.stalled_upload_seconds, _Checksum(request)
        clock, patience, progress = asyncio.get_running_loop().time, seconds, 0
        while True:
            began = clock()
            try:
                async with asyncio.timeout(patience):
                    chunk = await request.content.readany()
            except TimeoutError:
                sent = f"under {MIN_PROGRESS // 1024} kB in" if progress else "nothing for"
                raise StalledError(f"the upload stalled: it sent {sent} {seconds:g} seconds") from None
            except (OSError, http_exceptions.HttpProcessingError, web.RequestPayloadError):
                raise BadRequestError("the upload was cut off") from None
            if not chunk:
                break
            patience, progress = patience - (clock() - began), progress + len(chunk)
            if progress >= MIN_PROGRESS:
                patience, progress = seconds, 0
            await checksum.add(chunk)
            yield chunk
        await checksum.check()


def _content_md5(request: web.Request) -> bytes | None:
    try:
        header = request.headers.get("Content-MD5")
        return None if header is None else base64.b64decode(header, validate=True)
    except (binascii.Error, ValueError):
        raise BadRequestError("Content-MD5 is not base64") from None


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        stated = f"{limit // MEGABYTE} MB" if limit >= MEGABYTE else f"{limit // 1024} kB"
        raise TooLargeError(f"the body is larger than the limit of {stated}")
