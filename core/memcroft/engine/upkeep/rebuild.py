"""Comparing a space's derived items with its memories, and the job that rebuilds those that differ.

`doctor --repair` and `reembed` both run this job. So can a migration: change what `storage/layout.py`
derives, then `begin` it in each space.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from memcroft.engine import embedding
from memcroft.engine.context import EngineContext
from memcroft.engine.facts import inheritance
from memcroft.engine.facts.inheritance import Limits
from memcroft.runtime import deadline
from memcroft.storage import keys, layout, memories, vectors
from memcroft.storage.change import Change
from memcroft.storage.commits import apply, apply_in_groups, reconcile
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.table import rules, schema
from memcroft.table.port import ContendedError, Item, Key
from memcroft.text import passages, words

_GROUP = 50


@dataclass
class Stretch:
    """What was found in a run of a space's items."""

    # The last sort key of the run.
    end: str
    records: list[Record] = field(default_factory=list)
    # Refs of the memories whose own account of their filters, lists or privacy is wrong.
    outdated: list[str] = field(default_factory=list)
    # Rows, passages and expiries that are missing, wrong or left over.
    wrong: list[Key] = field(default_factory=list)


def begin(store: SpaceStore, kind: Literal["rebuild", "reembed"]) -> Key:
    """Add the job, unless it is there to be resumed. `reembed` also renews vectors of an earlier embedder."""

    def plan(change: Change) -> Key:
        item = change.item(keys.job(store.space, kind, "all"))
        old = StoredJob.of(item) if item else None
        reached = old.targets if old and old.generation == change.head.generation else []
        if not reached and change.head.owner_lists == "partial":
            change.head.owner_lists = "rebuilding"
        change.stay_unlisted()
        return change.enqueue(kind, "all", reached).key

    return apply(store, plan)


def work(context: EngineContext, store: SpaceStore, job: StoredJob) -> bool:
    """Go on from where the job stopped. False if there is more to do."""
    head, model = store.head(), context.reload().model
    after = next(iter(job.targets), "")
    # Release 1.0 noted a memory's ref.
    for stretch in survey(
        store, head, after if "#" in after or not after else head.partition.memory(after).sk
    ):
        apply_in_groups(store, stretch.outdated, _renew)
        reconcile(store, stretch.wrong)
        if job.kind == "reembed":
            behind = [record for record in stretch.records if record.model not in (None, model)]
            embedding.embed_stored(context, store, behind)
        with suppress(ContendedError):
            store.table.transact([job.noting([stretch.end])])
        if deadline.running_out():
            return False
    apply(store, _note_rebuilt)
    store.table.scrub()
    return True


def _note_rebuilt(change: Change) -> None:
    if change.head.owner_lists == "rebuilding":
        change.head.owner_lists = "complete"
        change.stay_unlisted()
        change.advance()


def survey(store: SpaceStore, head: Head, after: str = "") -> Iterator[Stretch]:
    """In the order of sort keys: the memories, for what they lack, then derived items, for strays."""
    partition = head.partition
    for prefix in (partition.memories(), partition.rows(), partition.passages(), partition.expiries()):
        if after >= prefix.sk + keys.END:
            continue
        start = after.removeprefix(prefix.sk) if after.startswith(prefix.sk) else None
        items = walk(store.table, prefix, after=start, page=_GROUP)
        check = _of_memories if prefix == partition.memories() else _of_derived
        while group := list(islice(items, _GROUP)):
            yield check(store, head, group)


def _of_memories(store: SpaceStore, head: Head, items: list[Item]) -> Stretch:
    stretch = Stretch(items[-1]["sk"], list(map(Record.of, items)))
    basis = store.records(head, (keys.ref(source) for record in stretch.records for source in record.basis))
    private = {source.id for source in basis.values() if source.private}
    expected: dict[Key, Item] = {}
    for record in stretch.records:
        right = replace(record)
        layout.lay_out(right)
        if right != record and head.owner_lists == "partial":
            layout.lay_out(right, by_owner=False)
        # Release 1.0 left a fact public when its source became private.
        if right != record or not (record.private or private.isdisjoint(record.basis)):
            stretch.outdated.append(record.ref)
        expected |= layout.derived_items(head.partition, record)
    stored = store.table.get(list(expected))
    stretch.wrong = [key for key, item in expected.items() if not _agrees(stored.get(key), item)]
    return stretch


def _of_derived(store: SpaceStore, head: Head, items: list[Item]) -> Stretch:
    messages = head.partition.messages().sk
    found = [Key.of(item) for item in items if not item.get("target", "").startswith(messages)]
    owners = store.records(head, (keys.owner_of(key.sk) for key in found)).values()
    expected = {key for record in owners for key in layout.derived_keys(head.partition, record)}
    return Stretch(items[-1]["sk"], wrong=[key for key in found if key not in expected])


def _agrees(stored: Item | None, expected: Item) -> bool:
    if stored is None:
        return False
    for name, value in expected.items():
        if name not in rules.VECTOR_ATTRIBUTES:
            if stored.get(name) != value:
                return False
        elif not any(_near(stored.get(name, [0.0]), form) for form in _forms(expected, name)):
            return False
    return True


def _forms(passage: Item, name: str) -> Iterator[Sequence[float]]:
    yield passage[name]
    if name == schema.WORDS.attribute:
        card = layout.Card.read(passage)
        yield from words.earlier_word_vectors(passages.as_spoken(card.text, card.name))


def _near(stored: Sequence[float], expected: Sequence[float]) -> bool:
    return vectors.Cosines(stored).to(vectors.compact(expected)) > 0.999


def _renew(change: Change, ref: str) -> None:
    if record := change.record_by_ref(ref):
        memories.save(change, record)
        if fact := inheritance.follow(change, record.id, None):
            inheritance.pass_on(change, fact, Limits.of(record))
