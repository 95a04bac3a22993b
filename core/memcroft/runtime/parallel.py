"""Overlapping calls that wait on the network, on one pool that the whole process shares."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from memcroft.runtime.process import PerProcess

T = TypeVar("T")

WORKERS = 16


_pool = PerProcess(lambda: ThreadPoolExecutor(WORKERS, thread_name_prefix="memcroft"))


def together(calls: Sequence[Callable[[], T]]) -> list[T]:
    """Run the calls at once, each in a copy of the caller's context, and return their results in order.

    If any fails, the first failure in that order is raised, once none is running any more.
    """
    futures = [_submit(call) if position else None for position, call in enumerate(calls)]
    results: dict[int, T] = {}
    try:
        for position, (call, future) in enumerate(zip(calls, futures, strict=True)):
            # Taking back what no worker has begun is why nested calls cannot starve the pool.
            if future is None or future.cancel():
                try:
                    results[position] = contextvars.copy_context().run(call)
                except Exception:
                    for earlier in futures[:position]:
                        if earlier and not earlier.cancelled():
                            earlier.result()
                    raise
        return [
            results[position] if future is None or position in results else future.result()
            for position, future in enumerate(futures)
        ]
    finally:
        wait([future for future in futures if future and not future.cancel()])


def _submit(call: Callable[[], T]) -> Future[T] | None:
    try:
        return _pool.value.submit(contextvars.copy_context().run, call)
    except RuntimeError:  # The interpreter is shutting down.
        return None
