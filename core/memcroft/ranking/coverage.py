"""Whether facts say all that their source does. In doubt they do not, so that the source is shown."""

from __future__ import annotations

import re
from collections.abc import Iterable

from memcroft.text.stems import stem
from memcroft.text.stop_words import ENGLISH_STOP_WORDS, STOP_CHARACTERS, STOP_WORDS
from memcroft.text.words import words

# All other words count, however small: "I owe you" is not "You owe me", nor "some" "all".
_FILLER_WORDS = """
    a an the am is are m s re have has ve do does that really very just so also too oh ok okay please hey hi
    actually btw honestly remember reminder fyi well anyway lol
"""
FILLER = frozenset(_FILLER_WORDS.split())
# What a text's words leave out: signs, and the capitals that make "IT" or "plan A" more than a stop word.
SIGNS = re.compile(
    r"[+#$€£¥%<>=?？不没我你他她]|-(?=\d)|(?<=\w )[A-HJ-Z]\b|\b(?:IT|US|WHO|OR|IN|ME|Will|Don|Go)\b"
)
# A fact words these in its own way: it speaks of "the user", and gives a date for "yesterday".
_GRAMMAR_WORDS = """
    i me my in at on to of for from with as and but be been it this now still currently good great yes yeah
    hello thanks today yesterday tomorrow tonight
"""
_NEGATIONS = frozenset(["nicht", "ne", "pas", "nao", "не"])
_UNTELLING = FILLER | set(_GRAMMAR_WORDS.split()) | (STOP_WORDS - ENGLISH_STOP_WORDS - _NEGATIONS)
_CONTRACTED = re.compile(r"n['’]t\b", re.IGNORECASE)


def covers(facts: Iterable[str], said: str) -> bool:
    stated = " ".join(facts)
    held, signs = _telling(stated), set(SIGNS.findall(said)) - {"我"}
    unmatched = (term for term in _telling(said) - held if not any(_akin(term, other) for other in held))
    return signs <= set(SIGNS.findall(stated)) and not any(unmatched)


def _telling(text: str) -> set[str]:
    every = words(_CONTRACTED.sub(" not", text))
    return {stem(word) for word in every if word not in _UNTELLING and STOP_CHARACTERS.isdisjoint(word)}


def _akin(first: str, second: str) -> bool:
    """Such as "deliver" and "delivery", or a verb's forms in a language that has no stemmer here."""
    shorter, longer = sorted((first, second), key=len)
    if len(shorter) < 4 or len(longer) < 5 or not longer.isalpha():
        return False
    return shorter[:-1] == longer[:-1] or (
        longer.startswith(shorter) and 2 * len(longer) <= 3 * len(shorter) + 1
    )
