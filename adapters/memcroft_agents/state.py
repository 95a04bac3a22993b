"""The lock and the cache for state that a process's adapters share."""

from __future__ import annotations

import os
import threading
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")

# Never held across a request or an await, so an event loop can take it, and a fork can wait for it.
lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


class Lru(Generic[K, V]):
    """Keeps the `size` entries that were put most recently. Change `entries` only under the lock."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.entries: dict[K, V] = {}

    def put(self, key: K, value: V) -> V:
        with lock:
            self.entries.pop(key, None)
            self.entries[key] = value
            if len(self.entries) > self.size:
                del self.entries[next(iter(self.entries))]
        return value
