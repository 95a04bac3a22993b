"""Finding rendered lines again, in a text that a caller has passed back. Nothing else knows their shape."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from memcroft.prompt.lines import (
    DONE,
    INCOMPLETE,
    LAST,
    LAST_OR_ONGOING,
    NOTHING_FOUND,
    NOTHING_KNOWN,
    PART_OF_PROFILE,
    PROFILE,
    RECALLED,
    tag_of,
)

MAY_QUOTE = re.compile(rb' \[m\d{6}|"kind\\+": ')

_LABEL = re.compile(r"(?:- )?\[\d{4}-\d\d-\d\d \| ([^\[\]\n]+)\] ")
_SPACE = re.compile(r"[^|]+\| space ([^|]+?)(?: \||$)")
_END = re.compile(
    r" \[m([0-9]{6,7})\](?: \(id: [\w-]{1,512}\))?"
    # Release 1.1 stored a placeholder with only the memory's id after it.
    r"|(?<=no longer shown\]) \(id: ([^\n]{1,513}?)\)(?=$|\\+n|\\*['\"<\r])",
    re.MULTILINE,
)
# The MCP server lists a memory as a line of JSON. Group 1 is its quote mark, which may be escaped.
_JSON = re.compile(
    r'\{(\\{0,7}")id\1: \1((?:(?!\1id\1).){1,513}?)\1, '
    r"\1kind\1: \1(?:turn|note|fact|action|summary)\1, \1at\1: \1[\d-]{10}\1, \1scope"
)
# Conversations that a framework kept from an earlier release have a shorter heading.
_HEADING = rf"{re.escape(RECALLED.partition(';')[0])}[\w ;]{{0,100}}\):"
_SECTIONS = (PROFILE, PART_OF_PROFILE, LAST, LAST_OR_ONGOING, *DONE.values())
_OTHERS = "|".join(map(re.escape, (*_SECTIONS, NOTHING_KNOWN, NOTHING_FOUND, INCOMPLETE)))
_SENTENCE = rf"(?:{_HEADING}|{_OTHERS})\s*"
_TODAY = r"Today is \w+day, [\d-]{10}\.(?=\s*.{0,100}\(quoted records)"
_SPEAKER = r"(?:[^\]|\n]{1,60} \()?(?:user|assistant|note|fact|action|summary)\b"
_UNDER_HEADING = rf"{_HEADING}(?:\s*\n[ \t>]*- \[[\d-]{{10}} \| {_SPEAKER}.*)*"


class Quote(NamedTuple):
    """Where a memory's text stands, as it was rendered or with any escapes that were added since."""

    start: int
    end: int
    tag: int
    space: str | None = None
    # Where the whole line stands, unless it is JSON.
    line: tuple[int, int] | None = None


def quotes_in(text: str) -> Iterator[Quote]:
    """In order. A memory's own text may hold what looks like another, which then is part of it."""
    reached = 0
    for quote in sorted([*_lines(text), *_json_lines(text)], key=lambda quote: quote.start):
        if quote.start >= reached:
            yield quote
            reached = quote.end


def without_recalled(text: str) -> str:
    """If it were indexed, recall would find copies of the last one, and a forget would miss them."""
    lines = [quote.line for quote in quotes_in(text) if quote.line]
    edges = [0, *(edge for line in lines for edge in line), len(text)]
    rest = "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    # A line that was cut short has lost its tag.
    rest = re.sub(_SENTENCE, "", re.sub(_UNDER_HEADING, "", re.sub(_TODAY, "", rest)))
    # One of our sentences is no memory, so by itself it can be the user's own.
    if rest == text or re.fullmatch(_SENTENCE, text):
        return text
    return re.sub(r"(?m)(?:^[ \t>]*\n)+", "\n", rest + "\n").strip()


def _lines(text: str) -> Iterator[Quote]:
    reached = 0
    for end in _END.finditer(text):
        start = max(reached, text.rfind("\n", reached, end.start()))
        if label := _LABEL.search(text, start, end.start()):
            tag = int(end[1]) if end[1] else tag_of(end[2])
            space = named[1] if (named := _SPACE.match(label[1])) else None
            yield Quote(label.end(), end.start(), tag, space, (label.start(), end.end()))
        reached = end.end()


def _json_lines(text: str) -> Iterator[Quote]:
    starts = list(_JSON.finditer(text))
    for start, limit in zip(starts, [*(one.start() for one in starts[1:]), len(text)], strict=False):
        mark = start[1]
        opening = f", {mark}text{mark}: {mark}"
        line = text[start.end() : limit].partition("\n")[0]
        before, found, rest = line.partition(opening)
        # A mark within the text has more backslashes before it, as has the end of a text like C:\.
        end = re.search(rf"(?<!\\){re.escape(mark)}\}}", rest)
        if (length := end.start() if end else rest.rfind(mark + "}")) >= 0:
            first = start.end() + len(before + found)
            yield Quote(first, first + length, tag_of(start[2]))
