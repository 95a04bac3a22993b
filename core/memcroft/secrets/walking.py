"""Editing every text in a JSON value or a payload, also inside nested JSON and base64.

A text or a payload that an editor leaves alone keeps its exact bytes.
"""

from __future__ import annotations

import base64
import json
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, Literal, NamedTuple


class Place(NamedTuple):
    """Where a text stands."""

    kind: Literal["text", "name", "number", "media"] = "text"
    # The name of the JSON member that holds it.
    member: str = ""
    # Programs depend on it: a role, a type, an id, a time, or the name of one of a message's members.
    structural: bool = False


# Under these members a message's frame ends, and its author's own data begins.
_DATA = {"arguments", "args", "input", "tool_kwargs", "result", "output", "json", "response"}
_STRUCTURAL = (
    r"(?:^|_)(?:id|uuid|role|type|mimetype|format|detail|signature|status|timestamp|at)$|^role_|^__|Id$"
)
_FUNCTION_NAMES = ("name", "tool_name", "func_name")
# The adapters write a value that JSON lacks as {"$memcroft": [TYPE, VALUE]}.
_TAG = "$memcroft"
_TAGGED_SCALARS = ("datetime", "date", "time", "decimal", "uuid")
_FORM = r"[\w.-]{1,60}/\d{1,6}\n"
_BASE64 = r"(data:[\w/+.;=-]{0,100};base64,)?([A-Za-z0-9+/]{14,}={0,2})"
_MEDIA_CHARS = 200
_BINARY = "[\x00-\x08\x0e-\x1a]"


class Editor(ABC):
    @abstractmethod
    def text(self, text: str, place: Place) -> str:
        """What is to stand in place of the text."""

    def takes_whole(self, text: str) -> bool:
        """Whether `text` should get this as it is, even if it is JSON."""
        return False

    def spans_values(self, text: str) -> bool:
        """Whether what it looks for lies across the values of this JSON, where no one of them shows it."""
        return False

    def may_miss(self, payload: bytes) -> bool:
        """Whether `payload` may leave in it what it looks for, since an edit would corrupt it."""
        text = _as_text(payload) or ""
        body = text[found.end() :] if (found := re.match(_FORM, text)) else text
        return is_opaque(payload) or (_may_be_json(body) and self.spans_values(body))

    def value(self, value: Any, *, framed: bool = False, member: str = "") -> Any:
        """`framed` says that the value is in a model SDK's or a framework's form, which must stay usable."""
        if isinstance(value, str):
            if framed and _is_structural(member, value):
                return self.text(value, Place("text", member, structural=True))
            return self._decoding(value, member)
        if isinstance(value, list):
            return [self.value(inner, framed=framed, member=member) for inner in value]
        if isinstance(value, dict):
            return self._members(value, framed, member)
        if isinstance(value, int | float) and not isinstance(value, bool):
            edited = self.text(str(value), Place("number", member, structural=framed))
            return value if edited == str(value) else edited
        return value

    def payload(self, payload: bytes) -> bytes:
        """An opaque payload comes back as it is."""
        if (text := _as_text(payload)) is None:
            return payload
        form = found[0] if (found := re.match(_FORM, text)) else ""
        return (form + self._decoding(text[len(form) :], "", framed=True)).encode(errors="surrogatepass")

    def _members(self, value: dict[str, Any], framed: bool, member: str) -> dict[str, Any]:
        match value:
            case {"$memcroft": [str(kind), inner]} if len(value) == 1:
                if kind in _TAGGED_SCALARS:
                    return value
                return {_TAG: [kind, self.value(inner, framed=framed, member=member)]}
        edited: dict[str, Any] = {}
        for name, inner in value.items():
            new_name = self.text(name, Place("name", structural=framed))
            while new_name != name and (new_name in value or new_name in edited):
                new_name += "_"
            edited[new_name] = self.value(inner, framed=framed and name not in _DATA, member=name)
        return edited

    def _decoding(self, text: str, member: str, *, framed: bool = False) -> str:
        if _may_be_json(text) and not framed and self.spans_values(text):
            edited = self.text(text, Place("text", member))
            # A model's API refuses a tool call whose arguments are not a JSON object.
            return json.dumps({"text": edited}, ensure_ascii=False) if member == "arguments" else edited
        if _may_be_json(text) and not self.takes_whole(text):
            with suppress(json.JSONDecodeError, RecursionError, _UnusualJsonError):
                value = json.loads(text, object_pairs_hook=_unique, parse_int=_integer)
                edited = self.value(value, framed=framed, member=member)
                if edited == value:
                    return text
                return json.dumps(edited, ensure_ascii=_has_surrogate(text), separators=(",", ":"))
        if encoded := re.fullmatch(_BASE64, text):
            inner = _decoded(encoded[2])
            if inner is not None and (edited := self._decoding(inner, member)) != inner:
                return (encoded[1] or "") + base64.b64encode(edited.encode(errors="surrogatepass")).decode()
            if len(text) >= _MEDIA_CHARS and all(re.search(kind, text) for kind in ("[A-Z]", "[a-z]", r"\d")):
                return self.text(text, Place("media", member, structural=True))
        return self.text(text, Place("text", member))


def is_opaque(payload: bytes) -> bool:
    """Whether it is neither text nor JSON, so that an editor could not read it or would corrupt it."""
    text = _as_text(payload)
    if text is not None and len(text) >= 40 and (encoded := re.fullmatch(_BASE64, text)):
        return _decoded(encoded[2]) is None
    return text is None


def _may_be_json(text: str) -> bool:
    return text.lstrip()[:1] in ("{", "[")


def _is_structural(member: str, value: str) -> bool:
    if member in _FUNCTION_NAMES:
        return re.fullmatch(r"[a-z][\w.-]{0,100}", value) is not None
    return bool(re.search(_STRUCTURAL, member[-40:]) and re.fullmatch(r"[\w/+=.:-]*", value))


class _UnusualJsonError(Exception):
    """Parsing would lose part of it, so it is edited as plain text."""


def _unique(members: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(value := dict(members)) < len(members):
        raise _UnusualJsonError
    return value


def _integer(digits: str) -> int:
    if len(digits) > 100:
        raise _UnusualJsonError
    return int(digits)


def _has_surrogate(text: str) -> bool:
    return re.search(r"\\u[dD][89a-fA-F]", text) is not None


def _decoded(encoded: str) -> str | None:
    try:
        return _as_text(base64.b64decode(encoded, validate=True))
    except ValueError:
        return None


def _as_text(data: bytes) -> str | None:
    try:
        text = data.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return None
    return None if re.search(_BINARY, text) else text
