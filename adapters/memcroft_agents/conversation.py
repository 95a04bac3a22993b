"""A session's durable window: read once a turn, written through, and usable while the store is down."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from memcroft import ConflictError, DeadlineError, MemcroftError
from memcroft_agents.binding import Binding, checked_name
from memcroft_agents.buffer import Buffer, Writer, buffers
from memcroft_agents.entries import Entry
from memcroft_agents.reporting import Reporter, Stage
from memcroft_agents.writes import Archive, Rewrite, Write

_PAST_THE_END = 10**12 - 1
_ARCHIVE_TRIES = 5


class Conversation:
    """With a `report`, a failure is reported once a turn and a failed write is held. Without, it raises."""

    def __init__(self, binding: Binding, session: str, report: Reporter | None) -> None:
        self.binding, self.session, self.report = binding, checked_name("session_id", session), report
        self._buffer = buffers.of(binding, session)
        # The binding's edit count when the window was read, or None if that was before this turn.
        self._read_at: int | None = None
        self._read_after = 0
        self._failed: dict[Stage, MemcroftError] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Conversation, (self.binding, self.session, self.report)

    def begin_turn(self) -> None:
        self._read_at, self._failed = None, {}

    async def window(self, *, refresh: bool = True, after: int = 0) -> list[Entry]:
        """The active messages with a number above `after`, then those that are still to be written."""
        edits = self.binding.edits
        needs_more = after < self._read_after and "history" not in self._failed
        if (refresh or not self.was_read) and (self._read_at != edits or needs_more):
            # A store that has just let a write time out would only make the turn wait again.
            if not isinstance(self._failed.get("persist"), DeadlineError):
                with self._reporting("history"):
                    await self._buffer.read(self.binding, after=after)
            self._read_at, self._read_after = edits, after
        return [entry for entry in self.known() if entry.seq is None or entry.seq > after]

    @property
    def was_read(self) -> bool:
        return self._buffer.version is not None

    def known(self) -> list[Entry]:
        """The window as this process last saw it, without a request."""
        return self._buffer.window()

    async def everything(self) -> list[Entry]:
        """The whole transcript, archived messages too. Raises on failure."""
        await self._buffer.send()
        return await self._buffer.read(self.binding, archived=True)

    async def tail(self, count: int) -> list[Entry]:
        """About the last `count` messages, archived or not, without reading a long session whole."""
        space, messages = self.binding.space(), []
        with self._reporting("history"):
            if last := (await space.transcript(self.session, after=_PAST_THE_END)).session.last_seq:
                messages = await space.history(self.session, after=max(0, last - count))
        return self._buffer.window([Entry.stored(message) for message in messages])

    async def write(self, *writes: Write, last: bool = False) -> None:
        """After one failure in a turn, the rest wait for its `last` write, which tries them all again."""
        writer = self.hold(*writes)
        try:
            if last or "persist" not in self._failed:
                with self._reporting("persist"):
                    await self._buffer.send()
        finally:
            if self.report is None:
                # A caller who is told of a failure decides for itself whether to write again.
                self._buffer.withdraw(writer)
        if self.report is None and writer.error:
            raise writer.error
        if any(isinstance(write, Rewrite) for write in writes) and not self._buffer.pending:
            # Planning a rewrite has just read the transcript.
            self._read_at = self.binding.edits
        buffers.shed(self._buffer)

    def hold(self, *writes: Write) -> Writer:
        """Show the writes in the window now, and send them with the next."""
        self._buffer.add(writer := Writer(self.binding, self.report), writes)
        return writer

    async def archive(self, choose: Callable[[list[Entry]], list[Entry]]) -> list[Entry]:
        """Archive the oldest messages, as chosen from a fresh window. Of two writers, only one gets them."""
        with self._reporting("persist"):
            for _ in range(0 if self._failed else _ARCHIVE_TRIES):
                await self._buffer.send()
                await self._buffer.read(self.binding)
                version = self._buffer.version
                if not (going := [entry for entry in choose(self.known()) if entry.seq]):
                    break
                through = max(entry.seq or 0 for entry in going)
                try:
                    await self.binding.space().archive(self.session, through=through, if_version=version)
                except ConflictError:
                    continue
                self._buffer.acknowledge(Archive(through))
                return going
        return []

    async def flush(self) -> None:
        """Send the held writes now. Raises on failure, and keeps all but those that the store refused."""
        if refusals := await self._buffer.send():
            raise refusals[0]

    async def forget_session(self) -> int:
        return await self._forget(lambda buffer: buffer.session == self.session, session=self.session)

    async def forget_surface(self) -> int:
        surface = self.binding.surface
        return await self._forget(lambda buffer: buffer.binding.surface == surface, surface=surface)

    async def _forget(self, matches: Callable[[Buffer], bool], **filters: Any) -> int:
        try:
            for buffer in buffers.matching(matches):
                if buffer.binding.is_same_space(self.binding):
                    await buffer.clear()
            return await self.binding.space_for_deleting().forget(**filters)
        finally:
            self.binding.edited()

    @contextmanager
    def _reporting(self, stage: Stage) -> Iterator[None]:
        try:
            yield
        except MemcroftError as error:
            if self.report is None:
                raise
            first, self._failed[stage] = stage not in self._failed, error
            if first:
                self.report(stage, error)
