"""The time left for the call in progress, visible to every layer under it."""

from __future__ import annotations

import math
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from memcroft.runtime import clock

_SPARE_SECONDS = 5

# When the limit ends, and how long it was.
_limit: ContextVar[tuple[float, float]] = ContextVar("memcroft_deadline", default=(math.inf, math.inf))


@contextmanager
def within(seconds: float, *, afresh: bool = False) -> Iterator[None]:
    """Limit the enclosed work. Unless `afresh`, an outer limit that ends sooner still holds."""
    limit = (time.monotonic() + seconds, seconds)
    token = _limit.set(limit if afresh else min(_limit.get(), limit))
    try:
        yield
    finally:
        _limit.reset(token)


def remaining() -> float:
    """Seconds left: negative once the time is up, infinite when there is no limit."""
    return _limit.get()[0] - time.monotonic()


def running_out() -> bool:
    """Whether long work should stop here, to have time left to say how far it got."""
    return remaining() < min(_SPARE_SECONDS, _limit.get()[1] / 4)


def pause_before(attempt: int, *, first: float, longest: float, at_least: float) -> float | None:
    """Seconds to wait, with full jitter, before retry number `attempt`. None if there is no time for it."""
    pause = at_least + random.uniform(0, min(longest, first * 2 ** min(attempt, 16)))
    return pause if pause < remaining() else None


def back_off(attempt: int, *, first: float = 0.02, longest: float = 1.0, at_least: float = 0.0) -> bool:
    """Sleep before retry number `attempt`. False, at once, if there is no time for it."""
    pause = pause_before(attempt, first=first, longest=longest, at_least=at_least)
    if pause is not None:
        clock.sleep(pause)
    return pause is not None
