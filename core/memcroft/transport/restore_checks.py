"""The client's half of a restore: entries checked against each other, and sent in requests that fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

from memcroft import limits
from memcroft.api import operations as ops
from memcroft.backup.format import (
    ENTRY_TYPES,
    CitationEntry,
    Entry,
    MemoryEntry,
    MessageEntry,
    Remembered,
    Restored,
    SessionEntry,
    SupersessionEntry,
)
from memcroft.errors import InvalidRequestError, MemcroftError, TooLargeError
from memcroft.transport.connection import Connection, batches, now
from memcroft.transport.ledger import Ledger
from memcroft.transport.steps import Steps


def restore(
    connection: Connection, space: str, entries: Iterable[Mapping[str, Any]], *, dry_run: bool
) -> Steps[Restored]:
    if isinstance(entries, str | bytes | Mapping) or not isinstance(entries, Iterable):
        raise InvalidRequestError(
            "'entries' must be a list or an iterator, as export gives.", field="entries"
        )
    shared = {"space": space, "dry_run": dry_run, "made_at": now()}
    if isinstance(entries, Sequence) and not dry_run:
        yield from restore(connection, space, entries, dry_run=True)
    outcomes: Counter[str] = Counter()
    sent = 0
    with closing(Ledger()) as ledger:
        for batch in batches(_Checker(ledger).checked(entries)):
            try:
                to_save = yield from connection.to_save(batch)
                reply = yield from connection.call(ops.RESTORE, {**shared, "entries": to_save})
            except MemcroftError as error:
                if "entry" in error.details:
                    error.details["entry"] += sent
                raise
            counted = zip(batch, reply.outcomes, strict=True)
            outcomes.update(end for entry, end in counted if isinstance(entry, MessageEntry | MemoryEntry))
            sent += len(batch)
    return Restored(**outcomes)


class _Checker:
    """Finds what one request cannot show, so that a dry run over many finds it before any write."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._session: SessionEntry | None = None
        self._seq = 0
        self._vector_length: int | None = None

    def checked(self, entries: Iterable[Mapping[str, Any]]) -> Iterator[Entry]:
        for index, fields in enumerate(entries):
            try:
                named = fields.get("type") if isinstance(fields, Mapping) else None
                if not isinstance(named, str) or named not in ENTRY_TYPES:
                    raise InvalidRequestError(f"An entry's 'type' must be one of: {', '.join(ENTRY_TYPES)}.")
                entry: Entry = ops.validated(ENTRY_TYPES[named], dict(fields), at=(named,))
                self._check(entry)
            except InvalidRequestError as error:
                error.details["entry"] = index
                raise
            yield entry

    def _check(self, entry: Entry) -> None:
        if isinstance(entry, SessionEntry):
            if self._ledger.count("session", entry.name) > 1:
                raise InvalidRequestError(f"The session {entry.name!r} is there twice. Remove one.")
            self._session, self._seq = entry, 0
        elif isinstance(entry, MessageEntry):
            self._message(entry)
        elif isinstance(entry, MemoryEntry):
            for source in {*entry.basis, *(one.id for one in entry.sources)}:
                self._source(source)
            self._memory(entry, entry.type)
        elif isinstance(entry, CitationEntry):
            self._source(entry.source.id)
            if self._known(entry.id) != "fact":
                raise InvalidRequestError(f"{entry.id!r} is no fact, so it cannot cite a source.")
        else:
            self._supersession(entry)

    def _message(self, entry: MessageEntry) -> None:
        if self._session is None or self._session.name != entry.session:
            raise InvalidRequestError("A message must follow the entry of its session.")
        if not self._seq < entry.seq <= self._session.last_seq:
            raise InvalidRequestError(
                "A message's 'seq' must rise, and stay within its session's 'last_seq'."
            )
        self._seq = entry.seq
        for turn in entry.turns:
            if self._session.position(turn.id) is None:
                raise InvalidRequestError(
                    "The turn's id does not fit its session's 'thread' and 'last_turn'."
                )
            self._memory(turn, "turn")

    def _memory(self, memory: Remembered, kind: str) -> None:
        if self._ledger.get("kind", memory.id):
            raise InvalidRequestError(f"The id {memory.id!r} is there twice. Remove one.")
        self._ledger.put("kind", memory.id, value=kind)
        if memory.vector:
            self._vector_length = self._vector_length or len(memory.vector)
            if len(memory.vector) != self._vector_length:
                raise InvalidRequestError(
                    f"This vector has {len(memory.vector)} dimensions, and others {self._vector_length}."
                )

    def _known(self, memory_id: str) -> str:
        if kind := self._ledger.get("kind", memory_id):
            return kind
        raise InvalidRequestError(f"{memory_id!r} is named here, but no earlier entry has that id.")

    def _source(self, memory_id: str) -> None:
        self._known(memory_id)
        if self._ledger.count("facts", memory_id) > limits.FACTS_FROM_SOURCE:
            raise TooLargeError(f"At most {limits.FACTS_FROM_SOURCE} facts can be derived from one memory.")

    def _supersession(self, entry: SupersessionEntry) -> None:
        for memory_id in (entry.id, entry.by, *entry.then):
            self._known(memory_id)
        if self._ledger.get("successor", entry.id):
            raise InvalidRequestError(f"{entry.id!r} is superseded twice. Remove one.")
        later: str | None = entry.by
        while later:
            if later == entry.id:
                raise InvalidRequestError(f"{entry.id!r} and {entry.by!r} supersede each other in a circle.")
            later = self._ledger.get("successor", later)
        self._ledger.put("successor", entry.id, value=entry.by)
