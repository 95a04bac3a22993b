"""When a space, a scope or a surface was last forgotten whole, so that a write made before then is refused.

A write that is already under way is also stopped by the head's numbers, which need no clock. These times are
for one that the store first sees afterwards: a retry, or a write that was held through an outage.
"""

from __future__ import annotations

from datetime import datetime
from itertools import product

from memcroft.api.ids import hashed
from memcroft.runtime import clock
from memcroft.storage.change import Change

# They are in the head, which every write rewrites.
_MOST = 16


def record(change: Change, *, session: str | None, surface: str | None, scope: str | None) -> None:
    name = _name(session, surface, scope or "/")
    earlier = [pair for pair in change.head.cutoffs.items() if pair[0] != name]
    change.head.cutoffs = dict([*earlier, (name, change.now)][-_MOST:])
    change.advance()


def erased(change: Change, generation: int, made_at: datetime | None) -> bool:
    """Whether the space was erased since this write began, in `generation`, or since it was made."""
    return change.head.generation != generation or came_after(change, change.head.erased_at, made_at)


def forgotten(
    change: Change, made_at: datetime | None, *, session: str | None, surface: str, scope: str
) -> bool:
    """Whether a forget that would have taken this write came after it was made."""
    if not change.head.cutoffs:
        return False
    levels = scope.split("/")
    scopes = ["/".join(levels[:depth]) or "/" for depth in range(1, len(levels) + 1)]
    names = (_name(*parts) for parts in product((session, None), (surface, None), scopes))
    return any(came_after(change, change.head.cutoffs.get(name), made_at) for name in names)


def came_after(change: Change, cutoff: int | None, made_at: datetime | None) -> bool:
    """A cutoff in the future shows that two clocks differ by that much, so it spares any younger write."""
    if cutoff is None or made_at is None:
        return False
    return abs(change.now - cutoff) < change.now - clock.to_micros(made_at)


def _name(session: str | None, surface: str | None, scope: str) -> str:
    return hashed(session or "", surface or "", scope, size=6)
