"""Each session's window and unsent writes, shared by all of a process's objects for that session.

No lock is held during a request. Every sender starts from the oldest unsent write, and the store applies
a write only once, so two senders may overlap and the order still holds.
"""

from __future__ import annotations

import atexit
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeVar
from weakref import WeakValueDictionary

from memcroft import ConflictError, InvalidRequestError, MemcroftError, UnavailableError
from memcroft_agents import projects
from memcroft_agents.binding import Binding
from memcroft_agents.blocking import blocking
from memcroft_agents.entries import Entry
from memcroft_agents.reporting import Reporter, log
from memcroft_agents.sharing import RESUMING, warn_if_shared
from memcroft_agents.state import lock
from memcroft_agents.writes import Append, Rewrite, Write

T = TypeVar("T")

MOST_WRITES = 1000
MOST_SESSIONS = 1000
_EXIT_SECONDS = 5


@dataclass(eq=False)
class Writer:
    """One call that wrote. Whoever drops its write tells `report`, or leaves `error` for it to raise."""

    binding: Binding
    report: Reporter | None
    error: MemcroftError | None = None

    def tell(self, error: MemcroftError) -> None:
        self.error = error
        if self.report:
            self.report("persist", error)


@dataclass(eq=False)
class Pending:
    writer: Writer
    write: Write


class Buffer:
    def __init__(self, binding: Binding, session: str) -> None:
        self.binding, self.session = binding, session
        # The session's name in the store, as last looked up.
        self.name = session
        # The window as it was last read, with the writes that were acknowledged since.
        self.stored: list[Entry] = []
        self.version: int | None = None
        self.pending: list[Pending] = []
        # Whether the last try to send them failed.
        self.is_failing = False
        # The requests under way. A read collects the writes that finish before it does.
        self._reads: dict[object, list[Write]] = {}
        self._sends: dict[object, tuple[Binding, Write]] = {}

    async def look_up_name(self, binding: Binding) -> str:
        if binding.surface in RESUMING:
            self.name = await projects.stored_name(binding, self.session)
        return self.name

    def window(self, stored: list[Entry] | None = None) -> list[Entry]:
        """The stored messages as the unsent writes will leave them."""
        with lock:
            window = list(self.stored if stored is None else stored)
            for pending in self.pending:
                window = pending.write.applied(window)
            return window

    def add(self, writer: Writer, writes: Sequence[Write]) -> None:
        with lock:
            self.keep([*self.pending, *(Pending(writer, write) for write in writes)])

    def keep(self, pending: list[Pending]) -> None:
        self.pending, self.is_failing = pending, self.is_failing and bool(pending)
        if pending:
            buffers.holding[self] = None
        else:
            buffers.holding.pop(self, None)

    def withdraw(self, writer: Writer) -> None:
        with lock:
            self.keep([pending for pending in self.pending if pending.writer is not writer])

    def acknowledge(self, write: Write) -> None:
        with lock:
            self.stored = [entry for entry in write.applied(self.stored) if entry.seq is not None]
            for missed in self._reads.values():
                missed.append(write)

    async def read(self, binding: Binding, *, archived: bool = False, after: int = 0) -> list[Entry]:
        """Refresh the window, or only its messages with a number above `after`."""
        missed: list[Write] = []
        with _under_way(self._reads, missed):
            name = await self.look_up_name(binding)
            transcript = await binding.space().transcript(name, active=not archived, after=after)
            warn_if_shared(binding, transcript.session)
            entries = list(map(Entry.stored, await projects.own_messages(binding, transcript.messages)))
            with lock:
                unread = [entry for entry in self.stored if entry.seq and entry.seq <= after]
                self.stored = unread + [entry for entry in entries if not entry.archived]
                self.version = transcript.session.version
                for write in missed:
                    self.stored = write.applied(self.stored)
        return entries

    async def send(self) -> list[MemcroftError]:
        """Send until nothing is left, or raise. Returns the refusals, each of which dropped one write."""
        refusals: list[MemcroftError] = []
        most = None
        while batch := self._batch(most):
            writer, write = batch[0].writer, batch[0].write
            try:
                await self._send(batch)
            except (InvalidRequestError, ConflictError) as error:
                if len(batch) > 1:
                    most = len(batch) // 2
                elif writer.report and isinstance(write, Append) and len(parts := write.parts()) > 1:
                    self._replace(batch[0], parts)
                elif self._replace(batch[0], []):
                    most = None
                    refusals.append(error)
                    if not writer.report:
                        self.withdraw(writer)
                    writer.tell(error)
            except MemcroftError:
                self.is_failing = True
                raise
        return refusals

    async def clear(self) -> None:
        """Drop all, so that nothing sent later brings back what is about to be forgotten."""
        with lock:
            for entry in self.window([]):
                entry.forgotten = True
            self.keep([])
            self.acknowledge(Append([], new_window=True))
            self.version, under_way = None, list(self._sends.values())
        # A request cannot be called back. Once the store has seen its keys, a late copy stores nothing.
        for binding, write in under_way:
            if isinstance(write, Append):
                with suppress(InvalidRequestError, ConflictError):
                    await write.send(binding, self.name)

    def _batch(self, most: int | None) -> list[Pending]:
        """The oldest write. Appends that follow each other go as one request."""

        def joins(pending: Pending) -> bool:
            alike = pending.writer.binding.before_save == waiting[0].writer.binding.before_save
            return alike and isinstance(pending.write, Append) and not pending.write.new_window

        waiting = self.pending[:most]
        return list(takewhile(joins, waiting)) or waiting[:1]

    async def _send(self, batch: list[Pending]) -> None:
        binding, write = batch[0].writer.binding, batch[0].write
        if isinstance(write, Rewrite):
            self._replace(batch[0], write.steps(await self.read(binding, archived=True)))
            return
        if len(batch) > 1:
            write = Append([entry for pending in batch for entry in pending.write.applied([])])
        name = await self.look_up_name(binding)
        with _under_way(self._sends, (binding, write)):
            # Another thread may have cleared the buffer since the batch was chosen.
            if batch[0] not in self.pending:
                return
            await write.send(binding, name)
        with lock:
            if isinstance(write, Append) and any(entry.forgotten for entry in write.entries):
                # What was read or recalled before the store refused it has been forgotten too.
                self.stored, self.version = [], None
                binding.edited()
            for pending in batch:
                if self._replace(pending, []):
                    self.acknowledge(pending.write)

    def _replace(self, old: Pending, writes: Sequence[Write]) -> bool:
        """False if another sender has dealt with `old`."""
        with lock:
            if old not in self.pending:
                return False
            place, new = self.pending.index(old), [Pending(old.writer, write) for write in writes]
            self.keep([*self.pending[:place], *new, *self.pending[place + 1 :]])
            return True


