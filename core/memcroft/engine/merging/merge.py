"""A merge's steps: hold the source still, copy it in a fixed order, and only then erase it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice

from memcroft import limits
from memcroft.api.requests import MergeRequest
from memcroft.engine import forget
from memcroft.engine.context import EngineContext
from memcroft.engine.merging.copying import Copier
from memcroft.errors import ConflictError, VectorLengthError
from memcroft.model import Merged
from memcroft.runtime import deadline
from memcroft.storage import keys
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.table.port import Item, Key

# The generations of the source and the target, the number of the stage, and its last item.
_CURSOR = r"\d{1,12}-\d{1,12}-[0-3]-[0-9a-f]{32}(#\d{13})?"
_GROUP = 25


def merge(context: EngineContext, store: SpaceStore, request: MergeRequest) -> Merged:
    source = context.space(store.tenant, request.source)
    place = keys.from_cursor(request.cursor, _CURSOR).split("-") if request.cursor else None
    if place and int(place[0]) != (found := source.head()).generation:
        return Merged()
    if place and found.merging_into is None:
        place = None
    while head := _hold(source, store):
        target = store.head()
        copier = Copier(context.settings, source, head, store, target.generation)
        stage, after = (
            (int(place[2]), place[3]) if place and int(place[1]) == target.generation else (0, None)
        )
        for reached in _copy(copier, source, head, stage, after):
            if (
                deadline.running_out()
                or len(copier.reply.renamed_ids) + len(copier.reply.renamed_sessions) >= limits.PAGE
            ):
                copier.reply.cursor = keys.to_cursor(f"{head.generation}-{target.generation}-{reached}")
                return copier.reply
        # If the target was erased meanwhile, the merge counts as coming after that, and starts over.
        if store.head().generation == target.generation and _erase(source, head):
            return copier.reply
        place = None
    return Merged()


def _hold(source: SpaceStore, target: SpaceStore) -> Head | None:
    """Mark the source, so that no write can be missed or undone by the copy. None if it is empty."""

    def plan(change: Change) -> tuple[Head | None, bool]:
        head = change.head
        if head.name is None:
            return None, False
        _check(head, target.head())
        if is_new := head.merging_into is None:
            head.merging_into = target.space
            change.advance()
        return head, is_new

    def release(change: Change) -> None:
        change.head.merging_into = None
        change.stay_unlisted()
        change.advance()

    head, is_new = apply(source, plan)
    if head and is_new and target.head().merging_into:
        # Two spaces that are merged into each other at once would hold each other for good.
        apply(source, release)
        raise _busy()
    return head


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


def _copy(copier: Copier, source: SpaceStore, head: Head, first: int, after: str | None) -> Iterator[str]:
    """Yields each place from which it could go on."""
    partition = head.partition
    stages: list[tuple[Key, Callable[[list[Item]], None]]] = [
        (partition.session(), copier.sessions),
        (partition.messages(), copier.messages),
        (partition.memories(), copier.notes_and_facts),
        (partition.memories(), copier.links),
    ]
    for number, (prefix, copy) in list(enumerate(stages))[first:]:
        items = walk(source.table, prefix, after=after if number == first else None, page=limits.BATCH)
        while group := list(islice(items, _GROUP)):
            copy(group)
            yield f"{number}-{group[-1]['sk'].removeprefix(prefix.sk)}"


def _erase(source: SpaceStore, held: Head) -> bool:
    """False if a process of release 1.0, which knows no mark and drops it, has written to the source."""

    def plan(change: Change) -> bool:
        if change.head.generation != held.generation:
            return True
        if is_held := change.head.merging_into == held.merging_into:
            forget.hide_all(change)
        return is_held

    return apply(source, plan)


def _busy() -> ConflictError:
    return ConflictError("One of the two spaces is being merged into another. Finish that merge first.")
