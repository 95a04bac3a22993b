"""The briefing's section on the last conversation: a session's latest turns, back to a long pause."""

from __future__ import annotations

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

from memcroft import limits
from memcroft.api.ids import turn_id
from memcroft.api.kinds import Kind
from memcroft.api.requests import BriefingRequest
from memcroft.engine.profile import recent
from memcroft.engine.profile.recent import Wanted
from memcroft.engine.search.lineage import Seen
from memcroft.engine.search.selection import IndexEntry, Selection
from memcroft.engine.search.spaces import Opened
from memcroft.prompt.lines import LAST, LAST_OR_ONGOING, Section
from memcroft.ranking import courtesies
from memcroft.runtime import clock
from memcroft.storage import facets, keys, memories

_LOOKED_AT: dict[Kind, int] = {"turn": 60, "summary": 8}
# The section is shown until the present conversation has so many turns.
_NEW = 20
# Enough to get past a greeting, and back past thanks and a farewell.
_FIRST, _LAST = 4, 6
_SUMMARIES = 2
_READ_AHEAD = 4
_ONGOING = 15 * 60 * clock.SECOND


@dataclass
class _Conversation:
    session: bytes
    began: int
    # Refs, newest first.
    turns: list[str] = field(default_factory=list)
    summaries: list[str] = field(default_factory=list)

    @property
    def refs(self) -> list[str]:
        return [*self.summaries[:_SUMMARIES], *self.turns[:_LAST], *self.turns[-_FIRST:]]


class LastConversation:
    def __init__(self, space: Opened, request: BriefingRequest) -> None:
        self._space, self._asked = space, request.as_recall()
        self._voice = memories.voice_of(self._asked.speaker)
        self._session = facets.token("session", request.window or request.session)
        # The prompt goes on with the session's latest conversation.
        self._goes_on = bool(request.window) or len(request.messages) > 1
        self._rows = [
            cache(partial(self._listed, kind))
            for kind in _LOOKED_AT
            if kind in space.head.counts and space.selection.has_kind(kind)
        ]

    def queries(self) -> list[Callable[[], object]]:
        return list(self._rows)

    def refs(self) -> list[str]:
        """Of the newest conversation, and of the one before if that may be only a greeting."""
        refs: list[str] = []
        for one in self._earlier()[:_READ_AHEAD]:
            refs += one.refs
            if one.summaries or len(one.turns) > _FIRST:
                break
        return refs

    def present_summaries(self) -> list[str]:
        """The refs of those that only say what the prompt does."""
        present = self._present(self._conversations())
        return present.summaries if present else []

    def section(self, room: int) -> Section:
        for tried, one in enumerate(earlier := self._earlier()):
            if tried == _READ_AHEAD:
                self._space.lineage.expect(ref for other in earlier[tried:] for ref in other.refs)
            if wanted := self._told(one):
                is_new = max(seen.record.at for seen, _ in wanted) > clock.now() - _ONGOING
                heading = LAST_OR_ONGOING if is_new and one.session != self._session else LAST
                section = recent.section(self._space, "last_conversation", heading, wanted, room)
                order = {seen.record.id: seen.record.seq or 0 for seen, _ in wanted}
                section.lines.sort(key=lambda line: order[line.id])
                return section
        return Section(name="last_conversation", heading=LAST, lines=[])

    def _listed(self, kind: Kind) -> list[IndexEntry]:
        space = self._space
        # One message with a mistyped year must not be the last for good.
        view = {"kinds": [kind], "until": clock.to_datetime(clock.now() + clock.DAY)}
        selection = Selection(self._asked.model_copy(update=view), clock.now())
        if kind == "turn":
            rows = selection.rows(space.store, space.head, page=_LOOKED_AT[kind])
        else:
            rows = selection.listed(space.store, space.head, facets.kind(kind), None, False, _LOOKED_AT[kind])
        return recent.newest(rows, selection, _LOOKED_AT[kind])

    def _conversations(self) -> list[_Conversation]:
        """Newest first."""
        found: list[_Conversation] = []
        latest: dict[bytes, _Conversation] = {}
        for row in heapq.merge(*(rows() for rows in self._rows), reverse=True):
            session, at = facets.session_in(row.tokens), facets.TIMES.unpack_from(row.tokens)[0]
            one = latest.get(session)
            if one is None or one.began - at >= limits.CONVERSATION_PAUSE_HOURS * clock.HOUR:
                found.append(one := _Conversation(session, at))
            latest[session], one.began = one, at
            (one.turns if facets.kind("turn") in row.tokens else one.summaries).append(row.ref)
        return found

    def _present(self, conversations: list[_Conversation]) -> _Conversation | None:
        return next((one for one in conversations if self._goes_on and one.session == self._session), None)

    def _earlier(self) -> list[_Conversation]:
        present = self._present(conversations := self._conversations())
        is_new = present is None or len(present.turns) < _NEW
        return [one for one in conversations if is_new and one is not present]

    def _told(self, conversation: _Conversation) -> list[Wanted]:
        """Its summaries, then the last and the first exchange where those leave them out."""
        found = recent.read(self._space, conversation.refs)
        summaries = [seen for seen in found if seen.record.kind == "summary"]
        turns = [seen for seen in found if seen.record.kind == "turn"]
        voices = {memories.voice_of(one.record.name) for one in turns if one.record.role == "user"}
        if self._voice and voices and voices.isdisjoint(["", self._voice]):
            # Several people share the space, and this was someone else's.
            return []
        if turns and not summaries:
            turns += self._opening(conversation, turns)
        turns = sorted(
            {one.record.id: one for one in turns}.values(), key=lambda one: one.record.position or 0
        )
        if turns and conversation.session == self._session and self._space.find_window:
            window = self._space.find_window()
            turns = [one for one in turns if not window.holds(one.record.tokens, one.record.seq)]
        exchanges = _exchanges([one for one in turns if not self._space.is_in_prompt(one.record)])
        wanted = list(map(Wanted, summaries))
        for place, exchange in zip(
            ("at the end", "at the start"), [*exchanges[-1:], *exchanges[:-1][:1]], strict=False
        ):
            seq = exchange[0].record.range[0]
            if not any(one.record.range[0] <= seq <= one.record.range[1] for one in summaries):
                wanted += [Wanted(seen, [place] if exchanges[1:] or summaries else []) for seen in exchange]
        return wanted

    def _opening(self, conversation: _Conversation, turns: list[Seen]) -> list[Seen]:
        """A session with a name of its own is about one thing, however long it is. This may take a round."""
        first = min((seen.record for seen in turns), key=lambda turn: turn.position or 0)
        if first.session == "default" or conversation.session == self._session:
            return []
        positions = range(1, min(first.position or 0, _FIRST + 1))
        return recent.read(self._space, (keys.ref(turn_id(first.thread or "", n)) for n in positions))


def _exchanges(turns: list[Seen]) -> list[list[Seen]]:
    """Each message of the user's that is more than a greeting or thanks, with the end of its reply."""
    found: list[list[Seen]] = []
    reached = None
    for seen in turns:
        turn = seen.record
        if turn.role == "user":
            reached = None if courtesies.kind(turn.text) == "pleasantry" else turn.position
            if reached:
                found.append([seen])
        elif reached and turn.position == reached + 1:
            found[-1][1:], reached = [seen], turn.position
    return found
