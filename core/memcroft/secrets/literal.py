"""Replacing one known text, however JSON, Python, a URL or HTML has escaped it."""

from __future__ import annotations

import html
import json
import re
from urllib.parse import quote

from memcroft.secrets.walking import Editor, Place

# A shorter text turns up by chance in ids and times.
_DISTINCTIVE = 8
# As a rendered memory shows them.
_RENDERED = {"<": "‹", ">": "›", " ": "+"}


class Replacer(Editor):
    """Replaces `text`. It leaves the frame of a message alone where the match is by chance."""

    def __init__(self, text: str, replacement: str) -> None:
        self._text, self._replacement = text, replacement
        # Alternatives for each of a row of backslashes would take exponential time to rule out.
        pieces = re.findall(r"\\+|.", text, re.DOTALL)
        self._pattern = re.compile("".join(map(_spellings, pieces)))
        self._is_word = re.fullmatch("[a-z_]+", text) is not None

    def text(self, text: str, place: Place) -> str:
        by_chance = self._is_word or (len(self._text) < _DISTINCTIVE and text != self._text)
        if (place.structural or place.kind == "number") and by_chance:
            return text
        return self._pattern.sub(lambda found: self._replacement, text)

    def is_in(self, value: str) -> bool:
        return self._pattern.search(value) is not None


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    if character.startswith("\\"):
        return rf"(?:\\{{{len(character)},{8 * len(character)}}}|(?i:%5C){{{len(character)}}})"
    units = character.encode("utf-16-be").hex()
    escapes = {json.dumps(character)[1:-1], ascii(character)[1:-1], f"\\{character}"}
    escapes.add("".join(f"\\u{units[start : start + 4]}" for start in range(0, len(units), 4)))
    # Each level of nesting doubles the backslashes.
    nested = {escape.replace("\\", "\\" * times) for escape in escapes for times in (1, 2, 4)}
    nested |= {"\\" * times + character for times in (3, 7)}
    forms = {character, quote(character, safe=""), html.escape(character), *nested}
    forms.add(" " if character.isspace() else character)
    forms.add(_RENDERED.get(character, character))
    return f"(?i:{'|'.join(map(re.escape, sorted(forms, key=lambda form: (-len(form), form))))})"
