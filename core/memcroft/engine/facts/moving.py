"""A framework that rewrites its history appends copies of messages, and then drops the originals."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

from memcroft import limits
from memcroft.engine.facts import provenance
from memcroft.storage import keys, memories
from memcroft.storage.change import Change
from memcroft.storage.commits import apply_in_groups
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage
from memcroft.table.port import Key


class Copies:
    """The turns that stay in a session's transcript."""

    def __init__(self, store: SpaceStore, head: Head, session: SessionHead) -> None:
        self._store, self._head, self._session = store, head, session

    def take_over_from(self, dropped: Sequence[Key]) -> None:
        """What was derived from each of these messages now rests on its copy, if it has one."""
        steps: list[tuple[str, str, str | None]] = []
        for old in self._turns(list(map(StoredMessage.of, self._store.table.get(list(dropped)).values()))):
            facts = [*dict.fromkeys([*old.facts, *old.dependents]), *[None] * old.skip_extraction]
            if facts and (new := self._by_words.get(_words(old))) and new.range > old.range:
                steps += [(old.id, new.id, fact) for fact in facts]
        apply_in_groups(self._store, steps, lambda change, step: _move(change, *step))

    @cached_property
    def _by_words(self) -> dict[object, Record]:
        items = walk(self._store.table, self._head.partition.messages(self._session.ref), descending=True)
        latest = map(StoredMessage.of, islice(items, limits.PAGE))
        held = [message for message in latest if self._session.holds(message.seq)]
        return {_words(turn): turn for turn in reversed(self._turns(held))}

    def _turns(self, messages: list[StoredMessage]) -> list[Record]:
        refs = (keys.ref(turn) for message in messages for turn in message.turns)
        return list(self._store.records(self._head, refs).values())


def _words(turn: Record) -> object:
    return turn.role, turn.name, turn.text, turn.scope, turn.private, turn.owner


def _move(change: Change, old_id: str, new_id: str, fact_id: str | None) -> None:
    """With no fact, what moves is that the extractor may not read it, or a forgotten fact would return."""
    old, new = change.record(old_id), change.record(new_id)
    if not (old and new) or _words(old) != _words(new):
        return
    new.skip_extraction |= fact_id is None

    def renamed(ids: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(new_id if one == old_id else one for one in ids))

    if fact_id and (fact := change.record(fact_id)) and provenance.has_room(new):
        fact.sources = {new_id if one == old_id else one: at for one, at in fact.sources.items()}
        fact.basis, fact.other_bases = renamed(fact.basis), list(map(renamed, fact.other_bases))
        fact.spans.pop(old_id, None)
        if fact.basis[:1] == [new_id] and not fact.has_lost_message:
            fact.seq = new.seq
        if fact.id in old.facts:
            new.facts[fact.id] = old.facts.pop(fact.id)
        if fact.id in old.dependents:
            old.dependents.remove(fact.id)
            new.dependents = list(dict.fromkeys([*new.dependents, fact.id]))
        memories.save(change, fact)
        memories.save(change, old)
    memories.save(change, new)
