"""Checking all that follows from a space's memories against the memories themselves, and mending it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

from memcroft.errors import ConflictError
from memcroft.storage import keys, layout, memories, vectors
from memcroft.storage.change import Change
from memcroft.storage.codec import pack, unpack
from memcroft.storage.commits import apply, apply_in_groups
from memcroft.storage.job import jobs_in
from memcroft.storage.keys import Partition
from memcroft.storage.memories import Summary
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.table import schema
from memcroft.table.port import Item, Key

T = TypeVar("T")

_TRIES = 3
_VECTORS = {index.attribute for index in schema.VECTOR_INDEXES}


@dataclass
class Findings:
    head: Head
    memories: int = 0
    # Rows, passages and expiries that are missing, wrong or left over, each with its memory's ref.
    items: dict[Key, str] = field(default_factory=dict)
    # Summaries as they should be, where they are not. None for one that should not exist.
    summaries: dict[Key, Summary | None] = field(default_factory=dict)
    # The head's counts as they should be, if they are not.
    counts: dict[str, int] | None = None
    # Memories that have no vector, and no job to give them one.
    unembedded: list[str] = field(default_factory=list)

    @property
    def faults(self) -> int:
        return len(self.items) + len(self.summaries) + (self.counts is not None) + len(self.unembedded)


def verify(store: SpaceStore) -> Findings:
    for _ in range(_TRIES):
        findings = _survey(store)
        # The survey is no snapshot, so a write during it can look like a fault.
        if not findings.faults or store.head().seq == findings.head.seq:
            return findings
    raise _busy()


def repair(store: SpaceStore, findings: Findings) -> None:
    seen = findings.head.seq

    def mend_totals(change: Change, summary: tuple[Key, Summary | None] | None) -> None:
        if change.head.seq != seen + 1:
            raise _busy()
        if summary is None:
            change.head.counts = dict(change.head.counts if findings.counts is None else findings.counts)
            change.advance()
        elif summary[1]:
            change.put({**summary[0]._asdict(), "data": pack(summary[1])})
        else:
            change.delete(summary[0])

    totals = [None, *findings.summaries.items()] if findings.summaries or findings.counts is not None else []
    while totals:
        done = apply(store, lambda change: change.take(totals, lambda one: mend_totals(change, one)))
        del totals[: len(done)]
        seen += 1
    apply_in_groups(store, list(findings.items.items()), _mend_item)
    apply_in_groups(store, findings.unembedded, memories.owe_embedding)
    store.table.scrub()


def _survey(store: SpaceStore) -> Findings:
    head = store.head()
    findings, partition = Findings(head), head.partition
    owed = {ref for job in jobs_in(store.table, store.space) if job.kind == "embed" for ref in job.targets}
    counts: dict[str, int] = {}
    summaries: dict[Key, Summary] = {}
    for records in _groups(map(Record.of, walk(store.table, partition.memories()))):
        expected = {
            key: (one.ref, item) for one in records for key, item in _expected(partition, one).items()
        }
        stored = store.table.get(list(expected))
        findings.items |= {
            key: ref for key, (ref, item) in expected.items() if not _agrees(stored.get(key), item)
        }
        findings.memories += len(records)
        findings.unembedded += [one.ref for one in records if one.lacks_vector and one.ref not in owed]
        for record in records:
            memories.tally(counts, memories.counted_as(record), 1)
            key = partition.summary(record.scope, record.surface)
            summaries.setdefault(key, Summary(record.scope, record.surface)).add(record, 1)

    for group in _groups(_derived(store, partition)):
        owners = store.records(head, (ref for _, ref in group))
        rightful = {key for record in owners.values() for key in _expected_keys(partition, record)}
        findings.items |= {key: ref for key, ref in group if key not in rightful}

    right = {key: summary for key, summary in summaries.items() if summary.kinds}
    held = {
        Key.of(item): unpack(Summary, item["data"]) for item in walk(store.table, partition.summaries("/"))
    }
    findings.summaries = {
        key: right.get(key) for key in right.keys() | held.keys() if right.get(key) != held.get(key)
    }
    findings.counts = None if counts == head.counts else counts
    return findings


def _derived(store: SpaceStore, partition: Partition) -> Iterator[tuple[Key, str]]:
    for item in walk(store.table, partition.rows()):
        yield Key.of(item), keys.ref_in_position(item["sk"])
    for item in walk(store.table, partition.passages(), page=100):
        yield Key.of(item), keys.ref_of(item["sk"])
    for item in walk(store.table, partition.expiries()):
        if item["target"].startswith(partition.memories().sk):
            yield Key.of(item), keys.ref_of(item["target"])


def _expected(partition: Partition, record: Record) -> dict[Key, Item]:
    own = [layout.own_item(partition, record, vectors.expand(record.own))] if record.own else []
    items = [*layout.small_items(partition, record), *layout.passage_items(partition, record), *own]
    return {Key.of(item): item for item in items}


def _expected_keys(partition: Partition, record: Record) -> list[Key]:
    own = [partition.own_vector(record.ref)] if record.own else []
    return [
        *map(Key.of, layout.small_items(partition, record)),
        *layout.passage_keys(partition, record),
        *own,
    ]


def _agrees(stored: Item | None, expected: Item) -> bool:
    if stored is None:
        return False
    return all(
        vectors.Cosines(stored.get(name, [0.0])).to(vectors.compact(value)) > 0.999
        if name in _VECTORS
        else stored.get(name) == value
        for name, value in expected.items()
    )


def _mend_item(change: Change, fault: tuple[Key, str]) -> None:
    key, ref = fault
    if key.pk != change.partition.pk:
        return
    record = change.record_by_ref(ref)
    item = _expected(change.partition, record).get(key) if record else None
    if item is None:
        change.delete(key)
    elif not _agrees(change.item(key), item):
        change.put(item)


def _groups(things: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(things)
    while group := list(islice(rest, 100)):
        yield group


def _busy() -> ConflictError:
    return ConflictError("The space kept changing while it was checked. Try again when it is quiet.")
