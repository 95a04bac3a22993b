"""Replacing the secrets in a text with the names of their kinds."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from memcroft.secrets import cards, implied, patterns, stated
from memcroft.secrets.known import Known
from memcroft.secrets.patterns import Secret
from memcroft.secrets.walking import Editor, Place

# A secret that has no name beside it has one of these, and most sentences have none.
_NOT_PROSE = re.compile(r"[\d@#$%^&*+]|![^\s!]|[\w/=.~-]{12}")


def find(text: str, known: Known | None = None, member: str = "", *, sure: bool = False) -> list[Secret]:
    """In order, with those that overlap joined."""
    names = stated.names(text)
    found = [*stated.find(names)]
    if _NOT_PROSE.search(text):
        found = [*cards.find(text, member, sure=sure), *patterns.find(text), *found, *implied.find(text)]
    found += (secret for name in names for secret in implied.around(name))
    joined: list[Secret] = []
    for secret in sorted([*found, *(known.find(text) if known else ())], key=lambda secret: secret.start):
        if joined and secret.start < joined[-1].end:
            joined[-1] = joined[-1]._replace(end=max(joined[-1].end, secret.end))
        else:
            joined.append(secret)
    return joined


def masked(text: str, fingerprints: Iterable[str] = ()) -> str:
    return Masker(fingerprints).text(text, Place())


def masked_pieces(text: str, pieces: Sequence[str], fingerprints: Iterable[str]) -> Iterator[str]:
    """Successive pieces of a text, each masked as it is in the whole, where a secret may span two."""
    secrets, end = find(text, Known(fingerprints)), 0
    for piece in pieces:
        start = text.index(piece, end)
        end = start + len(piece)
        inside = [one for one in secrets if one.start < end and start < one.end]
        shifted = [Secret(max(0, one.start - start), one.end - start, one.kind) for one in inside]
        yield Masker().replaced(piece, shifted) if shifted else piece


class Masker(Editor):
    """Masks secrets, also those with the given fingerprints. `found` has the kind of each, by its value."""

    for_good = False

    def __init__(self, fingerprints: Iterable[str] = ()) -> None:
        self.known = Known(fingerprints)
        self.found: dict[str, str] = {}

    @property
    def kinds(self) -> set[str]:
        return set(self.found.values())

    def text(self, text: str, place: Place) -> str:
        if place.member and (kind := stated.kind_of_member(place.member, text)):
            return self.mask(text, kind)
        if place.structural and place.kind != "number":
            return text
        # A count in a message's frame may equal a PIN by chance.
        known = None if place.structural else self.known
        return self.replaced(text, find(text, known, place.member, sure=self.for_good))

    def replaced(self, text: str, secrets: Iterable[Secret]) -> str:
        pieces, reached = [], 0
        for secret in secrets:
            pieces += [text[reached : secret.start], self.mask(text[secret.start : secret.end], secret.kind)]
            reached = secret.end
        return "".join([*pieces, text[reached:]])

    def mask(self, value: str, kind: str) -> str:
        self.found[value] = kind
        return f"[redacted {kind.replace('_', ' ')}]"


class CardMasker(Masker):
    """Masks only cards and their codes, and keeps the last four digits, by which people name a card."""

    for_good = True

    def text(self, text: str, place: Place) -> str:
        # It edits only what holds a card, where these members are that card's.
        if (
            place.member in ("code", "cid", "csc")
            and place.kind == "text"
            and len(text) == 3
            and text.isdigit()
        ):
            return self.mask(text, "security_code")
        return super().text(text, place)

    def mask(self, value: str, kind: str) -> str:
        if kind not in cards.KINDS:
            return value
        last = "".join(filter(str.isdigit, value))[-4:]
        return super().mask(value, kind) + (f" ending {last}" if kind == "card_number" else "")
