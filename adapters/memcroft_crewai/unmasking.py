"""A crew reads its records with their secrets masked. Writing one back must not store the masks."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import Any

from crewai.memory.types import MemoryRecord

from memcroft import Memory, mask_secrets

_MASK = re.compile(r"(\[redacted [^\]]*\])")


def has_masks(record: MemoryRecord) -> bool:
    return _MASK.search(f"{record.content} {record.metadata}") is not None


def unmasked(record: MemoryRecord, stored: Memory | None) -> MemoryRecord:
    if stored is None or not has_masks(record):
        return record
    content = _text(record.content, stored.shown_text, stored.text)
    metadata = _value(record.metadata, stored.shown_metadata, stored.metadata)
    return record.model_copy(update={"content": content, "metadata": metadata})


def _value(new: Any, shown: Any, exact: Any) -> Any:
    if new == shown:
        return exact
    if all(isinstance(one, dict) for one in (new, shown, exact)):
        return {name: _value(inner, shown.get(name), exact.get(name, inner)) for name, inner in new.items()}
    return _text(new, shown, exact) if all(isinstance(one, str) for one in (new, shown, exact)) else new


def _text(new: str, shown: str, exact: str) -> str:
    """Consolidation rewords a record. Each mask gets the secret whose preceding words fit best."""
    if new == shown or shown == exact or not _MASK.search(new):
        return exact if new == shown else new
    parts = _MASK.split(shown)
    found = re.fullmatch("(.+?)".join(map(re.escape, parts[::2])), exact, re.DOTALL)
    secrets = list(zip(parts[::2], parts[1::2], found.groups() if found else (), strict=False))
    pieces = _MASK.split(new)
    for place in range(1, len(pieces), 2):
        fitting = [
            (_shared_end(pieces[place - 1], words), secret)
            for words, mask, secret in secrets
            if mask == pieces[place]
        ]
        pieces[place] = max(fitting, default=(0, pieces[place]))[1]
    restored = "".join(pieces)
    # In its new sentence a secret may no longer be recognised, so it then stays in its old one.
    is_safe = found and not any(
        secret in mask_secrets(restored) for _, mask, secret in secrets if secret != mask
    )
    return restored if is_safe else f"{exact}\n{new}"


def _shared_end(one: str, other: str) -> int:
    pairs = zip(reversed(one.lower()), reversed(other.lower()), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
