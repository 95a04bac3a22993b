"""Three ways in which a fact can use the speaker's words and still misreport them."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from memcroft.ranking.dates import DAY, periods
from memcroft.runtime import clock
from memcroft.storage.record import Record
from memcroft.text.stop_words import ENGLISH_STOP_WORDS, STOP_WORDS
from memcroft.text.words import terms, words

_CLAUSE_END = re.compile(
    r"[,;:!?，。；！？、\n(—]|\.(?:\s|$)|^(?:no|nope)\b(?! (?:longer|one|more))"
    r"|\b(?:but|and|though|although|because|so|pero|porque|aber|sondern|weil|mais|mas|но)\b|但是?"
)
_NEGATION = re.compile(
    r"\b(?:not(?! only| just)|no|nope|never|none|neither|nor|cannot|non|without|hates?|dislikes?|avoids?"
    r"|(?:do|does|did|ca|wo|is|are|was|have|has)nt|nicht|kein\w*|nie|ne|pas|jamais|nunca|não|niet|geen|не|нет)\b"
    r"|n['’]t\b|\bn['’]|[不没沒]|ない|ません|않|없|\b안 |नहीं|\bلا\b"
)
# These may fairly be reported with a negation or without one.
_ENDING = re.compile(r"\b(?:left|quit|stopped|gave up|given up|used to|former|ex|anymore|no longer|free)\b")

_RELATIVE_DAYS = {
    -1: "yesterday|last night|ayer|gestern|hier soir|ontem|ieri|вчера|昨天|昨日|어제",
    0: "today|tonight|hoy|heute|aujourd'hui|hoje|oggi|сегодня|今天|今日|오늘",
    1: "tomorrow|demain|amanhã|domani|завтра|明天|明日|내일",
}
_OTHER_TIME = re.compile(
    r"\d|\b(?:next|before|after|ago|days?|week\w*|months?|years?|\w+(?<!to)(?<!yester)day"
    r"|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?\b"
)
# How far from the day of a turn its looser expressions, such as "next spring", can reach.
_REACH = 400 * DAY

# Common in English, but words of other languages too.
_SHARED = frozenset(
    ["a", "me", "no", "so", "in", "am", "an", "was", "on", "as", "do", "to", "d", "s", "m", "t"]
)
_ENGLISH = ENGLISH_STOP_WORDS - _SHARED
_NOT_ENGLISH = STOP_WORDS - ENGLISH_STOP_WORDS
# Paths, links, codes and names, which a translation keeps as they are.
_VERBATIM = re.compile(r"\S*[\d/\\_@]\S*|\S+\.\w\S*|(?<=[\w,;] )[A-Z]\S*", re.ASCII)


def keeps_negation(fact: str, said: str) -> bool:
    """Whether each clause of the fact is negative just if the clause that it was taken from is."""
    spoken = [(set(terms(clause)), _senses(clause)) for clause in _clauses(said)]
    for clause in _clauses(fact):
        stated = set(terms(clause))
        best = max((len(stated & held) for held, _ in spoken), default=0)
        if best and not any(
            len(stated & held) == best and senses & _senses(clause) for held, senses in spoken
        ):
            return False
    return True


def answer_agrees(fact: str, answer: str) -> bool:
    """For a fact that is made of a question's words: whether it goes the way of the yes or no."""
    return bool(_senses(fact.casefold()) & _senses(next(iter(answer.casefold().split(",")))))


def dates_fit(fact: str, sources: Sequence[Record], borrowed: Sequence[Record]) -> bool:
    """Whether every time that the fact names could be one that its sources meant."""
    possible: list[tuple[float, float]] = []
    for record in [*sources, *borrowed]:
        possible += periods(record.text, record.local_at / clock.SECOND)
    for source in sources:
        text, today = source.text.casefold(), source.local_at // clock.DAY * DAY
        offsets = [days for days, pattern in _RELATIVE_DAYS.items() if re.search(pattern, text)]
        possible += [(today + days * DAY, today + (days + 1) * DAY) for days in offsets]
        if not offsets or _OTHER_TIME.search(text):
            possible.append((today - _REACH, today + _REACH))
    named = periods(fact, sources[-1].local_at / clock.SECOND)
    return all(any(start < last and first < end for first, last in possible) for start, end in named)


def translated(fact: str, said: str) -> bool:
    """Whether the two share only names, paths and the like, and are in different languages."""
    fact, said = (_VERBATIM.sub(" ", text) for text in (fact, said))
    languages = {_language(fact), _language(said)}
    return len(languages - {None}) == 2 and set(terms(fact)).isdisjoint(terms(said))


def _clauses(text: str) -> list[str]:
    return _CLAUSE_END.split(text.casefold())


def _senses(clause: str) -> set[bool]:
    return {True, False} if _ENDING.search(clause) else {bool(_NEGATION.search(clause))}


def _language(text: str) -> str | None:
    """The text's script, with English told apart from the rest of Latin. None if it is not clear."""
    letters = [letter for letter in text.replace("User", "") if letter.isalpha()]
    scripts = Counter(unicodedata.name(letter, "?").split()[0] for letter in letters)
    if scripts and (script := scripts.most_common(1)[0][0]) != "LATIN":
        return "CJK" if script in ("HIRAGANA", "KATAKANA") else script
    lead = sum((word in _ENGLISH) - (word in _NOT_ENGLISH) for word in words(text))
    return None if not lead else "English" if lead > 0 else "other Latin"
