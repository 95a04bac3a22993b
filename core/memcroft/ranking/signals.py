"""The evidence for each candidate, one named signal at a time. Most run from 0 to 1."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from memcroft.ranking import phrasing
from memcroft.ranking.candidates import Candidate, Query
from memcroft.ranking.dates import DAY
from memcroft.ranking.reading import Reading
from memcroft.ranking.speakers import named_speakers

Signals = dict[str, float]
_Matches = dict[str, float]

_SEARCH_DEPTH = 100
_MEANING_SHARE = 0.4
# BM25's k1 and b, with each term counted once.
_K1, _B = 1.2, 0.3
_FULL_LENGTH = 25
_SUBSTANCE = [math.log1p(length) / math.log1p(_FULL_LENGTH) for length in range(_FULL_LENGTH + 1)]
# People tell of a thing in the days after it.
TOLD_WITHIN = 7 * DAY
_YEAR = 365.25 * DAY
_ECHO = 0.5
_ASSISTANT_SWAY = 0.5
# A note or a fact was worth saving, however short it is.
_SAVED_SUBSTANCE = 0.75


def signals(query: Query, candidates: Sequence[Candidate], *, reread: bool) -> list[Signals]:
    """Until candidates are `reread`, an unknown cosine means a low one; then, that there is no vector."""
    readings = [query.reader.read(candidate.text) for candidate in candidates]
    around = _around(candidates)
    named = named_speakers(query, (candidate.name for candidate in candidates))
    name_terms = {term for found in named.values() for term in found}
    matches = _weighted_matches([t for t in query.terms if t not in name_terms] or query.terms, readings)
    words = _own_words(candidates, readings, matches, around)
    meaning = _meaning(candidates, words if reread else [0.0] * len(words))
    own = [
        max(0.0, w + _MEANING_SHARE * (not query.unread) * (m - w))
        for m, w in zip(meaning, words, strict=True)
    ]
    asks_of_assistant = query.of_assistant and not query.in_context
    asks_of_user = query.of_user or bool(named) or query.in_context or query.seeks_advice > 0.5
    # An assistant touches on many subjects in passing, which says little of the turns around it.
    sway = [_ASSISTANT_SWAY if c.role == "assistant" and not asks_of_assistant else 1.0 for c in candidates]
    lendable = [m if s == 1 else {t: w * s for t, w in m.items()} for m, s in zip(matches, sway, strict=True)]
    session_best: dict[tuple[str, str | None], float] = {}
    for candidate, score, share in zip(candidates, own, sway, strict=True):
        thread = candidate.space, candidate.thread
        if candidate.thread is not None and score * share > session_best.get(thread, 0.0):
            session_best[thread] = score * share
    requests = {(c.space, c.thread, c.position): own[n] for n, c in enumerate(candidates) if c.role == "user"}
    advice = query.seeks_advice > 0
    asks_when = phrasing.asks_when(query.text)
    newest = max((candidate.at for candidate in candidates), default=0.0)

    def reply(index: int, before: int) -> float:
        """How well the turn before asks what the query asks."""
        asking = readings[before]
        worth = sum(w for term, w in matches[before].items() if term in asking.asked) if asking.asked else 0.0
        if candidates[before].role != "assistant" and (asking.asks or candidates[index].role == "assistant"):
            worth += max(0.0, own[before] - own[index])
        return min(worth, 1.0)

    found = []
    for index, (candidate, reading) in enumerate(zip(candidates, readings, strict=True)):
        each = {
            "meaning": meaning[index],
            "words": words[index],
            "session": max(session_best.get((candidate.space, candidate.thread), 0.0), own[index]),
            "recency": 1 / (1 + (newest - candidate.at) / (30 * DAY)),
        }
        substance = _SUBSTANCE[min(reading.length, _FULL_LENGTH)]
        if candidate.kind != "turn":
            # It has no neighbours to lend it words, and was written to need none.
            each["standalone"] = own[index]
            each["substance"] = max(substance, _SAVED_SUBSTANCE)
        elif candidate.role != "assistant":
            each["substance"] = substance
        elif asks_of_assistant or candidate.name in named:
            each["substance"] = 1.0
        elif asks_of_user:
            each["assistant"] = 1.0
        if candidate.kind == "action":
            # The user's request says what it was for, in the words that they will ask about it in.
            before = [(candidate.space, candidate.thread, (candidate.position or 0) - n) for n in (0, 1)]
            request = next((requests[place] for place in before if place in requests), 0.0)
            each["requested"] = max(0.0, request - own[index])
        if near := around[index]:
            each["neighbours"] = _lent(matches[index], [lendable[other] for other in near.values()])
            if -1 in near:
                each["reply"] = reply(index, near[-1])
            if 1 in near and candidate.role == "user" and candidates[near[1]].role == "assistant":
                each["echoed"] = max(0.0, meaning[near[1]] - meaning[index])
        if reread and candidate.role == "user" and (query.in_context or advice or candidate.name in named):
            each["telling"] = _telling(candidate.text, reading, advice)
        spoken_by_name = candidate.name and candidate.kind == "turn"
        if candidate.name in named or not (spoken_by_name or name_terms.isdisjoint(reading.matches)):
            each["speaker"] = 1.0
        if query.periods:
            each["date"] = _date(query, candidate)
            each["summary"] = each["date"] * (query.only_time is not None and candidate.kind == "summary")
        if asks_when and reading.tells_time:
            each["when"] = 1.0
        if candidate.exact or reading.holds_identifier:
            each["identifier"] = 1.0
        if candidate.outdated:
            each["outdated"] = own[index] + (candidate.role == "assistant")
        if candidate.importance != 0.5:
            each["importance"] = (candidate.importance - 0.5) * own[index]
        found.append(each)
    return found


def _around(candidates: Sequence[Candidate]) -> list[dict[int, int]]:
    """For each candidate, the index of the turn at each step up to two from it, where that is a candidate."""
    sessions: dict[tuple[str, str], dict[int, int]] = {}
    for index, candidate in enumerate(candidates):
        if candidate.kind == "turn" and candidate.thread is not None and candidate.position is not None:
            sessions.setdefault((candidate.space, candidate.thread), {})[candidate.position] = index
    around: list[dict[int, int]] = [{} for _ in candidates]
    for turns in sessions.values():
        for position, index in turns.items():
            for step in (1, 2):
                if (later := turns.get(position + step)) is not None:
                    around[index][step], around[later][-step] = later, index
    return around


def _weighted_matches(wanted: Sequence[str], readings: Sequence[Reading]) -> list[_Matches]:
    """Each text's BM25 score, term by term, with statistics from these texts alone, scaled to at most 1."""
    holders = Counter(term for reading in readings for term, fit in reading.matches.items() if fit == 1)
    rarity = {t: math.log(1 + (len(readings) - holders[t] + 0.5) / (holders[t] + 0.5)) for t in wanted}
    usual = sum(reading.length for reading in readings) / max(1, len(readings)) or 1.0
    raw: list[_Matches] = []
    for reading in readings:
        if not reading.matches:
            raw.append({})
            continue
        brevity = (_K1 + 1) / (1 + _K1 * (1 - _B + _B * reading.length / usual))
        raw.append({t: fit * rarity[t] * brevity for t, fit in reading.matches.items() if t in rarity})
    best = max((sum(each.values()) for each in raw), default=0.0)
    # When even the best text holds little of the query, words are weak evidence.
    scale = max(best, math.sqrt(best * sum(rarity.values()) / 2))
    return [{term: worth / scale for term, worth in each.items()} if each else each for each in raw]