class Buffers:
    """The owner of every buffer in the process."""

    def __init__(self) -> None:
        self._open: WeakValueDictionary[tuple[str, ...], Buffer] = WeakValueDictionary()
        # A buffer with unsent writes outlives its memory, so that the session's next memory sends them.
        self.holding: dict[Buffer, None] = {}

    def of(self, binding: Binding, session: str) -> Buffer:
        with lock:
            key = (binding.handle, binding.surface, binding.user_id, binding.scope, session)
            return self._open.setdefault(key, Buffer(binding, session))

    def matching(self, matches: Callable[[Buffer], bool]) -> list[Buffer]:
        with lock:
            return list(filter(matches, self._open.values()))

    def shed(self, buffer: Buffer) -> None:
        """Bound what a long outage holds, by giving up the oldest writes."""
        with lock:
            lost = buffer.pending[:-MOST_WRITES]
            buffer.keep(buffer.pending[-MOST_WRITES:])
            while len(self.holding) > MOST_SESSIONS:
                oldest = next(iter(self.holding))
                lost += oldest.pending
                oldest.keep([])
        for writer in dict.fromkeys(pending.writer for pending in lost):
            count = sum(pending.writer is writer for pending in lost)
            writer.tell(UnavailableError(f"Too many writes are waiting, so {count} were given up."))

    def leave_to_parent(self) -> None:
        """A forked child that sent the parent's writes could bring back what the parent has forgotten."""
        for buffer in self._open.values():
            buffer.keep([])
            buffer._sends.clear()

    def send_at_exit(self) -> None:
        ends = time.monotonic() + _EXIT_SECONDS
        for buffer in list(self.holding):
            if time.monotonic() < ends:
                with suppress(MemcroftError):
                    blocking(buffer.send())
        if lost := sum(len(buffer.pending) for buffer in list(self.holding)):
            log.error("The process is ending with %d writes to memory that were never acknowledged.", lost)


@contextmanager
def _under_way(requests: dict[object, T], value: T) -> Iterator[None]:
    with lock:
        requests[ticket := object()] = value
    try:
        yield
    finally:
        with lock:
            requests.pop(ticket, None)


buffers = Buffers()
atexit.register(buffers.send_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=buffers.leave_to_parent)
