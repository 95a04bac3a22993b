"""Comparing a space's derived items with its memories, and the job that rebuilds those that differ.

`doctor --repair` and `reembed` both run this job.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

from memcroft.engine import embedding
from memcroft.engine.context import EngineContext
from memcroft.runtime import deadline
from memcroft.storage import keys, layout, memories, vectors
from memcroft.storage.change import Change
from memcroft.storage.commits import apply, apply_in_groups, reconcile
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.table import rules
from memcroft.table.port import ContendedError, Item, Key

_GROUP = 50


@dataclass
class Stretch:
    """What was found in a run of a space's items."""

    # The last sort key of the run.
    end: str
    records: list[Record] = field(default_factory=list)
    # Refs of the memories whose own account of their filters or lists is wrong.
    outdated: list[str] = field(default_factory=list)
    # Rows, passages and expiries that are missing, wrong or left over.
    wrong: list[Key] = field(default_factory=list)


def begin(store: SpaceStore, kind: Literal["rebuild", "reembed"]) -> Key:
    """Add the job, unless it is there to be resumed. `reembed` also renews vectors of an earlier embedder."""

    def plan(change: Change) -> Key:
        item = change.item(keys.job(store.space, kind, "all"))
        old = StoredJob.of(item) if item else None
        reached = old.targets if old and old.generation == change.head.generation else []
        change.stay_unlisted()
        return change.enqueue(kind, "all", reached).key

    return apply(store, plan)


def work(context: EngineContext, store: SpaceStore, job: StoredJob) -> bool:
    """Go on from where the job stopped. False if there is more to do."""
    head, model = store.head(), context.reload().model
    for stretch in survey(store, head, next(iter(job.targets), "")):
        apply_in_groups(store, stretch.outdated, _renew)
        reconcile(store, stretch.wrong)
        if job.kind == "reembed":
            behind = [record for record in stretch.records if record.model not in (None, model)]
            embedding.embed_stored(context, store, behind)
        with suppress(ContendedError):
            store.table.transact([job.noting([stretch.end])])
        if deadline.running_out():
            return False
    store.table.scrub()
    return True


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
    expected: dict[Key, Item] = {}
    for record in stretch.records:
        right = replace(record)
        layout.lay_out(right)
        if right != record:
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
        elif vectors.Cosines(stored.get(name, [0.0])).to(vectors.compact(value)) < 0.999:
            return False
    return True


def _renew(change: Change, ref: str) -> None:
    if record := change.record_by_ref(ref):
        memories.save(change, record)