def _own_words(
    candidates: Sequence[Candidate],
    readings: Sequence[Reading],
    matches: Sequence[_Matches],
    around: Sequence[dict[int, int]],
) -> list[float]:
    """Words count less where a turn only asks about them, or an assistant repeats them from the user."""
    totals = []
    for candidate, reading, held, near in zip(candidates, readings, matches, around, strict=True):
        weak = reading.only_asked if candidate.kind == "turn" else frozenset()
        if candidate.role == "assistant" and -1 in near and candidates[near[-1]].role != "assistant":
            weak = weak.union(matches[near[-1]].keys() - readings[near[-1]].only_asked)
        discount = sum(worth for term, worth in held.items() if term in weak) * (1 - _ECHO) if weak else 0.0
        totals.append(sum(held.values()) - discount)
    return totals


def _meaning(candidates: Sequence[Candidate], guesses: Sequence[float]) -> list[float]:
    """Cosines scaled between the search's last hit and its first, since each embedder has its own range."""
    known = sorted((c.similarity for c in candidates if c.similarity is not None), reverse=True)
    low = known[:_SEARCH_DEPTH][-1] if known else 0.0
    # Among a few memories, a hair's difference must not become the whole scale.
    spread = max(known[0] - low, 0.2 * (1 - low), 1e-6) if known else 1.0
    return [
        guess if candidate.similarity is None else max(-0.5, (candidate.similarity - low) / spread)
        for candidate, guess in zip(candidates, guesses, strict=True)
    ]


def _lent(held: _Matches, around: Sequence[_Matches]) -> float:
    """The worth of the query's terms that a turn lacks and the turns around it hold."""
    lent: _Matches = {}
    for other in around:
        for term, worth in other.items():
            if term not in held and worth > lent.get(term, 0.0):
                lent[term] = worth
    return sum(lent.values())


def _telling(text: str, reading: Reading, advice: bool) -> float:
    """How much a turn tells of its speaker's life, as opposed to asking or reacting."""
    asks = reading.asks or phrasing.is_question(text)
    return (min(reading.first_person, 2) / 2 + reading.tells_time * (not advice) - asks) / 2


def _date(query: Query, candidate: Candidate) -> float:
    at = candidate.at + (candidate.utc_offset or query.utc_offset)
    if any(start <= at < end for start, end in query.periods):
        return 1.0
    told = query.only_time is None and any(end <= at < end + TOLD_WITHIN for _, end in query.periods)
    earlier = query.yearly and any(
        at < a - DAY and (at - a + DAY) % _YEAR < b - a + 2 * DAY for a, b in query.periods
    )
    return 0.5 * (told or earlier)
