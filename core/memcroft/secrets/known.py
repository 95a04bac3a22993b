"""Recognising a secret again, where nothing around it gives it away, without keeping it.

A fingerprint is the secret's kind, its length and 24 bits of a hash: enough to pick it out of a text, and
shared by very many other values.
"""

from __future__ import annotations

import html
import re
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from urllib.parse import quote

from memcroft.secrets.patterns import Secret

_START = r"(?<![A-Za-z0-9])\S|[^\sA-Za-z0-9]"
_LONGEST = 200


def fingerprints(value: str, kind: str) -> list[str]:
    """One for each way in which a reply or a tool call is likely to spell it."""
    forms = [value, quote(value, safe="", errors="replace"), html.escape(value)]
    forms.append(re.sub(r"([_*])", r"\\\1", value))
    return [f"{kind}:{len(form)}:{_hash(form)}" for form in dict.fromkeys(forms) if len(form) <= _LONGEST]


class Known:
    """Finds the secrets that have these fingerprints, and keeps those that it has `seen`."""

    def __init__(self, fingerprints: Iterable[str] = ()) -> None:
        self._by_length: dict[int, dict[str, str]] = {}
        for fingerprint in fingerprints:
            _, length, hashed = fingerprint.split(":")
            self._by_length.setdefault(int(length), {})[hashed] = fingerprint
        self.seen: dict[str, None] = {}

    def find(self, text: str) -> Iterator[Secret]:
        starts = [found.start() for found in re.finditer(_START, text)] if self._by_length else []
        inside_word = (
            {found.start() for found in re.finditer(r"(?<=[A-Za-z0-9])[A-Za-z0-9]", text)} if starts else ()
        )
        for length, hashes in self._by_length.items():
            for start in starts:
                end = start + length
                if end > len(text) or end in inside_word or text[end - 1].isspace():
                    continue
                if fingerprint := hashes.get(_hash(text[start:end])):
                    self.seen[fingerprint] = None
                    yield Secret(start, end, fingerprint.partition(":")[0])


def _hash(value: str) -> str:
    return blake2b(value.lower().encode(errors="surrogatepass"), digest_size=3).hexdigest()
