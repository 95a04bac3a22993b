"""Taking one space through the steps, a page at a time, while it goes on serving.

Each page is an ordinary change, so it cannot undo a forget or an erase. The place that was reached is in the
head, and is committed with the page.
"""

from __future__ import annotations

from functools import partial
from itertools import count, islice
from typing import Any

from memcroft.engine.migrations.steps import OF_SPACES, Step
from memcroft.runtime import deadline
from memcroft.storage import keys
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.reads import Head, SpaceStore
from memcroft.table.port import Item, Key
from memcroft.table.schema import FORMAT_VERSION

_PAGE = 100
# Pages that change nothing are not committed, but for one in so many.
_UNSAVED_PAGES = 50

# The index of a step, the last sort key that it has seen, and what it carries from one item to the next.
Place = dict[str, Any]


def migrate(store: SpaceStore) -> bool:
    """Go on from where the last try stopped. False if time ran out."""
    place = apply(store, _begin)
    for pages in count(1):
        if place is None:
            break
        stop = deadline.running_out()
        place = apply(store, partial(_page, place, save=stop or pages % _UNSAVED_PAGES == 0))
        if stop:
            break
    return place is None


def progress(head: Head) -> str | None:
    if head.migrated or head.awaits_migration:
        return None
    steps, index = _steps(head), head.migration["step"]
    return f"step {index + 1} of {len(steps)}, {steps[index].apply.__name__.replace('_', ' ')}"


def _steps(head: Head) -> list[Step]:
    return [step for step in OF_SPACES if step.format > head.format]


def _begin(change: Change) -> Place | None:
    """The first commit adds the job, and stops any process of an earlier release that is still running."""
    change.migrate()
    if change.head.awaits_migration:
        change.advance()
    return None if change.head.migrated else {"step": 0}


def _page(reached: Place, change: Change, *, save: bool) -> Place | None:
    if change.head.migrated:
        return None
    change.migrate()
    place = max(reached, change.head.migration, key=lambda one: (one["step"], one.get("after", "")))
    change.head.migration, steps = place, _steps(change.head)
    step = steps[place["step"]]
    prefix = step.over(change.partition)

    def visit(item: Item) -> None:
        notes = dict(change.head.migration.get("notes", {}))
        step.apply(change, item, notes)
        change.head.migration = {"step": place["step"], "after": item["sk"], "notes": notes}

    items = change.after(Key(prefix.pk, place.get("after", prefix.sk)), prefix, page=_PAGE)
    if len(change.take(islice(items, _PAGE), visit)) < _PAGE and not change.full:
        change.head.migration = {"step": place["step"] + 1}
    if change.head.migration["step"] == len(steps):
        change.head.format, change.head.migration, change.head.owner_lists = FORMAT_VERSION, {}, None
        change.delete(keys.job(change.store.space, "migrate", "space"))
        return None
    if save:
        change.advance()
    return change.head.migration
