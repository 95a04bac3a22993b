"""Runs the kit's coroutines from sync code, on the sync client and with no event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from typing import Any, TypeVar

from memcroft import AsyncMemcroft, Memcroft

T = TypeVar("T")

_is_blocking = ContextVar("memcroft_blocking", default=False)


def blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that awaits nothing but `request`."""
    token = _is_blocking.set(True)
    try:
        coroutine.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    finally:
        _is_blocking.reset(token)
    raise AssertionError("A blocking call awaited something that needs an event loop.")


async def off_the_loop(call: Callable[[], T]) -> T:
    return call() if _is_blocking.get() else await asyncio.to_thread(call)


async def request(client: Memcroft, call: Callable[[Any], Any]) -> Any:
    """`call(client)` under `blocking`, or else the same call, awaited, on its async twin."""
    return call(client) if _is_blocking.get() else await call(AsyncMemcroft(client))
