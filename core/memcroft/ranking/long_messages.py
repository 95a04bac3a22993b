"""Finding the user's own words beside a long paste, which would drown them in one query."""

from __future__ import annotations

import re
from dataclasses import replace

from memcroft.ranking import courtesies, phrasing
from memcroft.ranking.candidates import Query
from memcroft.text.defusing import without_data

_TYPED = 400
_MOST_PARTS = 3
_SENTENCE_END = re.compile(r"(?<=[.!?؟])\s+|(?<=[.!?][\"”')])\s+|(?<=[。！？])|\n")
_RUN_ON = 120


def queries(text: str, now: float) -> list[Query]:
    """The message's own question first, if it has one. The rest are `beside` it."""
    text = without_data(text)
    if len(text) <= _TYPED:
        return [Query.parse(text, now)]
    parts = _parts(text.strip())
    asked = parts[:1] if parts and _is_own(parts[0]) else []
    first, *others = (Query.parse(one, now) for one in dict.fromkeys([*asked, text, *parts]))
    return [first, *(replace(query, beside=True) for query in others)]


def _parts(text: str) -> list[str]:
    """Its two ends, and the questions between them. The likeliest to be the user's request is first."""
    lines = [line for line in text.splitlines() if _says_something(line)] or [text]
    ends = [_end(lines[-1], last=True), _end(lines[0], last=False)]
    questions = [one for one in _sentences(text) if len(one) <= _TYPED and phrasing.is_question(one)]
    inner = [one for one in reversed(questions) if not any(one in end for end in ends)]
    return sorted(
        dict.fromkeys([*ends, *inner]),
        key=lambda part: (not _is_own(part), not phrasing.asks_of_user(part), not phrasing.is_question(part)),
    )[:_MOST_PARTS]


def _end(line: str, *, last: bool) -> str:
    """All of a short line, or else the sentence at that end of it, or else the words there."""
    sentence = (_sentences(line) or [line])[-1 if last else 0] if len(line) > _TYPED else line.strip()
    if len(sentence) <= _TYPED:
        return sentence
    return sentence[-_RUN_ON:] if last else sentence[:_RUN_ON]


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if _says_something(sentence)]


def _says_something(text: str) -> bool:
    return any(map(str.isalpha, text)) and not courtesies.kind(text)


def _is_own(part: str) -> bool:
    return phrasing.is_question(part) or phrasing.asks_of_user(part)
