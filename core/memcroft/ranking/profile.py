"""What matters most about a user when there is no query."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memcroft.ranking.candidates import Candidate, Ranked
from memcroft.ranking.dates import DAY
from memcroft.ranking.duplicates import distinct
from memcroft.text.words import terms

_KIND = {"fact": 1.0, "note": 1.0}
_RECENCY = 0.3
_HALF_LIFE = 90 * DAY
_ABOUT_SELF = 0.4
_LASTING = 0.3
_REPEATED = 0.1

_FIRST_PERSON = re.compile(
    r"\b(?:i|my|we|our|ich|mein\w*|je|j|mon|ma|mes|yo|mis?|soy|tengo|eu|meu|minha|я|меня|мо[йяи])\b|[我私僕]"
)
_STANDING = re.compile(
    r"\b(?:i am|i['’]?m|i (?:live|work|have|prefer|like|love|hate|use|speak|can['’]?t|don['’]t)"
    r"|my \w+(?: \w+)? (?:is|are)|always|never|allerg\w+|call me)\b"
)
_SENTENCE = re.compile(r"[^.!?。！？\n]+[.!?。！？]?")


def profile(candidates: Sequence[Candidate], limit: int, now: float) -> list[Ranked]:
    """Facts and notes first, then what the user said of themselves. Small talk and questions are left out."""
    covered = {source for candidate in candidates for source in candidate.sources}
    ranked = []
    for candidate in candidates:
        parts = {
            "importance": candidate.importance,
            "recency": _RECENCY * 0.5 ** (max(0.0, now - candidate.at) / _HALF_LIFE),
        }
        if candidate.kind == "turn":
            stated = _statements(candidate.text)
            if candidate.role == "assistant" or candidate.outdated or not terms(stated):
                continue
            parts["about_self"] = _ABOUT_SELF * bool(_FIRST_PERSON.search(stated))
            parts["lasting"] = _LASTING * bool(_STANDING.search(stated))
            parts["covered"] = -(_ABOUT_SELF + _LASTING) * (candidate.id in covered)
        else:
            parts["kind"] = _KIND.get(candidate.kind, 0.0)
            parts["repeated"] = _REPEATED * min(3, max(0, len(candidate.sources) - 1))
        ranked.append(Ranked(candidate, sum(parts.values()), {k: v for k, v in parts.items() if v}))
    ranked.sort(key=lambda hit: (-hit.score, hit.candidate.id))
    return distinct(ranked, limit)


def _statements(text: str) -> str:
    return " ".join(s for s in _SENTENCE.findall(text.casefold()) if not s.endswith(("?", "？")))
