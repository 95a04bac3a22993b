"""The plain data that ranking reads and returns."""

from __future__ import annotations

from dataclasses import dataclass, field

from memcroft.ranking.dates import Period, periods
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
    # A turn, part of which a later fact superseded.
    outdated: bool = False
    # For its label in a prompt. Known only once its record has been read.
    session: str | None = None
    scope: str = "/"
    # Ids and threads are unique only within it.
    space: str = ""

    @property
    def key(self) -> tuple[str, str]:
        return self.space, self.id


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    now: float
    terms: tuple[str, ...]
    identifiers: tuple[str, ...]
    periods: tuple[Period, ...]
    # Each text is read once, though it is ranked twice. It is not kept past the query.
    reader: Reader = field(compare=False, repr=False)

    @classmethod
    def parse(cls, text: str, now: float) -> Query:
        wanted = tuple(dict.fromkeys(terms(text)))
        exact = tuple(identifiers(text))
        return cls(text, now, wanted, exact, tuple(periods(text, now)), Reader(wanted, exact))


@dataclass(slots=True)
class Ranked:
    candidate: Candidate
    score: float
    # Named parts that sum to the score.
    parts: dict[str, float]

    def plus(self, part: str, amount: float) -> Ranked:
        parts = {**self.parts, part: self.parts.get(part, 0.0) + amount}
        return Ranked(self.candidate, self.score + amount, parts)
