"""Keeping a change that a person has confirmed to the memories that they were shown."""

from __future__ import annotations

from memcroft.errors import ConflictError
from memcroft.storage.change import Change
from memcroft.storage.record import Record

_CHANGED = "The memories have changed since they were shown. Read them again, then retry."


def check_losses(change: Change) -> None:
    """Refuse a change that deletes or supersedes a memory which was not shown as it now is."""
    if (shown := change.store.shown) is None:
        return
    for before, after in change.before_and_after(change.partition.memories()):
        old = Record.of(before)
        is_lost = after is None or (Record.of(after).superseded_by and not old.superseded_by)
        if is_lost and shown.get(old.id) != old.version and _counts(change, old):
            raise ConflictError(_CHANGED)


def check_present(change: Change) -> None:
    """Refuse a change that could bring back what someone has deleted since it was shown."""
    shown = change.store.shown or {}
    if len(change.records(shown)) < len(shown):
        raise ConflictError(_CHANGED)


def _counts(change: Change, record: Record) -> bool:
    """A summary is written again by itself, and nobody is shown what has expired or is hidden from them."""
    is_hidden = record.kind == "action" or (record.private and record.owner != change.store.name)
    return not (
        record.kind == "summary" or record.expired(change.now) or (change.store.end_user and is_hidden)
    )
