"""Which fields of a message, a note or an export's entry hold text, and editing them all."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from memcroft.api.operations import validated
from memcroft.secrets.walking import Editor, Place

Model = TypeVar("Model", bound=BaseModel)

_PLAIN = (
    "text",
    "index_text",
    "content",
    "metadata",
    "categories",
    "query",
    "about",
    "texts",
    "quote",
    "value",
    "fields",
)
_FRAMED = ("content", "tool_calls", "extra")
# These hold models of their own.
_NESTED = ("messages", "notes", "entries", "conversation", "more_turns", "outlasts")


def changes(fields: Mapping[str, Any], editor: Editor) -> dict[str, Any]:
    """The fields that the editor changes, with their new values. Ids, scopes, sessions and owners stay."""
    changed = {}
    for name, value in fields.items():
        if value is not None and (new := _edited_field(name, value, editor)) != value:
            changed[name] = new
    return changed


def edited(model: Model, editor: Editor, only: Container[str] | None = None) -> Model:
    """A request or a part of one. It is checked again if it changed, since a text may have grown."""
    given = {name: value for name, value in model if name in model.model_fields_set}
    changed = changes({name: value for name, value in given.items() if only is None or name in only}, editor)
    return validated(type(model), given | changed) if changed else model


def _edited_field(name: str, value: Any, editor: Editor) -> Any:
    if name in _NESTED:
        return [edited(inner, editor) for inner in value]
    if isinstance(value, BaseModel):
        return edited(value, editor)
    if name == "payload":
        return editor.payload(value)
    if name == "name":
        return editor.text(value, Place("name"))
    if name == "tool_call_id":
        return editor.text(value, Place(structural=True))
    if name in _FRAMED and not isinstance(value, str):
        return editor.value(value, framed=True)
    return editor.value(value) if name in _PLAIN else value
