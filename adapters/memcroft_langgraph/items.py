"""An item as a note. The namespace is its scope, the value its payload, the indexed fields its text."""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any, Literal
from urllib.parse import unquote

from langgraph.store.base import InvalidNamespaceError, PutOp, get_text_at_path

from memcroft import InvalidRequestError, Limits, Memory, TooLargeError

SURFACE = "langgraph"

Namespace = tuple[str, ...]
Index = Sequence[str] | Literal[False] | None

_FORM = b"langgraph-item/1\n"
# With this much text, its vectors and the largest payload still fit one memory.
_INDEXED_BYTES = 15_000
_NOT_INDEXED = "An item of a LangGraph store that is not indexed."
# Their names add nothing to their text.
_PLAIN_FIELDS = ("", "content", "text")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LONGEST_TTL = 100 * 365 * 24 * 60


@dataclass(frozen=True)
class Stored:
    space: str
    memory: Memory
    namespace: Namespace
    key: str
    value: dict[str, Any]
    ttl: float | None

    @classmethod
    def of(cls, space: str, memory: Memory, root: str) -> Stored | None:
        """None for a memory that the store did not write."""
        if memory.payload is None or not memory.payload.startswith(_FORM):
            return None
        kept = json.loads(memory.payload.removeprefix(_FORM))
        namespace = namespace_of(root, memory.scope)
        # A merge renames an item whose key is taken. `get` and `delete` could not reach that one.
        if memory.id != id_of(root, namespace, kept["id"]):
            return None
        return cls(space, memory, namespace, kept["id"], kept["json"], kept["ttl"])

    def fields(self) -> dict[str, Any]:
        """Those of an `Item`. A put replaces the whole item, so both times are that of the last one."""
        times = dict.fromkeys(("created_at", "updated_at"), self.memory.at)
        return {"namespace": self.namespace, "key": self.key, "value": self.value, **times}


def scope_of(root: str, namespace: Namespace) -> str:
    for label in namespace:
        if not isinstance(label, str) or not label or "." in label or _SURROGATE.search(label):
            raise InvalidNamespaceError(
                "Each label of a namespace must be text, not empty, with no full stop."
            )
    levels = (label.replace("%", "%25").replace("/", "%2F") for label in namespace)
    scope = "/".join([root.rstrip("/"), *levels]) or "/"
    if scope.count("/") > Limits.SCOPE_DEPTH or len(scope.encode()) > Limits.SCOPE_BYTES:
        raise TooLargeError(
            f"A namespace may have {Limits.SCOPE_DEPTH} labels and {Limits.SCOPE_BYTES:,} bytes. Shorten it."
        )
    return scope


def namespace_of(root: str, scope: str) -> Namespace:
    return tuple(unquote(level) for level in scope.removeprefix(root).split("/") if level)


def id_of(root: str, namespace: Namespace, key: str) -> str:
    """An id is unique in a space, and a key only in its namespace."""
    return f"item-{hashlib.sha256(json.dumps([scope_of(root, namespace), key]).encode()).hexdigest()[:32]}"


def expiry(ttl: float | None) -> datetime | None:
    if ttl is not None and not (isinstance(ttl, int | float) and 0 < ttl < math.inf):
        raise InvalidRequestError("ttl must be a number of minutes above zero, or None.", field="ttl")
    return None if ttl is None else datetime.now(timezone.utc) + timedelta(minutes=min(ttl, _LONGEST_TTL))


def checked_index(index: object) -> Index:
    if index is None or index is False:
        return index
    if isinstance(index, list | tuple) and all(isinstance(path, str) for path in index):
        return index
    raise InvalidRequestError(
        "index must be a list of paths, such as ['text'], or False. Memcroft's own embedder is used.",
        field="index",
    )


def note_of(root: str, put: PutOp, default_index: Index) -> dict[str, Any]:
    """It is private if it has nothing to index, which keeps it out of the other adapters' tools too."""
    try:
        # By these names, `before_save` and the secret masker tell the caller's data from its frame.
        kept = {"id": put.key, "json": dict(put.value or {}), "ttl": put.ttl}
        text = json.dumps(kept, ensure_ascii=False, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidRequestError(f"A value must be a dict that JSON can hold: {error}.") from None
    payload = _FORM + text.encode(errors="backslashreplace")
    if len(payload) > Limits.NOTE_PAYLOAD_BYTES:
        raise TooLargeError(
            f"An item takes {len(payload):,} bytes as JSON, and the limit is {Limits.NOTE_PAYLOAD_BYTES:,}. "
            "Split it, or keep it elsewhere and put a link."
        )
    index = default_index if put.index is None else checked_index(put.index)
    indexed = _indexed_text(json.loads(text)["json"], index)
    return {
        "id": id_of(root, put.namespace, put.key),
        "scope": scope_of(root, put.namespace),
        "text": indexed or _NOT_INDEXED,
        "private": not indexed,
        "payload": payload,
        "expires_at": expiry(put.ttl),
    }


def _indexed_text(value: dict[str, Any], index: Index) -> str:
    lines: list[str] = []
    for path in ["$"] if index is None else index or ():
        if path == "$":
            lines += _readable("", value)
        else:
            # The field's name is what tells the secret masker that a text is a password.
            name = path.rpartition(".")[2].partition("[")[0]
            is_named = name not in _PLAIN_FIELDS and not name.startswith(("*", "{")) and name[-1] != "}"
            lines += (f"{name}: {text}" if is_named else text for text in get_text_at_path(value, path))
    return "\n".join(lines).encode(errors="replace")[:_INDEXED_BYTES].decode(errors="ignore").strip()


def _readable(name: str, value: Any) -> Iterator[str]:
    """Lines such as "seat: aisle", since other adapters put this text in prompts."""
    if isinstance(value, dict):
        for member, inner in value.items():
            yield from _readable(name if member in _PLAIN_FIELDS else member, inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _readable(name, inner)
    elif value is not None:
        yield f"{name}: {value}" if name else str(value)
