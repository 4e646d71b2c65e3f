"""What the rows share: the databases, a lean HTTP client, and timing in alternating pairs."""

import base64
import hashlib
import http.client
import statistics
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.daemon import Daemon, FreshDaemon
from tests.support.postgres import Cluster

RELEASE = "e46bf6a"


@dataclass(frozen=True)
class Figure:
    """`ours` and `peer` are in `unit`. A ratio of rates must be at least `must`, and any other at most."""

    work: str
    ours: float
    peer: float
    unit: str
    must: float | None
    ratio: float | None = None

    @property
    def times(self) -> float:
        return self.ratio or self.ours / self.peer

    @property
    def holds(self) -> bool:
        return self.must is None or (self.times >= self.must if self.unit.endswith("/s") else self.times <= self.must)


@dataclass(frozen=True)
class Rig:
    cluster: Cluster
    engine: str
    folder: Path

    def database(self) -> str | None:
        return self.cluster.new_database() if self.engine == "postgres" else None

    def new_folder(self) -> Path:
        folder = self.folder / uuid.uuid4().hex
        folder.mkdir()
        return folder

    @contextmanager
    def daemon(self, *, released: bool = False) -> Iterator[Daemon]:
        """With `released`, it runs the code of the first release, from git."""
        env = {}
        if released:
            source = self.new_folder()
            archive = subprocess.run(["git", "archive", RELEASE], check=True, capture_output=True).stdout
            subprocess.run(["tar", "x", "-C", source], input=archive, check=True)
            env = {"PYTHONPATH": str(source), "PYTHONSAFEPATH": "1"}
        daemon = FreshDaemon(self.new_folder(), self.database(), env=env).start()
        try:
            yield daemon
        finally:
            daemon.kill()


class Wire:
    """The standard library's client, which copies a large body less often than any other."""

    def __init__(self, daemon: Daemon) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", daemon.port)
        self._headers = {"Authorization": f"Bearer {daemon.token}"}

    def send(self, method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> bytes:
        self._connection.request(method, path, body, self._headers | (headers or {}))
        reply = self._connection.getresponse()
        content = reply.read()
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path}: {reply.status} {content[:300]!r}")
        return content


def checksum(body: bytes) -> dict[str, str]:
    """Terraform sends one with every state, so the daemon's check of it is part of the time."""
    return {"Content-MD5": base64.b64encode(hashlib.md5(body).digest()).decode()}


def settle(daemon: Daemon) -> None:
    """Wait for the index, so that its work on the setup is not timed as something else."""
    daemon.get("/v1/search", id="nothing")


def milliseconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def locks_during(daemon: Daemon, work: Callable[..., object], *arguments: object) -> tuple[float, float]:
    """Return the slowest request to lock or unlock another stack during the work, and the work's own time."""
    locker, waits = Wire(daemon), []

    def lock_and_unlock() -> list[float]:
        return [milliseconds(locker.send, method, "/state/other", b'{"ID": "x"}') for method in ("LOCK", "UNLOCK")]

    lock_and_unlock()
    with ThreadPoolExecutor(1) as pool:
        whole = pool.submit(milliseconds, work, *arguments)
        while not whole.done():
            waits += lock_and_unlock()
            time.sleep(0.01)
    return max(waits), whole.result()


def paired(work: str, must: float | None, pairs: list[tuple[float, float]]) -> Figure:
    ours, peers = zip(*pairs, strict=True)
    ratio = statistics.median(one / other for one, other in pairs)
    return Figure(work, statistics.median(ours), statistics.median(peers), "ms", must, ratio)
