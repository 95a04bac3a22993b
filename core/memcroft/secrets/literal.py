"""Replacing one known text, however JSON, Python, a URL or HTML has escaped it."""

from __future__ import annotations

import html
import json
import re
from itertools import starmap
from urllib.parse import quote

from memcroft.secrets.walking import Editor, Place

# A shorter text turns up by chance in ids and times.
_DISTINCTIVE = 8
# As a rendered memory shows them.
_RENDERED = {"<": "‹", ">": "›", " ": "+"}
_JSON_VALUE = re.compile(r'"(?:[^"\\]|\\.)*"?|[\w.+-]+')


class Replacer(Editor):
    """Replaces `text`. It leaves the frame of a message alone where the match is by chance."""

    def __init__(self, text: str, replacement: str) -> None:
        self._text, self._replacement = text, replacement
        # Backslashes go with the character after them, whose escapes have more. If two pieces could each
        # match the same one, the ways to share them out would take exponential time to rule out.
        pieces = re.findall(r"(\\*)([^\\]|\Z)", text)
        self._pattern = re.compile("".join(starmap(_piece, pieces)))
        self._is_word = re.fullmatch("[a-z_]+", text) is not None

    def text(self, text: str, place: Place) -> str:
        by_chance = self._is_word or (len(self._text) < _DISTINCTIVE and text != self._text)
        if (place.structural or place.kind == "number") and by_chance:
            return text
        return self._pattern.sub(lambda found: self._replacement, text)

    def spans_values(self, text: str) -> bool:
        if len(self._text) < _DISTINCTIVE or not self.is_in(text):
            return False
        return self.is_in(_JSON_VALUE.sub(lambda found: self._without(found[0]), text))

    def _without(self, value: str) -> str:
        if value.startswith('"'):
            return f'"{self._pattern.sub("", value[1:-1])}"'
        return self._pattern.sub("", value)

    def is_in(self, value: str) -> bool:
        return self._pattern.search(value) is not None


def _piece(backslashes: str, character: str) -> str:
    forms, before = _spellings(character), ""
    if count := len(backslashes):
        before = rf"(?:\\{{{count},{8 * count + 7 * (len(forms) > 1)}}}|(?i:%5C){{{count}}})"
        forms = {form.lstrip("\\") for form in forms}
    either = "|".join(map(re.escape, sorted(forms, key=lambda form: (-len(form), form))))
    return before + (f"(?i:{either})" if len(forms) > 1 else either)


def _spellings(character: str) -> set[str]:
    if not character or (character.isascii() and character.isalnum()):
        return {character}
    units = character.encode("utf-16-be").hex()
    escapes = {json.dumps(character)[1:-1], ascii(character)[1:-1], f"\\{character}"}
    escapes.add("".join(f"\\u{units[start : start + 4]}" for start in range(0, len(units), 4)))
    # Each level of nesting doubles the backslashes.
    nested = {escape.replace("\\", "\\" * times) for escape in escapes for times in (1, 2, 4)}
    nested |= {"\\" * times + character for times in (3, 7)}
    forms = {character, quote(character, safe=""), html.escape(character), *nested}
    forms.add(" " if character.isspace() else character)
    forms.add(_RENDERED.get(character, character))
    return forms
