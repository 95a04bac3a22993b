"""Reading a message in its conversation, where "the second option then" has a subject."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Literal, NamedTuple

from memcroft.ranking import abstention, courtesies, phrasing
from memcroft.ranking.calibration import Calibration
from memcroft.ranking.candidates import Query, Ranked

# How like a follow-up, and how like small talk or a general request, a message must be to count as one.
_FOLLOWS, _PLAINLY = 0.35, 0.55
# A message has changed the subject if it is under the first cosine to the last exchange and has evidence of
# its own above the second. The further it is from that exchange, the less it needs.
_NEW_SUBJECT = ((0.15, 0.45), (0.3, 0.7))
_GENERAL_UNDER = 0.2
_FAINT = 0.35
_USER_TURNS = 3
_USER_CHARS = 400
_ASSISTANT_CHARS = 300


class Said(NamedTuple):
    role: str
    text: str


class Merged(NamedTuple):
    hits: list[Ranked]
    # Where to look for their updates.
    pool: list[Ranked]
    # How many of the first hits are the best for one of the queries.
    leads: int


def in_context(query: Query, conversation: Sequence[Said]) -> list[Query]:
    """The query after the last exchange; and the user's last turns alone, whose subject may be older."""
    exchange, turns = last_exchange(conversation), "\n".join(_user_turns(conversation))
    if exchange and not courtesies.kind(query.text):
        exchange += f"\n{query.text}"
    texts = dict.fromkeys(filter(None, (exchange, turns)))
    # A date in an earlier message is seldom when the memory was made.
    return [replace(Query.parse(text, query.now).dated_as(query), in_context=True) for text in texts]


def last_exchange(conversation: Sequence[Said]) -> str:
    reply = [_clipped(s.text, _ASSISTANT_CHARS) for s in conversation[-1:] if s.role == "assistant"]
    return "\n".join(_user_turns(conversation)[-1:] + reply)


def merged(
    queries: Sequence[Query],
    conversation: Sequence[Said],
    relevant: Sequence[list[Ranked]],
    pools: Sequence[list[Ranked]],
    calibration: Calibration | None,
) -> Merged:
    """The queries' relevant hits in turn, or the message's own if it has changed the subject."""
    context = [number for number, query in enumerate(queries) if query.in_context]
    order = [0, *context] if not queries[0].in_context else context
    if context and not queries[0].in_context and queries[0].kinds:
        own = max((abstention.evidence(queries[0], hit, calibration) for hit in relevant[0][:3]), default=0.0)
        order = {"new": [0], "follows": [*context, 0], "unsure": order}[
            _subject(queries[0], conversation, own)
        ]
    order += [number for number, query in enumerate(queries) if query.beside]
    # The conversation matches itself best, and the prompt has it already.
    said = {message.text for message in conversation}
    lists = [
        [h for h in relevant[n] if not (queries[n].in_context and h.candidate.text in said)] for n in order
    ]
    leads = len({hits[0].candidate.key for hits in lists if hits})
    answers: list[Ranked] = []
    if any(query.beside and len(query.text) > len(queries[0].text) for query in queries):
        # A paste matches much by chance, which must not push out what answers the question beside it.
        answers = [hit for hit in relevant[0] if abstention.evidence(queries[0], hit, calibration) >= _FAINT]
    hits = _interleaved([answers + _interleaved(lists)])
    return Merged(hits, _interleaved([pools[n] for n in order]), 1 if answers else leads)


def _subject(
    query: Query, conversation: Sequence[Said], evidence: float
) -> Literal["new", "follows", "unsure"]:
    """Losing a follow-up's subject is worse than a needless hit, so a subject is new only on good grounds."""
    like, last = query.kinds, conversation[-1]
    asked = last.role == "assistant" and "?" in last.text.replace("？", "?")
    if like["chat"] >= _PLAINLY + 0.25 * asked and not courtesies.decides(query.text):
        return "new"
    if like["follow-up"] >= max(_FOLLOWS, like["personal"], like["advice"]) or phrasing.refers_back(
        query.text
    ):
        return "follows" if evidence < 1 else "unsure"
    if asked and not phrasing.is_question(query.text) and len(query.terms) <= 3 and like["task"] < _PLAINLY:
        return "follows"
    if like["task"] + like["knowledge"] >= _PLAINLY and query.continuity < _GENERAL_UNDER:
        return "new"
    # That a memory has its one word says little.
    evidence -= 0.5 * (len(query.terms) < 2)
    answered = any(query.continuity < far and evidence >= enough for far, enough in _NEW_SUBJECT)
    return (
        "new"
        if answered
        else "follows"
        if evidence < _FAINT and query.continuity >= _GENERAL_UNDER
        else "unsure"
    )


def _user_turns(conversation: Sequence[Said]) -> list[str]:
    turns = [said.text for said in conversation if said.role == "user" and not courtesies.kind(said.text)]
    return [_clipped(text, _USER_CHARS) for text in turns[-_USER_TURNS:]]


def _interleaved(lists: Sequence[Sequence[Ranked]]) -> list[Ranked]:
    """The best of each list in turn, with no memory twice."""
    found: dict[tuple[str, str], Ranked] = {}
    for hit in filter(None, chain.from_iterable(zip_longest(*lists))):
        found.setdefault(hit.candidate.key, hit)
    return list(found.values())


def _clipped(text: str, most: int) -> str:
    """The start of a long message gives its subject, and the end its question."""
    half = (most - 1) // 2
    return text if len(text) <= most else f"{text[:half]} {text[-half:]}"
