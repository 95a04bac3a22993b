"""Reading memories with what their links say of them, as far as one viewer may know it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from memcroft.api.ids import is_turn_id
from memcroft.api.requests import ProfileRequest
from memcroft.engine.search.selection import Selection
from memcroft.runtime import clock
from memcroft.storage import facets, keys
from memcroft.storage.reads import Head, SpaceStore
from memcroft.storage.record import Record
from memcroft.text.quotations import span_of, without
from memcroft.text.stems import stem
from memcroft.text.words import words

# Each further version of a turn's fact may take another round of requests.
_MOST_VERSIONS = 4


class Seen(NamedTuple):
    record: Record
    # The quotes of a turn's facts that the application has superseded, and whether it says nothing else.
    withdrawn: tuple[str, ...] = ()
    spent: bool = False
    # The ids of what has replaced its other superseded facts, and whether only a model says that they do.
    successors: tuple[str, ...] = ()
    guessed: bool = False


def speaker_of(fact: Record, read: Callable[[str], Record | None]) -> str | None:
    """Who said the turns that a fact was worded from, if they have a name."""
    turns = (read(source) for source in fact.basis if source in fact.sources and is_turn_id(source))
    outlasted = fact.name.split(", ") if fact.name else ()
    return ", ".join(sorted({*outlasted, *(turn.name for turn in turns if turn and turn.name)})) or None


def _stems(text: str) -> set[str]:
    """Of every word but those with which people speak of themselves, and a fact does not."""
    return {stem(word) for word in words(text) if word not in ("i", "m", "am", "my", "and")}


def _is_a_models(record: Record | None) -> bool:
    return record is None or record.extracted or record.set_by in ("agent", "extractor")


def for_caller(store: SpaceStore, head: Head, refs: Iterable[str]) -> dict[str, Record]:
    """`store.records`, but an end user is not told that another's private memory has superseded one."""
    if not store.end_user:
        return store.records(head, refs)
    viewer = Selection(ProfileRequest(space=str(store.name), viewer=store.name), clock.now())
    return {ref: seen.record for ref, seen in Lineage(store, head, viewer).read(refs).items() if seen}


class Lineage:
    def __init__(self, store: SpaceStore, head: Head, selection: Selection) -> None:
        self._store, self._head, self._selection = store, head, selection
        self._stored: dict[str, Record | None] = {}
        self._lacking: dict[str, None] = {}
        self._read: dict[str, Seen | None] = {}
        # The names on the turns that have been met, with None for a turn that has none.
        self._speakers: set[str | None] = set()
        self._names_facts = True

    def read(self, refs: Iterable[str], speakers: Iterable[str | None] = ()) -> dict[str, Seen | None]:
        """By ref. One batch, and then another for as long as a link leads to something unread."""
        refs = list(refs)
        self._speakers.update(speakers)
        new = [ref for ref in refs if ref not in self._read]
        while True:
            seen = {ref: self._seen(record) if (record := self._by_ref(ref)) else None for ref in new}
            if not self._lacking:
                self._read |= seen
                return {ref: self._read[ref] for ref in refs}
            found = self._store.records(self._head, self._lacking)
            self._stored.update((ref, found.get(ref)) for ref in self._lacking)
            self._speakers.update(record.name for record in found.values() if record.kind == "turn")
            self._lacking.clear()

    def expect(self, refs: Iterable[str]) -> None:
        """Have the next batch bring these too."""
        self._lacking.update(dict.fromkeys(ref for ref in refs if ref not in self._stored))

    def seen_by(self, selection: Selection) -> Lineage:
        """What has been read, under another selection. It does not look up who said a fact."""
        other = Lineage(self._store, self._head, selection)
        other._stored, other._names_facts = self._stored, False
        return other

    def _by_ref(self, ref: str) -> Record | None:
        if ref not in self._stored:
            self._lacking[ref] = None
        return self._stored.get(ref)

    def _by_id(self, memory_id: str) -> Record | None:
        return self._by_ref(keys.ref(memory_id))

    def _seen(self, record: Record) -> Seen:
        if not self._selection.may_admit(record.tokens):
            return Seen(record)
        record = self._as_known(record)
        if record.kind == "fact" and self._names_facts and self._speakers != {None}:
            record = replace(record, name=speaker_of(record, self._by_id))
        if not record.superseded_facts(None):
            return Seen(record)
        read = (self._by_id(fact_id) for fact_id, ends in record.facts.items() if ends is not None)
        known = [self._as_known(fact) for fact in read if fact and not self._selection.hides(fact.tokens)]
        current = {fact_id: ends for fact_id, ends in record.facts.items() if ends is None}
        record = replace(record, facts=current | {fact.id: fact.superseded_at for fact in known})
        ended = [fact for fact in known if self._selection.has_ended(fact)]
        certain = [fact for fact in ended if not _is_a_models(self._by_id(fact.superseded_by or ""))]
        withdrawn: dict[str, str] = {}
        if certain and record.kind == "turn" and not self._selection.includes_superseded:
            said = self._store.public(record).shown_text
            withdrawn = {fact.id: old for fact in certain if (old := self._words_for(fact, said))}
            if withdrawn and not _stems(without(said, withdrawn.values())):
                return Seen(record, spent=True)
        successors = tuple(self._latest_version(fact) for fact in ended if fact.id not in withdrawn)
        return Seen(record, tuple(withdrawn.values()), False, successors, len(certain) == len(withdrawn))

    def _words_for(self, fact: Record, said: str) -> str | None:
        """What a fact quotes of a turn. With no quote there, that is all of it if it has all its words."""
        shown = self._store.public(fact)
        if shown.quote and span_of(shown.quote, said):
            if not fact.field_name:
                return shown.quote
            # A model chose these words, and whoever sets the field has not seen what else they say.
            span = span_of(shown.shown_text.partition(": ")[2], shown.quote)
            return shown.quote[slice(*span)] if span else None
        return said if _stems(said) <= _stems(fact.text) else None

    def _as_known(self, record: Record) -> Record:
        """What a private memory supersedes is, for other viewers, current until the next that they see."""
        last, passed = record, set()
        while self._selection.hides_some and last.superseded_by and last.id not in passed:
            later = self._by_id(last.superseded_by)
            if later is None or not self._selection.hides(later.tokens):
                break
            passed.add(last.id)
            last = later
        if last is record:
            return record
        record = replace(record, superseded_by=last.superseded_by, superseded_at=last.superseded_at)
        return replace(record, tokens=facets.of(record))

    def _latest_version(self, fact: Record) -> str:
        for _ in range(_MOST_VERSIONS):
            if self._selection.has_ended(fact) and (later := self._by_id(fact.superseded_by or "")):
                fact = self._as_known(later)
        return fact.id
