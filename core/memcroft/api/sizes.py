"""Keeping a reply within what a Lambda may send."""

from __future__ import annotations

from collections.abc import Iterator

from memcroft import limits
from memcroft.model import Memory


def wire_size(memory: Memory) -> int:
    return len(memory.__pydantic_serializer__.to_json(memory))


def bounded(memories: Iterator[Memory], extra: int = 0) -> list[Memory]:
    """As many as fit one reply, when each comes with `extra` more bytes."""
    page, size = [], 0
    for memory in memories:
        if (size := size + wire_size(memory) + extra) > limits.PAGE_BYTES:
            break
        page.append(memory)
    return page
