"""Reads a text for what ranking needs: which of the query's terms it holds, and what sort of text it is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memcroft.text.stems import initial, stem
from memcroft.text.stop_words import STOP_WORDS
from memcroft.text.words import identifiers, words

# "Photo" for "photography", and the inflections of languages that have no stemmer here.
_PARTIAL_MATCH = 0.5
_SHORTEST_PREFIX = 4
_NONE: frozenset[str] = frozenset()
_SENTENCE_ENDS = (". ", "! ", "\n", "。", "！", "।")
_FIRST_PERSON_WORDS = "i my we our ich mein meine wir je mon ma mi mis yo я мой моя"
_FIRST_PERSON = frozenset(_FIRST_PERSON_WORDS.split())
_TIME = """
    yesterday today tonight tomorrow ago last next recently since weekend week weeks month months year years
    monday tuesday wednesday thursday friday saturday sunday january february march april june july august
    september october november december jan feb apr jun jul aug sep sept oct nov dec
"""
_TIME_WORDS = frozenset(_TIME.split()) | {str(year) for year in range(1950, 2100)}


class Reading(NamedTuple):
    # The query's terms that the text holds, each with how well it matches, up to 1.
    matches: dict[str, float]
    # Those in its questions, and those in nothing but its questions.
    asked: frozenset[str]
    only_asked: frozenset[str]
    # How many different content words it has.
    length: int
    asks: bool
    tells_time: bool
    holds_identifier: bool
    # How many different words for "I" it has.
    first_person: int


class Reader:
    """Reads texts for one query. Stemming is slow, so only the words that might match are stemmed."""

    def __init__(self, terms: Sequence[str], exact: Sequence[str]) -> None:
        self._terms = frozenset(terms)
        self._identifiers = frozenset(exact)
        self._initials = {term[0] for term in terms}
        self._by_prefix: dict[str, list[str]] = {}
        for term in terms:
            if len(term) >= _SHORTEST_PREFIX and term.isalpha():
                self._by_prefix.setdefault(term[:_SHORTEST_PREFIX], []).append(term)
        self._seen: set[str] = set()
        self._matching: dict[str, tuple[str, float]] = {}
        self._readings: dict[str, Reading] = {}

    def read(self, text: str) -> Reading:
        if text not in self._readings:
            self._readings[text] = self._read(text)
        return self._readings[text]

    def _read(self, text: str) -> Reading:
        every = words(text)
        content = set(every)
        tells_time = not _TIME_WORDS.isdisjoint(content)
        first_person = len(_FIRST_PERSON & content)
        content -= STOP_WORDS
        unseen = content - self._seen
        for word in unseen:
            if initial(word) in self._initials or not word.isascii():
                self._learn(word)
        self._seen |= unseen
        matching = content.intersection(self._matching)
        asks = "?" in text or "？" in text or "؟" in text
        asked = only_asked = _NONE
        if asks and matching:
            asking = words(" ".join(_questions(text)))
            if in_questions := matching.intersection(asking):
                stated = {word for word in matching if every.count(word) > asking.count(word)}
                asked = frozenset(self._matches(in_questions))
                only_asked = asked.difference(self._matches(stated))
        matches = self._matches(matching) if matching else {}
        return Reading(
            matches, asked, only_asked, len(content), asks, tells_time, self._holds(text), first_person
        )

    def _learn(self, word: str) -> None:
        stemmed = stem(word)
        if stemmed in self._terms:
            self._matching[word] = stemmed, 1.0
            return
        for term in self._by_prefix.get(stemmed[:_SHORTEST_PREFIX], ()):
            if stemmed.startswith(term) or term.startswith(stemmed):
                self._matching[word] = term, _PARTIAL_MATCH

    def _matches(self, matching: set[str]) -> dict[str, float]:
        # Sorted, so that a full match replaces a partial one and sums do not depend on a set's order.
        return dict(sorted(map(self._matching.__getitem__, matching)))

    def _holds(self, text: str) -> bool:
        if not self._identifiers:
            return False
        squeezed = text.lower().replace("-", "")
        likely = any(wanted.replace("-", "") in squeezed for wanted in self._identifiers)
        return likely and not self._identifiers.isdisjoint(identifiers(text))


def _questions(text: str) -> list[str]:
    *stretches, _ = text.replace("？", "?").replace("؟", "?").split("?")
    return [stretch[max(map(stretch.rfind, _SENTENCE_ENDS)) + 1 :] for stretch in stretches]
