"""What matters most about a user when there is no query."""

from __future__ import annotations

import re
from collections.abc import Sequence

from memcroft.ranking import courtesies, coverage, phrasing
from memcroft.ranking.candidates import Candidate, Ranked
from memcroft.ranking.dates import DAY
from memcroft.text.words import terms

_KIND = {"fact": 1.0, "note": 1.0}
_RECENCY = 0.3
_HALF_LIFE = 90 * DAY
_ABOUT_SELF = 0.4
_LASTING = 0.3
_REPEATED = 0.1
# The "I" of a longer turn is often somebody else's.
_TYPED = 1000

_STANDING = re.compile(
    r"\b(?:i am|i['’]?m|i (?:live|work|have|prefer|like|love|hate|use|speak|can['’]?t|don['’]t)"
    r"|my \w+(?: \w+)? (?:is|are)|always|never|allerg\w+|call me)\b"
)


def profile(candidates: Sequence[Candidate], now: float) -> list[Ranked]:
    """Facts and notes first, then what the user said of themselves. Small talk and questions are left out."""
    facts: dict[str, list[str]] = {}
    for candidate in candidates:
        for source in candidate.sources:
            facts.setdefault(source, []).append(candidate.text)
    ranked = []
    for candidate in candidates:
        parts = {
            "importance": candidate.importance,
            "recency": _RECENCY * 0.5 ** (max(0.0, now - candidate.at) / _HALF_LIFE),
        }
        if candidate.kind == "turn":
            stated = phrasing.statements(candidate.text).casefold()
            spent = candidate.outdated and not candidate.successors
            if candidate.role == "assistant" or spent or not terms(stated) or courtesies.kind(stated):
                continue
            parts["about_self"] = _ABOUT_SELF * bool(phrasing.FIRST_PERSON.search(stated))
            changed = parts["about_self"] and phrasing.tells_of_change(stated)
            parts["lasting"] = _LASTING * bool(changed or _STANDING.search(stated))
            parts["pasted"] = -(_ABOUT_SELF + _LASTING) * (len(candidate.text) > _TYPED)
            covered = candidate.id in facts and coverage.covers(facts[candidate.id], candidate.text)
            parts["covered"] = -(_ABOUT_SELF + _LASTING) * covered
        else:
            parts["kind"] = _KIND.get(candidate.kind, 0.0)
            parts["repeated"] = _REPEATED * min(3, max(0, len(candidate.sources) - 1))
        ranked.append(Ranked(candidate, sum(parts.values()), {k: v for k, v in parts.items() if v}))
    ranked.sort(key=lambda hit: (-hit.score, hit.candidate.id))
    return ranked
