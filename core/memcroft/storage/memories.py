"""Writing a memory together with all that follows from it: passages, rows, summaries and counts."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from memcroft import limits
from memcroft.api.ids import hashed
from memcroft.errors import TooLargeError
from memcroft.runtime import clock
from memcroft.storage import facets, keys, layout, tombstones, vectors
from memcroft.storage.change import Change
from memcroft.storage.codec import from_item, to_item
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.table.port import Expect, Item, Key

_JOURNAL_TTL_SECONDS = 3600
# How many of the journal's refs the head holds.
_RECENT = 5
_VOICES = 4
# A deletion seldom comes alone.
_SETTLING = 3 * clock.SECOND
_MOVES_TTL_SECONDS = 7 * 86_400
# Every change writes the head, which should stay within one write unit.
_SPEAKERS_BYTES = 100
# How far writers' clocks may differ before one of them counts as wrong.
CLOCK_TOLERANCE = 60 * clock.SECOND


@dataclass
class Summary:
    """The current memories that one surface has in one exact scope."""

    scope: str
    surface: str
    kinds: dict[str, int] = field(default_factory=dict)
    categories: dict[str, int] = field(default_factory=dict)

    def add(self, record: Record, step: int) -> None:
        if record.superseded_by is None:
            tally(self.kinds, [record.kind], step)
            tally(self.categories, record.categories, step)


def save(change: Change, record: Record, own: Sequence[float] | None = None) -> None:
    """Write what differs from the stored record. `own` is a new vector of the caller's."""
    old, partition = change.record(record.id), change.partition
    if not record.serial:
        change.head.serial += 1
        record.serial = change.head.serial
        change.assume_absent(layout.row_key(partition, record, facets.UNFINISHED))
    if own is not None:
        record.own = vectors.compact(own) if any(own) else b""
    layout.lay_out(record)
    if old:
        _keep_track_of_rows(change, old, record)
        if old.kind == "turn" and as_summarised(old) != as_summarised(record):
            drop_summary(change, old.session_ref, old.range[0])
    change.put(layout.memory_item(partition, change.store.tenant, record))
    _replace(change, layout.small_items(partition, old) if old else [], layout.small_items(partition, record))
    _recount(change, old, record)
    if record.expires is not None:
        expect_expiry(change, record.expires)

    moved = old is None or layout.passage_inputs(old) != layout.passage_inputs(record)
    if moved:
        for key in layout.passage_keys(partition, old)[record.passages :] if old else []:
            change.delete(key)
        for item in layout.passage_items(partition, record):
            change.put(item)
    if record.own and own is None and old and old.tokens != record.tokens:
        stored = change.item(partition.own_vector(record.ref))
        own = layout.own_vector(record, stored) if stored else None
    if record.own and own is not None:
        change.put(layout.own_item(partition, record, own))
        change.head.own_length = len(own)
    elif old and old.own and not record.own:
        change.delete(partition.own_vector(record.ref))
    if moved or own is not None:
        _journal(change, record.ref)
    if record.lacks_vector and not (old and old.lacks_vector):
        queue_embedding(change, record.ref)


def queue_embedding(change: Change, ref: str) -> None:
    change.enqueue("embed", f"{change.head.seq:012d}", [ref])


def delete(change: Change, record: Record) -> None:
    """Remove the record's own items. Its links to other memories are the caller's to undo."""
    for key in [change.partition.memory(record.ref), *layout.derived_keys(change.partition, record)]:
        change.delete(key)
    if record.expired(change.now) and change.store.table.remote:
        for key in layout.passage_keys(change.partition, record):
            change.delete_early(key, Expect("tokens", record.tokens))
    tombstones.leave(change, record)
    if record.kind in ("note", "fact"):
        change.head.retired = max(change.head.retired, record.version)
    change.head.drop_secrets(record.ref)
    _recount(change, record, None)
    if record.kind == "turn" and not change.lapses(record):
        drop_summary(change, record.session_ref, record.range[0])
    elif record.kind == "summary" and record.expired(change.now):
        # It has the expiry of its shortest-lived message, and the others may last.
        queue_summary(change, record)


