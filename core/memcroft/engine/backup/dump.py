"""Reading a space as the entries of an export, a page at a time."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import islice
from typing import Any, NamedTuple, cast

from memcroft import limits
from memcroft.api.ids import hashed
from memcroft.api.kinds import KINDS
from memcroft.backup.format import (
    AS_STORED,
    MOST_LINKS,
    OF_NOTES,
    Cited,
    DumpReply,
    DumpRequest,
    Entry,
    MemoryEntry,
    MessageEntry,
    Outlasted,
    Retained,
    SessionEntry,
    SupersessionEntry,
    Turn,
)
from memcroft.engine import screening
from memcroft.engine.backup import recorded
from memcroft.engine.facts import outlasting
from memcroft.runtime import clock
from memcroft.runtime.clock import to_datetime
from memcroft.storage import facets, keys, layout, memories
from memcroft.storage.change import Change
from memcroft.storage.expiring import Expiring
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage, fields_of, read_session

_GROUP = 100
_MOST_SCANNED = 500
# The head's number when the walk began, and the last row or logged move that it read.
_PLACE = rf"\d{{1,12}}:({keys.POSITION})?"

# A place to resume after, with the entries that were found there.
Found = tuple[str, list[Entry]]


class Dumped(NamedTuple):
    """An entry, with the message and the memories that it was made from."""

    entry: MessageEntry | MemoryEntry
    records: list[Record]
    message: StoredMessage | None = None


def dump(store: SpaceStore, request: DumpRequest) -> DumpReply:
    reader = Reader(store, store.head())
    if request.session is None:
        return _page(reader.memories(keys.from_cursor(request.cursor, _PLACE) if request.cursor else None))
    place = keys.from_cursor(request.cursor, r"\d{1,12}-\d{1,12}") if request.cursor else None
    return _page(reader.session(request.session, place))


def _page(found: Iterator[Found]) -> DumpReply:
    entries: list[Entry] = []
    size, reached = 0, ""
    for scanned, (place, more) in enumerate(found):
        size += sum(len(one.__pydantic_serializer__.to_json(one)) for one in more)
        if scanned and (scanned == _MOST_SCANNED or size > limits.PAGE_BYTES):
            return DumpReply(entries=entries, cursor=keys.to_cursor(reached))
        entries += more
        reached = place
    return DumpReply(entries=entries)


class Reader:
    def __init__(self, store: SpaceStore, head: Head) -> None:
        self._store, self._head, self._now = store, head, clock.now()

    def session(self, name: str, place: str | None) -> Iterator[Found]:
        """The place holds the session's last number too, so that later messages stay out of later pages."""
        session = read_session(self._store, self._head, hashed(name))
        after, last = map(int, place.split("-")) if place else (0, session.last)
        if not session.count:
            return
        if place is None:
            yield f"0-{last}", [session_entry(name, session)]
        partition = self._head.partition
        prefix = partition.messages(session.ref)
        low, high = (
            partition.message(session.ref, seq).sk.removeprefix(prefix.sk) for seq in (after + 1, last)
        )
        items = walk(self._store.table, prefix, low=low, high=high, page=_MOST_SCANNED)
        while group := [StoredMessage.of(item) for item in islice(items, _GROUP)]:
            for message, found in zip(group, self.messages(session, group), strict=True):
                yield f"{message.seq}-{last}", [found.entry] if found else []

    def messages(self, session: SessionHead, group: list[StoredMessage]) -> Iterator[Dumped | None]:
        """None for each that has left the transcript."""
        alive = self._alive(keys.ref(turn) for one in group for turn in one.turns)
        for message in group:
            turns = [alive[ref] for ref in map(keys.ref, message.turns) if ref in alive]
            # A message whose turn is missing was forgotten between the two reads.
            kept = session.holds(message.seq) and len(turns) == len(message.turns)
            body = kept and not message.expired(self._now) and message.whole_body(self._store, self._head)
            if not body:
                yield None
                continue
            if known := screening.known(self._head, session.ref):
                # It may hold a secret that was named only after it was stored.
                held = screening.marks_among(fields_of(body), known)
                message.secrets = list(dict.fromkeys([*message.secrets, *held]))
            yield Dumped(_message_entry(session, message, body, turns), [turn for turn, _ in turns], message)

    def memories(self, place: str | None) -> Iterator[Found]:
        """Notes and facts in time order, then those that moved in that order meanwhile."""
        began, _, after = (place or "").partition(":")
        seq = int(began or self._head.seq)
        if after or not began:
            kinds = [kind for kind in KINDS if kind in self._head.counts and not KINDS[kind].of_message]
            positions = heapq.merge(*(self._positions(kind, after or None) for kind in kinds))
            while group := list(islice(positions, _GROUP)):
                found = self._entries(map(keys.ref_in_position, group))
                for position in group:
                    yield f"{seq}:{position}", found.get(keys.ref_in_position(position), [])
        for change, refs in memories.moved_after(self._store, self._head, seq):
            yield f"{change}:", [entry for entries in self._entries(refs).values() for entry in entries]

    def notes_and_facts(self, refs: Iterable[str]) -> list[Dumped]:
        found, messages = [], cache(partial(Change, self._store))
        alive = self._alive(refs).values()
        sources = self._read(source for record, _ in alive if record.retained for source in record.basis)
        for record, fields in alive:
            if KINDS[record.kind].recorded:
                fields["messages"] = recorded.for_export(messages(), record)
            latest = [record, *self._later(record)][-1] if record.retained else record
            if latest.lapses_at and record.outlasts(latest):
                # It goes with what superseded it, and must not be current if it is restored after that.
                record.retained = [min(record.retained[0], latest.lapses_at), latest.lapses_at]
            fields["outlasts"] = self._outlasted(record, sources)
            if record.kind != "turn":
                found.append(Dumped(_memory_entry(record, fields, self._bases(record)), [record]))
        return found

    def successors(self, record: Record) -> Iterator[Record]:
        """Those that have not expired, nearest first."""
        return (later for later in self._later(record) if not later.expired(self._now))

    def _later(self, record: Record) -> Iterator[Record]:
        seen = {record.id}
        while record.superseded_by and record.superseded_by not in seen:
            ref = keys.ref(record.superseded_by)
            if (later := self._store.records(self._head, [ref]).get(ref)) is None:
                return
            seen.add((record := later).id)
            yield record

    def _entries(self, refs: Iterable[str]) -> dict[str, list[Entry]]:
        found = self.notes_and_facts(refs)
        return {record.ref: [entry, *self._supersession(record)] for entry, (record,), _ in found}

    def _read(self, ids: Iterable[str]) -> dict[str, Record]:
        return {one.id: one for one in self._store.records(self._head, map(keys.ref, ids)).values()}

    def _outlasted(self, fact: Record, sources: dict[str, Record]) -> list[Outlasted]:
        """The sources that may go before it is restored. Those that are about to are taken out of it."""
        found, basis = [], [] if outlasting.needs_its_quote(fact) else map(sources.get, fact.basis)
        for source in [one for one in basis if one and fact.outlasts(one)]:
            above, edge = dict[str, Record](), {source.id: source}
            while edge := self._read(
                one for below in edge.values() for one in below.basis if one not in above
            ):
                above |= edge
            gone = outlasting.described(fact, source, list(above.values()))
            if source.expired(clock.now()):
                outlasting.part(fact, gone)
            else:
                found.append(gone)
        return found

    def _bases(self, fact: Record) -> list[list[str]]:
        """Its basis and then the others. One that has just expired may not have been replaced yet."""
        bases = [fact.basis, *fact.other_bases]
        if not fact.other_bases:
            return bases
        cited = self._store.records(self._head, (keys.ref(one) for ids in bases for one in ids))
        alive = {one.id for one in cited.values() if not one.expired(self._now)}
        return [ids for ids in bases if alive.issuperset(ids)] or bases

    def _positions(self, kind: str, after: str | None) -> Iterator[str]:
        prefix = self._head.partition.row(facets.kind(kind))
        rows = walk(self._store.table, prefix, after=after, page=_MOST_SCANNED)
        return (row["sk"].removeprefix(prefix.sk) for row in rows)

    def _alive(self, refs: Iterable[str]) -> dict[str, tuple[Record, dict[str, Any]]]:
        """Each record with the fields that every kind of memory exports."""
        partition = self._head.partition
        records = [
            one for one in self._store.records(self._head, refs).values() if not one.expired(self._now)
        ]
        own = [partition.own_vector(record.ref) for record in records if record.own]
        items = self._store.table.get(own) if own else {}
        touches = memories.last_touches(self._store, self._head, records)
        found = {}
        for record in records:
            vector = items.get(partition.own_vector(record.ref))
            fields = {name: getattr(record, name) for name in AS_STORED} | {
                "updated_at": to_datetime(record.updated),
                "read_at": to_datetime(touches[record.ref]),
                "vector": layout.own_vector(record, vector) if vector else None,
                "extract": not record.skip_extraction,
            }
            found[record.ref] = record, fields
        return found

    def _supersession(self, record: Record) -> list[Entry]:
        """Successors up to the first that lasts: when one expires, the next takes its place."""
        line: list[Record] = []
        for later in islice(self.successors(record), MOST_LINKS + 1):
            line.append(later)
            if later.expires is None:
                break
        if not line or record.superseded_at is None:
            return []
        at = record.superseded_at if line[0].id == record.superseded_by else line[0].at
        by, *then = (one.id for one in line)
        return [SupersessionEntry(type="supersession", id=record.id, by=by, at=to_datetime(at), then=then)]


