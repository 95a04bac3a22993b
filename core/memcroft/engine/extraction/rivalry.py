"""Whether a new fact is about the same thing as one that the model says it supersedes.

A wrong supersession hides what the user said, while a missed one only leaves both to be shown.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean, pstdev

from memcroft.engine.context import EngineContext
from memcroft.engine.extraction.grounding import Grounded, subject_terms, without_user

# Each embedder has its own range of cosines, so nearness is judged against these unrelated facts.
_UNRELATED = (
    "plays the trombone|owns a green canoe|collects old stamps|is afraid of moths|knits scarves|votes by post"
    "|has a cousin who repairs clocks|is reading a book about glaciers|keeps receipts in a shoebox"
    "|won a spelling contest at school|prefers dark mode in editors|waters the ferns on Sundays"
    "|lost an umbrella on the tram|sleeps with the window open|is saving for a telescope|follows rugby"
)
_DEVIATIONS = 1.5


def are_rivals(context: EngineContext, new: Grounded, old: str) -> bool:
    speakers = " ".join(source.name or "" for source in new.sources)
    said = " ".join([new.text, *(source.text for source in new.sources)])
    if (subject_terms(old) - subject_terms(speakers)) & subject_terms(said):
        return True
    model = context.settings.model
    first, second = context.embed(
        [without_user(text, speakers) for text in (new.text, old)], "document", model
    )
    usual = [_cosine(fact, other) for fact in (first, second) for other in _unrelated(context, model)]
    return _cosine(first, second) > fmean(usual) + _DEVIATIONS * pstdev(usual)


@lru_cache(maxsize=4)
def _unrelated(context: EngineContext, model: int) -> list[list[float]]:
    return context.embed(_UNRELATED.split("|"), "document", model)


def _cosine(left: Sequence[float], right: Sequence[float]) -> float:
    return float(sum(map(operator.mul, left, right))) / (math.hypot(*left) * math.hypot(*right))
