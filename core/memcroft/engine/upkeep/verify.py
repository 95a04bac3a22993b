"""Checking all that is derived from a space's memories, and repairing its totals."""

from __future__ import annotations

from dataclasses import dataclass, field

from memcroft.engine.upkeep.rebuild import survey
from memcroft.errors import ConflictError
from memcroft.storage import memories
from memcroft.storage.change import Change
from memcroft.storage.codec import from_item, to_item
from memcroft.storage.commits import apply, apply_in_groups
from memcroft.storage.job import jobs_in
from memcroft.storage.memories import Summary
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.table.port import Key

_TRIES = 3


@dataclass
class Findings:
    head: Head
    memories: int = 0
    # How many memories and derived items a rebuild would change.
    items: int = 0
    # Summaries as they should be, where they are not. None for one that should not exist.
    summaries: dict[Key, Summary | None] = field(default_factory=dict)
    # The head's counts as they should be, if they are not.
    counts: dict[str, int] | None = None
    # Memories that have no vector, and no job to give them one.
    unembedded: list[str] = field(default_factory=list)

    @property
    def faults(self) -> int:
        return self.items + len(self.summaries) + (self.counts is not None) + len(self.unembedded)


def verify(store: SpaceStore) -> Findings:
    for _ in range(_TRIES):
        findings = _findings(store)
        # The survey is no snapshot, so a write during it can look like a fault.
        if not findings.faults or store.head().seq == findings.head.seq:
            return findings
    raise _busy()


def repair_totals(store: SpaceStore, findings: Findings) -> None:
    """Totals come of every memory, so unlike derived items they can be repaired only in a quiet space."""
    seen = findings.head.seq

    def repair(change: Change, summary: tuple[Key, Summary | None] | None) -> None:
        if change.head.seq != seen + 1:
            raise _busy()
        if summary is None:
            change.head.counts = dict(change.head.counts if findings.counts is None else findings.counts)
            change.advance()
        elif summary[1]:
            change.put(to_item(summary[0], summary[1]))
        else:
            change.delete(summary[0])

    totals = [None, *findings.summaries.items()] if findings.summaries or findings.counts is not None else []
    while totals:
        done = apply(store, lambda change: change.take(totals, lambda total: repair(change, total)))
        del totals[: len(done)]
        seen += 1
    apply_in_groups(store, findings.unembedded, memories.queue_embedding)


def _findings(store: SpaceStore) -> Findings:
    head = store.head()
    findings, partition = Findings(head), head.partition
    queued = {ref for job in jobs_in(store.table, store.space) if job.kind == "embed" for ref in job.targets}
    counts: dict[str, int] = {}
    summaries: dict[Key, Summary] = {}
    for stretch in survey(store, head):
        findings.items += len(stretch.outdated) + len(stretch.wrong)
        findings.memories += len(stretch.records)
        for record in stretch.records:
            if record.lacks_vector and record.ref not in queued:
                findings.unembedded.append(record.ref)
            memories.tally(counts, memories.counted_as(record), 1)
            key = partition.summary(record.scope, record.surface)
            summaries.setdefault(key, Summary(record.scope, record.surface)).add(record, 1)

    right = {key: summary for key, summary in summaries.items() if summary.kinds}
    stored = map(head.newest, walk(store.table, partition.summaries("/")))
    held = {Key.of(item): from_item(Summary, item) for item in stored}
    findings.summaries = {
        key: right.get(key) for key in right.keys() | held.keys() if right.get(key) != held.get(key)
    }
    findings.counts = None if counts == head.counts else counts
    return findings


def _busy() -> ConflictError:
    return ConflictError("The space kept changing while it was checked. Try again when it is quiet.")
