"""Keeps a statement together with what its speaker later said on the same subject.

With no model, a correction cannot be told from a remark. Both are shown, and the reader judges.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice, pairwise
from statistics import median
from typing import NamedTuple

from memcroft.ranking import courtesies, phrasing
from memcroft.ranking.candidates import Candidate, Ranked
from memcroft.ranking.duplicates import repeats
from memcroft.ranking.likeness import Likeness

# A link is a later statement's likeness to the earlier one, plus its likeness to the query, plus this.
_WORDS_OF_CHANGE = 0.28
# Added to the likeness within a session, where a turn seldom replaces another except to fix a slip.
_SAME_SESSION, _SLIP = -0.12, 0.15
_LEAST_LIKENESS = 0.1
# A terse statement of a change that is this like the earlier one is always shown with it.
_LIKELY = 0.3
# An update takes another hit's place. The link that it needs rises with that hit's share of the earlier
# statement's score, and with each further update.
_LINK, _FOR_DISPLACED, _FOR_ANOTHER = -0.05, 1.15, 0.05
# Beside a strong link, a much weaker one is most likely a remark on something else.
_SHARE_OF_STRONGEST = 0.7
_FREE_PLACE = 0.4
# In a longer list an update still pushes one of these down, and so needs as strong a link.
_READ_FIRST = 10
_LINK_IN_PROFILE = 0.72
_AMONG_LEADS = 0.25
_MOST = 3
_COMPARED, _SAMPLE, _RECENT, _POSSIBLE = 12, 10, 20, 60
# Against a bar this high, only a plain change is worth comparing.
_STRONGEST, _PLAIN_CHANGE = 0.85, 0.7
# Where everything is alike, as in one long-running story, only likeness above the usual counts.
_USUAL = 0.1
_LOOKED_AT, _READ = 40, 5
_BRIEF, _TERSE = 200, 70


def worth_reading(ranked: Sequence[Ranked], candidates: Sequence[Candidate]) -> list[Candidate]:
    """Of the hits below a shortlist, the likeliest updates. Only their records have their vectors."""
    replies = _replies(candidates)
    brief = [c for c in (hit.candidate for hit in ranked) if c.role == "user" and len(c.text) <= _BRIEF]
    brief.sort(key=lambda c: -max(c.similarity or 0.0, replies.get(_place(c), 0.0)))
    return list(islice((c for c in brief[:_LOOKED_AT] if phrasing.tells_of_change(c.text)), _READ))


def lend_replies(candidates: Sequence[Candidate]) -> None:
    """ "I'm at N26 now" says little of its subject, but the assistant's "Good luck in the new job!" does."""
    replies = _replies(candidates)
    for candidate in candidates:
        candidate.reply_similarity = replies.get(_place(candidate))


def with_updates(
    hits: Iterable[Ranked], pool: Sequence[Ranked], limit: int, likeness: Likeness, leads: int = 1
) -> list[Ranked]:
    """The first hits, each followed by its updates from the pool, and `limit` in all.

    A hit whose updates do not fit is passed over, unless it is among the first `leads`.
    """
    links, rest = _Links(pool, likeness), iter(hits)
    first = list(islice(rest, limit))
    scores = list(map(_match, first))
    last = min(limit, _READ_FIRST)
    displaced = max(0.0, scores[last - 1]) if len(first) >= last > 1 else _FREE_PLACE * max(scores, default=0)
    chosen: dict[tuple[str, str], Ranked] = {}
    for place, hit in enumerate(chain(first, rest)):
        shown = [each.candidate for each in islice(reversed(chosen.values()), _RECENT)]
        if hit.candidate.key not in chosen and repeats(hit.candidate, shown, likeness):
            continue
        share = min(1.0, displaced / max(_match(hit), 1e-6))
        bar = _LINK + _FOR_DISPLACED * share if likeness.has_query else _LINK_IN_PROFILE
        group = links.group(hit, bar + _AMONG_LEADS * (leads > 1 and place > 0), shown)
        room = (
            limit - len(chosen) - sum(lead.candidate.key not in chosen for lead in first[place + 1 : leads])
        )
        new = [key for key in group if key not in chosen]
        if len(new) > room and place >= leads:
            continue
        for key, member in group.items():
            if key in new[: max(1, room)] or (key in chosen and member.candidate.updates):
                chosen[key] = member
        if len(chosen) >= limit:
            break
    return list(chosen.values())


