"""The messages that the caller's prompt holds, and how to search the rest of the space without them."""

from __future__ import annotations

from itertools import islice

from memcroft import limits
from memcroft.api.ids import hashed, turn_id
from memcroft.engine.search.selection import Selection
from memcroft.storage import facets, keys, layout
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.sessions import StoredMessage, read_session
from memcroft.table.port import Conditions, OtherThan

# Up to so many turns before the window are read, and not searched for.
_FEW = 50


class Window:
    """A session's messages from `start`, or else its active window."""

    def __init__(self, store: SpaceStore, head: Head, session: str, start: int) -> None:
        self._store, self._head, self._ref, self._start = store, head, hashed(session), start
        self._session, self._token = session, facets.token("session", session)

    @classmethod
    def find(cls, store: SpaceStore, head: Head, session: str, start: int | None) -> Window:
        if start is None:
            start = read_session(store, head, hashed(session)).archived + 1
        return cls(store, head, session, start)

    def holds(self, tokens: bytes, seq: int | None) -> bool:
        return seq is not None and seq >= self._start and self._token in tokens

    def around(self, selection: Selection) -> tuple[list[Conditions], list[str] | None]:
        """Searches, and refs to read, that cover all but the window. None for too many refs."""
        filters, session = selection.inline_filters(), self._token.hex()
        searches: list[Conditions] = (
            [] if "session" in filters else [{**filters, "session": OtherThan(session)}]
        )
        if self._start <= 1 or filters.get("session", session) != session:
            return searches, []
        head = read_session(self._store, self._head, self._ref)
        position, began = self._first_turn() or (head.turns + 1, facets.NEVER)
        if position <= _FEW and "fact" not in self._head.counts:
            return searches, [keys.ref(turn_id(head.thread, earlier)) for earlier in range(1, position)]
        # The index holds a message's time, to the millisecond, and not its number.
        began -= began % 1000
        if times := layout.inline_times(selection.since, min(selection.until, began)):
            searches.append({**filters, "session": session, "at": times})
        own = {keys.ref(turn_id(head.thread, later)) for later in range(position, head.turns + 1)}
        return searches, self._dated_from(began, selection, own) if own else []

    def _first_turn(self) -> tuple[int, int] | None:
        """The position and the time of the window's first turn."""
        prefix = self._head.partition.messages(self._ref)
        low = self._head.partition.message(self._ref, self._start).sk.removeprefix(prefix.sk)
        messages = map(StoredMessage.of, walk(self._store.table, prefix, low=low, page=4))
        return next(((int(one.turn.rpartition("-")[2]), one.at) for one in messages if one.turn), None)

    def _dated_from(self, began: int, selection: Selection, own: set[str]) -> list[str] | None:
        """The session's facts, and its turns from before the window, that are dated no earlier than it."""
        listed = selection.in_session(self._store, self._head, self._session, keys.moment(began), True, 1000)
        rows = list(islice(listed, limits.EXACT_ROWS))
        refs = [row.ref for row in rows if row.ref not in own and selection.may_admit(row.tokens)]
        return refs if len(rows) < limits.EXACT_ROWS and len(refs) <= limits.EXACT_MEMORIES else None
