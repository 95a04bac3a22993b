"""The two ways in which a memory or a message ends by itself."""

from __future__ import annotations

from collections.abc import Iterable

from memcroft.runtime import clock


class Expiring:
    __slots__ = ()

    # Its writer's `expires_at`, or that of what it derives from. Nothing that derives from it lasts longer.
    # Format 1 kept the end of a retention here too, which is therefore read as binding.
    deadline: int | None
    # When its retention began and, unless that is for ever, when it ends. What derives from it and has a
    # longer one outlasts it. Empty if the store had no retention when it was written.
    retained: list[int]

    @property
    def expires(self) -> int | None:
        return clock.earliest(self.deadline, *self.retained[1:]) if self.retained else self.deadline

    @property
    def lapses_at(self) -> int | None:
        """When it expires, if its retention is the cause."""
        return None if self.expires == self.deadline else self.expires

    def expired(self, now: int) -> bool:
        return (expires := self.expires) is not None and expires <= now

    def lapsed(self, now: int) -> bool:
        """Whether it has expired by its retention alone."""
        return self.expired(now) and (self.deadline is None or self.deadline > now)

    def outlasts(self, source: Expiring) -> bool:
        return source.lapses_at is not None and not self.expired(source.lapses_at)


def within(retained: list[int], sources: Iterable[Expiring]) -> list[int]:
    """A retention that ends no later than those of its sources, unless it is longer than theirs."""
    for start, end in (source.retained for source in sources if len(source.retained) == 2):
        if not retained:
            retained = [start, end]
        elif len(retained) == 2 and end < retained[1] <= retained[0] + end - start:
            retained = [end - (retained[1] - retained[0]), end]
    return retained
