"""Keeps memories that say the same thing from crowding out the rest."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import filterfalse
from typing import NamedTuple

from memcroft.ranking.candidates import Candidate, Ranked
from memcroft.ranking.dates import DAY
from memcroft.text.stems import stem
from memcroft.text.stop_words import STOP_WORDS
from memcroft.text.words import words

# Stop words to a search, but they change what a statement says.
_TELLING = """
    no not nor never cannot t before after above below over under on off up down from to he she his her
    was were will nicht ne pas nao не
"""
_FILLER_WORDS = "actually btw honestly remember reminder fyi well anyway user lol"
_FILLER = (STOP_WORDS - set(_TELLING.split())) | set(_FILLER_WORDS.split())
_TIED_TO_ITS_DAY = frozenset(
    ["today", "yesterday", "tomorrow", "tonight", "ago", "last", "next", "this", "just"]
)
_SHORT = 16
# The share of a turn's words that its facts may lack, and still be said to say the same.
_PARAPHRASED = 0.4
_PARTICULAR = re.compile(r"(?<=[\w,;] )[A-Z]\w+|\w*\d\w*")
# What a text's words leave out: signs, and the capitals that make "IT" or "plan A" more than a stop word.
_SIGNS = re.compile(r"[+#$€£¥%<>=不没]|-(?=\d)|(?<=\w )[A-HJ-Z]\b|\b(?:IT|US|WHO|OR|IN|ME|Will|Don|Go)\b")


class _Gist(NamedTuple):
    # In order, since "Ann owes Bob" is not "Bob owes Ann".
    stems: tuple[str, ...]
    signs: str
    speaker: str | None
    day: int | None
    # A bare "yes" means what the turn before it asked.
    place: int | None


def distinct(ranked: Sequence[Ranked], limit: int) -> list[Ranked]:
    """The best hits that differ in some word that matters. Facts replace a source that adds little."""
    facts: dict[tuple[str, str], list[Candidate]] = {}
    for hit in ranked:
        if hit.candidate.kind == "fact":
            for source in hit.candidate.sources:
                facts.setdefault((hit.candidate.space, source), []).append(hit.candidate)
    kept: dict[_Gist, Ranked] = {}
    for hit in ranked:
        if len(kept) >= limit:
            break
        drawn = facts.get(hit.candidate.key, []) if hit.candidate.kind == "turn" else []
        if drawn and _covers(drawn, hit.candidate):
            for fact in drawn:
                kept.setdefault(_gist(fact), Ranked(fact, hit.score, hit.parts))
        else:
            kept.setdefault(_gist(hit.candidate), hit)
    return list(kept.values())[:limit]


def _gist(candidate: Candidate) -> _Gist:
    text = candidate.text
    every = words(text)
    telling = tuple(filterfalse(_FILLER.__contains__, every))
    # Stemming is slow, and long texts that differ in nothing but inflections and filler are rare.
    if 0 < len(telling) <= _SHORT:
        stems, signs = tuple(map(stem, telling)), "".join(_SIGNS.findall(text))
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
