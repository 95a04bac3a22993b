"""The plain data that ranking reads and returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from memcroft.ranking import phrasing
from memcroft.ranking.dates import Period, day_of
from memcroft.ranking.periods import asked
from memcroft.ranking.reading import Reader
from memcroft.text.words import identifiers, terms


@dataclass(slots=True)
class Candidate:
    """A memory that one of the searches found, or a neighbour of one."""

    id: str
    text: str
    kind: str
    role: str | None
    name: str | None
    # Opaque, and the same for a session's turns and its facts.
    thread: str | None
    # A turn's number in its session.
    position: int | None
    at: float
    # The cosine to the query, when it is known.
    similarity: float | None
    # Whether it holds an identifier of the query.
    exact: bool = False
    importance: float = 0.5
    sources: tuple[str, ...] = ()
    quote: str | None = None
    extracted: bool = False
    # It ranks lower, since a fact of it was superseded, or it seems to repeat one that was.
    outdated: bool = False
    # As in `lineage.Seen`.
    withdrawn: tuple[str, ...] = ()
    successors: tuple[str, ...] = ()
    guessed: bool = False
    # An earlier version of a note or a fact, which only a caller who asks for those is shown.
    superseded: bool = False
    # If it has several passages: the one that matches best.
    passage: str = ""
    # Known only once its record has been read.
    scope: str = "/"
    # How far the speaker's clock was ahead of UTC, in seconds.
    utc_offset: int = 0
    # Ids and threads are unique only within it.
    space: str = ""
    # The stored vector of its best passage, if the calibrated embedder made it.
    vector: bytes = field(default=b"", repr=False)
    # The cosine to the query of the assistant's reply to it.
    reply_similarity: float | None = None
    # The ids of the later memories that are shown with it.
    updates: tuple[str, ...] = ()
    # The other days on which the same was said, the most telling first.
    other_days: tuple[str, ...] = ()

    @property
    def day(self) -> str:
        return day_of(self.at + self.utc_offset)

    @property
    def key(self) -> tuple[str, str]:
        return self.space, self.id


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    now: float
    terms: tuple[str, ...]
    identifiers: tuple[str, ...]
    # Each text is read once, though it is ranked twice. It is not kept past the query.
    reader: Reader = field(compare=False, repr=False)
    # As in `periods.Asked`; and how far the user's clock is ahead of UTC, in seconds.
    periods: tuple[Period, ...] = ()
    only_time: frozenset[str] | None = None
    yearly: bool = False
    utc_offset: int = 0
    # It holds the conversation before the user's message.
    in_context: bool = False
    # It is a long message, or a part of one, that is searched for besides the message's own question.
    beside: bool = False
    # The embedder cannot read its script, so its words must decide.
    unread: bool = False
    # How much it is like each kind of message in `probes.MESSAGES`. Empty if the embedder cannot tell.
    kinds: Mapping[str, float] = field(default_factory=dict, compare=False)

    # Its cosine to the last exchange of its conversation.
    continuity: float = 0.0
    # Whether it is about the user, and whether about what the assistant said.
    of_user: bool = False
    of_assistant: bool = False

    @property
    def kind(self) -> str | None:
        return max(self.kinds, key=self.kinds.__getitem__, default=None)

    @property
    def seeks_advice(self) -> float:
        """From 0 to 1."""
        return 0.0 if self.of_assistant else min(1.0, max(0.0, 3 * (self.kinds.get("advice", 0.0) - 0.3)))

    @classmethod
    def parse(cls, text: str, now: float) -> Query:
        wanted = tuple(dict.fromkeys(terms(text)))
        exact = tuple(identifiers(text))
        return cls(
            text,
            now,
            wanted,
            exact,
            Reader(wanted, exact),
            *asked(text, now),
            of_user=phrasing.asks_of_user(text),
            of_assistant=phrasing.asks_of_assistant(text),
        )

    def by_clock(self, utc_offset: int) -> Query:
        """With the periods that it names for a user whose clock is that far ahead of UTC."""
        if not (self.periods and utc_offset):
            return self
        return replace(self, periods=asked(self.text, self.now + utc_offset).periods, utc_offset=utc_offset)

    def dated_as(self, other: Query) -> Query:
        return replace(
            self, periods=other.periods, only_time=None, yearly=other.yearly, utc_offset=other.utc_offset
        )


@dataclass(slots=True)
class Ranked:
    candidate: Candidate
    score: float
    # Named parts that sum to the score.
    parts: dict[str, float]

    def plus(self, part: str, amount: float) -> Ranked:
        parts = {**self.parts, part: self.parts.get(part, 0.0) + amount}
        return Ranked(self.candidate, self.score + amount, parts)