def mark_echoes(
    candidates: Sequence[Candidate], superseded: Sequence[tuple[Candidate, float]], likeness: Likeness
) -> None:
    """Mark the assistant's turns that repeat a value from before the time at which it was superseded."""
    if not superseded:
        return
    current = [likeness.roots(c.text) for c in candidates if c.kind != "turn"]
    for old, until in superseded:
        said = likeness.roots(old.text)
        # What its successor also says is the subject, and the rest is the value.
        value = said - max(current, key=lambda terms: len(terms & said), default=frozenset()) - {"user"}
        for turn in candidates:
            if turn.role == "assistant" and turn.space == old.space and turn.at < until and value:
                turn.outdated |= 2 * len(value & likeness.roots(turn.text)) > len(value)


class _Later(NamedTuple):
    hit: Ranked
    to_query: float | None
    change: float


class _Links:
    """Comparing vectors is slow without numpy, so each statement is compared with few others."""

    def __init__(self, pool: Sequence[Ranked], likeness: Likeness) -> None:
        self._likeness = likeness
        said = [hit for hit in pool if _is_statement(hit.candidate)]
        self._said = {hit.candidate.key: hit for hit in said}
        self._turns = {_place(hit.candidate): hit.candidate for hit in said if hit.candidate.role}
        self._states: Callable[[str], bool] = cache(_states)
        cosines = [likeness.to_query(hit.candidate) for hit in said]
        usual = _excess([cosine for cosine in cosines if cosine is not None])
        self._later = [
            _Later(hit, None if cosine is None else cosine - usual, _change(hit.candidate.text))
            for hit, cosine in zip(said, cosines, strict=True)
        ]
        self._later.sort(key=lambda later: -(later.to_query or 0.0) - _WORDS_OF_CHANGE * later.change)
        del self._later[_POSSIBLE:]
        sample = [hit.candidate for hit in said[:: len(said) // _SAMPLE + 1]]
        self._usual = _excess([likeness.between(*pair) for pair in pairwise(sample)])

    def group(self, hit: Ranked, bar: float, shown: list[Candidate]) -> dict[tuple[str, str], Ranked]:
        """The hit, its updates, and their likely updates in turn."""
        members, waiting, known = {}, [hit], {hit.candidate.key, *(candidate.key for candidate in shown)}
        for member in waiting:
            is_repeat = member.candidate.key not in known and repeats(member.candidate, shown, self._likeness)
            if member.candidate.key not in members and not is_repeat:
                if all(member.candidate.key != candidate.key for candidate in shown):
                    shown = [*shown, member.candidate]
                later = self._updates(member.candidate, bar if member is hit else math.inf)
                marked = replace(member.candidate, updates=tuple(each.candidate.id for each in later))
                members[marked.key] = replace(member, candidate=marked)
                waiting += later
        # What the application has put right goes before the turn that has it wrong.
        right = () if hit.candidate.guessed else hit.candidate.successors
        return dict(sorted(members.items(), key=lambda pair: pair[1].candidate.id not in right))

    def _updates(self, shown: Candidate, bar: float) -> list[Ranked]:
        earlier = self._echoed(shown) if shown.role == "assistant" else shown
        if earlier is None or not _is_statement(earlier):
            return []
        # Only beside these can a reader tell which part of a turn is outdated.
        certain = [
            self._said[key] for id_ in earlier.successors if (key := (earlier.space, id_)) in self._said
        ]
        possible = (
            later
            for later in self._later
            if (later.change >= _PLAIN_CHANGE or bar < _STRONGEST) and self._may_follow(earlier, later)
        )
        # With no query there is nothing to choose by.
        compared = _COMPARED if self._likeness.has_query else None
        found = [(*self._link(earlier, later), later.hit) for later in islice(possible, compared)]
        found.sort(key=lambda each: -each[0])
        updates: list[Ranked] = []
        for link, likely, hit in found:
            if (likely or link >= bar) and self._states(hit.candidate.text):
                updates.append(hit)
                bar = max(bar + _FOR_ANOTHER, _SHARE_OF_STRONGEST * link)
        updates = [hit for hit in updates[:_MOST] if hit not in certain]
        return certain + (updates if updates and self._states(earlier.text) else [])

    def _echoed(self, reply: Candidate) -> Candidate | None:
        """The user's turn that an assistant's reply repeats."""
        said = self._turns.get(_place(reply, -1))
        return said if said and self._likeness.roots(said.text) & self._likeness.roots(reply.text) else None

    def _may_follow(self, earlier: Candidate, possible: _Later) -> bool:
        later = possible.hit.candidate
        if later.at < earlier.at or later.space != earlier.space:
            return False
        same_thread = earlier.thread is not None and earlier.thread == later.thread
        if later.at == earlier.at and not (same_thread and (later.position or 0) > (earlier.position or 0)):
            return False
        both_turns = earlier.kind == later.kind == "turn"
        two_speakers = "note" not in (earlier.kind, later.kind) and earlier.name != later.name
        if two_speakers or earlier.id in later.sources or later.id in earlier.sources:
            return False
        # One conversation stays on a subject with nothing changing, and notes can be superseded outright.
        return possible.change > 0 or (both_turns and not same_thread and self._likeness.by_meaning(later))

    def _link(self, earlier: Candidate, possible: _Later) -> tuple[float, bool]:
        """Its strength, and whether the later one is so likely an update that it is worth any hit's place."""
        later = possible.hit.candidate
        alike = self._likeness.between(earlier, later) - self._usual
        if earlier.thread is not None and earlier.thread == later.thread:
            next_turn = (later.position or 0) - (earlier.position or 0) <= 2
            alike += _SLIP if next_turn and phrasing.may_fix_a_slip(later.text) else _SAME_SESSION
        to_query = alike * possible.change if possible.to_query is None else possible.to_query
        likely = alike * possible.change >= _LIKELY
        if not likely and min(alike, to_query) < _LEAST_LIKENESS:
            return -math.inf, False
        return alike + to_query + _WORDS_OF_CHANGE * possible.change, likely


def _is_statement(candidate: Candidate) -> bool:
    return candidate.role != "assistant" and candidate.kind not in ("action", "summary")


def _change(text: str) -> float:
    """How plainly a text tells of a change. A long one has such words by chance."""
    return (len(text) <= 2 * _BRIEF and phrasing.tells_of_change(text)) * min(1.0, _TERSE / (len(text) or 1))


def _excess(cosines: Sequence[float]) -> float:
    return max(0.0, median(cosines) - _USUAL) if len(cosines) > 5 else 0.0


def _match(hit: Ranked) -> float:
    """An exact identifier's score says nothing of how well the rest matches."""
    return hit.score - hit.parts.get("identifier", 0.0)


def _place(turn: Candidate, step: int = 0) -> tuple[str, str | None, int]:
    return turn.space, turn.thread, (turn.position or 0) + step


def _replies(candidates: Sequence[Candidate]) -> dict[tuple[str, str | None, int], float]:
    """The cosines of the assistant's turns, by the place of the turn that each replies to."""
    return {_place(c, -1): c.similarity for c in candidates if c.role == "assistant" and c.similarity}


def _states(text: str) -> bool:
    stated = phrasing.statements(text[:1000])
    return bool(stated.strip()) and not courtesies.kind(stated)
