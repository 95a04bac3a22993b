"""Whether a memory belongs to a topic that is to be forgotten.

Unlike recall, it must say no to the next best thing. Cosines are on MiniLM's scale.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memcroft.ranking import courtesies
from memcroft.text.words import terms

# By itself, a memory needs this cosine to the topic, and this share of the best one.
_CLOSE, _SHARE_OF_BEST = 0.38, 0.65
# Two of the user's turns in a row need less.
_CLOSE_TOGETHER = 0.28
# Next to one of the topic's memories a turn needs less still, or else this cosine to one of them.
_NEARBY, _ALIKE = 0.21, 0.3


class Found(NamedTuple):
    text: str
    cosine: float
    # For a user's turn: its thread, and its number there.
    place: tuple[str, int] | None


def about(topic: str, found: Sequence[Found]) -> list[bool]:
    """For each memory, whether it has all of the topic's words or is close to it in meaning."""
    share = _SHARE_OF_BEST * max((one.cosine for one in found), default=0.0)
    fair = [one.cosine >= max(_CLOSE_TOGETHER, share) and not is_small_talk(one.text) for one in found]
    places = (one.place for one, is_fair in zip(found, fair, strict=True) if is_fair and one.place)
    beside = {(thread, number + step) for thread, number in places for step in (-2, -1, 1, 2)}
    return [
        has_words(topic, one.text) or (is_fair and (one.cosine >= _CLOSE or one.place in beside))
        for one, is_fair in zip(found, fair, strict=True)
    ]


def has_words(topic: str, text: str) -> bool:
    return bool(wanted := set(terms(topic))) and wanted <= set(terms(text))


def goes_on(to_topic: float, to_its_memories: float) -> bool:
    """Whether what was said next to one of the topic's memories is still about it."""
    return to_topic >= _NEARBY or to_its_memories >= _ALIKE


def is_small_talk(text: str) -> bool:
    return courtesies.kind(text) is not None
