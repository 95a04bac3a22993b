"""LlamaIndex's view of a transcript, where a session has only one boundary: that of its active window.

What the boundary cannot say is kept in the messages' metadata.
"""

from __future__ import annotations

from memcroft_agents.entries import Entry
from memcroft_llamaindex.messages import is_readable, is_talk

_PINNED = "llamaindex_pinned"
_ARCHIVED = "llamaindex_archived"
_HIDES = "llamaindex_hides"
_GIVEN = "llamaindex_given"


def pinned(entry: Entry) -> Entry:
    """A copy of a system message that is shown first, wherever it is stored."""
    return entry.marked(**{_PINNED: True})


def archived(entry: Entry) -> Entry:
    """A message that was never in the window."""
    return entry.marked(**{_ARCHIVED: True})


def given(entry: Entry) -> Entry:
    """A message that came in the application's own history, and not from a turn."""
    return entry.marked(**{_GIVEN: True}) if is_talk(entry) else entry


def is_given(entry: Entry) -> bool:
    return _GIVEN in entry.metadata


def reset(*, after: int = 0, through: int | None = None) -> Entry:
    """Takes earlier messages out of the chat history, and leaves them in the transcript and in recall."""
    return Entry("system", "(The conversation was reset.)", metadata={_HIDES: [after, through]})


def is_system(entry: Entry) -> bool:
    return entry.role in ("system", "developer")


def is_archived(entry: Entry) -> bool:
    return entry.archived or _ARCHIVED in entry.metadata


def shown(entries: list[Entry]) -> list[Entry]:
    """The chat history that the entries stand for, in order."""
    kept: list[Entry] = []
    for entry in entries:
        if _HIDES in entry.metadata:
            after, through = entry.metadata[_HIDES]
            kept = [one for one in kept if not _is_hidden(one, after, through)]
        elif _PINNED in entry.metadata:
            kept = [one for one in kept if one.payload != entry.payload]
            kept.insert(
                next((n for n, one in enumerate(kept) if _PINNED not in one.metadata), len(kept)), entry
            )
        elif is_readable(entry):
            kept.append(entry)
    return kept


def active(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in shown(entries) if not is_archived(entry)]


def _is_hidden(entry: Entry, after: int, through: int | None) -> bool:
    if through is not None:
        return is_archived(entry) and (entry.seq or 0) <= through
    return not after or ((entry.seq is None or entry.seq >= after) and _ARCHIVED not in entry.metadata)
