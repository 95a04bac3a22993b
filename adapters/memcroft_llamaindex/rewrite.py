"""Makes a given chat history the window, with each thing that was said stored exactly once."""

from __future__ import annotations

from dataclasses import replace
from difflib import SequenceMatcher
from itertools import takewhile

from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry
from memcroft_agents.writes import Append, Archive, Remove, moving, parted_replies
from memcroft_llamaindex import edits, marks, saved
from memcroft_llamaindex.messages import identity, is_talk
from memcroft_llamaindex.originals import originals

Step = Append | Remove | Archive


def plan(conversation: Conversation, transcript: list[Entry], given: list[Entry]) -> list[Step]:
    """What the new history replaces is forgotten. What it only leaves out stays in long-term memory."""
    history = marks.shown(transcript)
    changed = originals(history, given)
    deleted = edits.deleted(transcript, given, changed)
    left = [entry for entry in given if entry not in deleted]
    kept = {left[place] for place in _pairs(history, left, changed)}
    given = saved.without_forgotten(conversation, transcript, given, kept, deleted)
    is_nested = any(entry.carries_on for entry in given)
    in_history = set(history)
    hidden = [entry for entry in transcript if entry not in in_history]
    going = [] if is_nested else edits.replaced(history, given, changed, hidden)
    saved.note_replaced(conversation, going)
    # The actions of a replaced question stay, since they were done anyway.
    steps = [
        Remove(going, keep_replies=True),
        *_steps([entry for entry in history if entry not in going], given, changed),
    ]
    saved.note(conversation, (entry for step in steps if isinstance(step, Append) for entry in step.entries))
    return [step for step in steps if isinstance(step, Archive) or step.entries]


def _steps(history: list[Entry], given: list[Entry], changed: dict[Entry, Entry]) -> list[Step]:
    prompts, old_prompts = (list(takewhile(marks.is_system, entries)) for entries in (given, history))
    talk, old_talk = given[len(prompts) :], history[len(old_prompts) :]
    stored_forms = {original: stored for stored, original in changed.items()}
    prompts = [stored_forms[prompt].marked() if prompt in stored_forms else prompt for prompt in prompts]
    pairs = _pairs(old_talk, talk, changed)
    steps = _in_place(old_talk, talk, pairs)
    if steps is None:
        moved = [_moved(pairs[n], new, changed) if n in pairs else new for n, new in enumerate(talk)]
        opening = [marks.reset()] if history else []
        replies = parted_replies(pairs.values(), old_talk)
        entries = [*(replace(one.marked(), said=one.text) for one in replies), *opening, *prompts, *moved]
        return [*moving(entries, [*pairs.values(), *replies], new_window=bool(history))]
    slid = any(isinstance(step, Archive) for step in steps)
    if slid or [identity(p) for p in prompts] != [identity(p) for p in old_prompts if not p.archived]:
        steps += [Remove(old_prompts), Append([marks.pinned(prompt) for prompt in prompts])]
    return steps


def _moved(old: Entry, new: Entry, changed: dict[Entry, Entry]) -> Entry:
    """What the store changed stays changed, and what was kept out of recall stays out."""
    if old in changed or new.indexed != old.indexed:
        return replace(old.marked(), said=old.text)
    return replace(new, at=old.at, metadata=new.metadata if marks.is_given(old) else {})


def _pairs(old: list[Entry], new: list[Entry], changed: dict[Entry, Entry]) -> dict[int, Entry]:
    """For each place in the new history, the stored message that it repeats."""
    before, after = [identity(changed.get(entry, entry)) for entry in old], [identity(entry) for entry in new]
    if before == after[: len(before)]:
        return dict(enumerate(old))
    # An application's own history tends to lack the tool traffic.
    spoken = [n for n, entry in enumerate(old) if is_talk(entry)]
    if [before[n] for n in spoken] == after[: len(spoken)]:
        return {place: old[n] for place, n in enumerate(spoken)}
    runs = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    return {run.b + n: old[run.a + n] for run in runs for n in range(run.size)}


def _in_place(old: list[Entry], new: list[Entry], pairs: dict[int, Entry]) -> list[Step] | None:
    """The steps, if the new history goes on from the end of the old one."""
    if not pairs or max(pairs) >= len(pairs) or marks.is_archived(old[-1]):
        return None
    start, kept = old.index(pairs[0]), set(pairs.values())
    left_out = [entry for entry in old[start:] if entry not in kept]
    if any(map(is_talk, left_out)):
        return None
    steps: list[Step] = [Remove(left_out)]
    if start:
        through = old[start - 1].seq or 0
        steps += [Archive(through), Append([marks.reset(through=through)])]
    return [*steps, Append(new[len(pairs) :])]
