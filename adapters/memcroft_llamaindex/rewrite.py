"""Makes a given chat history the window, with each thing that was said stored exactly once."""

from __future__ import annotations

from dataclasses import replace
from difflib import SequenceMatcher
from itertools import takewhile

from memcroft_agents.entries import Entry, as_given
from memcroft_agents.writes import Append, Archive, Remove
from memcroft_llamaindex import marks
from memcroft_llamaindex.messages import identity, is_talk

Step = Append | Remove | Archive


def plan(transcript: list[Entry], given: list[Entry]) -> list[Step]:
    """What the new history leaves out stays in long-term memory."""
    history = marks.shown(transcript)
    prompts, old_prompts = (list(takewhile(marks.is_system, entries)) for entries in (given, history))
    talk, old_talk = given[len(prompts) :], history[len(old_prompts) :]
    pairs = _pairs(old_talk, talk)
    steps = _in_place(old_talk, talk, pairs)
    if steps is None:
        # A copy of a turn would outlive the forgetting of its original, so the original goes.
        moved = [_moved(pairs[n], new) if n in pairs else new for n, new in enumerate(talk)]
        opening = [marks.reset()] if history else []
        return [Append([*opening, *prompts, *moved], new_window=bool(history)), Remove(list(pairs.values()))]
    slid = any(isinstance(step, Archive) for step in steps)
    if slid or [identity(p) for p in prompts] != [identity(p) for p in old_prompts if not p.archived]:
        steps += [Remove(old_prompts), Append([marks.pinned(prompt) for prompt in prompts])]
    return [step for step in steps if isinstance(step, Archive) or step.entries]


def _moved(old: Entry, new: Entry) -> Entry:
    """What another surface kept out of recall stays out."""
    return old.marked() if new.indexed and not old.indexed else replace(new, at=old.at)


def _pairs(old: list[Entry], new: list[Entry]) -> dict[int, Entry]:
    """For each place in the new history, the stored message that it repeats."""
    before, after = [identity(entry) for entry in as_given(old, new)], [identity(entry) for entry in new]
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
