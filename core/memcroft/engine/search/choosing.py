"""From confirmed candidates to the hits of a recall or a profile."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

from memcroft.engine.search.candidates import Found, candidates_of, records_of
from memcroft.ranking import duplicates, score, updates
from memcroft.ranking.calibration import Calibration
from memcroft.ranking.candidates import Query, Ranked
from memcroft.ranking.likeness import Likeness
from memcroft.storage import vectors


def likeness_by(calibration: Calibration | None, query: str = "") -> Likeness:
    @cache
    def expanded(data: bytes) -> tuple[Sequence[float], float]:
        vector = vectors.expand(data)
        return vector, math.hypot(*vector)

    def cosine(first: bytes, second: bytes) -> float:
        """By the law of cosines, as `vectors.Cosines` has it, but with no query to prepare."""
        (left, a), (right, b) = expanded(first), expanded(second)
        return (a * a + b * b - math.dist(left, right) ** 2) / (2 * a * b or 1.0)

    return Likeness(calibration, cosine, query)


def confirmed_hits(query: Query, searches: Sequence[Found], likeness: Likeness) -> list[Ranked]:
    """Best first. The candidates that were not confirmed only lend their evidence."""
    confirmed = records_of(searches)
    candidates = candidates_of(searches)
    updates.lend_replies(candidates)
    updates.mark_echoes(candidates, [old for s in searches for old in s.superseded.values()], likeness)
    return [hit for hit in score.rank(query, candidates) if hit.candidate.key in confirmed]


def final(
    ranked: Sequence[Ranked], pool: Sequence[Ranked], limit: int, likeness: Likeness, leads: int = 1
) -> list[Ranked]:
    """The best hits without repeats, each with what was said about it later, from the pool."""
    distinct = duplicates.distinct(ranked, facts_first=not likeness.has_query)
    hits = updates.with_updates(distinct, pool, limit, likeness, leads) if limit else []
    return list(map(duplicates.Copies(pool).with_days, hits))
