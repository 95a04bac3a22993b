"""Copying a space that is held still into another, under names that are free there.

Each copy commits with a receipt that says where it went. So a rerun makes no second copy, finds the first
one to link to, and does not bring back one that has been forgotten since.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import count
from typing import TypeVar

from memcroft import limits
from memcroft.api.ids import hashed, is_turn_id, turn_id
from memcroft.engine import embedding, screening
from memcroft.engine.facts import extraction_queue, inheritance, provenance, supersession
from memcroft.engine.facts.inheritance import Limits
from memcroft.engine.settings import Settings
from memcroft.model import Merged
from memcroft.storage import keys, layout, memories, sessions
from memcroft.storage.change import Change
from memcroft.storage.codec import from_item, to_item
from memcroft.storage.commits import apply
from memcroft.storage.job import StoredJob, jobs_in
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.receipts import Event, StoredReceipt
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage
from memcroft.table.port import Item, Key

T = TypeVar("T")
Thing = TypeVar("Thing")


@dataclass
class _Message:
    stored: StoredMessage
    session: str
    turns: list[Record]
    staged: StoredJob | None = None


class Copier:
    def __init__(
        self, settings: Settings, source: SpaceStore, head: Head, target: SpaceStore, generation: int
    ) -> None:
        self._settings, self._source, self._head = settings, source, head
        self._target, self._generation = target, generation
        self._touches: dict[str, int | None] = {}
        self._copied: set[str] = set()
        self._fates = cache(self._read_fates)
        self.reply = Merged()

    def sessions(self, items: list[Item]) -> None:
        found = [SessionHead.of(self._head, "", item) for item in items]
        named = {session.name: session for session in found if session.name is not None}
        new_names = self._apply(
            list(named.items()), self._session, lambda pair: [self._event("session", pair[0])]
        )
        self.reply.renamed_sessions |= {
            old: new for old, new in zip(named, new_names, strict=True) if new not in (None, old)
        }

    def messages(self, items: list[Item]) -> None:
        stored = list(map(StoredMessage.of, items))
        heads = {
            ref: sessions.read_session(self._source, self._head, ref)
            for ref in {one.session for one in stored}
        }
        turns = {turn.id: turn for turn in self._read(turn for one in stored for turn in one.turns)}
        self._note_touches(turns.values())
        batch = [
            _Message(one, name, [turns[turn] for turn in one.turns if turn in turns])
            for one in stored
            if heads[one.session].holds(one.seq) and (name := heads[one.session].name)
        ]
        for one in batch:
            if one.stored.blob and not self._message_event(one).receipt(start := Change(self._target)):
                body = one.stored.whole_body(self._source, self._head) or b""
                one.staged = sessions.stage(
                    self._target, replace(start.head, generation=self._generation), body
                )
        self._apply(
            batch,
            self._message,
            lambda one: [self._message_event(one), self._event("memory", one.stored.turn or "")],
        )
        self.reply.messages += len(batch)

    def notes_and_facts(self, items: list[Item]) -> None:
        records = list(self._basis_first(record for record in map(Record.of, items) if record.kind != "turn"))
        self._note_touches(records)
        self._apply(records, self._note_or_fact, lambda record: [self._event("memory", record.id)])

    def links(self, items: list[Item]) -> None:
        """The links that may lead to a later memory. This stage meets each memory once, so it counts them."""
        records = list(map(Record.of, items))
        copies = self._apply(records, self._link, lambda record: [self._event("memory", record.id)])
        for record, new_id in zip(records, copies, strict=True):
            if new_id:
                self.reply.memories += 1
                self.reply.renamed_ids |= {record.id: new_id} if new_id != record.id else {}

    def receipts(self, items: list[Item]) -> None:
        """So that a write that is sent again, such as an import, neither doubles nor undoes a forget."""
        self._apply(items, self._receipt, lambda item: [])

    def _receipt(self, change: Change, item: Item) -> None:
        old, lasting = from_item(StoredReceipt, item), item["pk"] != self._source.space
        key = Key(change.partition.pk if lasting else self._target.space, item["sk"])
        if old.generation != self._head.generation or change.item(key):
            return
        # A receipt whose number is 0 says that its write was forgotten.
        new = replace(old, generation=self._generation, number=0)
        names, last_moved = self._fates()
        if old.ref in names:
            if name := names[old.ref]:
                new = replace(new, ref=hashed(name), number=old.number)
        elif old.ref:
            found = self._source.records(self._head, [old.ref]).values()
            for copy in self._copies(change, [one.id for one in found if one.serial == old.number]).values():
                new = replace(new, ref=copy.ref, number=copy.serial)
        # A message's receipt has its number, but not its session. That of an erase looks the same.
        elif old.number > last_moved and (lasting or not old.generation):
            new = replace(new, number=old.number, began=old.began and change.head.seq)
        elif not lasting:
            return
        change.put({**item, **to_item(key, new)})

    def _session(self, change: Change, named: tuple[str, SessionHead]) -> str:
        name, old = named
        if known := self._session_name(change, name):
            return known
        same_thread = False
        for number in count(1):
            new_name = _numbered(name, number)
            new = SessionHead.read(change, hashed(new_name))
            if not (new.last or (number > 1 and self._source.item(self._head.partition.session(new.ref)))):
                break
            same_thread |= new.thread == old.thread
        # A turn's id follows from its thread. Two spaces share one only if they come from one export.
        new.thread = new.thread if same_thread else old.thread
        new.last, new.turns, new.archived, new.updated = old.last, old.turns, old.archived, old.updated
        change.head.restored = True
        new.write(change)
        self._event("session", name).record(change, number, began=change.head.seq)
        return new_name

    def _message(self, change: Change, one: _Message) -> None:
        receipt, event = self._event("session", one.session).receipt(change), self._message_event(one)
        if receipt is None or event.receipt(change):
            return
        name = _numbered(one.session, receipt.number)
        session = SessionHead.read(change, hashed(name))
        if session.forgotten > (receipt.began or 0) or not session.holds(one.stored.seq):
            return
        seq = one.stored.seq
        # A process of release 1.0 may have added it since its session was copied, with no number kept free.
        if seq > session.last or StoredMessage.read(change, session.ref, seq):
            session.last = seq = max(seq, session.last + 1)
        ids = [self._turn(change, turn, name, session, seq) for turn in one.turns]
        first = ids.pop(0) if ids else None
        message = replace(one.stored, session=session.ref, seq=seq, turn=first, more_turns=ids, quoted={})
        if one.staged:
            sessions.adopt(change, message, one.staged)
        message.save(change)
        if not session.count:
            session.asked = sessions.read_session(self._source, self._head, one.stored.session).asked
            screening.keep(
                change.head, session.ref, screening.learnt_in(self._source.head(), one.stored.session)
            )
        session.name, session.count, session.version = name, session.count + 1, change.head.seq
        session.surfaces = list(dict.fromkeys([*session.surfaces, message.surface]))[-32:]
        session.write(change)
        event.record(change)

    def _turn(self, change: Change, old: Record, name: str, session: SessionHead, seq: int) -> str:
        position = old.position or 0
        while change.record(turn_id(session.thread, position)):
            session.turns = position = session.turns + 1
        session.turns = max(session.turns, position)
        turn = self._bare(old, turn_id(session.thread, position))
        turn.session, turn.thread, turn.position, turn.seq = name, session.thread, position, seq
        if old.ref in self._awaiting_extraction:
            extraction_queue.add(change, turn)
        self._save(change, old, turn)
        return turn.id

    def _note_or_fact(self, change: Change, old: Record) -> None:
        basis = self._copies(change, old.basis)
        if self._event("memory", old.id).receipt(change) or len(basis) < len(old.basis):
            return
        names = (_numbered(old.id, number) for number in count(1))
        free = (
            name for name in names if not change.record(name) and (name == old.id or not self._read([name]))
        )
        new = self._bare(old, next(free))
        if basis:
            new.basis = [copy.id for copy in basis.values()]
            new.sources = {basis[id_].id: at for id_, at in old.sources.items() if id_ in basis}
            first = basis[old.basis[0]]
            new.session, new.thread, new.seq = first.session, first.thread, first.seq
            provenance.attach(change, new)
        self._save(change, old, new)

    def _link(self, change: Change, old: Record) -> str | None:
        copy, event = self._copies(change, [old.id]).get(old.id), self._event("links", old.id)
        repeats = [source for source in old.sources if source not in old.basis]
        if copy is None or not (repeats or old.other_bases or old.superseded_by) or event.receipt(change):
            return copy.id if copy else None
        cited = self._copies(change, old.sources)
        whole = (ids for ids in old.other_bases if cited.keys() >= set(ids))
        copy.other_bases = [[cited[source].id for source in ids] for ids in whole]
        others = map(change.records, copy.other_bases)
        inheritance.restrict(copy, Limits.own(copy), change.records(copy.basis), others)
        memories.save(change, copy)
        for source in repeats:
            if source in cited:
                provenance.cite(change, copy, cited[source], old.sources[source])
        if copy.superseded_by is None:
            self._supersede(change, old, copy.id)
        event.record(change)
        return copy.id

    def _supersede(self, change: Change, old: Record, copy_id: str) -> None:
        """By the first of its successors whose copy has not been forgotten."""
        later, ends = self._read(filter(None, [old.superseded_by])), old.superseded_at
        while later and not (copies := self._copies(change, [later[0].id])):
            later, ends = self._read(filter(None, [later[0].superseded_by])), None
        if later:
            successor = copies[later[0].id]
            if all(one.id != copy_id for one in supersession.successors(change, successor)):
                supersession.link(change, copy_id, successor.id, ends)

    def _bare(self, old: Record, new_id: str) -> Record:
        """With no links, and with the limits that its writer gave it."""
        own = Limits.own(old)
        # An end user counts as the owner whose name is the space's.
        owner = self._target.name if own.owner == self._source.name else own.owner
        new = replace(old, id=new_id, serial=0, read=self._touches[old.ref])
        new.expires, new.private, new.owner, new.own_limits = own.expires, own.private, owner, None
        new.sources, new.facts, new.basis, new.dependents, new.other_bases = {}, {}, [], [], []
        new.supersedes, new.superseded_by, new.superseded_at = [], None, None
        if new.model != self._settings.model:
            new.meaning, new.model = b"", None
        return new

    def _save(self, change: Change, old: Record, new: Record) -> None:
        item = self._source.item(self._head.partition.own_vector(old.ref)) if old.own else None
        vector = layout.own_vector(old, item) if item else None
        embedding.check_length(self._settings, change.head, vector, "a memory of the source")
        memories.save(change, new, vector)
        self._event("memory", old.id).record(change, new.serial, new.ref)

    def _copies(self, change: Change, ids: Iterable[str]) -> dict[str, Record]:
        """By the source's ids, the copies that are still there."""
        found = {}
        for memory_id in ids:
            receipt = self._event("memory", memory_id).receipt(change)
            copy = change.record_by_ref(receipt.ref) if receipt and receipt.ref else None
            if receipt and copy and copy.serial == receipt.number:
                found[memory_id] = copy
        return found

    def _session_name(self, change: Change, name: str) -> str | None:
        receipt = self._event("session", name).receipt(change)
        return _numbered(name, receipt.number) if receipt else None

    def _basis_first(self, records: Iterable[Record]) -> Iterator[Record]:
        """Each that this call has not met yet, after the notes and facts that it depends on."""
        waiting = list(records)
        while waiting:
            unmet = (source for source in waiting[-1].basis if source not in self._copied)
            if needed := self._read(source for source in unmet if not is_turn_id(source)):
                waiting += needed
            elif (record := waiting.pop()).id not in self._copied:
                self._copied.add(record.id)
                yield record

    def _read_fates(self) -> tuple[dict[str, str | None], int]:
        """By its ref, each session's name here, and the last number of any that has not kept its name."""
        items = walk(self._source.table, self._head.partition.session())
        old, change = [SessionHead.of(self._head, "", item) for item in items], Change(self._target)
        change.prefetch(self._event("session", one.name).key(change) for one in old if one.name)
        names = {one.ref: one.name and self._session_name(change, one.name) for one in old}
        return names, max((one.last for one in old if not one.name or names[one.ref] != one.name), default=0)

    @cached_property
    def _awaiting_extraction(self) -> set[str]:
        jobs = jobs_in(self._source.table, self._source.space)
        return {ref for job in jobs if job.kind == "extract" for ref in job.targets}

    def _note_touches(self, records: Iterable[Record]) -> None:
        self._touches = memories.last_touches(self._source, self._head, records)

    def _read(self, ids: Iterable[str]) -> list[Record]:
        return list(self._source.records(self._head, map(keys.ref, ids)).values())

    def _event(self, *parts: str) -> Event:
        return Event(("merge", self._head.partition.pk, *parts), lasting=True)

    def _message_event(self, one: _Message) -> Event:
        return self._event("message", one.session, str(one.stored.seq))

    def _apply(
        self,
        things: Sequence[Thing],
        step: Callable[[Change, Thing], T],
        events: Callable[[Thing], list[Event]],
    ) -> list[T | None]:
        """Unlike `apply_in_groups` it never stops part-way, so the merge can always give a cursor."""
        results: list[T | None] = []

        def plan(change: Change) -> Sequence[T | None]:
            rest = things[len(results) :]
            if change.head.generation != self._generation:
                return [None] * len(rest)
            change.prefetch(event.key(change) for thing in rest[: limits.BATCH] for event in events(thing))
            return change.take(rest, partial(step, change))

        while len(results) < len(things):
            results += apply(self._target, plan)
        return results


def _numbered(name: str, number: int) -> str:
    """The name itself, then NAME-2, NAME-3 and so on."""
    if number == 1:
        return name
    return f"{name.encode()[: limits.NAME_BYTES - 12].decode(errors='ignore')}-{number}"
