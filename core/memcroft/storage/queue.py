"""Taking turns to write to a busy space, since a transaction that loses is billed like one that wins.

A writer that meets a conflict marks the space as busy for a few seconds. While it is, each writer adds a
small ticket and waits until its own is the oldest. The queue is only advice: the head still decides.
"""

from __future__ import annotations

import secrets
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from memcroft.errors import MemcroftError, ThrottledError
from memcroft.runtime import clock, deadline
from memcroft.runtime.process import PerProcess
from memcroft.storage import keys
from memcroft.storage.reads import SpaceStore
from memcroft.table.port import ContendedError, Item, Key, Put

_BUSY_FOR = 4 * clock.SECOND
_TTL_SECONDS = 3600
# About how long one turn takes, and after how long its holder counts as dead.
_TURN_SECONDS = 0.025
_STALLED_SECONDS = 2.0
_POLL_SECONDS = 0.004
_MOST_SEEN = 200


class Place:
    """One writer's place in a space's queue."""

    def __init__(self, store: SpaceStore) -> None:
        self._store = store
        self.ticket: Key | None = None

    def should_wait(self, mark: Item | None) -> bool:
        return self.ticket is None and _time_left(mark) > 0

    def wait(self, mark: Item | None, *, lost: bool) -> None:
        """Join the queue, and return at its front. `lost` says that this writer has just met a conflict."""
        table, tickets = self._store.table, keys.ticket(self._store.space)
        self.ticket = keys.ticket(self._store.space, keys.moment(clock.now()), secrets.token_hex(4))
        self._put(self.ticket)
        ahead, stalled = self._ahead(tickets), 0.0
        if (lost or ahead) and _time_left(mark) < _BUSY_FOR / 2:
            self._put(keys.busy(self._store.space), until=clock.now() + _BUSY_FOR)
        while ahead:
            front, left = ahead[0], deadline.remaining()
            pause = _POLL_SECONDS + max(_TURN_SECONDS * (len(ahead) - 1), stalled / 8)
            if pause >= left:
                raise too_busy()
            clock.sleep(pause)
            ahead = self._ahead(tickets)
            stalled = stalled + max(pause, left - deadline.remaining()) if ahead[:1] == [front] else 0.0
            if stalled > _STALLED_SECONDS or _abandoned(front):
                table.discard([front])

    def leave(self) -> None:
        if self.ticket:
            # Those behind it delete a ticket that stays.
            with suppress(MemcroftError):
                self._store.table.discard([self.ticket])

    def _ahead(self, tickets: Key) -> list[Key]:
        assert self.ticket
        page = self._store.table.query(tickets.pk, tickets.sk, self.ticket.sk, limit=_MOST_SEEN)
        return [Key.of(item) for item in page.items if item["sk"] != self.ticket.sk]

    def _put(self, key: Key, **attributes: int) -> None:
        ttl = clock.now() // clock.SECOND + _TTL_SECONDS
        with suppress(ContendedError):
            self._store.table.transact([Put({**key._asdict(), **attributes, "ttl": ttl})])


def _time_left(mark: Item | None) -> int:
    left = mark["until"] - clock.now() if mark else 0
    # More is the doing of a clock that is far ahead.
    return left if left < 3 * _BUSY_FOR else 0


def _abandoned(ticket: Key) -> bool:
    return clock.now() - keys.micros_of(ticket.sk.split("#")[1]) > 2 * 60 * clock.SECOND


_locks: PerProcess[weakref.WeakValueDictionary[tuple[int, str], threading.Semaphore]]
_locks = PerProcess(weakref.WeakValueDictionary)
_locks_guard = PerProcess(threading.Lock)


@contextmanager
def place_in(store: SpaceStore) -> Iterator[Place]:
    """Threads of one process first queue among themselves, which costs no request."""
    with _locks_guard.value:
        lock = _locks.value.setdefault((id(store.table), store.space), threading.Semaphore())
    if not lock.acquire(timeout=max(0.001, deadline.remaining())):
        raise too_busy()
    place = Place(store)
    try:
        yield place
    finally:
        try:
            place.leave()
        finally:
            lock.release()


def too_busy() -> ThrottledError:
    return ThrottledError(
        "This space is being written to faster than its changes can be put in order. "
        "Try again, send more in each call, or spread the writes over more spaces.",
        retry_after=1,
    )
