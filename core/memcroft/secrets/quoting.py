"""Finding the memories that Memcroft's own tools have quoted in a text.

A tool gives each as `- [DATE | user ...] TEXT (id: ID)`, or as a line of JSON.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable

from memcroft.secrets.walking import Editor, Place

_LABEL = re.compile(
    r"- \[\d{4}-\d\d-\d\d[^\]|\n]{0,40} \| (?:[^\]|\n]{1,60} \()?"
    r"(?:user|assistant|note by the user|note|fact)\)?"
    r"(?: \| [^\]\n]{0,1200})?\] "
)
# A framework may have put the result into a string of its own, with the line breaks escaped.
_END = re.compile(r" \(id: ((?:[^\n(]|\((?!id: )){1,513}?)\)(?=$|\\+n|\\*['\"<\r])", re.MULTILINE)
_LONGEST_LINE = 1600
_JSON_LINE = re.compile(
    r'^\{"id": "(?:[^"\\\n]|\\.)+", "kind": "(?:turn|note|fact)", "at": "[\d-]{10}", "scope": .*\}$',
    re.MULTILINE,
)
# The start of such a line inside another string, such as a result's `repr`. Group 1 is its quote mark.
_WRAPPED_JSON = re.compile(
    r'(?<=[^\n])\{(\\{0,7}")id\1: \1([^\n]{1,513}?)\1, '
    r"\1kind\1: \1(?:turn|note|fact)\1, \1at\1: \1[\d-]{10}\1, "
)


class Requoter(Editor):
    """Puts `replacement(id, text)` in place of each quoted text."""

    def __init__(self, replacement: Callable[[str, str], str]) -> None:
        self._replacement = replacement

    def takes_whole(self, text: str) -> bool:
        return _JSON_LINE.match(text) is not None

    def text(self, text: str, place: Place) -> str:
        pieces, reached, searched = [], 0, 0
        for end in _END.finditer(text):
            earliest = max(searched, end.start() - _LONGEST_LINE)
            line = max(earliest, text.rfind("\n", earliest, end.start()))
            if label := _LABEL.search(text, line, end.start()):
                pieces += [
                    text[reached : label.end()],
                    self._replacement(end[1], text[label.end() : end.start()]),
                ]
                reached = end.start()
            searched = end.end()
        return self._wrapped_lines(_JSON_LINE.sub(self._json_line, "".join([*pieces, text[reached:]])))

    def _wrapped_lines(self, text: str) -> str:
        starts = list(_WRAPPED_JSON.finditer(text))
        pieces, reached = [], 0
        for start, limit in zip(starts, [*(one.start() for one in starts[1:]), len(text)], strict=False):
            mark = start[1]
            opening = f", {mark}text{mark}: {mark}"
            if (first := text.find(opening, start.end(), limit)) < 0:
                continue
            first += len(opening)
            # A mark within the text has more backslashes before it, as has the end of a text like C:\.
            end = re.compile(rf"(?<!\\){re.escape(mark)}\}}").search(text, first, limit)
            last = end.start() if end else text.rfind(mark + "}", first, limit)
            if last >= 0:
                pieces += [text[reached:first], self._replacement(start[2], text[first:last])]
                reached = last
        return "".join([*pieces, text[reached:]])

    def _json_line(self, line: re.Match[str]) -> str:
        try:
            listed = json.loads(line[0])
        except (ValueError, RecursionError):
            return line[0]
        if not isinstance(listed.get("text"), str):
            return line[0]
        return json.dumps(
            {**listed, "text": self._replacement(listed["id"], listed["text"])}, ensure_ascii=False
        )
