"""What this process has saved from a user's own `Memory`, which still holds a turn after it is forgotten.

Without this, the next flush or `save` would miss that turn in the store, and bring it back.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry, as_given
from memcroft_agents.state import Lru, lock
from memcroft_llamaindex import marks

Words = tuple[str, int]

_SESSIONS = 1000
_MESSAGES = 500


@dataclass
class SavedMessage:
    words: Words
    at: datetime
    archived: bool
    # None if the store did not show it.
    seq: int | None = None


_sessions: Lru[tuple[str, ...], deque[SavedMessage]] = Lru(_SESSIONS)


def words(entry: Entry) -> Words:
    return entry.role, hash(entry.text.strip())


def stored(entries: list[Entry], new: list[Entry]) -> list[SavedMessage]:
    spoken = as_given([one for one in entries if one.indexed], new)
    return [SavedMessage(words(one), one.at, marks.is_archived(one), one.seq) for one in spoken]


def with_forgotten(conversation: Conversation, found: list[SavedMessage]) -> list[SavedMessage]:
    """`found` as it was saved: with what has gone since, and with the first words of what was corrected."""
    merged, by_event = list(found), {(one.words[0], one.at): one for one in found}
    with lock:
        for own in _of(conversation):
            if same := by_event.get((own.words[0], own.at)):
                same.words = own.words
            else:
                merged.insert(next((n for n, one in enumerate(merged) if one.at > own.at), len(merged)), own)
    return merged


def note(conversation: Conversation, entries: Iterable[Entry]) -> None:
    with lock:
        _of(conversation).extend(
            SavedMessage(words(one), one.at, marks.is_archived(one)) for one in entries if one.seq is not None
        )


def note_flushed(conversation: Conversation, through: datetime) -> None:
    with lock:
        for own in _of(conversation):
            own.archived = own.archived or own.at <= through


def _of(conversation: Conversation) -> deque[SavedMessage]:
    key = (conversation.binding.handle, conversation.binding.user_id, conversation.session)
    return _sessions.put(key, _sessions.entries.get(key, deque(maxlen=_MESSAGES)))
