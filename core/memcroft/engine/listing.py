"""Reading memories without ranking them. Everything here is strongly consistent, and writes nothing."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice

from memcroft import limits
from memcroft.api.requests import (
    CountReply,
    CountRequest,
    GetRequest,
    ListRequest,
    MemoryReply,
    MemoryRequest,
    ScopesReply,
    ScopesRequest,
    TouchRequest,
    VersionsReply,
)
from memcroft.api.sizes import bounded, wire_size
from memcroft.engine.search.lineage import for_caller
from memcroft.engine.search.selection import IndexEntry, Selection
from memcroft.errors import ThrottledError
from memcroft.model import Memory, MemoryPage, ScopeSummary
from memcroft.runtime import clock
from memcroft.storage import keys, layout
from memcroft.storage.codec import from_item
from memcroft.storage.memories import Summary, last_touches
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record

_SUMMARY_CURSOR = r"[0-9a-f/]*#[0-9a-f]{16}"
_REREADS = 3


def get(store: SpaceStore, request: GetRequest) -> MemoryReply:
    head = store.head()
    found = _alive(store, head, [request.id])
    if not found:
        return MemoryReply(memory=None)
    record, memory = found[0], store.public(found[0])
    if request.detailed:
        memory.read_at = clock.to_datetime(last_touches(store, head, found)[record.ref])
        own = store.item(head.partition.own_vector(record.ref)) if record.own else None
        memory.vector = layout.own_vector(record, own) if own else None
    return MemoryReply(memory=memory)


def touch(store: SpaceStore, request: TouchRequest) -> CountReply:
    """One conditional update of a small item each, which can neither undo an edit nor revive a memory."""
    head, now = store.head(), clock.now()
    records = _alive(store, head, request.ids)
    touched = len(records)
    for _ in range(_REREADS):
        rows = [layout.row_keys(head.partition, record)[0] for record in records]
        store.overlap([partial(store.table.stamp, row, "read", now) for row in rows])
        seen, head = head, store.head()
        if head.seq == seen.seq:
            break
        # A change in between may have moved a row, or been in the way of its stamp.
        records = _alive(store, head, [record.id for record in records])
        times = last_touches(store, head, records)
        records = [record for record in records if (times[record.ref] or 0) < now]
    return CountReply(count=touched)


def versions(store: SpaceStore, request: MemoryRequest) -> VersionsReply:
    head, now = store.head(), clock.now()
    found: dict[str, Record] = {}
    wanted = [request.id]
    while wanted and len(found) < limits.PAGE:
        records = for_caller(store, head, map(keys.ref, wanted)).values()
        found |= {record.id: record for record in records}
        linked = (other for record in records for other in (*record.supersedes, record.superseded_by))
        wanted = [other for other in linked if other and other not in found]
    ordered = sorted(found.values(), key=lambda record: (record.last_said, record.serial), reverse=True)
    page = bounded(store.public(record) for record in ordered if not record.expired(now))
    return VersionsReply(memories=page[::-1])


def list_memories(store: SpaceStore, request: ListRequest) -> MemoryPage:
    head, selection = store.head(), Selection(request, clock.now())
    rows = selection.rows(
        store, head, after=_after(request), oldest_first=request.oldest_first, page=request.limit
    )
    admitted: list[IndexEntry] = []
    stopped_at: IndexEntry | None = None
    admits = selection.may_admit if store.end_user else selection.admits
    for scanned, row in enumerate(rows, 1):
        if admits(row.tokens):
            admitted.append(row)
        if len(admitted) == request.limit or scanned == limits.EXACT_ROWS:
            stopped_at = row
            break
    page: list[Memory] = []
    size = 0
    for start in range(0, len(admitted), 100):
        group = admitted[start : start + 100]
        records = for_caller(store, head, (row.ref for row in group))
        for row in group:
            if (record := records.get(row.ref)) and selection.matches(record):
                page.append(store.public(record))
                size += wire_size(page[-1])
            if size > limits.PAGE_BYTES:
                return MemoryPage(memories=page, cursor=keys.to_cursor(row.position))
    return MemoryPage(memories=page, cursor=keys.to_cursor(stopped_at.position) if stopped_at else None)


def count(store: SpaceStore, request: CountRequest) -> CountReply:
    head, now = store.head(), clock.now()
    asked = {name for name, value in request if value is not None and value is not False} - {"space"}
    if not (head.expiry is not None and head.expiry <= now):
        if not asked:
            return CountReply(count=head.total() - head.counts.get("superseded", 0))
        if asked <= {"scope", "surface", "kinds"}:
            found = list(islice(summaries(store, head, request.scope or "/", None), limits.EXACT_ROWS))
            if len(found) < limits.EXACT_ROWS:
                mine = (one for _, one in found if request.surface in (None, one.surface))
                kinds = (item for one in mine for item in one.kinds.items())
                return CountReply(
                    count=sum(n for kind, n in kinds if request.kinds is None or kind in request.kinds)
                )
    selection = Selection(request, now)
    rows = list(islice(selection.rows(store, head, after=_after(request)), limits.EXACT_ROWS))
    admitted = [row for row in rows if selection.admits(row.tokens)]
    unsure = [row.ref for row in admitted if selection.unsure(row.tokens)]
    total = len(admitted) - len(unsure)
    for start in range(0, len(unsure), 100):
        total += sum(map(selection.matches, store.records(head, unsure[start : start + 100]).values()))
    return CountReply(
        count=total, cursor=keys.to_cursor(rows[-1].position) if len(rows) == limits.EXACT_ROWS else None
    )


def scopes(store: SpaceStore, request: ScopesRequest) -> ScopesReply:
    for _ in range(_REREADS):
        head = store.head()
        expired = _expired(store, head)
        reply = _scopes(store, head, request, expired)
        # A purge between the two reads would take an expired memory off its summary twice.
        if not expired or store.head().seq == head.seq:
            return reply
    raise ThrottledError(
        "Expired memories are being purged from this space. Try again in a moment.", retry_after=1
    )


def _scopes(store: SpaceStore, head: Head, request: ScopesRequest, expired: list[Record]) -> ScopesReply:
    after = keys.from_cursor(request.cursor, _SUMMARY_CURSOR) if request.cursor else None
    found: list[ScopeSummary] = []
    size = 0
    for place, summary in summaries(store, head, request.scope, after):
        for record in expired:
            if (record.scope, record.surface) == (summary.scope, summary.surface):
                summary.add(record, -1)
        one = ScopeSummary(
            scope=summary.scope, count=sum(summary.kinds.values()), categories=summary.categories
        )
        if one.count and request.surface in (None, summary.surface):
            found.append(one)
        if (size := size + len(one.model_dump_json()) + 100) > limits.PAGE_BYTES // 3:
            return ScopesReply(scopes=found, cursor=keys.to_cursor(place))
    return ScopesReply(scopes=found)


def _after(request: CountRequest) -> str | None:
    return keys.from_cursor(request.cursor, keys.POSITION) if request.cursor else None


def _alive(store: SpaceStore, head: Head, ids: list[str]) -> list[Record]:
    now = clock.now()
    records = for_caller(store, head, map(keys.ref, ids)).values()
    return [record for record in records if not record.expired(now)]


def summaries(store: SpaceStore, head: Head, scope: str, after: str | None) -> Iterator[tuple[str, Summary]]:
    prefix = head.partition.summaries(scope)
    for item in walk(store.table, prefix, after=after):
        yield item["sk"].removeprefix(prefix.sk), from_item(Summary, head.newest(item))


def _expired(store: SpaceStore, head: Head) -> list[Record]:
    """Memories that are past their time but not purged yet, and so still in the summaries."""
    now = clock.now()
    if head.expiry is None or head.expiry > now:
        return []
    due = islice(
        walk(store.table, head.partition.expiries(), high=keys.moment(now + 1)), limits.EXACT_MEMORIES
    )
    targets = [item["target"] for item in due if item["target"].startswith(head.partition.memories().sk)]
    return list(store.records(head, map(keys.ref_of, targets)).values())