def session_entry(name: str, session: SessionHead) -> SessionEntry:
    return SessionEntry(
        type="session",
        name=name,
        thread=session.thread,
        last_seq=session.last,
        last_turn=session.turns,
        archived_through=session.archived,
        updated_at=to_datetime(session.updated or 0),
    )


def _message_entry(
    session: SessionHead,
    stored: StoredMessage,
    body: bytes,
    turns: list[tuple[Record, dict[str, Any]]],
) -> MessageEntry:
    fields = dict(stored.public(body, session))
    del fields["archived"]
    fields |= {"withdrawn": stored.withdrawn, "secrets": stored.secrets, "retained": _retained(stored)}
    if stored.scope != "/":
        fields["scope"] = stored.scope
    entries = []
    for record, common in turns:
        fields["utc_offset"], fields["edited"] = record.utc_offset, fields["edited"] or record.edited
        fields["secrets"] = list(dict.fromkeys([*fields["secrets"], *record.secrets]))
        text = None if record.text == fields["content"] else record.text
        entries.append(
            Turn(**common, text=text, at=None if record.at == stored.at else to_datetime(record.at))
        )
    if entries:
        fields["turn"], *fields["more_turns"] = entries
    return MessageEntry(type="message", session=session.name or "", **fields)


def _retained(stored: Expiring) -> Retained | None:
    if not stored.retained:
        return None
    since, until, *_ = *stored.retained, None
    asked = stored.deadline if until else None
    return Retained(since=to_datetime(since), until=to_datetime(until), expires_at=to_datetime(asked))


def _memory_entry(record: Record, common: dict[str, Any], bases: list[list[str]]) -> MemoryEntry:
    return MemoryEntry(
        **common,
        **{name: getattr(record, name) for name in OF_NOTES},
        type=cast(Any, record.kind),
        text=record.text,
        at=to_datetime(record.at),
        surface=record.surface,
        expires_at=to_datetime(record.expires),
        retained=_retained(record),
        origins=record.parsed_origins(),
        session=record.session,
        seq=record.seq,
        after_turn=record.position,
        sources=[
            Cited(id=source, at=to_datetime(at), span=record.spans.get(source))
            for source, at in record.sources.items()
        ],
        basis=bases[0],
        payload=record.payload or None,
        utc_offset=record.utc_offset,
        other_bases=bases[1:],
        secrets=record.secrets,
    )
