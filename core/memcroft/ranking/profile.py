"""What matters most about a user when there is no query."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from memcroft.ranking import courtesies, phrasing
from memcroft.ranking.calibration import Calibration
from memcroft.ranking.candidates import Candidate, Ranked
from memcroft.ranking.dates import DAY
from memcroft.text.words import terms

_KIND = {"fact": 1.0, "note": 1.0}
_RECENCY = 0.3
_HALF_LIFE = 90 * DAY
_ABOUT_SELF = 0.4
_LASTING = 0.3
_REPEATED = 0.1
_LIKE_A_FIELD = 1.2
_FOR_EACH_FIELD = 6
_FURTHER = 0.75
# The scaled cosine from which a statement is as like a field as it can be.
_ALIKE = 0.5
# The "I" of a longer turn is often somebody else's.
_TYPED = 1000

_ALL_ABOUT_ME = re.compile(
    r"(?:\bwho am i|\b(?:know|remember|recall|stored|saved|learn\w*|everything|tell me"
    r"|(?:you|u)(?:['’]ve)? (?:got|have))\b[\w ]{0,24}"
    r" (?:about|abt|on|of) (?:me|myself)|(?:über|an) mich(?: \w+)?|(?:sabes?|recuerdas?|lembra|sai|ricordi)"
    r" (?:de|sobre|di) m(?:[ií]|im|e)|(?:sais|savez|souviens|souvenez)[\w -]* (?:de|sur) moi|обо мне(?: \w+)?"
    r"|关于我[^？?]{0,8}|私について[^？?]{0,12})(?: so far| now| then| please| exactly)?\W*$"
)
_STANDING = re.compile(
    r"\b(?:i am|i['’]?m|i (?:live|work|have|prefer|like|love|hate|use|speak|can['’]?t|don['’]t)"
    r"|my \w+(?: \w+)? (?:is|are)|always|never|allerg\w+|call me)\b"
)


def asks_for_all(message: str) -> bool:
    return len(message) < 100 and _ALL_ABOUT_ME.search(message.casefold()) is not None


def like_fields(nearest: Sequence[Sequence[Candidate]], calibration: Calibration) -> dict[str, float]:
    """From the turns nearest to each field. Each further one counts for less, so that no field takes all."""
    likeness: dict[str, float] = {}
    for candidates in nearest:
        said = sorted(
            (one for one in candidates if one.role == "user"), key=lambda one: -(one.similarity or 0)
        )
        for rank, one in enumerate(said[:_FOR_EACH_FIELD]):
            part = min(1.0, calibration.scaled(one.similarity or 0) / _ALIKE) * _FURTHER**rank
            likeness[one.id] = max(likeness.get(one.id, 0.0), part)
    return likeness


def profile(candidates: Sequence[Candidate], likeness: Mapping[str, float], now: float) -> list[Ranked]:
    """Facts and notes first, then what the user said of themselves. Small talk is left out."""
    cited = {source for candidate in candidates for source in candidate.sources}
    # The embedder is the better judge of what lasts, where it can be one.
    ranked, by_words = [], 0.3 if likeness else 1.0
    for candidate in candidates:
        parts = {
            "importance": candidate.importance,
            "recency": _RECENCY * 0.5 ** (max(0.0, now - candidate.at) / _HALF_LIFE),
        }
        if candidate.kind == "turn":
            parts["like_a_field"] = _LIKE_A_FIELD * likeness.get(candidate.id, 0.0)
            # "Is it safe with my nut allergy?" states something too.
            whole = candidate.text if likeness.get(candidate.id, 0.0) >= _FURTHER**2 else ""
            stated = (phrasing.statements(candidate.text).strip() or whole).casefold()
            if candidate.role == "assistant" or not terms(stated) or courtesies.kind(stated):
                continue
            parts["about_self"] = by_words * _ABOUT_SELF * bool(phrasing.FIRST_PERSON.search(stated))
            changed = parts["about_self"] and phrasing.tells_of_change(stated)
            parts["lasting"] = by_words * _LASTING * bool(changed or _STANDING.search(stated))
            parts["pasted"] = -(_ABOUT_SELF + _LASTING) * (len(candidate.text) > _TYPED)
            parts["cited"] = -(_ABOUT_SELF + _LASTING) * (candidate.id in cited)
        else:
            parts["kind"] = _KIND.get(candidate.kind, 0.0)
            parts["repeated"] = _REPEATED * min(3, max(0, len(candidate.sources) - 1))
        ranked.append(Ranked(candidate, sum(parts.values()), {k: v for k, v in parts.items() if v}))
    ranked.sort(key=lambda hit: (hit.candidate.kind == "turn", -hit.score, hit.candidate.id))
    return ranked
