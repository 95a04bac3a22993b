"""The escapes that a text gains on its way through JSON, `repr` or HTML, undone and done again."""

from __future__ import annotations

import html
import json
import re
from collections.abc import Callable, Iterator
from functools import partial

_ESCAPE = re.compile(r"\\(?:(u[0-9a-fA-F]{4}|x[0-9a-f]{2}|U000[0-9a-f]{5})|(.))")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_DEEPEST = 4

JSON = "2"
# By a digit, which is stored.
_WRITERS: dict[str, Callable[[str], str]] = {
    JSON: lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    "3": lambda text: json.dumps(text)[1:-1],
    "4": lambda text: repr(f'"{text}')[2:-1],
    "5": lambda text: repr(f"'{text}")[2:-1],
    "6": html.escape,
    "7": partial(html.escape, quote=False),
}


def escaped(text: str, digits: str) -> str:
    for digit in digits:
        text = _WRITERS[digit](text)
    return text


def readings(text: str) -> Iterator[tuple[str, str]]:
    """The text and all that it may have been before it was escaped, each with the digits that lead back."""
    level = {text: ""}
    for _ in range(_DEEPEST + 1):
        yield from level.items()
        level = {plain: digit + later for one, later in level.items() for plain, digit in _undone(one)}


def _undone(text: str) -> Iterator[tuple[str, str]]:
    halves = _ESCAPE.sub(lambda m: chr(int(m[1][1:], 16)) if m[1] else _CONTROLS.get(m[2], m[2]), text)
    unslashed = halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    for plain, digits in ((unslashed, "2345"), (html.unescape(text), "67")):
        if plain != text:
            # Another language's JSON may spell the same text in a way that none of these does.
            yield plain, next((digit for digit in digits if escaped(plain, digit) == text), digits[0])
