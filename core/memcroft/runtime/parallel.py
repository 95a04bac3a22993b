"""Overlapping calls that wait on the network, on one pool that the whole process shares."""

from __future__ import annotations

import contextvars
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")

WORKERS = 16


def _new_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(WORKERS, thread_name_prefix="memcroft")


def _replace_pool() -> None:
    global _pool
    _pool = _new_pool()


_pool = _new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_replace_pool)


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
        return _pool.submit(contextvars.copy_context().run, call)
    except RuntimeError:  # The interpreter is shutting down.
        return None
