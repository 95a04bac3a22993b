"""Replacing one known text, however Unicode spells it, and however JSON, Python, a URL or HTML escapes it."""

from __future__ import annotations

import html
import json
import re
from unicodedata import normalize
from urllib.parse import quote

from memcroft.secrets.walking import Editor, Place

# A shorter text turns up by chance in ids and times.
_DISTINCTIVE = 8
# As a rendered memory shows them.
_RENDERED = {"<": "‹", ">": "›", " ": "+"}
_LOOK_ALIKES = ("'’‘ʼ", '"“”', "-‐‑–")
_SPACES = r"[^\S\n\r\t]{1,8}|\r?\n|&nbsp;|%C2%A0|\\{1,4}(?:u00|x)a0"
_INVISIBLE = "[\xad\u200b-\u200f\u2060\ufeff]"
_TO_FULL_WIDTH = 0xFEE0
# Allowing for look-alikes at each character of a longer text takes seconds to compile.
_LOOSE_CHARS = 500
_JSON_VALUE = re.compile(r'"(?:[^"\\]|\\.)*"?|[\w.+-]+')


class Replacer(Editor):
    """Replaces `text`. It leaves the frame of a message alone where the match is by chance."""

    def __init__(self, text: str, replacement: str) -> None:
        self._text, self._replacement = text, replacement
        # Backslashes go with the character after them, whose escapes have more. If two pieces could each
        # match the same one, the ways to share them out would take exponential time to rule out.
        plain = re.sub(r"[^\S\n\r\t]+", " ", re.sub(_INVISIBLE, "", normalize("NFC", text))) or text
        pieces = filter(any, re.findall(r"(\\*)([^\\]|\Z)", plain))
        loose = len(text) <= _LOOSE_CHARS
        spelt = (f"{_INVISIBLE}?" if loose else "").join(
            _piece(slashes, one, loose) for slashes, one in pieces
        )
        self._pattern = re.compile(f"{re.escape(text)}|{spelt}")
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


def _piece(backslashes: str, character: str, loose: bool) -> str:
    forms, before = _spellings(character) | _spellings(normalize("NFD", character)), ""
    if count := len(backslashes):
        before = rf"(?:\\{{{count},{8 * count + 7 * (len(forms) > 1)}}}|(?i:%5C){{{count}}})"
        forms = {form.lstrip("\\") for form in forms}
    if not character:
        return before
    alike = f"[{re.escape(_alike(character))}]" if loose else re.escape(character)
    if len(forms) == 1:
        return before + alike
    either = "|".join(map(re.escape, sorted(forms - {character}, key=lambda form: (-len(form), form))))
    return f"{before}(?:{_SPACES if character == ' ' else alike}|(?i:{either}))"


def _alike(character: str) -> str:
    """What looks the same, or what a keyboard or an editor puts in its place."""
    plain = normalize("NFKC", character)
    forms = character + plain * (len(plain) == 1) + "".join(one for one in _LOOK_ALIKES if character in one)
    return forms + "".join(chr(ord(form) + _TO_FULL_WIDTH) for form in forms if "!" <= form <= "~")


def _spellings(form: str) -> set[str]:
    if not form or (form.isascii() and form.isalnum()):
        return {form}
    units = form.encode("utf-16-be").hex()
    escapes = {json.dumps(form)[1:-1], ascii(form)[1:-1], f"\\{form}"}
    escapes.add("".join(f"\\u{units[start : start + 4]}" for start in range(0, len(units), 4)))
    # Each level of nesting doubles the backslashes.
    nested = {escape.replace("\\", "\\" * times) for escape in escapes for times in (1, 2, 4)}
    nested |= {"\\" * times + form for times in (3, 7)}
    forms = {form, quote(form, safe=""), html.escape(form), *nested}
    forms.add(" " if form.isspace() else form)
    forms.add(_RENDERED.get(form, form))
    return forms
