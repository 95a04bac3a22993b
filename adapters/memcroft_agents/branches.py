"""Follows a history that the framework keeps, so that what was edited, regenerated or rewound is forgotten.

Each saved message records which one it follows. A message goes only when another has taken its place. One
that is merely missing, from a history that was trimmed or summarised, stays.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest
from typing import NamedTuple

from memcroft_agents import payloads
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry, now, readable, without_thinking
from memcroft_agents.state import Lru
from memcroft_agents.writes import Append, taking_back

_FORM = "run/1"
# How many of the newest messages are read, and how many if those do not settle it.
_TAILS = (20, 200, 1000)
_COMPARED_BY_WORDS = 4
_REMEMBERED = 200


@dataclass(frozen=True)
class Said:
    """A message of the framework's history."""

    role: str
    text: str
    id: str
    name: str | None = None
    # What to store, if the model was sent other words than the history holds.
    sent: str | None = None

    @property
    def words(self) -> str:
        return without_thinking(self.text) if self.role == "assistant" else self.text


class Place(NamedTuple):
    """Where and when a message joins the history."""

    made_at: datetime
    follows: int = 0
    # The number of the stored message that it is an edit of.
    replaces: int = 0


@dataclass(eq=False)
class _Node:
    entry: Entry
    id: int
    words: int
    agent: int
    follows: int
    parent: _Node | None


# For each thread, its history when this process last saved to it, and the session's last message then.
_left: Lru[tuple[str, ...], tuple[list[int], Entry | None]] = Lru(1000)


@dataclass
class Branch:
    conversation: Conversation
    # What the framework's ids are unique in.
    thread: str = ""
    # Several agents may answer one question, and none replaces another's answer.
    agent: str = ""
    # Whether an id that comes again with other words is the same message, edited.
    lasting_ids: bool = True
    # The moment of each message of the history that `align` found saved, or None if it did not look.
    found: dict[str, datetime] | None = None

    async def align(
        self,
        history: Sequence[Said],
        new: Mapping[str, Place | None],
        *,
        read: bool = False,
        restarted: datetime | None = None,
    ) -> dict[str, Place]:
        """Forget what `history` has replaced. Returns the places of its `new` messages and its edited ones.

        It makes no request if the history goes on from where this process left it, unless told to `read`.
        `restarted` is the moment that the thread was rewound to, if it had no message then.
        """
        start, ids = _mark(self.thread), [self._id(said.id) for said in history]
        earlier = [hash(said) for said in history if said.id not in new]
        left = _left.entries.get(self._key, ([], None))[0]
        goes_on = earlier[-_REMEMBERED:] == left[-len(earlier) :]
        if (goes_on and not (read or restarted)) or not (earlier or self.lasting_ids):
            return _places(history, [start, *ids], new, {})
        for count in _TAILS:
            entries = await self.conversation.tail(count)
            nodes = _nodes(entries)
            saved = self._matched(history, new, nodes)
            ids = [
                saved[said.id].id if said.id in saved else id for said, id in zip(history, ids, strict=True)
            ]
            edited = {said.id: saved[said.id] for said in history if self._is_edited(said, saved, new)}
            places = _places(history, [start, *ids], new, edited)
            replaced = [*edited.values(), *self._replaced(history, places, saved, nodes)]
            if len(entries) < count or (saved and not replaced):
                break
        if restarted:
            openings = [node for node in nodes if node.follows == start and node.entry.at >= restarted]
            replaced += [node for node in openings if node not in saved.values()][-1:]
        if self.conversation.has_failed("history"):
            return places
        if going := _with_descendants(replaced, nodes, set(saved.values())):
            await self.conversation.write(taking_back(going, [node.entry for node in nodes]))
        _left.put(self._key, (left, entries[-1] if entries else None))
        self.found = {id: node.entry.made_at for id, node in saved.items() if id not in edited}
        return places

    async def save(self, messages: Sequence[tuple[Said, Place]], history: Sequence[Said]) -> list[Entry]:
        """The same id with the same words is stored once, and an outage holds the write."""
        entries = [self._entry(said, place) for said, place in messages if said.id not in (self.found or ())]
        entries = [entry for entry in entries if entry.indexed]
        await self.conversation.write(*([Append(entries)] if entries else []), last=True)
        last = entries[-1] if entries else _left.entries.get(self._key, ([], None))[1]
        _left.put(self._key, ([hash(said) for said in history[-_REMEMBERED:]], last))
        return entries

    async def save_question(
        self, messages: Sequence[tuple[Said, Place]], history: Sequence[Said], places: Mapping[str, Place]
    ) -> bool:
        """As `save`, then `align` again if another process has written meanwhile. True if it is forgotten."""
        last = _left.entries.get(self._key, ([], None))[1]
        expected = (last.seq or 0) + 1 if last else 1
        entries = await self.save(messages, history)
        if entries and entries[0].seq not in (None, expected):
            await self.align(history, places, read=True)
        return any(entry.forgotten for entry in entries[-1:])

    def after(self, id: str | None, made_at: datetime) -> Place:
        return Place(made_at, self._id(id) if id else 0)

    @property
    def _key(self) -> tuple[str, ...]:
        return *self.conversation.key, self.thread

    def _id(self, id: str) -> int:
        return _mark(self.thread, id)

    def _entry(self, said: Said, place: Place) -> Entry:
        words = said.words if said.sent is None else said.sent
        agent = _mark(self.agent) if said.role == "assistant" else 0
        link = [self._id(said.id), _mark(said.id, said.words), agent, place.follows]
        entry = Entry.new(said.role, words, payloads.pack(_FORM, link), words, said.name)
        # A message that was edited keeps its id, and is a new event, even if it is changed back.
        event = (said.id, words, place.replaces) if place.replaces else (said.id, words)
        entry.key, entry.sends_time = hashlib.sha256(ascii(event).encode()).hexdigest(), False
        entry.made_at = place.made_at
        return entry

    def _matched(
        self, history: Sequence[Said], new: Mapping[str, object], nodes: list[_Node]
    ) -> dict[str, _Node]:
        """The stored message that each is. A caller that keeps no ids is known by its last few messages."""
        by_id, saved = {node.id: node for node in nodes}, {}
        for said in history:
            node = by_id.get(self._id(said.id))
            if node and (self.lasting_ids or node.words == _mark(said.id, said.words)):
                saved[said.id] = node
        last = [said for said in history if said.id not in new][-_COMPARED_BY_WORDS:]
        if len(last) > 1 and last[-1].id not in saved:
            alike = [node for node in nodes if _ends(node, last)]
            if len(alike) == 1:
                saved[last[-1].id] = alike[0]
        return saved

    def _is_edited(self, said: Said, saved: Mapping[str, _Node], new: Mapping[str, object]) -> bool:
        node = saved.get(said.id)
        if node is None or node.id != self._id(said.id) or node.words == _mark(said.id, said.words):
            return False
        old = node.entry.text
        is_shortened = old.startswith(said.words.rstrip(".… ")) or 2 * len(said.words) < len(old)
        return said.id in new or not is_shortened

    def _replaced(
        self,
        history: Sequence[Said],
        places: Mapping[str, Place],
        saved: Mapping[str, _Node],
        nodes: list[_Node],
    ) -> list[_Node]:
        """The stored messages that stand where the history now has another, or is about to have an answer."""
        replaced, kept = [], set(saved.values())
        for said, following in zip_longest(history, history[1:]):
            if (parent := saved.get(said.id)) is None:
                continue
            rivals = [node for node in nodes if node.parent is parent and node not in kept]
            if following is None:
                replaced += [node for node in rivals if node.agent == _mark(self.agent)]
            elif _follows(following, parent, places, saved):
                replaced += [node for node in rivals if node.entry.role == following.role]
        return replaced


