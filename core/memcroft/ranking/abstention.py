"""Decides whether anything that was found bears on the query.

A wrong "nothing is known" is worse than a weak hit, so the bar is high only for a query that looks like
general knowledge or small talk. Cosines are on MiniLM's scale, to which a calibration maps any embedder's.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from memcroft.ranking import courtesies, phrasing, wording
from memcroft.ranking.calibration import Calibration
from memcroft.ranking.candidates import Query, Ranked

# Under this cosine, or this share of the best one, a memory that matches in no other way is unrelated.
_FLOOR, _SHARE_OF_BEST = 0.05, 0.25
# With no calibration, only what has no likeness at all can be told to be unrelated.
_UNCALIBRATED = 0.02
# The bar runs between these as a query's impersonality runs between the next two.
_LOW_BAR, _HIGH_BAR = 0.1, 0.6
_PERSONAL, _IMPERSONAL = -0.15, 0.45
_PERSONAL_WORDING = 0.45
_IN_CONTEXT = 0.2
# The best of many unrelated memories scores higher than the best of a few.
_MANY, _SHARE_FOR_ONE = 40, 0.25
# Another embedder's cosines map onto MiniLM's only roughly.
_CAUTION, _MARGIN = 0.75, 0.03
_FRAGMENT = 0.5
_COVERAGE = 0.5
_CERTAIN = frozenset(["identifier", "speaker"])
_MATCHED = _CERTAIN | {"words", "reply", "neighbours"}


def relevant(query: Query, ranked: Sequence[Ranked], calibration: Calibration | None) -> list[Ranked]:
    """The hits worth returning, in order. None of them means that nothing is known."""
    passed = [] if courtesies.kind(query.text) else _above_the_bar(query, ranked, calibration)
    if query.in_context or (passed and query.terms):
        return passed
    close = [hit for hit in ranked if wording.is_close(query, hit.candidate) and not _is_pleasantry(hit)]
    # With no terms to score, the ranking knows nothing of the words.
    return close + [hit for hit in passed if hit not in close]


def _above_the_bar(query: Query, ranked: Sequence[Ranked], calibration: Calibration | None) -> list[Ranked]:
    cosines = [_cosine(hit, calibration) for hit in ranked]
    floor = max(_FLOOR, _SHARE_OF_BEST * max(cosines, default=0.0)) if calibration else _UNCALIBRATED
    matched = _MATCHED if query.only_time is None else _MATCHED | {"date"}
    related = [
        hit
        for hit, cosine in zip(ranked, cosines, strict=True)
        if (cosine >= floor or matched & hit.parts.keys()) and not _is_pleasantry(hit)
    ]
    if query.unread:
        return related if _personal(query) or any(_shares_a_word(query, hit) for hit in related) else []
    bar = _bar(query, len(ranked)) if calibration else _UNCALIBRATED
    if calibration and not calibration.reference:
        bar = _CAUTION * bar - _MARGIN
    witnesses = [hit for hit in related if _tells_more(query, hit)] if _chatty(query) else related
    return related if any(evidence(query, hit, calibration) >= bar for hit in witnesses) else []


def needs_no_memory(query: Query) -> bool:
    """Whether a query that found nothing is better not told so, as "Tell me a joke" is."""
    if courtesies.kind(query.text):
        return True
    asks = phrasing.is_question(query.text)
    if _personal(query) and (asks or impersonality(query) < 0):
        return False
    return query.kind == "chat" or (query.kind in ("task", "follow-up") and not asks)


def impersonality(query: Query) -> float:
    """From about -1 for a query about the user to about 1 for one that anybody might have typed."""
    like = query.kinds
    if not like:
        return 0.0
    # With no conversation to follow, a follow-up has no subject.
    chat = like["chat"] + (0.0 if query.in_context else like["follow-up"] / 2)
    lead = max(like["knowledge"] + like["task"], chat) - like["personal"] - like["advice"]
    return lead - _PERSONAL_WORDING * _personal(query) - _IN_CONTEXT * query.in_context


def evidence(query: Query, hit: Ranked, calibration: Calibration | None) -> float:
    dated = "date" in hit.parts and (query.only_time is not None or impersonality(query) < _IMPERSONAL)
    # A repeated action never has a vector, so that is no reason to give it the benefit of the doubt.
    unmeasured = hit.candidate.similarity is None and hit.candidate.kind != "action"
    if unmeasured or dated or not _CERTAIN.isdisjoint(hit.parts):
        return 1.0
    # Squared, since one word in common is often chance and all of them seldom are.
    coverage = sum(query.reader.read(hit.candidate.text).matches.values()) / (len(query.terms) or 1)
    return _cosine(hit, calibration) + _COVERAGE * coverage**2 / (
        3 if _chatty(query) and len(query.text.split()) > 1 else 1
    )


def _cosine(hit: Ranked, calibration: Calibration | None) -> float:
    cosine = hit.candidate.similarity
    return 0.0 if cosine is None else calibration.scaled(cosine) if calibration else cosine


def _chatty(query: Query) -> bool:
    """Whether it is small talk, or a follow-up with nothing to follow. A name can look like either."""
    like_it = query.kind == "chat" or query.kinds.get("follow-up", 0.0) >= _FRAGMENT
    return like_it and not query.in_context and impersonality(query) > 0 and not phrasing.names(query.text)


def _is_pleasantry(hit: Ranked) -> bool:
    return hit.candidate.kind == "turn" and courtesies.kind(hit.candidate.text) == "pleasantry"


def _personal(query: Query) -> bool:
    return query.of_user or query.of_assistant


def _bar(query: Query, count: int) -> float:
    height = min(1.0, max(0.0, (impersonality(query) - _PERSONAL) / (_IMPERSONAL - _PERSONAL)))
    crowding = min(1.0, _SHARE_FOR_ONE + (1 - _SHARE_FOR_ONE) * math.log(count or 1, _MANY))
    return _LOW_BAR + (_HIGH_BAR - _LOW_BAR) * height * crowding


def _tells_more(query: Query, hit: Ranked) -> bool:
    """Small talk matches earlier small talk, and the assistant's replies to it, very well."""
    if hit.candidate.kind != "turn":
        return True
    reading = query.reader.read(hit.candidate.text)
    own_words = hit.candidate.role != "assistant" or query.of_assistant
    return own_words and reading.length > len(reading.matches)


def _shares_a_word(query: Query, hit: Ranked) -> bool:
    """One Chinese character in common is chance, unless it is about all that was asked."""
    matches = query.reader.read(hit.candidate.text).matches
    whole = any(len(term) > 1 for term in matches) or 3 * len(matches) >= len(query.terms)
    return whole or "date" in hit.parts or not _CERTAIN.isdisjoint(hit.parts)
