"""A cache for immutable things, bounded by their weight, and emptied when the database goes back."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

from store.log.timeline import Timeline

V = TypeVar("V")


class Cache(Generic[V]):
    def __init__(self, timeline: Timeline, capacity: int) -> None:
        self._capacity, self._weight = capacity, 0
        self._entries: OrderedDict[Hashable, tuple[V, int]] = OrderedDict()
        self._lock = threading.RLock()
        timeline.on_rewind(self.clear)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._weight = 0

    def items(self) -> list[tuple[Hashable, V]]:
        with self._lock:
            return [(key, value) for key, (value, _) in self._entries.items()]

    def get(self, key: Hashable) -> V | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def drop(self, key: Hashable) -> None:
        with self._lock:
            if key in self._entries:
                self._weight -= self._entries.pop(key)[1]

    def put(self, key: Hashable, value: V, weight: int = 1) -> V:
        with self._lock:
            self.drop(key)
            if weight <= self._capacity:
                self._entries[key] = (value, weight)
                self._weight += weight
            while self._weight > self._capacity:
                self._weight -= self._entries.popitem(last=False)[1][1]
        return value
