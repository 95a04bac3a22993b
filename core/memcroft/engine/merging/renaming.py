"""Restoring the dump of a space that is held still into another, under names that are free there.

Each entry commits with a receipt that says where it went. So a rerun makes no second copy, finds the first
one to link to, and does not bring back one that has been forgotten since.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import count, groupby
from typing import TypeVar

from memcroft import limits
from memcroft.api.ids import hashed, is_turn_id, turn_id
from memcroft.backup.format import CitationEntry, Cited, MemoryEntry, MessageEntry, Origin, SupersessionEntry
from memcroft.engine import screening
from memcroft.engine.backup import links, restore
from memcroft.engine.backup.dump import Dumped, Reader, session_entry
from memcroft.engine.facts import extraction_queue
from memcroft.engine.facts.inheritance import Limits
from memcroft.engine.settings import Settings
from memcroft.errors import ConflictError, InvalidRequestError
from memcroft.model import Merged
from memcroft.runtime.clock import to_datetime
from memcroft.storage import keys
from memcroft.storage.change import Change
from memcroft.storage.codec import from_item, to_item
from memcroft.storage.commits import apply
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.receipts import Event, StoredReceipt
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage, read_session
from memcroft.table.port import Item, Key

Thing = TypeVar("Thing")


class Renamer:
    """Each public method is a stage, and takes a group of the source's items."""

    def __init__(
        self, settings: Settings, source: SpaceStore, head: Head, target: SpaceStore, generation: int
    ) -> None:
        self._settings, self._source, self._head = settings, source, head
        self._target, self._generation = target, generation
        self._dump = Reader(source, head)
        self._met: set[str] = set()
        self._fates, self._unextracted = cache(self._read_fates), cache(self._read_unextracted)
        self.reply = Merged()

    def sessions(self, items: list[Item]) -> None:
        found = {one.name: one for item in items if (one := SessionHead.of(self._head, "", item)).name}
        self._apply(list(found.values()), self._session, (self._event("session", name) for name in found))
        change = self._look(self._event("session", name) for name in found)
        renamed = {name: self._session_name(change, name) for name in found}
        self.reply.renamed_sessions |= {old: new for old, new in renamed.items() if new and new != old}

    def messages(self, items: list[Item]) -> None:
        found = []
        for ref, group in groupby(map(StoredMessage.of, items), lambda message: message.session):
            old = read_session(self._source, self._head, ref)
            found += [(old, one, self._stage(one)) for one in self._dump.messages(old, list(group)) if one]
        events = (self._message_event(one) for _, one, _ in found)
        self._apply(found, lambda change, one: self._message(change, *one), events)
        self.reply.messages += len(found)

    def notes_and_facts(self, items: list[Item]) -> None:
        found = list(self._basis_first(Record.of(item).id for item in items))
        self._apply(found, self._note_or_fact, (self._event("memory", one.records[0].id) for one in found))

    def links(self, items: list[Item]) -> None:
        """The links that may lead to a later memory. This stage meets each memory once, so it counts them."""
        records = list(map(Record.of, items))
        self._apply([one for one in records if one.sources or one.superseded_by], self._link)
        copies = self._copies(Change(self._target), [one.id for one in records])
        self.reply.memories += len(copies)
        self.reply.renamed_ids |= {old: copy.id for old, copy in copies.items() if copy.id != old}

    def receipts(self, items: list[Item]) -> None:
        """So that a write that is sent again, such as an import, neither doubles nor undoes a forget."""
        self._apply(items, self._receipt)

    def _session(self, change: Change, old: SessionHead) -> None:
        assert old.name
        if (event := self._event("session", old.name)).receipt(change):
            return
        same_thread = False
        for number in count(1):
            entry = session_entry(_numbered(old.name, number), old)
            new = SessionHead.read(change, hashed(entry.name))
            if not (new.last or (number > 1 and read_session(self._source, self._head, new.ref).last)):
                break
            same_thread |= new.thread == old.thread
        # A turn's id follows from its thread. Two spaces share one only if they come from one export.
        entry.thread = new.thread if same_thread else old.thread
        restore.reserve(change, entry, write=True)
        event.record(change, number, began=change.head.seq)

    def _message(self, change: Change, old: SessionHead, one: Dumped, staged: StoredJob | None) -> None:
        assert isinstance(one.entry, MessageEntry)
        entry, event = one.entry.model_copy(), self._message_event(one)
        receipt = self._event("session", entry.session).receipt(change)
        if receipt is None or event.receipt(change):
            return
        entry.session = _numbered(entry.session, receipt.number)
        session = SessionHead.read(change, hashed(entry.session))
        if session.forgotten > (receipt.began or 0) or not session.holds(entry.seq):
            return
        # A source that was let go part-way may have grown since its numbers were reserved.
        if entry.seq > session.last or StoredMessage.read(change, session.ref, entry.seq):
            session.last = entry.seq = max(entry.seq, session.last + 1)
        turns = [
            turn.model_copy(update={"id": _free_turn_id(change, session, record.position or 0)})
            for turn, record in zip(entry.turns, one.records, strict=True)
        ]
        entry.turn, entry.more_turns = next(iter(turns), None), turns[1:]
        session.write(change)
        self._restore(change, one, replace(restore.prepare(entry), staged=staged))
        if not session.count:
            replace(SessionHead.read(change, session.ref), asked=old.asked).write(change)
            screening.keep(change.head, session.ref, screening.learnt_in(self._head, old.ref))
        event.record(change)

    def _note_or_fact(self, change: Change, one: Dumped) -> None:
        assert isinstance(one.entry, MemoryEntry)
        entry = one.entry.model_copy()
        copies = self._copies(change, [*entry.basis, *(cited.id for cited in entry.sources)])
        if self._event("memory", entry.id).receipt(change) or not copies.keys() >= set(entry.basis):
            return
        entry.id = self._free_id(change, entry.id)
        if entry.basis and (entry.seq or not entry.session):
            entry.session, entry.seq = copies[entry.basis[0]].session, copies[entry.basis[0]].seq
        elif entry.session:
            # A session whose messages have all expired is not moved, and keeps its name.
            entry.session = self._session_name(change, entry.session) or (
                None if entry.seq else entry.session
            )
            if entry.session is None:
                return
        entry.origins, entry.outlasts = [self._origin(change, origin) for origin in entry.origins], []
        entry.basis = [copies[source].id for source in entry.basis]
        entry.sources = [
            c.model_copy(update={"id": copies[c.id].id}) for c in entry.sources if c.id in copies
        ]
        entry.other_bases = [
            [copies[source].id if source in copies else self._free_id(change, source) for source in ids]
            for ids in entry.other_bases
        ]
        self._restore(change, one, restore.prepare(entry))

    def _origin(self, change: Change, old: Origin) -> Origin:
        session = old.session and (self._session_name(change, old.session) or old.session)
        owner = self._target.name if old.owner == self._source.name else old.owner
        return old.model_copy(update={"session": session, "owner": owner})

    def _restore(self, change: Change, one: Dumped, new: restore.Incoming) -> None:
        """With what an export leaves out, because it means nothing in another store."""
        pairs = list(zip(one.records, new.records, strict=True))
        if new.message and one.message:
            new.message.digest = one.message.digest
        for old, record in pairs:
            record.receipt, record.digest, record.queued = old.receipt, old.digest, old.queued
            record.deadline, record.private, owner = Limits.own(old)
            # An end user counts as the owner whose name is the space's.
            record.owner = self._target.name if owner == self._source.name else owner
            if old.model == self._settings.model:
                record.meaning, record.model = old.meaning, old.model
        restore.store_text(self._settings, change, new)
        for old, record in pairs:
            if copy := change.record(record.id):
                self._event("memory", old.id).record(change, copy.serial, copy.ref)
                if old.kind == "turn" and old.ref in self._unextracted():
                    extraction_queue.add(change, copy)

    def _link(self, change: Change, old: Record) -> None:
        copies = self._copies(change, [old.id, *old.sources])
        if (copy := copies.pop(old.id, None)) is None:
            return
        # What was written to the target meanwhile may leave no room for a link, or contradict it.
        for source, found in copies.items():
            cited = Cited(id=found.id, at=to_datetime(old.sources[source]))
            citation = CitationEntry(type="citation", id=copy.id, source=cited)
            with suppress(InvalidRequestError):
                links.cite(change, citation, self._event("citation", old.id, source), write=True)
        for later in self._dump.successors(old):
            if successor := self._copies(change, [later.id]).get(later.id):
                ends = old.superseded_at if later.id == old.superseded_by else None
                at = to_datetime(later.at if ends is None else ends)
                entry = SupersessionEntry(type="supersession", id=copy.id, by=successor.id, at=at)
                with suppress(ConflictError, InvalidRequestError):
                    links.supersede(change, entry, self._event("supersession", old.id), write=True)
                break

    def _receipt(self, change: Change, item: Item) -> None:
        old, lasting = from_item(StoredReceipt, item), item["pk"] != self._source.space
        key = Key(change.partition.pk if lasting else self._target.space, item["sk"])
        if old.generation != self._head.generation or change.item(key):
            return
        # A receipt whose number is 0 says that its write was forgotten.
        new = replace(old, generation=self._generation, number=0, others=dict.fromkeys(old.others, 0))
        names, last_moved = self._fates()
        if old.ref in names:
            if name := names[old.ref]:
                new = replace(new, ref=hashed(name), number=old.number)
        elif old.ref:
            found = self._source.records(self._head, [old.ref]).values()
            for copy in self._copies(change, [one.id for one in found if one.serial == old.number]).values():
                new = replace(new, ref=copy.ref, number=copy.serial)
        # A message's receipt has its number, but not its session. That of an erase looks the same.
        elif max([old.number, *old.others.values()]) > last_moved and (lasting or not old.generation):
            new = replace(old, generation=self._generation, began=old.began and change.head.seq)
        elif not lasting:
            return
        change.put(to_item(key, new) | ({} if lasting else {"ttl": item["ttl"]}))

    def _stage(self, one: Dumped) -> StoredJob | None:
        if not (one.message and one.message.blob) or self._message_event(one).receipt(Change(self._target)):
            return None
        head = Head(self._target.space, generation=self._generation)
        return restore.stage(self._target, head, restore.prepare(one.entry).message)

    def _copies(self, change: Change, ids: list[str]) -> dict[str, Record]:
        """By the source's ids, the copies that are still there."""
        change.prefetch(self._event("memory", one).key(change) for one in ids)
        receipts = {one: receipt for one in ids if (receipt := self._event("memory", one).receipt(change))}
        change.prefetch(change.partition.memory(receipt.ref or "") for receipt in receipts.values())
        found = {one: change.record_by_ref(receipt.ref or "") for one, receipt in receipts.items()}
        return {one: copy for one, copy in found.items() if copy and copy.serial == receipts[one].number}

    def _free_id(self, change: Change, old: str) -> str:
        """A suffix also avoids the ids that are still to come."""
        names = (name for number in count(1) if not change.record(name := _numbered(old, number)))
        return next(
            one for one in names if one == old or not self._source.records(self._head, [keys.ref(one)])
        )

    def _session_name(self, change: Change, name: str) -> str | None:
        receipt = self._event("session", name).receipt(change)
        return _numbered(name, receipt.number) if receipt else None

    def _basis_first(self, ids: Iterable[str]) -> Iterator[Dumped]:
        """The notes and facts that this call has not met yet, each after those that it depends on."""

        def dumped(ids: Iterable[str]) -> list[Dumped]:
            unmet = (one for one in ids if not (one in self._met or is_turn_id(one)))
            return self._dump.notes_and_facts(map(keys.ref, unmet))

        waiting = dumped(ids)
        while waiting:
            entry = waiting[-1].entry
            assert isinstance(entry, MemoryEntry)
            if entry.id in self._met:
                waiting.pop()
            elif needed := dumped(entry.basis):
                waiting += needed
            else:
                self._met.add(entry.id)
                yield waiting.pop()

    def _read_fates(self) -> tuple[dict[str, str | None], int]:
        """By its ref, each session's name here, and the last number of any that has not kept its name."""
        items = walk(self._source.table, self._head.partition.session())
        old = [SessionHead.of(self._head, "", item) for item in items]
        change = self._look(self._event("session", one.name) for one in old if one.name)
        names = {one.ref: one.name and self._session_name(change, one.name) for one in old}
        return names, max((one.last for one in old if not one.name or names[one.ref] != one.name), default=0)

    def _read_unextracted(self) -> set[str]:
        return extraction_queue.pending(self._source, self._head)

    def _event(self, *parts: str) -> Event:
        return Event(("merge", self._head.partition.pk, *parts), lasting=True)

    def _message_event(self, one: Dumped) -> Event:
        return self._event("message", one.entry.session or "", str(one.entry.seq))

    def _look(self, events: Iterable[Event]) -> Change:
        change = Change(self._target)
        change.prefetch(event.key(change) for event in events)
        return change

    def _apply(
        self, things: Sequence[Thing], step: Callable[[Change, Thing], None], events: Iterable[Event] = ()
    ) -> None:
        """Unlike `apply_in_groups` it never stops part-way, so the merge can always give a cursor."""
        wanted = list(events)

        def plan(change: Change) -> int:
            if change.head.generation != self._generation:
                return len(things)
            change.prefetch(event.key(change) for event in wanted[: limits.BATCH])
            return len(change.take(things, partial(step, change)))

        while things:
            done = apply(self._target, plan)
            things, wanted = things[done:], wanted[done:]


def _free_turn_id(change: Change, session: SessionHead, position: int) -> str:
    while change.record(turn_id(session.thread, position)):
        session.turns = position = session.turns + 1
    session.turns = max(session.turns, position)
    return turn_id(session.thread, position)


def _numbered(name: str, number: int) -> str:
    """The name itself, then NAME-2, NAME-3 and so on."""
    if number == 1:
        return name
    return f"{name.encode()[: limits.NAME_BYTES - 12].decode(errors='ignore')}-{number}"
