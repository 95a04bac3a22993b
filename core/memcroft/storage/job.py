"""A job as it is stored. It names what it works on and never holds text, so forgetting need not find it."""

from __future__ import annotations

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from memcroft.api.ids import hashed
from memcroft.model import JobState
from memcroft.runtime import clock
from memcroft.storage import keys
from memcroft.storage.codec import from_item, to_item
from memcroft.storage.reads import walk
from memcroft.table.port import Delete, Expect, Item, Key, Put, Table

JobKind = Literal[
    "embed",
    "extract",
    "expire",
    "purge",
    "trim",
    "reembed",
    "mend",
    "rebuild",
    "inherit",
    "merge",
    "migrate",
    "summarise",
]

# How long one lease's work may take, and when the lease ends. `wait` must outlast a dead worker's lease.
WORK_SECONDS = 30
LEASE = 45 * clock.SECOND

SHARDS = ("0", "1", "2", "3")
PARKED = "parked"


@dataclass(frozen=True)
class StoredJob:
    space: str
    name: str
    kind: JobKind
    tenant: str
    generation: int
    created: int
    due: int
    # Memory ids' refs to embed or extract from; a session's ref to trim; a key prefix to purge;
    # the sort key that a rebuild has reached; the sort keys of the derived items that `mend` writes;
    # the two spaces of a merge, and how far it has got; ranges to summarise, as SESSION#FIRST#LAST.
    targets: list[str] = field(default_factory=list)
    # The ref of a session whose next turns join this extraction: see extraction_queue.py.
    session: str | None = None
    # It waits for its time, however early the worker is woken.
    scheduled: bool = False
    attempts: int = 0
    leased: bool = False
    parked: bool = False
    error: str | None = None
    # Changes with every write, so that only its latest holder can change or finish it.
    revision: str = field(default_factory=lambda: secrets.token_hex(8))

    @classmethod
    def of(cls, item: Item) -> StoredJob:
        return replace(from_item(cls, item), revision=item["revision"])

    @property
    def key(self) -> Key:
        return keys.job(self.space, self.kind, self.name)

    @property
    def id(self) -> str:
        return f"{self.kind}-{hashed(*self.key, size=8)}"

    @property
    def running(self) -> bool:
        return self.leased and self.due > clock.now()

    @property
    def state(self) -> JobState:
        if self.parked:
            return "parked"
        if self.running:
            return "running"
        if self.attempts or self.error:
            return "retrying"
        return "scheduled" if self.scheduled and self.due > clock.now() else "pending"

    @property
    def untried(self) -> bool:
        return not (self.attempts or self.leased or self.error)

    def ready(self, *, early: bool) -> bool:
        """Whether it may run now. `early` skips the pause in which a new job gathers company."""
        return not self.parked and (
            (early and self.untried and not self.scheduled) or self.due <= clock.now()
        )

    def item(self) -> Item:
        shard = PARKED if self.parked else SHARDS[int(self.space[:4], 16) % len(SHARDS)]
        index = {"due_shard": shard, "due_at": keys.moment(self.due)}
        return {**to_item(self.key, self), **index, "revision": self.revision}

    def becoming(self, successor: StoredJob) -> tuple[StoredJob, Put]:
        successor = replace(successor, revision=secrets.token_hex(8))
        return successor, Put(successor.item(), Expect("revision", self.revision))

    def noting(self, targets: list[str]) -> Put:
        """Record progress without giving up the lease."""
        return Put(replace(self, targets=targets).item(), Expect("revision", self.revision))

    def is_held(self, stored: Item | None) -> bool:
        """Whether nobody else has taken, changed or finished it since it was read."""
        return stored is not None and stored["revision"] == self.revision

    def finishing(self) -> Delete:
        return Delete(self.key, Expect("revision", self.revision))


def jobs_in(table: Table, space: str, after: str | None = None) -> Iterator[StoredJob]:
    return map(StoredJob.of, walk(table, keys.job(space, ""), after=after, page=500))
