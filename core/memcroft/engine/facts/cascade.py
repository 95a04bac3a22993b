"""Taking one memory or message out of a space, with everything that was made from it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from memcroft.api.ids import hashed
from memcroft.engine.facts import extraction_queue, provenance, supersession
from memcroft.storage import memories
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.reads import SpaceStore
from memcroft.storage.record import Record
from memcroft.storage.sessions import StoredMessage
from memcroft.table.port import Item, Key

Step = Callable[[], int]
# Says whether a stored item is still to go, which it may not be if it changed after it was listed.
Condemns = Callable[[Record], bool]

GROUP = 25


def remove_all(
    store: SpaceStore,
    targets: Sequence[Key],
    condemns: Condemns = lambda record: True,
    *,
    singled_out: bool = False,
) -> int:
    """Remove the memories and messages under these keys, and return how many memories went.

    `singled_out` says that a condemned fact is meant for itself, even if what it came from goes too.
    What rests on a memory goes before it does, so that stopping anywhere leaves nothing orphaned.
    """

    def group(change: Change) -> tuple[list[int], bool]:
        mine = [key for key in targets if key.pk == change.partition.pk]
        change.prefetch(mine)
        items = filter(None, map(change.item, mine))
        steps = (step for item in items for step in _steps(change, item, condemns, singled_out))
        change.stay_unlisted()
        return change.take(steps, lambda step: step()), change.full

    removed, more = 0, bool(targets)
    while more:
        counts, more = apply(store, group)
        removed += sum(counts)
    return removed


def remove_derived(change: Change, record: Record) -> None:
    """The record's words are about to change, so nothing may go on resting on or citing the old ones."""
    for doomed in dependents_first(change, record)[:-1]:
        _remove(change, doomed, skip_extraction=False)
    _uncite(change, record.id)


def _steps(change: Change, item: Item, condemns: Condemns, singled_out: bool) -> Iterator[Step]:
    if item["sk"].startswith(change.partition.messages().sk):
        message = StoredMessage.of(item)
        record = change.record(message.turn) if message.turn else None
        if record is None:
            yield partial(_remove_message, change, message)
            return
    elif not condemns(record := Record.of(item)):
        return
    for doomed in dependents_first(change, record):
        for one in change.records([doomed]):
            # A fact that is itself forgotten, while what it came from stays, must not be extracted again.
            if singled_out:
                skip_extraction = condemns(one)
            else:
                skip_extraction = doomed == record.id and not any(map(condemns, change.records(one.basis)))
            # Each link can reach many items, so each is undone in a step of its own.
            for fact_id in one.facts:
                yield partial(_uncite, change, doomed, [fact_id])
            for earlier in one.supersedes[1:]:
                yield partial(_release, change, doomed, earlier)
            yield partial(_remove, change, doomed, skip_extraction=skip_extraction)


def dependents_first(change: Change, record: Record) -> list[str]:
    """Ids in an order in which each comes after all that rest on it. The record's own is last."""
    order, path = [], [(record.id, change.records(record.dependents))]
    seen = {record.id}
    while path:
        if not path[-1][1]:
            order.append(path.pop()[0])
        elif (dependent := path[-1][1].pop()).id not in seen:
            seen.add(dependent.id)
            path.append((dependent.id, change.records(dependent.dependents)))
    return order


def _remove(change: Change, memory_id: str, *, skip_extraction: bool) -> int:
    supersession.withdraw(change, memory_id)
    _uncite(change, memory_id)
    record = change.record(memory_id)
    if record is None:
        return 0
    provenance.detach(change, record)
    memories.delete(change, record)
    for source in change.records(record.sources):
        if skip_extraction:
            source.skip_extraction = True
            memories.save(change, source)
        elif record.extracted:
            # What the sources that stay say by themselves is still true.
            extraction_queue.owe(change, source)
    is_turn = record.kind == "turn" and record.session is not None and record.seq is not None
    if is_turn and (message := StoredMessage.read(change, hashed(record.session or ""), record.seq or 0)):
        message.delete(change)
    return 1


def _uncite(change: Change, source_id: str, only: Sequence[str] | None = None) -> int:
    source = change.record(source_id)
    if source is None or not source.facts:
        return 0
    cited_by = list(source.facts if only is None else only)
    source.facts = {fact_id: ends for fact_id, ends in source.facts.items() if fact_id not in cited_by}
    memories.save(change, source)
    for fact in change.records(cited_by):
        fact.sources.pop(source_id, None)
        memories.save(change, fact)
    for fact_id in cited_by:
        supersession.settle(change, fact_id)
    return 0


def _release(change: Change, memory_id: str, earlier_id: str) -> int:
    supersession.release(change, memory_id, earlier_id)
    return 0


def _remove_message(change: Change, message: StoredMessage) -> int:
    message.delete(change)
    return 0
