"""What the searches of one space share: which memories may be shown, and the consistent reads of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from itertools import islice

from memcroft import limits
from memcroft.engine.search.lineage import Lineage, Seen
from memcroft.engine.search.selection import Selection
from memcroft.engine.search.window import Window
from memcroft.runtime import clock
from memcroft.storage import memories
from memcroft.storage.reads import Head, SpaceStore
from memcroft.table.port import Conditions


class SpaceReader:
    def __init__(
        self, store: SpaceStore, head: Head, selection: Selection, window: Window | None = None
    ) -> None:
        self.store, self.head, self.selection, self._window = store, head, selection, window
        # The number of the embedder whose vectors may be compared with each other.
        self.calibrated_model: int | None = None
        # Refs that must be read whatever the indexes say.
        self.wanted: list[str] = list(selection.refs or ())
        # By ref, all that has been read, whether or not it may be shown. None for what does not exist.
        self.seen: dict[str, Seen | None] = {}
        self.lineage = Lineage(store, head, selection)
        # Why the answer is incomplete.
        self.warnings: list[str] = []

    def lookups(self, lag_seconds: float) -> list[Callable[[], None]]:
        """The reads that need nothing but the head. They must end before `in_window` or `shows` is called."""
        calls: list[Callable[[], None]] = []
        if self._window:
            calls.append(self._window.find)
        since = clock.now() - int(lag_seconds * clock.SECOND)
        if self.selection.refs is None and self.store.table.remote and self.head.indexed >= since:
            calls.append(partial(self._read_journal, since))
        return calls

    def list_newest(self, kinds: dict[str, tuple[Selection, int]]) -> None:
        """In place of any search, want the newest memories of each kind's selection, up to its number."""
        lists: list[Callable[[], None]] = [partial(self._list_newest, kind, *kinds[kind]) for kind in kinds]
        self.store.overlap([*lists, *([self._window.find] if self._window else [])])

    def read(self, refs: Iterable[str]) -> None:
        """Read consistently, those that have not been read yet."""
        self.seen.update(self.lineage.read(ref for ref in refs if ref not in self.seen))

    def in_window(self, tokens: bytes, seq: int | None) -> bool:
        return self._window is not None and self._window.holds(tokens, seq)

    @cached_property
    def beside_window(self) -> list[Conditions]:
        """Searches that leave out the window. What they cannot find is `wanted` from now on."""
        searches, refs = self._window.around(self.selection) if self._window else ([], [])
        if refs is None:
            self.warnings.append(
                "The window is too long to look past it fully, so something said before it may be missing. "
                "Archive its older messages."
            )
        self.wanted += refs or []
        return searches

    def shows(self, seen: Seen) -> bool:
        record = seen.record
        if not self.selection.matches(record) or self.in_window(record.tokens, record.seq):
            return False
        return self.selection.includes_superseded or not seen.spent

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
        refs: list[str] = []
        superseded: list[str] = []
        for scanned, row in enumerate(selection.rows(self.store, self.head, page=most)):
            if scanned == limits.EXACT_ROWS:
                self.warnings.append(
                    f"Only the newest {limits.EXACT_ROWS:,} {kind}s were looked at. "
                    "Narrow the filter by scope, session, category or time."
                )
                break
            if selection.admits(row.tokens):
                refs.append(row.ref)
            elif selection.hides_some and selection.may_admit(row.tokens):
                superseded.append(row.ref)
            if len(refs) == most:
                break
        self.wanted.extend([*refs, *superseded[:most]])
