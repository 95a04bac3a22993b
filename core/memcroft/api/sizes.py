"""Keeping a reply within what a Lambda may send."""

from __future__ import annotations

from collections.abc import Iterator

from memcroft import limits
from memcroft.model import Memory


def wire_size(memory: Memory) -> int:
    return len(memory.__pydantic_serializer__.to_json(memory))


def bounded(memories: Iterator[Memory], *, as_hits: bool = False) -> list[Memory]:
    """As many as fit one reply, in which a hit also has its line and its excerpt."""
    page, size = [], 0
    for memory in memories:
        own = wire_size(memory)
        if (size := size + own + as_hits * 2 * min(own, 3 * limits.LINE_CHARS)) > limits.PAGE_BYTES:
            break
        page.append(memory)
    return page
