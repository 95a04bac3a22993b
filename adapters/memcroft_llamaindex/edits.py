"""Tells a history that was edited, regenerated or rewound from one that was only trimmed or summarised."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from memcroft_agents.entries import Entry
from memcroft_llamaindex import marks
from memcroft_llamaindex.messages import identity, is_own, is_talk

# A new first message is an edit, and not a new conversation, if so many stored ones still follow it.
_AFTER_AN_EDITED_OPENING = 3


def replaced(
    old: list[Entry], new: list[Entry], originals: Mapping[Entry, Entry], hidden: Sequence[Entry] = ()
) -> list[Entry]:
    """The stored messages whose place the new history gives to others. In doubt there are none.

    `hidden` is the rest of the session, which may hold another conversation that opens with the same words.
    """
    # What another surface added to the session was never in the application's history.
    return list(filter(is_own, _displaced(old, new, originals, hidden)))


def _displaced(
    old: list[Entry], new: list[Entry], originals: Mapping[Entry, Entry], hidden: Sequence[Entry]
) -> list[Entry]:
    talk, new_talk = list(filter(is_talk, old)), list(filter(is_talk, new))
    before, after = [identity(originals.get(one, one)) for one in talk], list(map(identity, new_talk))
    if not (parting := _parting(before, after)) or parting[0] == len(before):
        return []
    end, size = parting
    others = [identity(one) for one in hidden if is_talk(one)]
    if size and _parting([*before, None, *others], after) != parting:
        return []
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
    if talk[end].role == "user" and not marks.is_given(talk[end]) and all(map(marks.is_given, talk[:end])):
        # An application may begin every conversation with the same examples.
        return []
    return old[old.index(talk[end - 1]) + 1 :]


def deleted(transcript: list[Entry], new: list[Entry], originals: Mapping[Entry, Entry]) -> set[Entry]:
    """The new messages that fill a gap in the transcript's numbers, and so were stored and forgotten."""
    talk, new_talk = [one for one in marks.shown(transcript) if is_talk(one)], list(filter(is_talk, new))
    after, seqs = list(map(identity, new_talk)), {entry.seq for entry in transcript}
    opening = next((one for one in transcript if one.metadata or not marks.is_system(one)), None)
    found, place, low = set(), 0, 0
    for entry in talk:
        wanted, high = identity(originals.get(entry, entry)), entry.seq or 0
        gap = sum(seq not in seqs for seq in range(low + 1, high))
        if wanted not in (candidates := after[place : place + gap + 1]):
            if place:
                break
        else:
            filling = new_talk[place : place + candidates.index(wanted)]
            # One message before all that is stored may be a summary.
            if place or (entry is opening and len(filling) > 1):
                found.update(filling)
            place += len(filling) + 1
        low = high
    return found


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
