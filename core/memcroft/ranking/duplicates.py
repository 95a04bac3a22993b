"""Keeps memories that say the same thing from crowding out the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memcroft.ranking import phrasing
from memcroft.ranking.candidates import Candidate, Ranked
from memcroft.ranking.dates import DAY
from memcroft.ranking.likeness import Likeness, roots
from memcroft.text.stems import stem
from memcroft.text.stop_words import STOP_WORDS
from memcroft.text.words import words

# All other words count, however small: "I owe you" is not "You owe me", nor "some" "all".
_FILLER_WORDS = """
    a an the am is are m s re have has ve do does that really very just so also too oh ok okay please hey hi
    actually btw honestly remember reminder fyi well anyway lol
"""
_FILLER = frozenset(_FILLER_WORDS.split())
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
_MOST_DIFFERENT = 10
_PERSONS = re.compile(r"\b(?:you|your|we|us|our|he|she|they|his|her|their|him|them)\b")
# The share of a turn's words that its facts may lack, and still be said to say the same.
_PARAPHRASED = 0.4
_PARTICULAR = re.compile(r"(?<=[\w,;] )[A-Z]\w+|\w*\d\w*")
# What a text's words leave out: signs, and the capitals that make "IT" or "plan A" more than a stop word.
_SIGNS = re.compile(
    r"[+#$€£¥%<>=?？不没我你他她]|-(?=\d)|(?<=\w )[A-HJ-Z]\b|\b(?:IT|US|WHO|OR|IN|ME|Will|Don|Go)\b"
)


class _Gist(NamedTuple):
    # In order, since "Ann owes Bob" is not "Bob owes Ann".
    stems: tuple[str, ...]
    signs: str
    speaker: str | None
    day: int | None
    # A bare "yes" means what the turn before it asked.
    place: int | None


def distinct(ranked: Sequence[Ranked]) -> Iterator[Ranked]:
    """The hits that differ in some word that matters, each as it was last said.

    Facts replace a source that adds little.
    """
    facts: dict[tuple[str, str], list[Candidate]] = {}
    by_ending: dict[str, list[Candidate]] = {}
    for candidate in (hit.candidate for hit in ranked):
        by_ending.setdefault(_outline(candidate.text), []).append(candidate)
        for source in candidate.sources if candidate.kind == "fact" else ():
            facts.setdefault((candidate.space, source), []).append(candidate)
    seen: set[_Gist] = set()
    for hit in ranked:
        drawn = facts.get(hit.candidate.key, []) if hit.candidate.kind == "turn" else []
        for candidate in drawn if drawn and _covers(drawn, hit.candidate) else [hit.candidate]:
            if (gist := _gist(candidate)) in seen:
                continue
            seen.add(gist)
            newer = [
                c for c in by_ending[_outline(candidate.text)] if c.at > candidate.at and _gist(c) == gist
            ]
            yield Ranked(max(newer, key=lambda c: c.at, default=candidate), hit.score, hit.parts)


def unrepeated(ranked: Sequence[Ranked], count: int) -> list[Ranked]:
    """Up to `count` of the first hits, with no two of one gist."""
    kept: dict[_Gist, Ranked] = {}
    for hit in ranked:
        if len(kept) >= count:
            break
        kept.setdefault(_gist(hit.candidate), hit)
    return list(kept.values())


def repeats(said: Candidate, shown: Sequence[Candidate], likeness: Likeness) -> bool:
    """Whether it is a copy of one that is shown, or a third way of saying what two of them say.

    Two stay, since a paraphrase is a guess: "allergic to nuts" is very like "allergic to cats".
    """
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


def _agree(first: Candidate, second: Candidate) -> bool:
    """Whether they have one speaker, and the same names, numbers, negations and people."""
    speakers = [(c.name, c.role == "assistant") for c in (first, second)]
    return speakers[0] == speakers[1] and all(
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
    speaker = candidate.name or ("assistant" if candidate.role == "assistant" else None)
    day = None if _TIED_TO_ITS_DAY.isdisjoint(every) else int(candidate.at // DAY)
    return _Gist(stems, signs, speaker, day, candidate.position if STOP_WORDS.issuperset(every) else None)


def _covers(facts: Sequence[Candidate], turn: Candidate) -> bool:
    """Whether facts have most content words of their source, and all of its names and numbers.

    Relative dates do not count, since a fact resolves them.
    """
    held = {stem(word) for fact in facts for word in words(fact.text)}
    said = {
        w for w in words(turn.text) if w not in STOP_WORDS and w not in _FILLER and w not in _TIED_TO_ITS_DAY
    }
    missing = {word for word in said if stem(word) not in held}
    particular = words(" ".join(_PARTICULAR.findall(turn.text)))
    return len(missing) <= _PARAPHRASED * len(said) and missing.isdisjoint(particular)
