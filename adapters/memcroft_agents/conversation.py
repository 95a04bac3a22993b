"""A session's durable window: read once a turn, written through, and usable while the store is down."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from memcroft import ConflictError, DeadlineError, MemcroftError
from memcroft_agents.binding import Binding, checked_name
from memcroft_agents.entries import Entry
from memcroft_agents.outbox import Archive, Outbox, Rewrite, Write
from memcroft_agents.reporting import Reporter, Stage

_PAST_THE_END = 10**12 - 1


class Conversation:
    """With a `report`, a failure is reported once a turn and a failed write is held. Without, it raises."""

    def __init__(self, binding: Binding, session: str, report: Reporter | None) -> None:
        self.binding, self.session, self.report = binding, checked_name("session_id", session), report
        self._box = Outbox.of(binding, session)
        # The binding's edit count when the window was read, or None if that was before this turn.
        self._read_at: int | None = None
        self._failed: dict[Stage, MemcroftError] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Conversation, (self.binding, self.session, self.report)

    def begin_turn(self) -> None:
        self._read_at, self._failed = None, {}

    def window(self, *, refresh: bool = True) -> list[Entry]:
        """The active messages in the store's order, then those that are still to be written."""
        with self._box.lock:
            if (refresh or self._box.version is None) and self._read_at != self.binding.edits:
                self._read_at = self.binding.edits
                # A store that has just let a write time out would only make the turn wait again.
                if not isinstance(self._failed.get("persist"), DeadlineError):
                    self._attempt("history", lambda: self._box.read(self.binding))
            return self._box.window()

    @property
    def was_read(self) -> bool:
        return self._box.version is not None

    def known(self) -> list[Entry]:
        """The window as this process last saw it, without a request."""
        with self._box.lock:
            return self._box.window()

    def everything(self) -> list[Entry]:
        """The whole transcript, archived messages too. Raises on failure."""
        with self._box.lock:
            self._box.send()
            return self._box.read(self.binding, archived=True)

    def tail(self, count: int) -> list[Entry]:
        """About the last `count` messages, archived or not, without reading a long session whole."""
        found: list[Entry] = []

        def read() -> None:
            space = self.binding.space()
            if last := space.transcript(self.session, after=_PAST_THE_END).session.last_seq:
                found.extend(map(Entry.stored, space.history(self.session, after=max(0, last - count))))

        with self._box.lock:
            self._attempt("history", read)
            for _, write in self._box.writes:
                found = write.applied(found)
            return found

    def write(self, *writes: Write, last: bool = False) -> None:
        """After one failure in a turn, the rest wait for its `last` write, which tries them all again."""
        with self._box.lock:
            self.hold(*writes)
            if last or "persist" not in self._failed:
                self._attempt("persist", self._send)
            if any(isinstance(write, Rewrite) for write in writes) and not self._box.writes:
                # Planning a rewrite has just read the transcript.
                self._read_at = self.binding.edits
            if self.report and (loss := self._box.shed()):
                self.report("persist", loss)

    def hold(self, *writes: Write) -> None:
        """Show the writes in the window now, and send them with the next."""
        with self._box.lock:
            self._box.add(self.binding, writes)

    def archive(self, choose: Callable[[list[Entry]], list[Entry]]) -> list[Entry]:
        """Archive the oldest messages, as chosen from a fresh window. Of two writers, only one gets them."""
        archived: list[Entry] = []

        def attempt() -> None:
            for _ in range(5):
                self._box.send()
                self._box.read(self.binding)
                version = self._box.version
                if not (going := choose(self._box.window())):
                    return
                through = max(entry.seq or 0 for entry in going)
                try:
                    self.binding.space().archive(self.session, through=through, if_version=version)
                except ConflictError:
                    continue
                self._box.stored = Archive(through).applied(self._box.stored)
                archived.extend(going)
                return

        with self._box.lock:
            if not self._failed:
                self._attempt("persist", attempt)
        return archived

    def flush(self) -> None:
        """Send the held writes now. Raises on failure, and keeps them."""
        with self._box.lock:
            self._box.send()

    def forget_session(self) -> int:
        boxes = [box for box in Outbox.all_of(self.binding) if box.session == self.session]
        return self._forget(boxes, session=self.session)

    def forget_surface(self) -> int:
        boxes = [box for box in Outbox.all_of(self.binding) if box.binding.surface == self.binding.surface]
        return self._forget(boxes, surface=self.binding.surface)

    def _forget(self, boxes: list[Outbox], **filters: Any) -> int:
        # A held write that was sent afterwards would bring back what was forgotten.
        for box in boxes:
            with box.lock:
                box.drop()
                box.stored, box.version = [], None
        try:
            return self.binding.space_for_deleting().forget(**filters)
        finally:
            self.binding.edited()

    def _send(self) -> None:
        try:
            self._box.send(partial(self.report, "persist") if self.report else None)
        except MemcroftError:
            if self.report is None:
                self._box.withdraw(self.binding)
            raise

    def _attempt(self, stage: Stage, action: Callable[[], object]) -> None:
        try:
            action()
        except MemcroftError as error:
            if self.report is None:
                self._read_at = None
                raise
            first, self._failed[stage] = stage not in self._failed, error
            if first:
                self.report(stage, error)
