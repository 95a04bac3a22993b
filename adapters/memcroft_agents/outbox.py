"""The writes that a session is owed, in order. Every object of this process for the session shares them."""

from __future__ import annotations

import atexit
import logging
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from memcroft import ConflictError, InvalidRequestError, MemcroftError, UnavailableError
from memcroft_agents.binding import Binding
from memcroft_agents.entries import Entry

log = logging.getLogger("memcroft")

MOST_WRITES = 1000
MOST_SESSIONS = 1000
_REMOVED_AT_ONCE = 1000
_EXIT_SECONDS = 5


@dataclass
class Append:
    entries: list[Entry]
    new_window: bool = False
    key: str = field(default_factory=lambda: secrets.token_hex(16))

    def applied(self, window: list[Entry]) -> list[Entry]:
        if self.new_window:
            return list(self.entries)
        # A write whose reply was lost may be in a window that was read since.
        there = {(entry.at, entry.payload) for entry in window if not entry.key}
        return window + [entry for entry in self.entries if (entry.at, entry.payload) not in there]

    def parts(self) -> list[Append]:
        singles = [Append([entry]) for entry in self.entries]
        return [Append([], new_window=True), *singles] if self.new_window else singles

    def send(self, binding: Binding, session: str) -> None:
        receipts = binding.space().persist(
            [entry.fields() for entry in self.entries],
            session,
            scope=binding.scope,
            mode="new_window" if self.new_window else "append",
            key=self.key if self.new_window else None,
        )
        for entry, receipt in zip(self.entries, receipts.receipts, strict=True):
            entry.seq = receipt.seq


@dataclass
class Remove:
    """Takes messages out of the transcript together, and forgets what they said."""

    entries: list[Entry]

    def applied(self, window: list[Entry]) -> list[Entry]:
        pending, seqs = set(self.entries), set(self._seqs())
        return [entry for entry in window if entry not in pending and entry.seq not in seqs]

    def send(self, binding: Binding, session: str) -> None:
        seqs = self._seqs()
        for start in range(0, len(seqs), _REMOVED_AT_ONCE):
            binding.space_for_deleting().remove_messages(session, seqs[start : start + _REMOVED_AT_ONCE])
        if any(entry.indexed for entry in self.entries):
            binding.edited()

    def _seqs(self) -> list[int]:
        return [entry.seq for entry in self.entries if entry.seq is not None]


@dataclass
class Archive:
    through: int

    def applied(self, window: list[Entry]) -> list[Entry]:
        return [entry for entry in window if entry.seq is None or entry.seq > self.through]

    def send(self, binding: Binding, session: str) -> None:
        binding.space().archive(session, through=self.through)


@dataclass
class Rewrite:
    """Makes `entries` the window. How is planned only once the transcript has been read."""

    entries: list[Entry]
    plan: Callable[[list[Entry], list[Entry]], Sequence[Append | Remove | Archive]]

    def applied(self, window: list[Entry]) -> list[Entry]:
        return list(self.entries)


Write = Append | Remove | Archive | Rewrite

_registry = threading.Lock()
_open: WeakValueDictionary[tuple[str, ...], Outbox] = WeakValueDictionary()
# An outbox with writes in it outlives its memory, so that the session's next memory sends them.
_owing: dict[Outbox, None] = {}


