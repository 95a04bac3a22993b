"""The speakers that a query names. Turns are embedded after a name, so in a query it drowns the subject."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from memcroft.ranking.candidates import Query
from memcroft.text.words import terms


def may_name(query: Query) -> bool:
    """Whether it has a word that looks like a name."""
    return any(word.istitle() and terms(word) for word in re.findall(r"\w{2,}", query.text[:1000]))


def names_in(query: Query, speakers: Iterable[str | None]) -> set[str]:
    """The words of the names of the speakers that the query names, in lower case."""
    words = {word for name in named_speakers(query, speakers) for word in name.lower().split()}
    return {word for word in words if word in query.text.lower()}


def without(names: Collection[str], text: str) -> str:
    """The text as its speaker would put it: "Ann Lee's dog" is "my dog"."""
    if not names:
        return text
    name = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pattern = rf"(?<![a-zà-ÿа-я])(?:{name})(?: (?:{name}))*(['’]s)?(?![a-zà-ÿа-я])"
    nameless = re.sub(pattern, lambda found: "my" if found[1] else "I", text, flags=re.IGNORECASE)
    return nameless if terms(nameless) else text


def named_speakers(query: Query, speakers: Iterable[str | None]) -> dict[str, set[str]]:
    """The speakers that the query names, with the terms that name them."""
    wanted = set(query.terms)
    named = {}
    for name in filter(None, set(speakers)):
        parts = terms(name)
        # A first name is enough, but not the "travel" of a speaker called "Travel Agent".
        if parts and (wanted.issuperset(parts) or (parts[0] in wanted and _capitalised(name, query.text))):
            named[name] = wanted.intersection(parts)
    return named


def _capitalised(name: str, text: str) -> bool:
    first = name.split()[0]
    return first.istitle() and first in text