def as_summarised(record: Record) -> object:
    """Equal for two states of a turn, or of a summary, of which the same may be told to the same viewers."""
    told = record.text, record.name, record.origins
    return record.serial, told, record.scope, record.private, record.skip_extraction


def summaries_over(change: Change, session_ref: str, first: int, last: int) -> list[str]:
    """The refs of those that cover any of these messages, in order. No two cover the same one."""
    if "summary" not in change.head.counts:
        return []
    rows = change.under(change.partition.row(facets.summaries(session_ref)), limit=sys.maxsize)
    ranges = {keys.ref_in_position(row["sk"]): list(map(int, row["seqs"].split("-"))) for row in rows}
    over = (ref for ref, (start, end) in ranges.items() if start <= last and first <= end)
    return sorted(over, key=ranges.__getitem__)


def drop_summary(change: Change, session_ref: str, seq: int) -> None:
    """A message has gone or changed, so what was told of it goes, to be told again from the rest."""
    for summary in filter(None, map(change.record_by_ref, summaries_over(change, session_ref, seq, seq))):
        delete(change, summary)
        queue_summary(change, summary)


def queue_summary(change: Change, summary: Record) -> None:
    if summary.lapsed(change.now):
        return
    target = "{}#{}#{}".format(summary.session_ref, *summary.range)
    change.enqueue("summarise", f"{change.head.seq:012d}", [target], due=change.now + _SETTLING)


def expect_expiry(change: Change, at: int, *, not_before: int = 0) -> None:
    """A space has one job for its next expiry, which queues the following one when it is done."""
    if change.head.expiry is None or at < change.head.expiry:
        change.head.expiry = at
        change.enqueue("expire", keys.moment(at), due=max(at, not_before, change.now), scheduled=True)


def last_touches(store: SpaceStore, head: Head, records: Iterable[Record]) -> dict[str, int | None]:
    """By ref. A touch is written to a memory's first row, which is cheaper to write than the memory."""
    rows = {layout.row_keys(head.partition, record)[0]: record for record in records}
    items = store.table.get(list(rows)) if rows else {}
    return {
        record.ref: clock.latest(record.read, items.get(row, {}).get("read")) for row, record in rows.items()
    }


def counted_as(record: Record) -> list[str]:
    """The counts of the space's head that the record is part of."""
    flags = {
        "superseded": record.superseded_by is not None,
        "unembedded": record.lacks_vector,
        "own": bool(record.own),
        "outlasting": bool(record.origins),
        "unfinished": record.outcome == "unknown",
        "value": record.field_name is not None,
        "labelled": layout.MORE_LABELS.hex() in record.lists,
        f"model:{record.model}": record.model is not None,
    }
    return [record.kind, *(name for name, holds in flags.items() if holds)]


def voice_of(name: str | None) -> str:
    return hashed(name.casefold(), size=4) if name else ""


def count_speaker(head: Head, record: Record, step: int) -> None:
    second, latest = record.at // clock.SECOND, head.last_offset[:1]
    if record.role == "user" and step < 0 and [second] == latest:
        head.last_offset = []
    # A turn that is dated ahead would stay the latest.
    elif record.role == "user" and step > 0 and [second] >= latest and record.at < record.updated + clock.DAY:
        head.last_offset = [second, record.utc_offset] if record.utc_offset else []
    if record.role == "user" and len({*head.voices, voice_of(record.name)}) <= _VOICES:
        head.voices = dict(head.voices)
        tally(head.voices, [voice_of(record.name)], step)
    if record.name and len("".join({*head.speakers, record.name}).encode()) <= _SPEAKERS_BYTES:
        head.speakers = dict(head.speakers)
        tally(head.speakers, [record.name], step)


def tally(counts: dict[str, int], names: Iterable[str], step: int) -> None:
    for name in names:
        counts[name] = counts.get(name, 0) + step
        if counts[name] <= 0:
            del counts[name]


def _replace(change: Change, old: list[Item], new: list[Item]) -> None:
    for key in {Key.of(item) for item in old} - {Key.of(item) for item in new}:
        change.delete(key)
    for item in new:
        if item not in old:
            change.put(item)


