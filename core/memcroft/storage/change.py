"""Changing one space: reads and writes gathered into a transaction that is conditional on its head."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

from memcroft.errors import TooLargeError, UnavailableError
from memcroft.runtime import clock
from memcroft.storage import keys
from memcroft.storage.codec import members_of, to_item, to_json
from memcroft.storage.expiring import Expiring
from memcroft.storage.job import JobKind, StoredJob
from memcroft.storage.keys import Partition
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.table import port
from memcroft.table.port import Delete, Expect, Item, Key, Put, Write
from memcroft.table.rules import key_of

T = TypeVar("T")
Thing = TypeVar("Thing")

# A commit adds the head, the writer's ticket, and perhaps the space's name and the job that migrates it.
_MOST_WRITES = port.MAX_TRANSACTION_ITEMS - 4
# So that the head stays within one write unit.
_MOST_CARRIED = 450
# A partition takes 1,000 write units a second, and a transaction's kilobyte costs two.
_USUAL_BYTES = 400_000
_MOST_BYTES = port.MAX_TRANSACTION_BYTES - 10_000
# A change writes its put-off items itself. The "mend" job is for when its process dies.
_MEND_GRACE = 10 * clock.SECOND


class _Mark(NamedTuple):
    head: Head
    writes: dict[Key, Write]


class Change:
    """Reads see this change's own writes. If anything else changes the space first, none of it happens."""

    def __init__(self, store: SpaceStore, earlier: Change | None = None) -> None:
        self.store = store
        head, busy = keys.head(store.space), keys.busy(store.space)
        found = store.table.get([head, busy] if store.table.remote else [head])
        self.head = store.head_of(found.get(head))
        # The mark by which other writers say that they are taking turns: see queue.py.
        self.busy = found.get(busy)
        self.now = clock.now()
        self._base = self.head.seq
        self._listed = self.head.name is not None
        self._merging = self.head.merging_into is not None
        self.head.seq += 1
        self._read: dict[Key, Item | None] = earlier._read if earlier and earlier._base == self._base else {}
        for key in (Key(self.partition.pk, sk) for sk in self.head.carried):
            self._read[key] = self.head.newest(key._asdict())
        self._lists: dict[tuple[Key, int], Sequence[Item]] = {}
        self._writes: dict[Key, Write] = {}
        # The keys that have been written at least once without `lazily`.
        self._eager: set[Key] = set()
        self._early: dict[Key, Expect] = {}
        self._conditions: dict[Key, Expect] = {}
        # Whether `take` had to leave some things for another transaction.
        self.full = False
        self._head_alone = False
        # Whether it removes what has expired, as opposed to what someone wants forgotten.
        self.expiring = False
        # The passages, rows and expiries that `commit` had no room for.
        self.put_off: StoredJob | None = None

    @property
    def partition(self) -> Partition:
        return self.head.partition

    def lapses(self, stored: Expiring) -> bool:
        """Whether this change deletes it for its retention, which what derives from it may outlast."""
        return self.expiring and stored.lapsed(self.now)

    def prefetch(self, wanted: Iterable[Key]) -> None:
        if missing := [key for key in dict.fromkeys(wanted) if key not in self._read]:
            found = self.store.table.get(missing)
            self._read.update({key: found.get(key) for key in missing})

    def assume_absent(self, key: Key) -> None:
        """Save the read of a key that the head's own counters prove to be new."""
        self._read.setdefault(key, None)

    def item(self, key: Key) -> Item | None:
        if key not in self._writes:
            self.prefetch([key])
            return self._read[key]
        return self.written(key)

    def written(self, key: Key) -> Item | None:
        """What this change has put under the key."""
        write = self._writes.get(key)
        return write.item if isinstance(write, Put) else None

    def before_and_after(self, prefix: Key) -> Iterator[tuple[Item, Item | None]]:
        """The stored items under a prefix that this change has read, and then replaced or deleted."""
        for key in self._writes:
            if key.pk == prefix.pk and key.sk.startswith(prefix.sk) and (before := self._read.get(key)):
                yield before, self.written(key)

    def under(self, prefix: Key, limit: int) -> list[Item]:
        """The last items under a prefix, as they will be after this change."""
        high = prefix.sk + keys.END
        if (prefix, limit) not in self._lists:
            items = walk(self.store.table, prefix, descending=True, page=min(limit, 1000))
            self._lists[prefix, limit] = list(islice(items, limit))
        stored = [item for item in self._lists[prefix, limit] if Key.of(item) not in self._writes]
        own = (self.written(key) for key in self._writes if key.pk == prefix.pk and prefix.sk < key.sk < high)
        return stored + [item for item in own if item]

    def after(self, key: Key, prefix: Key, page: int = 4) -> Iterator[Item]:
        """The stored items under a prefix that follow a key, as this change leaves them."""
        for item in walk(self.store.table, prefix, after=key.sk.removeprefix(prefix.sk), page=page):
            self._read.setdefault(Key.of(item), item)
            if current := self.item(Key.of(item)):
                yield current

    def record(self, memory_id: str) -> Record | None:
        return self.record_by_ref(keys.ref(memory_id))

    def record_by_ref(self, ref: str) -> Record | None:
        item = self.item(self.partition.memory(ref))
        return Record.of(item) if item else None

    def records(self, memory_ids: Iterable[str]) -> list[Record]:
        refs = [keys.ref(memory_id) for memory_id in dict.fromkeys(memory_ids)]
        self.prefetch(map(self.partition.memory, refs))
        return [record for ref in refs if (record := self.record_by_ref(ref))]

    def put(self, item: Item, *, lazily: bool = False) -> None:
        """`lazily` lets the head, which is written anyway, carry a small item until the next of its sort.

        The stored form stays meanwhile, so it must hold nothing that has to go. Readers use `Head.newest`.
        """
        if lazily:
            self._writes[Key.of(item)] = Put(item)
        else:
            self.write(Put(item))

    def delete(self, key: Key) -> None:
        if self.written(key) and self._read.get(key, True) is None:
            # It was never stored, and deleting it would be billed all the same.
            del self._writes[key]
        else:
            self.write(Delete(key))

    def delete_early(self, key: Key, expect: Expect) -> None:
        """Delete a large item that nobody needs even if this change fails, alone and so at half the price."""
        self.delete(key)
        self._early[key] = expect

    def write(self, write: Write) -> None:
        key = key_of(write)
        self._writes[key] = write
        self._eager.add(key)

    def require(self, key: Key, expect: Expect) -> None:
        """Put a condition on this change's write to an item that can change without the head."""
        self._conditions[key] = expect

    def is_stale(self) -> bool:
        """Whether another change has committed since this one began, so that its reads may disagree."""
        return self.store.head().seq != self._base

    def enqueue(
        self, kind: JobKind, name: str, targets: Sequence[str] = (), *, due: int = 0, scheduled: bool = False
    ) -> StoredJob:
        """Add a job, or more targets to the one of that name that this change has added."""
        owner = (self.store.tenant, self.head.generation)
        job = StoredJob(self.store.space, name, kind, *owner, self.now, due or self.now, scheduled=scheduled)
        earlier = StoredJob.of(item) if (item := self.written(job.key)) else job
        job = replace(job, targets=list(dict.fromkeys([*earlier.targets, *targets])), session=earlier.session)
        self.put(job.item())
        return job

    def take(
        self, things: Iterable[Thing], step: Callable[[Thing], T], *, check_all: bool = False
    ) -> list[T]:
        """Apply `step` to as many of the things as fit this transaction, and give its results for those.

        With `check_all` the rest are tried too, and undone, so that their errors come before any write.
        """
        results: list[T] = []
        full: _Mark | None = None
        for thing in things:
            mark = full or _Mark(replace(self.head, counts=dict(self.head.counts)), dict(self._writes))
            result = step(thing)
            if not full and (not mark.writes or self._fits(_USUAL_BYTES)):
                results.append(result)
                continue
            full = mark
            if not check_all:
                break
        if full:
            self.head, self._writes = full
            self.full = True
        return results

    def commit(self, ticket: Key | None = None) -> bool:
        """Write the change, and delete the writer's ticket. False if there was nothing to write."""
        if not (self._writes or self._head_alone):
            return False
        if self._merging and self.head.merging_into:
            raise UnavailableError(
                "This space is being merged into another, and cannot change until that ends. "
                "If it was interrupted, a worker finishes it in a minute or two, or call merge_from again."
            )
        for derived in (self.partition.passages(), self.partition.rows(), self.partition.expiries()):
            if self._fits(_MOST_BYTES):
                break
            self._put_off(derived)
        if not self._fits(_MOST_BYTES):
            raise TooLargeError(
                "This change touches more than one transaction can hold. "
                "Forget the facts derived from the memory first, or shorten its text."
            )
        if self.head.awaits_migration:
            self.head.migration = {"step": 0}
            self.enqueue("migrate", "space")
        if not self._listed and self.store.name is not None:
            self.head.name = self.store.name
            self.put(
                {**keys.listed_space(self.store.tenant, self.store.space)._asdict(), "name": self.store.name}
            )
        head = replace(self.head)
        writes = self._carry(head)
        for key in self._deleted_early():
            del writes[key]
        for key in writes.keys() & self._conditions.keys():
            writes[key] = replace(writes[key], expect=self._conditions[key])
        if ticket:
            writes[ticket] = Delete(ticket)
        first = {**to_item(keys.head(head.space), head), "seq": head.seq}
        self.store.table.transact([Put(first, Expect("seq", self._base or None)), *writes.values()])
        self.head = head
        for key in self._writes:
            if (item := self.written(key)) and "due_shard" in item:
                self.store.on_job(key, StoredJob.of(item).due)
        return True

    def migrate(self) -> None:
        """This change only migrates, which it may also do in a space that is held for a merge."""
        self._merging, self._listed = False, True

    def advance(self) -> None:
        """Commit the head even if nothing else is written."""
        self._head_alone = True

    def advance_generation(self) -> None:
        """Hide everything that the space holds, and take its name off the list of spaces."""
        if self.head.name is not None:
            self.delete(keys.listed_space(self.store.tenant, self.store.space))
        self._listed = True
        old = self.head
        self.head = replace(Head.of(old.space, None), seq=old.seq, serial=old.serial, erased_at=self.now)
        self.head.generation, self.head.retired = old.generation + 1, max(old.retired, old.seq)

    def stay_unlisted(self) -> None:
        """This change stores nothing of the caller's, so it is no reason to list the space."""
        self._listed = True

    def _carry(self, head: Head) -> dict[Key, Write]:
        """Move the lazy writes that it can into the head, and return the writes that are then needed."""
        writes, pk = dict(self._writes), head.partition.pk
        carried = {sk: item for sk, item in head.carried.items() if Key(pk, sk) not in writes}
        # By the letter that their sort keys begin with.
        staying = {sk[0]: (sk, item) for sk, item in carried.items()}
        for key in self._writes:
            item, stored = self.written(key) or {}, self._read.get(key) or {}
            if (
                key not in self._eager
                and item.keys() == stored.keys()
                and port.item_size(item) <= _MOST_CARRIED
            ):
                own = {name: item[name] for name in item if name not in Key._fields}
                carried[key.sk] = {**own, "data": members_of(item)}
                staying[key.sk[0]] = key.sk, carried[key.sk]
        # A merge may go on reading its source after that has been erased, and the head with it.
        head.carried = {} if head.merging_into else dict(staying.values())
        for sk, item in carried.items():
            writes[Key(pk, sk)] = Put({"pk": pk, "sk": sk, **item, "data": to_json(item["data"])})
        return {key: write for key, write in writes.items() if key.pk != pk or key.sk not in head.carried}

    def _deleted_early(self) -> list[Key]:
        def delete(key: Key) -> Key | None:
            with suppress(port.ContendedError):
                self.store.table.transact([Delete(key, self._early[key])])
                return key
            return None

        early = [key for key in self._early if isinstance(self._writes.get(key), Delete)]
        return [key for key in self.store.overlap([partial(delete, key) for key in early]) if key]

    def _put_off(self, prefix: Key) -> None:
        """Leave items to `mend`. A caller's own vector and a message's expiry follow from no memory."""
        under = (key for key in self._writes if key.pk == prefix.pk and key.sk.startswith(prefix.sk))
        later = [key for key in under if key != self.partition.own_vector(keys.ref_of(key.sk))]
        later = [key for key in later if f"#{self.partition.messages().sk}" not in key.sk]
        for key in later:
            del self._writes[key]
        name = f"{self.head.seq:012d}"
        self.put_off = self.enqueue("mend", name, [key.sk for key in later], due=self.now + _MEND_GRACE)

    def _fits(self, size: int) -> bool:
        puts = (write.item for write in self._writes.values() if isinstance(write, Put))
        return len(self._writes) <= _MOST_WRITES and sum(map(port.item_size, puts)) <= size
