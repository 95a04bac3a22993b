"""Running cases through the public client. The project's own benchmarks use this too."""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean

from memcroft import Memcroft, Memory, NewMessage, Space, UnavailableError
from memcroft_cli.evaluation.cases import Case, Query, plain

RECALL, VECTOR_SEARCH = "Memcroft", "vector search"
SCRATCH_PREFIX = "memcroft-eval-"


@dataclass(frozen=True)
class Outcome:
    """What one system showed for one query."""

    query: Query
    shown: list[str]
    missing: list[str]
    unwanted: list[str]

    @property
    def passed(self) -> bool:
        return not self.missing and not self.unwanted


class Judge:
    def __init__(self, case: Case) -> None:
        self._whole = {plain(text) for text in case.texts()}

    def outcome(self, query: Query, hits: Sequence[Sequence[str]]) -> Outcome:
        """Each hit is its text, then that of any message or note that it was extracted from."""
        texts = [plain(text) for hit in hits for text in hit]

        def is_shown(wanted: str) -> bool:
            # "Yes" as a whole message must not be satisfied by another that has the word in it.
            sought = plain(wanted)
            return sought in texts if sought in self._whole else any(sought in text for text in texts)

        shown = [hit[0] for hit in hits]
        missing = [text for text in query.must if not is_shown(text)]
        unwanted = list(filter(is_shown, query.must_not + query.outdated if missing else query.must_not))
        return Outcome(query, shown, missing, shown if query.no_hits else unwanted)


@contextmanager
def scratch_space(client: Memcroft) -> Iterator[Space]:
    """A new space, which is erased however the block ends."""
    space = client.space(SCRATCH_PREFIX + secrets.token_hex(8), surface="eval")
    try:
        yield space
    finally:
        space.erase()


def store(space: Space, case: Case) -> None:
    """Returns once all is embedded, and read by the store's extractor if it has one."""
    for session, messages in case.sessions.items():
        space.persist(messages, session)
    if case.notes:
        space.remember_many(case.notes)
    space.wait(timeout=3600)


def ask(client: Memcroft, space: Space, case: Case, limit: int) -> dict[str, list[list[list[str]]]]:
    """By system, the hits for each query, in the form that `Judge.outcome` takes."""

    def texts(memory: Memory) -> list[str]:
        sources = filter(None, map(space.get, memory.source.memories))
        return [memory.text, *(source.text for source in sources)]

    found: dict[str, list[list[list[str]]]] = {RECALL: [], VECTOR_SEARCH: []}
    for query in case.queries:
        (vector,) = client.embed([query.query], purpose="query")
        messages = [*query.conversation, NewMessage(role="user", content=query.query)]
        replies = {
            RECALL: space.briefing(messages, SCRATCH_PREFIX, limit=limit)
            if query.briefing
            else space.recall(query.query, limit=limit, conversation=query.conversation),
            VECTOR_SEARCH: space.recall(vector=vector, vector_from="store", limit=limit),
        }
        for system, reply in replies.items():
            if not reply.complete:
                raise UnavailableError(
                    f"A recall was incomplete, so it cannot be scored. {reply.warnings[0]}"
                )
            lines = (
                line for section in reply.sections if section.name == "profile" for line in section.lines
            )
            values = filter(None, (space.get(line.id) for line in lines))
            found[system].append(list(map(texts, [*values, *(hit.memory for hit in reply.hits)])))
    return found


def evidence_recall(outcomes: Sequence[Outcome]) -> float | None:
    """The share of each query's `must` texts that were shown, averaged over the queries that have any."""
    shares = [1 - len(o.missing) / len(o.query.must) for o in outcomes if o.query.must]
    return 100 * fmean(shares) if shares else None


def wrongly_shown(outcomes: Sequence[Outcome]) -> float | None:
    """The share of the queries that forbid something for which it was shown."""
    wrong = [bool(o.unwanted) for o in outcomes if o.query.must_not or o.query.outdated or o.query.no_hits]
    return 100 * fmean(wrong) if wrong else None
