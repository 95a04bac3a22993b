"""A space as one request sees it: its head, which memories may be shown, and what has been read of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Protocol

from memcroft import limits
from memcroft.api.ids import hashed
from memcroft.api.requests import ProfileRequest
from memcroft.engine.search.lineage import Lineage
from memcroft.engine.search.selection import Selection
from memcroft.engine.search.window import Window
from memcroft.runtime import clock
from memcroft.storage.layout import Card
from memcroft.storage.reads import Head, SpaceStore
from memcroft.storage.record import Record

# A briefing is sent so much of each end of a long message.
_END = limits.CONVERSATION_MESSAGE_CHARS // 2


class Beside(Protocol):
    """Memories that are read with a search's own, in the same rounds."""

    def queries(self) -> list[Callable[[], object]]:
        """Each makes its request only once."""

    def refs(self) -> list[str]: ...


@dataclass(frozen=True, eq=False)
class Opened:
    store: SpaceStore
    head: Head
    selection: Selection
    # It keeps what it has read, so that all the searches of a space read a memory once.
    lineage: Lineage
    # The number of the embedder whose vectors may be compared with each other.
    model: int | None = None
    # Finding the caller's window may take a request, which needs the head.
    find_window: Callable[[], Window] | None = None
    beside: Sequence[Beside] = ()
    # The turns that the caller's prompt holds, each by its thread and the ends of its text.
    in_prompt: frozenset[tuple[str | None, str, str]] = frozenset()

    @classmethod
    def of(cls, store: SpaceStore, request: ProfileRequest, model: int) -> Opened:
        head, selection = store.head(), Selection(request, clock.now(), end_user=store.end_user)
        session = request.window if store.name == request.space else None
        window = cache(partial(Window.find, store, head, session, request.window_start)) if session else None
        lineage = Lineage(store, head, selection)
        return cls(store, head, selection, lineage, model, window)

    def queries_beside(self) -> list[Callable[[], object]]:
        return [query for one in self.beside for query in one.queries()]

    def expect_beside(self) -> None:
        """Have the next batch bring what those queries have found."""
        self.lineage.expect(ref for one in self.beside for ref in one.refs())

    def holding(self, session: str, texts: Iterable[str]) -> Opened:
        thread = self.head.partition.thread(hashed(session))
        return replace(self, in_prompt=frozenset((thread, text[:_END], text[-_END:]) for text in texts))

    def is_in_prompt(self, turn: Card | Record) -> bool:
        return turn.kind == "turn" and (turn.thread, turn.text[:_END], turn.text[-_END:]) in self.in_prompt