def _places(
    history: Sequence[Said], ids: list[int], new: Mapping[str, Place | None], edited: Mapping[str, _Node]
) -> dict[str, Place]:
    places = {}
    for said, follows in zip(history, ids, strict=False):
        if said.id in edited:
            places[said.id] = Place(now(), follows, edited[said.id].entry.seq or 0)
        elif said.id in new:
            places[said.id] = new[said.id] or Place(now(), follows)
    return places


def _follows(said: Said, parent: _Node, places: Mapping[str, Place], saved: Mapping[str, _Node]) -> bool:
    """Whether it came straight after `parent`, and not only once what lay between them was trimmed."""
    if said.id in saved:
        return saved[said.id].parent is parent
    return said.id in places and places[said.id].follows == parent.id


def _nodes(entries: list[Entry]) -> list[_Node]:
    nodes: list[_Node] = []
    by_id: dict[int, _Node] = {}
    for entry in entries:
        match payloads.unpack(_FORM, entry.payload):
            case [int(id), int(words), int(agent), int(follows)]:
                by_id[id] = _Node(entry, id, words, agent, follows, by_id.get(follows))
                nodes.append(by_id[id])
    return nodes


def _ends(last: _Node, history: Sequence[Said]) -> bool:
    node: _Node | None = last
    for count, said in enumerate(reversed(history)):
        if node is None:
            return count > 1
        if (node.entry.role, node.entry.text) != (said.role, readable(said.words)):
            return False
        node = node.parent
    return True


def _with_descendants(replaced: list[_Node], nodes: list[_Node], kept: set[_Node]) -> list[Entry]:
    going = set(replaced)
    for node in nodes:
        if node.parent in going and node not in kept:
            going.add(node)
    return [node.entry for node in nodes if node in going]


def _mark(*parts: str) -> int:
    """A number, which `before_save` is not given, and too short to be taken for a card's."""
    return int.from_bytes(hashlib.sha256(ascii(parts).encode()).digest()[:5], "big") % 10**11 + 1
