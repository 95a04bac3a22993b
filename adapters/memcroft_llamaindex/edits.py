"""Tells a history that was edited, regenerated or rewound from one that was only trimmed or summarised."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from memcroft_agents.entries import Entry
from memcroft_llamaindex.messages import identity, is_talk

# A new first message is an edit, and not a new conversation, if so many stored ones still follow it.
_AFTER_AN_EDITED_OPENING = 3


def replaced(old: list[Entry], new: list[Entry], originals: Mapping[Entry, Entry]) -> list[Entry]:
    """The stored messages whose place the new history gives to others. In doubt there are none."""
    talk, new_talk = list(filter(is_talk, old)), list(filter(is_talk, new))
    before, after = [identity(originals.get(one, one)) for one in talk], list(map(identity, new_talk))
    if not (parting := _parting(before, after)) or parting[0] == len(before):
        return []
    end, size = parting
    old_rest, new_rest = before[end:], after[size:]
    if new_rest and (new_talk[size].role != talk[end].role or new_rest[0] in before[end:]):
        return []
    if not size or set(new_rest) & set(old_rest):
        # The old history goes on in the new one, so at most this one message was changed.
        shared = min(len(old_rest), len(new_rest))
        is_enough = shared > (1 if size else _AFTER_AN_EDITED_OPENING)
        return [talk[end]] if is_enough and old_rest[1:shared] == new_rest[1:shared] else []
    if size == 1 and any(entry.role == "user" for entry in talk[end:]):
        # One message that was also said long ago may be all that the caller sends.
        return []
    return old[old.index(talk[end - 1]) + 1 :]


def _parting(before: list[Hashable], after: list[Hashable]) -> tuple[int, int] | None:
    """Where each history is when they part, or None if the new one's opening fits in several places."""
    starts, size = list(range(len(before))), 0
    while size < len(after):
        fitting = [start for start in starts if before[start + size : start + size + 1] == [after[size]]]
        if not fitting:
            break
        starts, size = fitting, size + 1
    if not size:
        return (0, 0) if after else None
    return (starts[0] + size, size) if len(starts) == 1 else None
