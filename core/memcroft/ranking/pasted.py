"""Recognising recalled context that an application has put into a message."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from memcroft.ranking.rendering import HEADING, INCOMPLETE, NOTHING_FOUND, NOTHING_KNOWN

_SENTENCES = re.compile(
    rf"(?:{'|'.join(map(re.escape, (HEADING, NOTHING_KNOWN, NOTHING_FOUND, INCOMPLETE)))})\s*"
)
_LINE = re.compile(
    r"[ \t>]*(?:- )?\[(?P<day>\d{4}-\d\d-\d\d) \| (?:[^\]|\n]{1,60} \()?"
    r"(?P<who>user|assistant|note|fact)(?: by the user)?\)?(?P<fields>(?: \| [^\]\n]{1,1200})?)"
    r"\] (?P<text>.*)"
)
# What a line has only if it was cut, came from another space, or came through a tool.
_OURS = re.compile(r" \| space |\] …|…$|\(id: .*\)$")


class Quote(NamedTuple):
    """A line in the form that recall gives, with no heading above it. A person may have typed it."""

    day: str
    kind: str
    text: str


def without_recalled(text: str, is_stored: Callable[[Quote], bool] = lambda quote: True) -> str:
    """If it were indexed, recall would find copies of the last one, and a forget would miss them."""
    kept, under_heading = [], False
    for line in text.split("\n"):
        rest = _SENTENCES.sub("", line)
        under_heading |= HEADING in line
        found = _LINE.fullmatch(rest.rstrip())
        if found and (under_heading or _OURS.search(found[0]) or _is_quote(found, is_stored)):
            continue
        under_heading &= HEADING in line or not rest.strip()
        if rest or not line:
            kept.append(rest)
    rest = "\n".join(kept)
    # One of our sentences is no memory, so by itself it can be the user's own.
    return text if rest == text or _SENTENCES.fullmatch(text) else rest.strip()


def _is_quote(line: re.Match[str], is_stored: Callable[[Quote], bool]) -> bool:
    is_turn = line["who"] in ("user", "assistant")
    if is_turn and " | session " not in line["fields"]:
        return False
    return is_stored(Quote(line["day"], "turn" if is_turn else line["who"], line["text"]))
