"""What this process has saved of each session. The application still holds a turn after it is forgotten.

Without this, the next flush, `save` or `set` would miss that turn in the store, and bring it back.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from memcroft_agents.binding import Binding
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry, now
from memcroft_agents.state import Lru, lock
from memcroft_llamaindex import marks
from memcroft_llamaindex.messages import is_talk, speaker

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
    # The message before it, if that is known.
    after: Words | None = None


_sessions: Lru[tuple[str, ...], Lru[tuple[str, datetime], SavedMessage]] = Lru(_SESSIONS)
# When each question that is not saved yet was put to the model, and where it stood.
_asked: Lru[tuple[str, str, int], tuple[datetime, int | None]] = Lru(10_000)


def words(entry: Entry) -> Words:
    return entry.role, hash((speaker(entry), entry.text.strip()))


def stored(entries: list[Entry], originals: Mapping[Entry, Entry]) -> list[SavedMessage]:
    return [
        SavedMessage(words(originals.get(one, one)), one.at, marks.is_archived(one), one.seq)
        for one in entries
        if is_talk(one)
    ]


def with_forgotten(conversation: Conversation, found: list[SavedMessage]) -> list[SavedMessage]:
    """`found` as it was saved: with what has gone since, and with the first words of what was corrected."""
    merged, by_event = list(found), {(one.words[0], one.at): one for one in found}
    with lock:
        for event, own in _of(conversation).entries.items():
            if same := by_event.get(event):
                same.words = own.words
            else:
                merged.insert(next((n for n, one in enumerate(merged) if one.at > own.at), len(merged)), own)
    return merged


def without_forgotten(
    conversation: Conversation,
    transcript: list[Entry],
    given: list[Entry],
    kept: Collection[Entry],
    deleted: Collection[Entry],
) -> list[Entry]:
    """`given` less what was saved and has gone since, and the rest of a forgotten question's exchange."""
    there = {(entry.role, entry.at) for entry in (*transcript, *conversation.known())}
    with lock:
        gone = [own for event, own in _of(conversation).entries.items() if event not in there]
    pairs, answered = {(own.after, own.words) for own in gone}, {own.after for own in gone}
    left, previous, is_forgotten_turn = [], None, False
    for entry in given:
        is_gone = False
        if is_talk(entry):
            said = words(entry)
            is_gone = bool({(previous, said), (None, said)} & pairs) or (
                not previous and any(said == own.words for own in gone)
            )
            is_gone = is_gone or entry in deleted
            if entry.role == "user":
                # At the end, a question that had its answer is being asked again.
                is_gone = is_gone and not (entry is given[-1] and said in answered)
                is_forgotten_turn = is_gone and entry not in kept
            previous = said
        if entry in kept or not (is_gone or is_forgotten_turn):
            left.append(entry)
    return left


def note(conversation: Conversation, entries: Iterable[Entry]) -> None:
    with lock:
        known = _of(conversation)
        last = next(reversed(known.entries.values()), None)
        for one in filter(is_talk, entries):
            new = SavedMessage(words(one), one.at, marks.is_archived(one), after=last.words if last else None)
            last = known.entries.get((one.role, one.at)) or known.put((one.role, one.at), new)


def note_replaced(conversation: Conversation, entries: Iterable[Entry]) -> None:
    """The application took these out itself, and may put them back."""
    with lock:
        for one in entries:
            _of(conversation).entries.pop((one.role, one.at), None)


def note_flushed(conversation: Conversation, through: datetime) -> None:
    with lock:
        for own in _of(conversation).entries.values():
            own.archived = own.archived or own.at <= through


def note_asked(binding: Binding, question: str, place: int, *, answered: bool) -> None:
    key = (binding.handle, binding.user_id, hash(question.strip()))
    asked_at, open_at = _asked.entries.get(key, (None, None))
    if asked_at and (answered or open_at == place):
        _asked.put(key, (asked_at, None if answered else place))
    elif not answered:
        _asked.put(key, (now(), place))


def is_waiting(binding: Binding, question: str) -> bool:
    """Whether it has been put to the model, and not saved since."""
    return (binding.handle, binding.user_id, hash(question.strip())) in _asked.entries


def dated(binding: Binding, entries: list[Entry]) -> list[Entry]:
    """A question that is saved after its run was made when the run began."""
    with lock:
        for entry in entries:
            key = (binding.handle, binding.user_id, hash(entry.said.strip()))
            if entry.role == "user" and key in _asked.entries:
                entry.made_at = _asked.entries.pop(key)[0]
    return entries


def _of(conversation: Conversation) -> Lru[tuple[str, datetime], SavedMessage]:
    return _sessions.put(conversation.key, _sessions.entries.get(conversation.key) or Lru(_MESSAGES))
