"""Which part of a long memory bears on the query."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from memcroft.ranking import phrasing
from memcroft.ranking.candidates import Query
from memcroft.text.defusing import flattened
from memcroft.text.words import identifiers, terms

_PIECE = re.compile(r"[^ ]{1,24} ?| ")
_ANCHOR = 80
# In a paste, these mark what the user has added.
_OWN_WORDS = re.compile(rf"{phrasing.FIRST_PERSON.pattern}|\bme\b", re.IGNORECASE)
_FOR_OWN_WORDS = 0.05


def best_passage(query: Query, passages: Sequence[str], cosines: Sequence[float]) -> int:
    """By its cosine, and by the query's words, of which those that few others hold count most."""
    held = [query.reader.read(passage).matches.keys() for passage in passages]
    holders = Counter(term for found in held for term in found)
    fits = [sum(1 / holders[term] for term in found) / (len(query.terms) or 1) for found in held]
    own = [query.of_user and _OWN_WORDS.search(passage) is not None for passage in passages]
    return max(
        range(len(passages)), key=lambda n: fits[n] + _FOR_OWN_WORDS * own[n] + (cosines[n] if cosines else 0)
    )


def excerpt(text: str, room: int, query: Query | None, passage: str) -> tuple[int, int]:
    """The span of a flattened text that holds most of the query, in or around the passage that matched."""
    width = room - 2
    first, last = _place_of(flattened(passage), text)
    centre = _centre(text[first:last], width, query) if query else None
    if centre is None:
        own = _OWN_WORDS.search(text, first, last)
        centre = own.start() - first if own and passage else min(width, last - first) // 2
    start = first + centre - width // 2
    # All of the passage if there is room, and otherwise nothing but the passage.
    low, high = sorted((first, last - width))
    start = max(0, min(max(low, min(start, high)), len(text) - width))
    end = start + width
    # Cut between words where there are any.
    if start and (space := text.find(" ", start - 1, start + width // 8)) >= 0:
        start = space + 1
    if end < len(text) and (space := text.rfind(" ", end - width // 8, end + 1)) >= 0:
        end = space
    return start, end


def _place_of(passage: str, text: str) -> tuple[int, int]:
    """Where it starts and ends, or else all of the text. Masking may have changed a part of it."""
    anchors = [(0, passage), *((at, passage[at : at + _ANCHOR]) for at in range(0, len(passage), _ANCHOR))]
    for offset, anchor in anchors if passage else ():
        if (found := text.find(anchor)) >= 0:
            return max(0, found - offset), min(len(text), found - offset + len(passage))
    return 0, len(text)


def _centre(text: str, width: int, query: Query) -> int | None:
    wanted = set(query.terms)
    matches: list[tuple[int, str]] = []
    for piece in _PIECE.finditer(text):
        found = wanted.intersection(terms(piece[0]))
        if query.identifiers and not piece[0].rstrip().isalpha():
            found.update(set(query.identifiers).intersection(identifiers(piece[0])))
        matches.extend(((piece.start() + piece.end()) // 2, term) for term in sorted(found))
    counts = Counter(term for _, term in matches)
    worth = {term: (10 if term in query.identifiers else 1) / count**0.5 for term, count in counts.items()}
    inside: Counter[str] = Counter()
    best, window, first, total = 0.0, slice(0), 0, 0.0
    for last, (offset, term) in enumerate(matches):
        total += 0 if inside[term] else worth[term]
        inside[term] += 1
        while offset - matches[first][0] > width * 2 // 3:
            gone = matches[first][1]
            inside[gone] -= 1
            total -= 0 if inside[gone] else worth[gone]
            first += 1
        if total > best + 1e-9:
            best, window = total, slice(first, last + 1)
    # The rarer a word, the nearer to the middle it belongs.
    pull = sum(worth[term] for _, term in matches[window])
    return int(sum(offset * worth[term] for offset, term in matches[window]) / pull) if pull else None
