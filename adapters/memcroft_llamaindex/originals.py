"""Knows a stored message by what it was when it was given, since the store may have changed its words.

`redact`, `before_save`, `update` and the removal of a card number all do, while the application keeps its own
copy. Storing that again would undo them.
"""

from __future__ import annotations

import re
from difflib import SequenceMatcher

from memcroft_agents.entries import Entry
from memcroft_llamaindex.messages import gist, stored_tag, tag

_REDACTED = re.compile(r"\[redacted[^\]]*\](?: ending \d+)?")


def originals(stored: list[Entry], given: list[Entry]) -> dict[Entry, Entry]:
    """For each stored message that differs from a given one only by such a change, that one."""
    gists = {entry: gist(entry) for entry in (*stored, *given)}
    in_store, in_given = {gists[entry] for entry in stored}, {gists[entry] for entry in given}
    by_tag: dict[int | None, list[Entry]] = {}
    for entry in given:
        if gists[entry] not in in_store:
            by_tag.setdefault(stored_tag(entry), []).append(entry)
    found = {}
    # Several may have one tag, and are paired from the end.
    for entry in reversed(stored) if by_tag else ():
        if (
            gists[entry] not in in_given
            and (same := by_tag.get(stored_tag(entry) or 0))
            and _is_changed(entry)
        ):
            found[entry] = same.pop() if len(same) > 1 else same[0]
    untagged = [entry for entry in stored if gists[entry] not in in_given and stored_tag(entry) is None]
    if by_tag and untagged:
        before, after = (
            [gists[found.get(entry, entry)] for entry in stored],
            [gists[entry] for entry in given],
        )
        found.update(_by_place(stored, given, SequenceMatcher(None, before, after, autojunk=False)))
    return found


def _is_changed(entry: Entry) -> bool:
    """A message that the store holds as it was given differs from another because the user changed it."""
    return entry.edited or tag(entry) != stored_tag(entry) or _REDACTED.search(gist(entry)[-1]) is not None


def _by_place(
    stored: list[Entry], given: list[Entry], matcher: SequenceMatcher[tuple[str, ...]]
) -> dict[Entry, Entry]:
    """For those with no tag, such as an earlier release stored: each must stand where the given one does."""
    found, blocks = {}, matcher.get_opcodes()
    for kind, start, end, new_start, new_end in blocks:
        old, new = stored[start:end], given[new_start:new_end]
        if not start and len(blocks) > 1:
            old, new = old[::-1], new[::-1]
        for one, other in zip(old, new, strict=False) if kind == "replace" else ():
            is_placed = one.edited and len(given) > 1
            if one.role == other.role and stored_tag(one) is None and (is_placed or _fits(one, other)):
                found[one] = other
    return found


def _fits(stored: Entry, given: Entry) -> bool:
    first, *rest = _REDACTED.split(gist(stored)[-1])
    text = gist(given)[-1]
    if not rest:
        return text == first
    place = len(first)
    for part in rest:
        if (place := text.find(part, place)) < 0:
            return False
        place += len(part)
    return text.startswith(first) and text.endswith(rest[-1])
