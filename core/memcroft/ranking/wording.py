"""Whether a memory is a close match for a query in its words, whatever an embedder makes of the two."""

from __future__ import annotations

import re

from memcroft.ranking import courtesies, phrasing
from memcroft.ranking.candidates import Candidate, Query
from memcroft.text.stop_words import STOP_WORDS
from memcroft.text.words import terms

_MOST_OF, _SEVERAL = 0.75, 3
_CLAUSE_END = re.compile(r"[,.;:!?\n，。；：！？、]")


def is_close(query: Query, memory: Candidate) -> bool:
    if courtesies.kind(query.text):
        return _is_subject(query.text, memory)
    if not query.terms:
        return _has_small_words(query.text, memory.text)
    reading = query.reader.read(memory.text)
    shared = sum(fit == 1 for fit in reading.matches.values())
    if query.kind == "chat" and len(query.text.split()) > 1 and not phrasing.names(query.text):
        # "You're the best" is mostly its small words, and not close to "my best shirt".
        says_no_more = shared == len(query.terms) >= reading.length
        return says_no_more or (shared > 0 and _parted(courtesies.plain(query.text), memory.text) is not None)
    if shared == len(query.terms):
        return True
    return shared >= max(_SEVERAL, _MOST_OF * min(len(query.terms), reading.length))


def _is_subject(courtesy: str, memory: Candidate) -> bool:
    """For "Cheers": "my favourite show is Cheers" is about it, and "cheers, that helped" only says it."""
    wanted = courtesies.plain(courtesy)
    if memory.kind != "turn":
        return _parted(wanted, memory.text) is not None
    for clause in _CLAUSE_END.split(memory.text) if memory.role == "user" else ():
        if not courtesies.kind(clause) and (around := _parted(wanted, clause)):
            before, after = around
            following = next(iter(after.split()), "")
            if terms(f"{before} {after}") and (
                before or following in ("is", "was", "of") or following not in STOP_WORDS
            ):
                return True
    return False


def _has_small_words(query: str, text: str) -> bool:
    """For a query of stop words alone, such as "The Who", "Who is Will?" or "to be or not to be"."""
    wanted, said = courtesies.plain(query), courtesies.plain(text)
    if len(wanted.split()) == 1 and wanted.isascii():
        # Any text may hold one such word by chance.
        return wanted == said or wanted in map(str.lower, phrasing.names(text))
    names, ours, theirs = set(phrasing.names(query)), set(wanted.split()), set(said.split())
    reordered = len(ours & theirs) >= _MOST_OF * len(ours | theirs)
    return reordered or bool(_parted(wanted, text)) or bool(names and names <= set(re.findall(r"\w+", text)))


def _parted(phrase: str, text: str) -> tuple[str, str] | None:
    """The words before and after a phrase, if the text has it. Some scripts put no spaces around words."""
    gap = " " * (phrase < "\u0e00")
    before, found, after = f" {courtesies.plain(text)} ".partition(f"{gap}{phrase}{gap}")
    return (before.strip(), after.strip()) if found and phrase else None
