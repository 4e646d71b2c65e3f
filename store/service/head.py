"""The newest position, for those who wait on it. A wake-up carries no data: each reader reads from its own cursor."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from store.service.store import Store

# Another daemon's commits are seen only by looking.
POLL_SECONDS = 0.25
# A commit wakes every reader. They take turns, which leaves the threads and connections to those who write.
READERS_AT_ONCE = 2


class Head:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._moved = asyncio.Event()
        self._listeners: list[Callable[[], None]] = []
        self.turn = asyncio.Semaphore(READERS_AT_ONCE)
        self._announced = store.timeline.seen
        self.closing = False
        loop = asyncio.get_running_loop()

        def on_commit() -> None:
            with suppress(RuntimeError):  # The loop has ended, and with it every reader.
                loop.call_soon_threadsafe(self._announce)

        store.writer.on_commit = on_commit

    def listen(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    async def past(self, position: int, epoch: int, seconds: float) -> None:
        """Wait until the log is past the position or has gone back, the time is up or the daemon is stopping."""
        timeline = self._store.timeline
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while (timeline.epoch, timeline.seen.head.position) <= (epoch, position) and not self.closing:
                    await self._moved.wait()

    async def poll(self) -> None:
        while True:
            await asyncio.to_thread(self._store.head)
            self._announce()
            await asyncio.sleep(POLL_SECONDS)

    def close(self) -> None:
        self.closing = True
        self._moved.set()

    def _announce(self) -> None:
        if (seen := self._store.timeline.seen) != self._announced and not self.closing:
            self._announced = seen
            self._moved.set()
            self._moved = asyncio.Event()
            for listener in self._listeners:
                listener()
