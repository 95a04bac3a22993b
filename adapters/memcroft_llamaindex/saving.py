"""Saves turns that some other way may have saved already.

Such turns carry no id, so they are known by their place: equal words elsewhere are another event.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from llama_index.core.base.llms.types import ChatMessage

from memcroft_agents import profile
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry
from memcroft_agents.writes import Append, Archive, taking_back
from memcroft_llamaindex import edits, marks, saved
from memcroft_llamaindex.messages import is_answer, is_stored, is_talk, words_entry
from memcroft_llamaindex.originals import originals
from memcroft_llamaindex.saved import SavedMessage, Words, words

# Room for the tool traffic that a chat store keeps between a question and its answer.
_SLACK = 100


async def save_latest(
    conversation: Conversation, messages: Sequence[ChatMessage], *, whole: bool = False
) -> None:
    """Save the end of a conversation, less what the session already ends with.

    A `whole` history also loses what was saved and then forgotten. A single exchange may be said again.
    """
    if any(map(is_answer, messages[-1:])):
        profile.end_turn(conversation.binding, conversation.session)
    # This comes first, since `_spoken` ends each question's wait.
    tail = (
        await forget_replaced(conversation, messages)
        if whole and any(not is_stored(one, conversation.binding) for one in messages)
        else None
    )
    if not (new := _spoken(conversation, messages)):
        return
    if tail is None:
        tail = await conversation.tail(len(messages) + _SLACK)
    changed = originals(list(filter(is_talk, tail)), new)
    stored, deleted = saved.stored(tail, changed), set()
    if whole:
        stored, gaps = saved.with_forgotten(conversation, stored), edits.deleted(tail, new, changed)
        deleted = {entry for exchange in _exchanges(new) if gaps & set(exchange) for entry in exchange}
    in_window = [one for one in stored if not one.archived]
    new = min((_after_overlap(stored, new), _after_overlap(in_window, new)), key=len)
    new = [entry for entry in new if entry not in deleted]
    await conversation.write(*([Append(new)] if new else []), last=True)
    if new:
        saved.note(conversation, new)
    # A question that is saved in the middle of its run must not renew that run's briefing.
    if new and not (whole and new[-1].role == "user"):
        conversation.binding.edited()


async def forget_replaced(conversation: Conversation, history: Sequence[ChatMessage]) -> list[Entry]:
    """Forget what a `Memory` has edited, regenerated or rewound. Returns the rest of the session's end."""
    given = [entry for entry in map(words_entry, history) if entry.indexed]
    tail = await conversation.tail(len(history) + _SLACK)
    talk = list(filter(is_talk, tail))
    going = edits.replaced(talk, given, originals(talk, given))
    if any(entry.role == "user" for entry in going) and saved.is_waiting(conversation.binding, given[0].said):
        # The opening was asked anew, so this is another conversation that begins with the same words.
        return tail
    if going:
        await conversation.write(taking_back(going, tail))
        saved.note_replaced(conversation, going)
    return [entry for entry in tail if entry not in going]


async def save_flushed(conversations: Sequence[Conversation], messages: Sequence[ChatMessage]) -> None:
    """Save to the first conversation what leaves a `Memory`'s window, less what any of them holds.

    A saved turn is archived when its flush comes, so that it cannot stand in for a later one.
    """
    new = _spoken(conversations[0], messages)
    for conversation in conversations:
        waiting = await _waiting(conversation, new) if new else []
        before, claimed, place = [one.words for one in waiting], set(), 0
        for exchange in _exchanges(new):
            run = [words(entry) for entry in exchange]
            # The profile's tool saves a question before it has an answer.
            run = run[:1] if before[place:] == run[:1] else run
            if (start := _find(run, before, place)) is not None:
                place = start + len(run)
                claimed.update(exchange[: len(run)])
        if place:
            saved.note_flushed(conversation, waiting[place - 1].at)
        if through := max((one.seq or 0 for one in waiting[:place]), default=0):
            await conversation.write(Archive(through))
        new = [entry for entry in new if entry not in claimed]
    if new:
        new = [marks.archived(entry) for entry in new]
        await conversations[0].write(Append(new), last=True)
        saved.note(conversations[0], new)


async def _waiting(conversation: Conversation, new: list[Entry]) -> list[SavedMessage]:
    window = list(filter(is_talk, marks.active(await conversation.window())))
    active = saved.stored(window, originals(window, new))
    return [one for one in saved.with_forgotten(conversation, active) if not one.archived]


def _spoken(conversation: Conversation, messages: Sequence[ChatMessage]) -> list[Entry]:
    unsaved = (message for message in messages if not is_stored(message, conversation.binding))
    entries = saved.dated(conversation.binding, [one for one in map(words_entry, unsaved) if one.indexed])
    # A saved message is found again by its time, which a coarse clock would give to several.
    for before, entry in pairwise(entries):
        entry.at = max(entry.at, before.at + timedelta(microseconds=1))
    return entries


def _after_overlap(stored: list[SavedMessage], new: list[Entry]) -> list[Entry]:
    before, after = [one.words for one in stored], [words(entry) for entry in new]
    for size in range(min(len(before), len(after)), 0, -1):
        if before[-size:] == after[:size]:
            return new[size:]
    if len(exchanges := _exchanges(new)) == 1:
        return new
    # A whole history, of which single exchanges were saved.
    recent = before[-len(new) :]
    unsaved = (one for one in exchanges if _find([words(entry) for entry in one], recent, 0) is None)
    return [entry for exchange in unsaved for entry in exchange]


def _exchanges(entries: list[Entry]) -> list[list[Entry]]:
    groups: list[list[Entry]] = []
    for entry in entries:
        if entry.role == "user" or not groups:
            groups.append([])
        groups[-1].append(entry)
    return groups


def _find(run: list[Words], within: list[Words], start: int) -> int | None:
    return next((n for n in range(start, len(within)) if within[n : n + len(run)] == run), None)
