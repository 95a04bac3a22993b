"""All that a filter can ask about a memory, small enough to copy into each row and passage.

Three times (said, superseded, expires), then an 8-byte token for each thing that is true of it.
"""

from __future__ import annotations

import json
import struct
from functools import lru_cache
from typing import Any

from memcroft.api.ids import digest
from memcroft.storage.record import Record
from memcroft.text import calls

TIMES = struct.Struct("<3q")
NEVER = 2**63 - 1
MOST_PAIRS = 32


def token(*parts: str) -> bytes:
    return digest(*parts, size=8)


PUBLIC = token("public")
# The list of a profile's values.
PROFILE = token("profile")
# The list of memories that have outlasted a source.
OUTLASTING = token("outlasting")
# The list of actions that have no result.
UNFINISHED = token("unfinished")
# It has more metadata pairs than fit here, so only the memory itself can say whether one matches.
MORE_PAIRS = token("more pairs")


@lru_cache
def kind(name: str) -> bytes:
    return token("kind", name)


def category(name: str) -> bytes:
    return token("category", name)


def field(name: str) -> bytes:
    return token("field", name)


def summaries(session_ref: str) -> bytes:
    return token("summaries", session_ref)


def identifier(word: str) -> bytes:
    return token("identifier", word)


def wording(text: str) -> bytes:
    """The same for two facts that differ only in case, spacing or a final stop."""
    return token("wording", " ".join(text.casefold().split()).rstrip(".。"))


def scopes(scope: str) -> list[bytes]:
    """A token for the scope's ancestor at each depth, itself last. None for the root."""
    levels = [level for level in scope.split("/") if level]
    return [token("scope", *levels[:depth]) for depth in range(1, len(levels) + 1)]


def pairs(metadata: dict[str, Any]) -> list[bytes]:
    return [
        token("pair", name, json.dumps(_whole(value), sort_keys=True)) for name, value in metadata.items()
    ]


def single_valued(session: str | None, surface: str | None, owner: str | None) -> dict[str, bytes]:
    """Tokens by the name of the inline filter that holds each."""
    values = {"session": session, "surface": surface, "owner": owner}
    return {name: token(name, value) for name, value in values.items() if value is not None}


def of(record: Record) -> bytes:
    tokens = [
        kind(record.kind),
        *single_valued(record.session, record.surface, record.owner).values(),
        *scopes(record.scope),
        *map(category, record.categories),
        *pairs(record.metadata)[:MOST_PAIRS],
        *([MORE_PAIRS] if len(record.metadata) > MOST_PAIRS else []),
        *([field(record.field_name)] if record.field_name else []),
        *([] if record.private else [PUBLIC]),
        *([token("tool", calls.tool_and_arguments(record.text)[0])] if record.outcome else []),
    ]
    ends = [NEVER if time is None else time for time in (record.superseded_at, record.expires)]
    return TIMES.pack(record.at, *ends) + b"".join(tokens)


def origin(tokens: bytes) -> bytes:
    """The same for the memories of one kind and session. With no session, the surface takes its place."""
    return tokens[TIMES.size : TIMES.size + 16]


def session_in(tokens: bytes) -> bytes:
    """Of a memory that has a session."""
    return tokens[TIMES.size + 8 : TIMES.size + 16]


def tool_in(tokens: bytes) -> bytes:
    """Of an action."""
    return tokens[-8:]


def _whole(value: Any) -> Any:
    """1.0 equals 1 in a filter, while true equals neither."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, list):
        return [_whole(inner) for inner in value]
    if isinstance(value, dict):
        return {name: _whole(inner) for name, inner in value.items()}
    return value
