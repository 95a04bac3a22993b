"""A session's durable window: read once a turn, written through, and usable while the store is down."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

from memcroft import ConflictError, DeadlineError, Limits, MemcroftError
from memcroft_agents import projects
from memcroft_agents.binding import Binding, checked_name
from memcroft_agents.buffer import Buffer, Writer, buffers
from memcroft_agents.entries import Entry
from memcroft_agents.reporting import Reporter, Stage
from memcroft_agents.state import Lru
from memcroft_agents.writes import Append, Archive, Rewrite, Write

_ARCHIVE_TRIES = 5

# For each session, the moment of the question that is waiting for its answer.
_asked: Lru[tuple[str, ...], datetime | None] = Lru(10_000)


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
        return Conversation, (self.binding, self.session, self.report), {"asked_at": self.asked_at}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.resume(state["asked_at"])

    @property
    def key(self) -> tuple[str, ...]:
        return self.binding.handle, self.binding.user_id, self.binding.scope, self.session

    @property
    def name(self) -> str:
        """The session's name in the store, once it has been read or written."""
        return self._buffer.name

    @property
    def asked_at(self) -> datetime | None:
        return _asked.entries.get(self.key)

    def resume(self, asked_at: datetime | None) -> None:
        """Go on with a turn that another process began."""
        if self.key not in _asked.entries:
            _asked.put(self.key, asked_at)

    def has_failed(self, stage: Stage) -> bool:
        return stage in self._failed

    @property
    def is_failing(self) -> bool:
        """Whether a failure has left writes held, perhaps through another object."""
        return self._buffer.is_failing and self.report is not None

    def begin_turn(self) -> None:
        self._read_at, self._failed = None, {}

    async def window(self, *, refresh: bool = True, after: int = 0) -> list[Entry]:
        """The active messages with a number above `after`, then those that are still to be written."""
        if self._read_at is None and self._buffer.pending and self.report and not self._failed:
            # Only the store can tell whether what an earlier turn left held has been erased since.
            await self.write()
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
        """The last `count` messages, archived or not, then those that are still to be written."""
        messages = []
        with self._reporting("history"):
            name, last = await self._buffer.look_up_name(self.binding), count if count <= Limits.IDS else None
            read = await self.binding.space().history(name, last=last)
            messages = await projects.own_messages(self.binding, read)
        return self._buffer.window([Entry.stored(message) for message in messages])

    async def write(self, *writes: Write, last: bool = False) -> None:
        """After one failure in a turn, the rest wait for its `last` write, which tries them all again."""
        writer = self.hold(*writes)
        try:
            if last or "persist" not in self._failed:
                with self._reporting("persist"):
                    await self._buffer.send()
                    await self._send_other_sessions()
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
        for write in writes:
            if isinstance(write, Append | Rewrite):
                self._date(write.entries)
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
                    await self.binding.space().archive(self.name, through=through, if_version=version)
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
        """Of a session that several projects wrote to, only this one's part."""
        await self._drop_held(lambda buffer: buffer.session == self.session)
        name, scope = await self._buffer.look_up_name(self.binding), self.binding.within
        messages = await self.binding.space_for_deleting().history(name) if scope else []
        if len(await projects.own_messages(self.binding, messages)) == len(messages):
            return await self._forget(session=name)
        return await self._forget(session=name, scope=scope)

    async def forget_surface(self) -> int:
        surface, scope = self.binding.surface, self.binding.within
        await self._drop_held(lambda buffer: buffer.binding.surface == surface)
        return await self._forget(surface=surface, **({"scope": scope} if scope else {}))

    async def _send_other_sessions(self) -> None:
        """The store is up. A session of this user's that ended in an outage may never write again."""
        for buffer in list(buffers.holding):
            if buffer.is_failing and buffer.binding.is_same_space(self.binding):
                with suppress(MemcroftError):
                    await buffer.send()

    async def _drop_held(self, matches: Callable[[Buffer], bool]) -> None:
        for buffer in buffers.matching(matches):
            if buffer.binding.is_same_space(self.binding) and self.binding.covers(buffer.binding.scope):
                await buffer.clear()

    async def _forget(self, **filters: Any) -> int:
        try:
            return await self.binding.space_for_deleting().forget(**filters)
        finally:
            self.binding.edited()

    def _date(self, entries: list[Entry]) -> None:
        """A reply and its tool traffic take their question's moment, so an erase refuses them too."""
        asked_at = self.asked_at
        for entry in entries:
            if entry.role == "user" and not entry.carries_on:
                asked_at = entry.made_at
            elif asked_at and entry.role != "system":
                entry.made_at = min(entry.made_at, asked_at)
            if entry.role == "assistant" and entry.said:
                asked_at = None
        _asked.put(self.key, asked_at)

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
