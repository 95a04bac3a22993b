"""What the call in progress has used, in tokens and table capacity, added up from every layer under it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Meter:
    def __init__(self) -> None:
        # Appending needs no lock, though the call's threads share it.
        self.entries: list[dict[str, float]] = []

    def totals(self) -> dict[str, float]:
        totals: Counter[str] = Counter()
        for amounts in self.entries:
            totals.update(amounts)
        return dict(+totals)


_meters: ContextVar[tuple[Meter, ...]] = ContextVar("memcroft_usage", default=())


@contextmanager
def metered() -> Iterator[Meter]:
    meter = Meter()
    token = _meters.set((*_meters.get(), meter))
    try:
        yield meter
    finally:
        _meters.reset(token)


def add(**amounts: float) -> None:
    for meter in _meters.get():
        meter.entries.append(amounts)
