"""A space as one request sees it: its head, which memories may be shown, and what has been read of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from memcroft.api.requests import ProfileRequest
from memcroft.engine.search.lineage import Lineage
from memcroft.engine.search.selection import Selection
from memcroft.engine.search.window import Window
from memcroft.runtime import clock
from memcroft.storage.reads import Head, SpaceStore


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

    @classmethod
    def of(cls, store: SpaceStore, request: ProfileRequest, model: int) -> Opened:
        head, selection = store.head(), Selection(request, clock.now())
        session = request.window if store.name == request.space else None
        window = partial(Window.find, store, head, session, request.window_start) if session else None
        return cls(store, head, selection, Lineage(store, head, selection), model, window)
