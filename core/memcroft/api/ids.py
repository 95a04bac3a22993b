"""Hashes and turn ids, which the client and the stored format must spell alike."""

from __future__ import annotations

import re
from hashlib import blake2b

_TURN_ID = re.compile(r"turn-[0-9a-f]{16}-\d+")


def digest(*parts: str | bytes, size: int = 16) -> bytes:
    """A hash in which no two lists of parts are spelled alike."""
    state = blake2b(digest_size=size)
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode()
        state.update(b"%d:%b" % (len(data), data))
    return state.digest()


def hashed(*parts: str | bytes, size: int = 16) -> str:
    return digest(*parts, size=size).hex()


def turn_id(thread: str, position: int) -> str:
    """A turn's id follows from its place, so that its neighbours can be read with no look-up."""
    return f"turn-{thread}-{position}"


def is_turn_id(memory_id: str) -> bool:
    return _TURN_ID.fullmatch(memory_id) is not None