class Outbox:
    """Also holds the window as it was last read, with this process's writes since. Use it under `lock`."""

    def __init__(self, binding: Binding, session: str) -> None:
        self.binding, self.session = binding, session
        self.lock = threading.RLock()
        self.stored: list[Entry] = []
        self.version: int | None = None
        self.writes: deque[tuple[Binding, Write]] = deque()

    @staticmethod
    def of(binding: Binding, session: str) -> Outbox:
        with _registry:
            key = (binding.handle, binding.surface, binding.user_id, session)
            return _open.setdefault(key, Outbox(binding, session))

    @staticmethod
    def all_of(binding: Binding) -> list[Outbox]:
        """The user's outboxes on any client for the same URL, unless the key may be another tenant's."""
        url, api = binding.client.url, binding.client.url.lower().startswith("http")
        with _registry:
            boxes = [box for box in _open.values() if box.binding.user_id == binding.user_id]
        return [
            b for b in boxes if (b.binding.handle == binding.handle if api else b.binding.client.url == url)
        ]

    def window(self) -> list[Entry]:
        window = list(self.stored)
        for _, write in self.writes:
            window = write.applied(window)
        return window

    def add(self, binding: Binding, writes: Sequence[Write]) -> None:
        self.writes.extend((binding, write) for write in writes)
        with _registry:
            _owing[self] = None

    def read(self, binding: Binding, *, archived: bool = False) -> list[Entry]:
        transcript = binding.space().transcript(self.session, active=not archived)
        entries = [Entry.stored(message) for message in transcript.messages]
        self.stored = [entry for entry in entries if not entry.archived]
        self.version = transcript.session.version
        return entries

    def send(self, refused: Callable[[MemcroftError], object] | None = None) -> None:
        """Raises at the first failure. A message that the store will never take goes to `refused`."""
        most = len(self.writes) or 1
        while self.writes:
            binding, write = self.writes[0]
            if isinstance(write, Rewrite):
                steps = write.plan(self.read(binding, archived=True), write.entries)
                self.writes.popleft()
                self.writes.extendleft((binding, step) for step in reversed(steps))
                continue
            write, count = self._joined(binding, write, most)
            try:
                write.send(binding, self.session)
            except (InvalidRequestError, ConflictError) as error:
                if count > 1:
                    most = count // 2
                    continue
                self._pop(1)
                if refused is None:
                    raise
                if isinstance(write, Append) and len(write.entries) + write.new_window > 1:
                    self.writes.extendleft((binding, part) for part in reversed(write.parts()))
                else:
                    refused(error)
                continue
            self._pop(count)
            self.stored = [entry for entry in write.applied(self.stored) if entry.seq is not None]
        self.drop()

    def shed(self) -> MemcroftError | None:
        """Bound what a long outage holds, by giving up the oldest. Returns the loss, to be reported."""
        lost = max(0, len(self.writes) - MOST_WRITES)
        self._pop(lost)
        with _registry:
            if len(_owing) > MOST_SESSIONS:
                oldest = next(iter(_owing))
                del _owing[oldest]
                lost += len(oldest.writes)
        return UnavailableError(f"Too many writes are waiting, so {lost} were given up.") if lost else None

    def withdraw(self, binding: Binding) -> None:
        """A caller who is told of a failure decides for itself whether to write again."""
        self.writes = deque(pair for pair in self.writes if pair[0] is not binding)
        if not self.writes:
            self.drop()

    def drop(self) -> None:
        self.writes.clear()
        with _registry:
            _owing.pop(self, None)

    def _joined(
        self, binding: Binding, first: Append | Remove | Archive, most: int
    ) -> tuple[Append | Remove | Archive, int]:
        """Appends that follow each other go as one request."""
        entries: list[Entry] = []
        count = 0
        for other, write in list(self.writes)[:most]:
            if not isinstance(write, Append) or write.new_window or other.scope != binding.scope:
                break
            entries, count = entries + write.entries, count + 1
        return (Append(entries), count) if count else (first, 1)

    def _pop(self, count: int) -> None:
        for _ in range(count):
            self.writes.popleft()


@atexit.register
def _last_try() -> None:
    ends, boxes = time.monotonic() + _EXIT_SECONDS, list(_owing)
    for box in boxes:
        if time.monotonic() < ends and box.lock.acquire(blocking=False):
            with suppress(MemcroftError):
                box.send()
            box.lock.release()
    if lost := sum(len(box.writes) for box in boxes):
        log.error("The process is ending with %d writes to memory that were never acknowledged.", lost)
