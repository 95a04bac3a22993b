"""A merge's steps: hold the source still, restore its dump in a fixed order, and only then erase it.

The hold commits with a job that the caller has leased, so a worker takes over if the caller dies. Its targets
are the names of the source and the target, and the place that was reached.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from memcroft import limits
from memcroft.api.requests import MergeRequest
from memcroft.engine import forget
from memcroft.engine.context import EngineContext
from memcroft.engine.merging.renaming import Renamer
from memcroft.engine.migrations import space as migration
from memcroft.errors import ConflictError, DeadlineError, MemcroftError, VectorLengthError
from memcroft.model import Merged
from memcroft.runtime import clock, deadline
from memcroft.storage import keys
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.job import LEASE, WORK_SECONDS, StoredJob
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.table.port import ContendedError, Item, Key

# The generations of the source and the target, the number of the stage, and its last item.
_CURSOR = r"\d{1,12}-\d{1,12}-[0-5]-[0-9a-f]{32}(#\d{13})?"
_GROUP = 25


def merge(context: EngineContext, store: SpaceStore, request: MergeRequest) -> Merged:
    source = context.space(store.tenant, request.source)
    place = keys.from_cursor(request.cursor, _CURSOR) if request.cursor else ""
    generation = int(place.partition("-")[0]) if place else source.head().generation
    with deadline.within(WORK_SECONDS):
        if not migration.migrate(source):
            raise DeadlineError("The source is still being migrated. Send the same call again.")
        while True:
            head, is_new = _hold(source, store, generation)
            if head is None:
                job = _job(source, generation)
                return (job and _work(context, job)) or Merged()
            # If the target was erased meanwhile, the merge counts as coming after that, and starts over.
            start = f"{generation}-{store.head().generation}-"
            place = place if place.startswith(start) and not is_new else f"{start}0-"
            if job := _job(source, generation):
                _note(source, replace(job, leased=True, parked=False, due=clock.now() + LEASE), place)
            reply = _copy(context, source, store, place)
            if reply and (reply.cursor or _end(source, generation, erase=True)):
                return reply


def work(context: EngineContext, job: StoredJob) -> bool:
    """Go on with a merge whose caller has died. False if there is more."""
    return not ((reply := _work(context, job)) and reply.cursor)


def take_over(context: EngineContext, source: SpaceStore, generation: int) -> None:
    """Finish a merge whose caller has died, so that a deletion in its source need not wait for a worker."""
    if (job := _job(source, generation)) and (job.attempts or not job.running):
        # The source can be erased whatever becomes of the merge.
        with suppress(MemcroftError):
            _work(context, job)


def _work(context: EngineContext, job: StoredJob) -> Merged | None:
    """If the source was erased, that counts as coming after the merge, and its purge waits for this.

    If the target was erased, nothing may fill it again that nobody is asking for. The source is let go whole.
    """
    source, target = (context.space(job.tenant, name) for name in job.targets[:2])
    reply = _copy(context, source, target, job.targets[2])
    if reply and reply.cursor:
        _note(source, job, keys.from_cursor(reply.cursor, _CURSOR))
    else:
        _end(source, job.generation, erase=reply is not None, job=job)
    return reply


def _job(source: SpaceStore, generation: int) -> StoredJob | None:
    item = source.item(keys.job(source.space, "merge", str(generation)))
    return StoredJob.of(item) if item else None


def _note(source: SpaceStore, job: StoredJob, place: str) -> None:
    # Whoever else has taken the job notes its own progress.
    with suppress(ContendedError):
        source.table.transact([job.noting([*job.targets[:2], place])])


def _hold(source: SpaceStore, target: SpaceStore, generation: int) -> tuple[Head | None, bool]:
    """Mark the source, so that no write can be missed or undone by the copy. None if it is empty or gone."""

    def plan(change: Change) -> tuple[Head | None, bool]:
        head = change.head
        if head.name is None or head.generation != generation:
            return None, False
        _check(head, into := target.head())
        if is_new := head.merging_into is None:
            head.merging_into = target.space
            targets = [head.name, str(target.name), f"{generation}-{into.generation}-0-"]
            job = change.enqueue("merge", str(generation), due=change.now + LEASE)
            change.put(replace(job, targets=targets, leased=True).item())
        return head, is_new

    head, is_new = apply(source, plan)
    if is_new and target.head().merging_into:
        # Two spaces that are merged into each other at once would hold each other for good.
        _end(source, generation, erase=False)
        raise _busy()
    return head, is_new


def _check(source: Head, target: Head) -> None:
    if target.merging_into or source.merging_into not in (None, target.space):
        raise _busy()
    if source.own_length and target.own_length not in (None, source.own_length):
        raise VectorLengthError(
            f"This space holds {target.own_length}-dimension vectors, but the source's have "
            f"{source.own_length}. Forget the memories that have them from one of the two first.",
            expected=target.own_length,
            given=source.own_length,
        )


def _copy(context: EngineContext, source: SpaceStore, target: SpaceStore, place: str) -> Merged | None:
    """From the place on, to the end or to a cursor. None if the target has been erased."""
    generation, into, stage, after = place.split("-")
    if (head := source.head()).generation != int(generation):
        # It was erased, and its items wait for this merge.
        head = Head(source.space, generation=int(generation))
    renamer = Renamer(context.settings, source, head, target, int(into))
    reply = renamer.reply
    for reached in _stages(renamer, source, head, int(stage), after or None):
        if deadline.running_out() or len(reply.renamed_ids) + len(reply.renamed_sessions) >= limits.PAGE:
            reply.cursor = keys.to_cursor(f"{generation}-{into}-{reached}")
            break
    return reply if target.head().generation == int(into) else None


def _stages(renamer: Renamer, source: SpaceStore, head: Head, first: int, after: str | None) -> Iterator[str]:
    """Yields each place from which it could go on."""
    partition = head.partition
    stages: list[tuple[Key, Callable[[list[Item]], None]]] = [
        (partition.session(), renamer.sessions),
        (partition.messages(), renamer.messages),
        (partition.memories(), renamer.notes_and_facts),
        (partition.memories(), renamer.links),
        (keys.receipts(partition.pk), renamer.receipts),
        (keys.receipts(source.space), renamer.receipts),
    ]
    for number, (prefix, copy) in list(enumerate(stages))[first:]:
        items = walk(source.table, prefix, after=after if number == first else None, page=limits.BATCH)
        while group := list(islice(items, _GROUP)):
            copy(group)
            yield f"{number}-{group[-1]['sk'].removeprefix(prefix.sk)}"


def _end(source: SpaceStore, generation: int, *, erase: bool, job: StoredJob | None = None) -> bool:
    """Erase the source or let it go. False if it had been let go already, and so may have changed."""
    key = keys.job(source.space, "merge", str(generation))

    def plan(change: Change) -> bool:
        head = change.head
        if job and not ((stored := change.item(key)) and StoredJob.of(stored).created == job.created):
            return True
        change.delete(key)
        change.stay_unlisted()
        if head.generation != generation:
            return True
        is_held, head.merging_into = head.merging_into is not None, None
        if is_held and erase:
            forget.hide_all(change)
        return is_held

    return apply(source, plan)


def _busy() -> ConflictError:
    return ConflictError("One of the two spaces is being merged into another. Finish that merge first.")
