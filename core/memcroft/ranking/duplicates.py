"""Keeps memories that say the same thing from crowding out the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from memcroft.ranking import phrasing
from memcroft.ranking.candidates import Candidate, Ranked
from memcroft.ranking.likeness import Likeness, roots
from memcroft.text.quotations import without
from memcroft.text.stems import stem
from memcroft.text.stop_words import STOP_WORDS
from memcroft.text.words import terms, words

# All other words count, however small: "I owe you" is not "You owe me", nor "some" "all".
_FILLER_WORDS = """
    a an the am is are m s re have has ve do does that really very just so also too oh ok okay please hey hi
    actually btw honestly remember reminder fyi well anyway lol
"""
_FILLER = frozenset(_FILLER_WORDS.split())
# What a text's words leave out: signs, and the capitals that make "IT" or "plan A" more than a stop word.
_SIGNS = re.compile(
    r"[+#$€£¥%<>=?？不没我你他她]|-(?=\d)|(?<=\w )[A-HJ-Z]\b|\b(?:IT|US|WHO|OR|IN|ME|Will|Don|Go)\b"
)
# Ways to say that one wants something, which add nothing to what it is that one wants.
_LIKING = frozenset(
    roots(
        """like love prefer preference preferred favourite favorite enjoy adore want need fan big best better
        always usually definitely rather choose choice pick give book make sure keep mind remember user use"""
    )
)
_CONTRAST = re.compile(
    r"\b(?:no|not|never|cannot|only|except|against|hate|dislike|avoid|nicht|kein\w*|pas|не)\b|n['’]t|[不没]"
)
_SAME_SUBJECT, _PARAPHRASE = 0.55, 0.68
_TIED_TO_ITS_DAY = frozenset(
    ["today", "yesterday", "tomorrow", "tonight", "ago", "last", "next", "this", "just"]
)
_SHORT = 16
_SHORT_TURN = 400
_MOST_DIFFERENT = 10
_PERSONS = re.compile(r"\b(?:you|your|we|us|our|he|she|they|his|her|their|him|them)\b")
_PARTICULAR = re.compile(r"(?<=[\w,;] )[A-Z]\w+|\w*\d\w*")


class _Gist(NamedTuple):
    # In order, since "Ann owes Bob" is not "Bob owes Ann".
    stems: tuple[str, ...]
    signs: str
    setting: tuple[object, ...]
    # A bare "yes" means what the turn before it asked.
    place: int | None


class Copies:
    """Which of the hits say the same as another."""

    def __init__(self, ranked: Sequence[Ranked]) -> None:
        self._ranked = ranked
        self._hits = {hit.candidate.key: hit for hit in ranked}
        self._by_ending: dict[str, list[Ranked]] = {}
        self._facts: dict[tuple[str, str], list[Candidate]] = {}
        self._gists: dict[object, _Gist] = {}
        for hit in ranked:
            candidate = hit.candidate
            self._by_ending.setdefault(_outline(candidate.text), []).append(hit)
            for source in candidate.sources if candidate.kind == "fact" else ():
                self._facts.setdefault((candidate.space, source), []).append(candidate)

    def gist(self, candidate: Candidate) -> _Gist:
        if (said := (candidate.key, candidate.name, candidate.at, candidate.position)) not in self._gists:
            self._gists[said] = _gist(candidate)
        return self._gists[said]

    def of(self, candidate: Candidate) -> list[Ranked]:
        """With itself. Those from a period that the query names are first, and then the newest."""
        alike = self._by_ending.get(_outline(candidate.text), [])
        if len(alike) > 1:
            alike = [hit for hit in alike if self.gist(hit.candidate) == self.gist(candidate)]
        return sorted(alike, key=lambda hit: (-hit.parts.get("date", 0.0), -hit.candidate.at))

    def unrepeated(self, count: int) -> list[Ranked]:
        """Up to `count` of the first hits, with no two of one gist."""
        kept: dict[_Gist, Ranked] = {}
        for hit in self._ranked:
            if len(kept) >= count:
                break
            kept.setdefault(self.gist(hit.candidate), hit)
        return list(kept.values())

    def standing_for(self, turn: Candidate) -> list[Candidate]:
        """The facts that quote all of a turn, and say who said it, and where."""
        drawn = self._facts.get(turn.key, []) if turn.kind == "turn" and not turn.passage else []
        facts = [fact for fact in drawn if (fact.name, fact.scope) == (turn.name, turn.scope)]
        return facts if _quote_all(facts, turn) else []

    def in_place_of(self, fact: Candidate) -> Candidate:
        """The short turn that an extracted fact quotes, if both are hits and the fact adds little to it."""
        hit = self._hits.get((fact.space, fact.sources[0])) if fact.quote and len(fact.sources) == 1 else None
        if not (hit and fact.extracted) or hit.candidate.outdated or len(hit.candidate.text) > _SHORT_TURN:
            return fact
        stated = set(terms(fact.text)) - set(terms(f"user {fact.name or ''}"))
        added = stated - set(terms(hit.candidate.text))
        adds = 2 * len(added) > len(stated) or any(map(str.isdigit, added))
        return fact if adds or self.standing_for(hit.candidate) else hit.candidate

    def with_days(self, hit: Ranked) -> Ranked:
        """The hit, with the days of its copies, and of the turns that it stands for."""
        shown = hit.candidate
        copies = [copy.candidate for copy in self.of(shown)]
        cited = (self._hits.get((copy.space, source)) for copy in copies for source in copy.sources)
        turns = [turn.candidate for turn in cited if turn and self.standing_for(turn.candidate)]
        days = dict.fromkeys(one.day for one in [*copies, *turns] if one.day != shown.day)
        return replace(hit, candidate=replace(shown, other_days=tuple(days))) if days else hit


def distinct(ranked: Sequence[Ranked], *, facts_first: bool = False) -> Iterator[Ranked]:
    """The hits that differ in some word that matters, or in speaker or scope, each as it was last said.

    Facts replace a source that adds nothing, and a source replaces facts that add little.
    """
    copies = Copies(ranked)
    seen: set[_Gist] = set()
    for hit in ranked:
        own = hit.candidate if facts_first else copies.in_place_of(hit.candidate)
        for candidate in copies.standing_for(hit.candidate) or [own]:
            if (gist := copies.gist(candidate)) not in seen:
                seen.add(gist)
                kept = copies.of(candidate)[0].candidate
                yield Ranked(candidate if kept.at == candidate.at else kept, hit.score, hit.parts)


def repeats(said: Candidate, shown: Sequence[Candidate], likeness: Likeness) -> bool:
    """Whether it is a copy of one that is shown, or a third way of saying what two of them say.

    Two stay, since a paraphrase is a guess: "allergic to nuts" is very like "allergic to cats".
    """
    if _quote_all([one for one in shown if one.space == said.space and said.id in one.sources], said):
        return True
    mine = likeness.roots(said.text)
    near = [other for other in shown if len(mine ^ likeness.roots(other.text)) <= _MOST_DIFFERENT]
    if any(mine == likeness.roots(other.text) and _gist(said) == _gist(other) for other in near):
        return True
    near = [other for other in near if (mine - _LIKING) & likeness.roots(other.text)]
    if len(near) < 2 or not likeness.by_meaning(said) or phrasing.tells_of_change(said.text):
        return False
    cosines = [(likeness.between(said, other), other) for other in near if _agree(said, other)]
    alike = [likeness.roots(other.text) for cosine, other in cosines if cosine >= _SAME_SUBJECT]
    if len(alike) < 2 or any(_differ_in_one_place(said.text, other.text) for other in near):
        return False
    # What both of them answer to the query, it must answer too.
    common = (alike[0] & alike[1]) - _LIKING
    if not common or not (common - likeness.asked or common) <= mine:
        return False
    adds_nothing = mine <= _LIKING.union(*alike, likeness.asked)
    return adds_nothing or sum(cosine >= _PARAPHRASE for cosine, _ in cosines) >= 2


def _quote_all(facts: Sequence[Candidate], turn: Candidate) -> bool:
    quotes = [fact.quote for fact in facts if fact.quote]
    if not quotes or turn.kind != "turn" or turn.successors:
        return False
    rest = without(turn.text, quotes)
    return set(words(rest)) <= _FILLER | {"and"} and not _SIGNS.search(rest)


def _agree(first: Candidate, second: Candidate) -> bool:
    """Whether they have one setting, and the same names, numbers, negations and people."""
    return _setting(first, words(first.text)) == _setting(second, words(second.text)) and all(
        set(pattern.findall(fold(first.text))) == set(pattern.findall(fold(second.text)))
        for pattern, fold in ((_PARTICULAR, str.strip), (_CONTRAST, str.lower), (_PERSONS, str.lower))
    )


def _differ_in_one_place(first: str, second: str) -> bool:
    """Such as "My son plays chess" and "My niece plays chess". Words of liking do not count."""
    left, right = ([term for term in roots(text) if term not in _LIKING] for text in (first, second))
    swapped = [pair for pair in zip(left, right, strict=False) if pair[0] != pair[1]]
    return len(left) == len(right) and len(swapped) == 1


def _outline(text: str) -> str:
    """Equal for texts of one gist, and much quicker to work out."""
    return next((word[:3] for word in reversed(words(text[-60:])) if word not in _FILLER), "")


def _gist(candidate: Candidate) -> _Gist:
    text = candidate.text
    every = words(text)
    # A fact says "the user" for "I".
    telling = ["i" if word == "user" else word for word in every if word not in _FILLER]
    # Stemming is slow, and long texts that differ in nothing but inflections and filler are rare.
    if 0 < len(telling) <= _SHORT:
        stems, signs = (
            tuple(w if w in STOP_WORDS else stem(w) for w in telling),
            "".join(_SIGNS.findall(text)),
        )
    else:
        stems, signs = tuple(text.casefold().split()), ""
    place = candidate.position if STOP_WORDS.issuperset(every) else None
    return _Gist(stems, signs, _setting(candidate, every), place)


def _setting(said: Candidate, its_words: list[str]) -> tuple[object, ...]:
    """What "I", "the project" and "today" would mean in it."""
    day = None if _TIED_TO_ITS_DAY.isdisjoint(its_words) else said.day
    return said.name, said.role == "assistant", said.space, said.scope, day
