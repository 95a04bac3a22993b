"""Replacing the secrets in a text with the names of their kinds."""

from __future__ import annotations

from memcroft.secrets import patterns, stated
from memcroft.secrets.patterns import Secret
from memcroft.secrets.walking import Editor, Place


def find(text: str) -> list[Secret]:
    """In order, with those that overlap joined."""
    joined: list[Secret] = []
    for secret in sorted([*patterns.find(text), *stated.find(text)], key=lambda secret: secret.start):
        if joined and secret.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(joined[-1].end, secret.end))
        else:
            joined.append(secret)
    return joined


def masked(text: str) -> str:
    return Masker().text(text, Place())


class Masker(Editor):
    """Masks secrets, and keeps the kinds that it found."""

    def __init__(self) -> None:
        self.kinds: set[str] = set()

    def text(self, text: str, place: Place) -> str:
        if place.member and (kind := stated.kind_of_member(place.member, text)):
            return self._mask(kind)
        if place.structural and place.kind != "number":
            return text
        pieces, reached = [], 0
        for secret in find(text):
            pieces += [text[reached : secret.start], self._mask(secret.kind)]
            reached = secret.end
        return "".join([*pieces, text[reached:]])

    def _mask(self, kind: str) -> str:
        self.kinds.add(kind)
        return f"[redacted {kind.replace('_', ' ')}]"
