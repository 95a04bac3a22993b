"""Reading a message in its conversation, where "the second option then" has a subject."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import NamedTuple

from memcroft.ranking import courtesies
from memcroft.ranking.candidates import Query, Ranked

_USER_TURNS = 3
_USER_CHARS = 400
_ASSISTANT_CHARS = 300


class Said(NamedTuple):
    role: str
    text: str


def in_context(query: Query, conversation: Sequence[Said]) -> list[Query]:
    """The query after the last exchange; and after the user's last turns, whose subject may be older."""
    users = [s.text for s in conversation if s.role == "user" and not courtesies.kind(s.text)]
    users = [clipped(text, _USER_CHARS) for text in users[-_USER_TURNS:]]
    reply = [clipped(s.text, _ASSISTANT_CHARS) for s in conversation[-1:] if s.role == "assistant"]
    latest = [] if courtesies.kind(query.text) else [query.text]
    texts = dict.fromkeys("\n".join([*before, *latest]) for before in (users[-1:] + reply, users) if before)
    # A date in an earlier message is seldom when the memory was made.
    return [replace(Query.parse(text, query.now), periods=query.periods) for text in texts]


def interleaved(lists: Sequence[Sequence[Ranked]]) -> list[Ranked]:
    """The best of each list in turn, with no memory twice."""
    merged: dict[tuple[str, str], Ranked] = {}
    for hit in filter(None, chain.from_iterable(zip_longest(*lists))):
        merged.setdefault(hit.candidate.key, hit)
    return list(merged.values())


def clipped(text: str, most: int) -> str:
    """The start of a long message gives its subject, and the end its question."""
    half = (most - 1) // 2
    return text if len(text) <= most else f"{text[:half]} {text[-half:]}"
