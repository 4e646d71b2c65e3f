"""A cache for immutable things, bounded by their weight, and emptied when the database goes back."""

import threading
from collections.abc import Hashable
from operator import itemgetter
from typing import Generic, TypeVar

import cachetools

from store.log.timeline import Timeline

V = TypeVar("V")


class Cache(Generic[V]):
    """Threads may share it. When it is full, the entries that were used least recently go first."""

    def __init__(self, timeline: Timeline, capacity: int) -> None:
        self._entries = cachetools.LRUCache[Hashable, tuple[V, int]](capacity, getsizeof=itemgetter(1))
        self._lock = threading.Lock()
        timeline.on_rewind(self.clear)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()

    def items(self) -> list[tuple[Hashable, V]]:
        with self._lock:
            # The base class reads an entry without counting that as a use of it.
            return [(key, cachetools.Cache.__getitem__(self._entries, key)[0]) for key in self._entries]

    def get(self, key: Hashable) -> V | None:
        with self._lock:
            return self._entries[key][0] if key in self._entries else None

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self._entries.pop(key, None)

    def put(self, key: Hashable, value: V, weight: int = 1) -> V:
        """Returns the value. One that outweighs the whole cache is not kept, and neither is the key's older value."""
        with self._lock:
            self._entries.pop(key, None)
            if weight <= self._entries.maxsize:
                self._entries[key] = (value, weight)
        return value
