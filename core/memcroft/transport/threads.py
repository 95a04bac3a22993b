"""Threads for blocking work that its caller may stop waiting for."""

from __future__ import annotations

import contextvars
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    """Unlike a ThreadPoolExecutor's, these end when idle, never delay an exit, and serve exit handlers."""

    def __init__(self, most: int) -> None:
        self._free = most
        self._queue: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._lock = threading.Lock()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        """Run it in a copy of the caller's context. If the future is cancelled first, it never starts."""
        future: Future[T] = Future()
        with self._lock:
            while self._queue and self._queue[0][0].cancelled():
                self._queue.popleft()
            self._queue.append((future, partial(contextvars.copy_context().run, work)))
            if not self._free:
                return future
            self._free -= 1
        try:
            threading.Thread(target=self._serve, name="memcroft-call", daemon=True).start()
        except RuntimeError:  # An interpreter that is shutting down starts no threads.
            self._serve()
        return future

    def _serve(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._free += 1
                    return
                future, work = self._queue.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except BaseException as error:
                    future.set_exception(error)
            del future, work
