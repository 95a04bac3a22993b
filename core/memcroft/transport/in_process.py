"""Calls served by an engine in this process, with a worker beside it if the store has no stack."""

from __future__ import annotations

import atexit
import contextvars
import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from memcroft.api.operations import Operation, Reply, Request
from memcroft.engine import opening
from memcroft.engine.access import Caller
from memcroft.engine.dispatch import Engine
from memcroft.errors import DeadlineError, MemcroftError
from memcroft.runtime import deadline
from memcroft.storage import keys
from memcroft.worker.thread import Background

T = TypeVar("T")

# Calls that their callers have given up on go on in threads, but never in more than these.
_MOST_ABANDONED = 16
_abandonable = threading.BoundedSemaphore(_MOST_ABANDONED)
_open: weakref.WeakSet[LocalTransport] = weakref.WeakSet()


class LocalTransport:
    def __init__(self, url: str, embedder: str | None, **aws: Any) -> None:
        self._address = opening.Address.parse(url)
        self._caller = Caller(self._address.tenant)
        self._embedder, self._aws = embedder, aws
        self.disown()
        _open.add(self)

    def disown(self) -> None:
        """Start with no engine. In a forked child, the parent's has locks that nobody will release."""
        self._lock = threading.Lock()
        self._running: tuple[Engine, Background] | None = None

    def call(self, operation: Operation[Request, Reply], request: Request, *, strict: bool) -> Reply:
        def served() -> Reply:
            return self._started()[0].call(operation, request, self._caller)

        return _by_the_deadline(served) if strict else served()

    def hurry(self, space: str) -> None:
        self._started()[1].hurry(keys.space(self._caller.tenant, space))

    def close(self) -> None:
        with self._lock:
            running, self._running = self._running, None
        if running:
            try:
                running[1].close()
            finally:
                running[0].table.close()

    def _started(self) -> tuple[Engine, Background]:
        with self._lock:
            if self._running is None:
                engine = self._address.engine(self._embedder, **self._aws)
                background = Background(engine)
                background.start()
                self._running = engine, background
            return self._running


def _by_the_deadline(work: Callable[[], T]) -> T:
    late = DeadlineError("The store did not answer in time. A write may still happen; resending it is safe.")
    if not _abandonable.acquire(timeout=max(0.0, deadline.remaining())):
        raise late
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
        finally:
            _abandonable.release()

    try:
        threading.Thread(target=partial(contextvars.copy_context().run, run), daemon=True).start()
    except RuntimeError:
        # An interpreter that is shutting down starts no threads.
        run()
    if not wait([outcome], max(0.0, deadline.remaining())).done:
        raise late
    return outcome.result()


def _after_fork() -> None:
    global _abandonable
    _abandonable = threading.BoundedSemaphore(_MOST_ABANDONED)
    for transport in list(_open):
        transport.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@atexit.register
def _finish_what_is_due() -> None:
    for transport in list(_open):
        with suppress(MemcroftError):
            transport.close()