def _recount(change: Change, old: Record | None, new: Record | None) -> None:
    steps = [(record, step) for record, step in ((old, -1), (new, 1)) if record]
    for record, step in steps:
        tally(change.head.counts, counted_as(record), step)
        # A migration counts them too.
        if step < 0 or change.head.migrated:
            count_speaker(change.head, record, step)
    if "own" not in change.head.counts:
        change.head.own_length = None
    if old and new and old.tokens == new.tokens:
        return
    for record, step in steps:
        key = change.partition.summary(record.scope, record.surface)
        item = change.item(key)
        summary = from_item(Summary, item) if item else Summary(record.scope, record.surface)
        summary.add(record, step)
        if len(summary.categories) > limits.CATEGORIES_IN_SCOPE:
            raise TooLargeError(
                f"A scope holds at most {limits.CATEGORIES_IN_SCOPE:,} different categories. "
                "Reuse one, or put values that seldom repeat in metadata."
            )
        if summary.kinds:
            change.put(to_item(key, summary), lazily=old is None)
        else:
            change.delete(key)


def _journal(change: Change, ref: str) -> None:
    """Tell recall about a passage that the index may not show yet."""
    if not change.store.table.remote:
        return
    head = change.head
    head.indexed = max(head.indexed, change.now)
    # One write from a clock that is far ahead must not make all later ones look recent.
    at = head.indexed if head.indexed - change.now < CLOCK_TOLERANCE else change.now
    shown = change.now - int(change.store.lag_seconds * clock.SECOND) - CLOCK_TOLERANCE
    head.recent = {other: time for other, time in head.recent.items() if time >= shown} | {ref: at}
    if len(head.recent) > _RECENT:
        for other in head.recent:
            _log(change, change.partition.journal_entry(at, head.seq), other, _JOURNAL_TTL_SECONDS)
        head.recent, head.logged = {}, max(head.logged, at)


def _keep_track_of_rows(change: Change, old: Record, new: Record) -> None:
    before, after = (layout.row_keys(change.partition, record) for record in (old, new))
    if not set(before) <= set(after):
        _log(change, change.partition.moves(change.head.seq), new.ref, _MOVES_TTL_SECONDS)
    if (before[0], old.tokens) != (after[0], new.tokens) and not change.written(before[0]):
        # The first row is about to be replaced, and a touch writes to it without advancing the head.
        touched = (change.item(before[0]) or {}).get("read")
        change.require(before[0], Expect("read", touched))
        new.read = clock.latest(new.read, touched)


def _log(change: Change, key: Key, ref: str, seconds: int) -> None:
    earlier = journal_refs(item) if (item := change.written(key)) else []
    ttl = change.now // clock.SECOND + seconds
    change.put({**key._asdict(), "refs": " ".join(dict.fromkeys([*earlier, ref])), "ttl": ttl})


def journal_refs(entry: Item) -> list[str]:
    return str(entry["refs"]).split()


def moved_after(store: SpaceStore, head: Head, seq: int) -> Iterator[tuple[int, list[str]]]:
    """The refs that each later change moved. A walk over rows that began at `seq` may have missed them."""
    prefix = head.partition.moves()
    for entry in walk(store.table, prefix, after=head.partition.moves(seq).sk.removeprefix(prefix.sk)):
        yield int(entry["sk"].removeprefix(prefix.sk)), journal_refs(entry)


def journal_since(store: SpaceStore, head: Head, since: int) -> Iterator[Item]:
    """Journal entries, newest first. Few are taken from a clock that is ahead, as they stay recent."""
    yield {"refs": " ".join(ref for ref, at in reversed(head.recent.items()) if at >= since)}
    if head.logged < since:
        return
    journal, horizon = head.partition.journal(), keys.moment(clock.now() + CLOCK_TOLERANCE)
    entries, ahead = walk(store.table, journal, low=keys.moment(since), descending=True, page=200), 0
    while entry := next(entries, None):
        yield entry
        if entry["sk"] > journal.sk + horizon and (ahead := ahead + len(journal_refs(entry))) > limits.BATCH:
            entries = walk(store.table, journal, low=keys.moment(since), high=horizon, descending=True)
