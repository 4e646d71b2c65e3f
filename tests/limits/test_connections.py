"""Clients that stall, trickle, crowd in or stop reading."""

import asyncio
import select
import socket
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from store.errors import UnavailableError
from store.settings import Limits
from store.web.bodies import MEGABYTE, BodyReader
from tests.support.daemon import eventually
from tests.support.files import Stack, lock_body, state

SSE = "Accept: text/event-stream"


def connect(daemon):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.settimeout(20)
    client.connect(("127.0.0.1", daemon.port))
    return client


def begin(daemon, line, header):
    client = connect(daemon)
    client.sendall(f"{line} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {daemon.token}\r\n{header}\r\n\r\n".encode())
    return client


def answer(client):
    with closing(client), client.makefile("rb") as reply:
        head = b"".join(iter(reply.readline, b"\r\n"))
        return head + reply.read(int(head.split(b"Content-Length: ")[1].split()[0]))


def trickle(client):
    """A byte at a time, until the daemon has something to say or hangs up."""
    for _ in range(200):
        if select.select([client], [], [], 0.1)[0]:
            return
        client.sendall(b"x")
    pytest.fail("the trickle was never refused")


def test_stalled_uploads_fill_the_places_and_then_lose_them(capped, stack):
    stalled = [begin(capped, f"POST /state/{stack}", "Content-Length: 100") for _ in range(3)]
    refusals = sorted(map(answer, stalled))
    assert [int(it.split()[1]) for it in refusals] == [408, 408, 503]
    assert b"nothing for 1 seconds" in refusals[0]
    assert b"2 uploads in flight" in refusals[2] and b"Retry-After" in refusals[2]
    assert Stack(capped, stack).write(state(1, {})).status_code == 200


def test_a_trickle_is_refused(capped, stack):
    client = begin(capped, f"POST /state/{stack}", "Content-Length: 10000")
    trickle(client)
    assert b"under 16 kB in 1 seconds" in answer(client)


def test_headers_that_never_end_lose_the_connection(capped):
    with connect(capped) as silent, connect(capped) as slow:
        slow.sendall(b"GET /healthz HTTP/1.1\r\nX-Slow: ")
        with suppress(ConnectionError):
            trickle(slow)
            assert slow.recv(1) == b""
        assert silent.recv(1) == b""


def test_malformed_and_oversized_headers_are_the_clients_fault(capped):
    for header in ("X-Bad: \0", "X-Long: " + "x" * 40_000):
        assert answer(begin(capped, "GET /healthz", header)).split()[1] == b"400"


def test_a_declared_size_is_refused_before_the_body(capped, stack):
    assert b"limit of 512 MB" in answer(begin(capped, f"POST /state/{stack}", f"Content-Length: {2**29 + 1}"))
    assert b"limit of 64 kB" in answer(begin(capped, f"LOCK /state/{stack}", "Content-Length: 65537"))


def test_megabytes_in_flight_refuse_a_second_upload_but_never_a_lone_one():
    def request():
        chunks = [b"", b"x" * 2 * MEGABYTE]
        content = SimpleNamespace(readany=lambda: asyncio.sleep(0, chunks.pop()))
        return SimpleNamespace(headers={}, content_length=None, content=content)

    async def send(body_reader):
        for _ in range(2):
            async with body_reader.upload(request()):
                with pytest.raises(UnavailableError, match="1 MB in flight"):
                    await body_reader.upload(request()).__aenter__()

    asyncio.run(send(BodyReader(Limits(megabytes_in_flight=1))))


def test_readers_that_stop_are_dropped_and_open_streams_are_counted(capped, stack):
    wire, long = Stack(capped, stack), dict.fromkeys(("Info", "Who", "Path", "Version", "Operation"), "\x01" * 2000)
    for number in range(100):  # 6 MB, which is more than the kernel will buffer.
        assert capped.http.request("LOCK", wire.path, json=lock_body(str(number)) | long).status_code == 200
        wire.unlock(str(number))
    whole = capped.http.get("/v1/events", params={"stack": stack})
    assert len(whole.json()["events"]) >= 200
    for accept in (SSE, "Accept: application/json"):
        with begin(capped, f"GET /v1/events?stack={stack}", accept) as reader:
            eventually(lambda reader=reader: was_dropped(reader))

    with begin(capped, "GET /v1/events?type=none", SSE) as one, begin(capped, "GET /v1/events?type=none", SSE) as two:
        assert b"200 OK" in one.recv(100) and b"200 OK" in two.recv(100)
        assert b"2 open streams" in answer(begin(capped, "GET /v1/events?type=none&wait=5", "Accept: */*"))


def was_dropped(reader):
    """Told without reading: what is sent to a closed connection fails."""
    try:
        reader.sendall(b"\r\n")
    except ConnectionError:
        return True
    return False
