"""200 pipelines that start at once and never pause, while 200 readers follow the whole feed."""

import asyncio
import json
import statistics
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import aiohttp

from benchmarks.peers.rig import RELEASE, Figure, Rig
from tests.support import files
from tests.support.daemon import Daemon

PIPELINES, READERS, ROUNDS = 200, 200, 2
DEADLINE_SECONDS = 300


class Served(NamedTuple):
    lock_p99: float
    runs_a_second: float
    readers_behind: float


def crowd(rig: Rig) -> Iterator[Figure]:
    ours, released = (_measure(rig, released=it) for it in (False, True))
    yield Figure(f"lock p99 in a crowd, against {RELEASE}", ours.lock_p99, released.lock_p99, "ms", 0.25)
    yield Figure("its runs", ours.runs_a_second, released.runs_a_second, "runs/s", None)
    yield Figure("its last reader's lag at the end", ours.readers_behind, released.readers_behind, "ms", None)


def _measure(rig: Rig, *, released: bool) -> Served:
    with rig.daemon(released=released) as daemon:
        readers = [daemon.new_token("read", name=f"reader-{number}") for number in range(READERS)]
        writer = daemon.new_token("record", "state:read", "state:write")
        return asyncio.run(asyncio.wait_for(_crowd(daemon, readers, writer), DEADLINE_SECONDS))


async def _crowd(daemon: Daemon, tokens: list[str], writer: str) -> Served:
    start = daemon.get("/v1/events", limit=10_000)["next"]
    seen: list[list[int]] = [[] for _ in tokens]
    locks: list[float] = []
    unlimited = aiohttp.TCPConnector(limit=0)
    async with (
        aiohttp.ClientSession(daemon.url, connector=unlimited, raise_for_status=True) as http,
        asyncio.TaskGroup() as group,
    ):
        asked = [_bearer(token) | {"Accept": "text/event-stream"} for token in tokens]
        streams = [await http.get("/v1/events", params={"after": start}, headers=it) for it in asked]
        readers = [group.create_task(_follow(*it)) for it in zip(streams, seen, strict=True)]
        started = time.perf_counter()
        await asyncio.gather(*(_pipeline(http, writer, f"stack-{it}", locks) for it in range(PIPELINES)))
        took = time.perf_counter() - started
        head = daemon.get("/v1/events", type="none")["next"]
        while any(not positions or positions[-1] < head for positions in seen):
            await asyncio.sleep(0.05)
        behind = time.perf_counter() - started - took
        for reader in readers:
            reader.cancel()
    assert all(positions == list(range(start + 1, head + 1)) for positions in seen), "a reader saw a gap or a repeat"
    return Served(1000 * statistics.quantiles(locks, n=100)[98], len(locks) / took, 1000 * behind)


def _bearer(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}"}


async def _follow(stream: aiohttp.ClientResponse, positions: list[int]) -> None:
    rest = b""
    async for chunk in stream.content.iter_any():
        *frames, rest = (rest + chunk).split(b"\n\n")
        positions += [int(frame[4 : frame.index(b"\n")]) for frame in frames if frame.startswith(b"id: ")]
    raise ConnectionError("a reader's stream ended")


async def _pipeline(http: aiohttp.ClientSession, token: str, stack: str, locks: list[float]) -> None:
    async def send(method: str, path: str, body: bytes | None = None, **query: str) -> Any:
        async with http.request(method, path, data=body, params=query, headers=_bearer(token)) as reply:
            return json.loads(await reply.read() or "null")

    path = f"/state/{stack}"
    before: dict[str, Any] = {}
    for serial in range(1, ROUNDS + 1):
        after = {f"thing_{number}": {"size": serial} for number in range(10)}
        lock_id = f"{stack}-{serial}"
        lock = json.dumps(files.lock_body(lock_id)).encode()
        plan = await send("POST", "/v1/plans", files.plan(before, after), stack=stack, config=str(serial))
        started = time.perf_counter()
        await send("LOCK", path, lock)
        locks.append(time.perf_counter() - started)
        if before:
            assert (await send("GET", path))["serial"] == serial - 1
        await send("POST", path, files.state(serial, after), ID=lock_id)
        await send("UNLOCK", path, lock)
        await send("POST", "/v1/applies", stack=stack, status="succeeded", plan=plan["id"])
        before = after
