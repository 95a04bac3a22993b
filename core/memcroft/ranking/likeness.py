"""How alike two memories are, and a memory and the query, on MiniLM's scale."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache

from memcroft.ranking.calibration import Calibration
from memcroft.ranking.candidates import Candidate
from memcroft.text.stop_words import STOP_WORDS
from memcroft.text.words import words


def roots(text: str) -> list[str]:
    """A text's content words, cut short. Stemming would be more exact, and cost more than all else here."""
    content = (word for word in words(text) if word not in STOP_WORDS)
    return [word.removesuffix("s")[:5] if word.isalpha() else word for word in content]


class Likeness:
    """By vectors where the embedder understands the texts, and otherwise by their words. For one recall."""

    def __init__(
        self, calibration: Calibration | None, cosine: Callable[[bytes, bytes], float], query: str
    ) -> None:
        self.has_query, self.asked = bool(query), frozenset(roots(query))
        self._calibration, self._cosine = calibration, cosine
        self.roots: Callable[[str], frozenset[str]] = cache(lambda text: frozenset(roots(text)))
        self._reads: Callable[[str], bool] = cache(lambda text: bool(calibration and calibration.reads(text)))

    def by_meaning(self, candidate: Candidate) -> bool:
        return bool(candidate.vector) and self._reads(candidate.text)

    def between(self, first: Candidate, second: Candidate) -> float:
        if self._calibration and self.by_meaning(first) and self.by_meaning(second):
            return self._calibration.scaled_between(self._cosine(first.vector, second.vector))
        left, right = self.roots(first.text), self.roots(second.text)
        return len(left & right) / (math.sqrt(len(left) * len(right)) or 1.0)

    def to_query(self, candidate: Candidate) -> float | None:
        if self._calibration and candidate.similarity is not None and self.by_meaning(candidate):
            with_reply = (candidate.similarity + (candidate.reply_similarity or -1.0)) / 2
            return self._calibration.scaled(max(candidate.similarity, with_reply))
        return None
