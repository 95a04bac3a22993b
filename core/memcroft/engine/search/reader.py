"""What the searches of one space share: which memories may be shown, and the consistent reads of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import NamedTuple

from memcroft import limits
from memcroft.api.ids import hashed
from memcroft.engine.search.selection import Selection
from memcroft.runtime import clock
from memcroft.storage import facets, memories
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.storage.sessions import StoredMessage, read_session
from memcroft.table.port import Conditions, OtherThan


class Window(NamedTuple):
    """The messages of a session that the caller's prompt holds: from `start`, or else its active window."""

    session: str
    start: int | None


class SpaceReader:
    def __init__(
        self, store: SpaceStore, head: Head, selection: Selection, window: Window | None = None
    ) -> None:
        self.store, self.head, self.selection, self._window = store, head, selection, window
        # The time at which what came before the window ends. It is read when a search first needs it.
        self._before_window_ends: int | None = None
        # The number of the embedder whose vectors may be compared with each other.
        self.calibrated_model: int | None = None
        # Refs that must be read whatever the indexes say.
        self.wanted: list[str] = list(selection.refs or ())
        # By ref, all that has been read, whether or not it may be shown. None for what does not exist.
        self.records: dict[str, Record | None] = {}
        # Why the answer is incomplete.
        self.warnings: list[str] = []

    def lookups(self, lag_seconds: float) -> list[Callable[[], None]]:
        """The reads that need nothing but the head. They must end before `admits` or `read` is called."""
        calls: list[Callable[[], None]] = []
        if self._window:
            calls.append(self._find_window)
        since = clock.now() - int(lag_seconds * clock.SECOND)
        if self.selection.refs is None and self.store.table.remote and self.head.indexed >= since:
            calls.append(partial(self._read_journal, since))
        return calls

    def list_newest(self, kinds: dict[str, tuple[Selection, int]]) -> None:
        """In place of any search, want the newest memories of each kind's selection, up to its number."""
        lists: list[Callable[[], None]] = [partial(self._list_newest, kind, *kinds[kind]) for kind in kinds]
        self.store.overlap([*lists, self._find_window])

    def read(self, refs: Iterable[str]) -> None:
        """Read consistently, in one batch, those that have not been read yet."""
        unread = [ref for ref in dict.fromkeys(refs) if ref not in self.records]
        found = self.store.records(self.head, unread)
        self.records.update((ref, found.get(ref)) for ref in unread)

    def admits(self, tokens: bytes, seq: int | None) -> bool:
        """Whether a passage that an index gave may be shown, unless its record says otherwise."""
        return self.selection.admits(tokens) and not self._in_window(tokens, seq)

    def beside_window(self, filters: Conditions) -> list[Conditions]:
        """Conditions that between them leave out the window: other sessions, and this one before it."""
        if self._window is None:
            return []
        name, start = self._window.session, self._window.start or 0
        session = facets.token("session", name).hex()
        parts: list[Conditions] = []
        if "session" not in filters:
            parts.append({**filters, "session": OtherThan(session)})
        if start > 1 and filters.get("session") in (None, session):
            # The index holds a message's time and not its number. `admits` drops what shares that time.
            if self._before_window_ends is None:
                self._before_window_ends = self._time_of_first(name, start)
            if times := self.selection.inline_times(until=self._before_window_ends):
                parts.append({**filters, "session": session, "at": times})
        return parts

    def shows(self, record: Record) -> bool:
        if not self.selection.matches(record) or self._in_window(record.tokens, record.seq):
            return False
        # A turn whose every fact has been superseded says nothing that is known to be still true.
        all_outdated = 0 < record.superseded_facts(self.selection.as_of) == len(record.facts)
        return self.selection.includes_superseded or not all_outdated

    def _read_journal(self, since: int) -> None:
        entries = memories.journal_since(self.store, self.head, since)
        refs: dict[str, None] = {}
        for entry in entries:
            refs.update(dict.fromkeys(memories.journal_refs(entry)))
            if len(refs) > limits.EXACT_MEMORIES:
                self.warnings.append(
                    f"More than {limits.EXACT_MEMORIES:,} memories were written just now, and the index may "
                    "not show them all yet. Ask again in a few seconds."
                )
                break
        self.wanted.extend(islice(refs, limits.EXACT_MEMORIES))

    def _list_newest(self, kind: str, selection: Selection, most: int) -> None:
        refs = []
        for scanned, row in enumerate(selection.rows(self.store, self.head, page=most)):
            if scanned == limits.EXACT_ROWS:
                self.warnings.append(
                    f"Only the newest {limits.EXACT_ROWS:,} {kind}s were looked at. "
                    "Narrow the filter by scope, session, category or time."
                )
                break
            if selection.admits(row.tokens):
                refs.append(row.ref)
            if len(refs) == most:
                break
        self.wanted.extend(refs)

    def _find_window(self) -> None:
        if self._window and self._window.start is None:
            session = read_session(self.store, self.head, hashed(self._window.session))
            self._window = self._window._replace(start=session.archived + 1)

    def _time_of_first(self, session: str, start: int) -> int:
        """Just after the time of the session's first message from this number on."""
        prefix = self.head.partition.messages(hashed(session))
        low = self.head.partition.message(hashed(session), start).sk.removeprefix(prefix.sk)
        first = next(walk(self.store.table, prefix, low=low, page=1), None)
        return StoredMessage.of(first).at + 1 if first else facets.NEVER

    def _in_window(self, tokens: bytes, seq: int | None) -> bool:
        if self._window is None or seq is None or seq < (self._window.start or 0):
            return False
        return facets.token("session", self._window.session) in tokens
