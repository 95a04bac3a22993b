"""Dataclasses kept as one JSON attribute. Defaults are left out, so they are part of the format."""

from __future__ import annotations

import dataclasses
import json
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

from pydantic_core import from_json

T = TypeVar("T")


class _Field(NamedTuple):
    name: str
    default: object


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def pack(instance: Any) -> str:
    fields = _fields(instance.__class__).items()
    values = ((stored_as, getattr(instance, name), default) for stored_as, (name, default) in fields)
    return to_json({stored_as: value for stored_as, value, default in values if value != default})


def unpack(kind: type[T], data: str) -> T:
    fields = _fields(cast(Any, kind))
    return kind(**{fields[stored_as].name: value for stored_as, value in from_json(data).items()})


@cache
def _fields(kind: Any) -> dict[str, _Field]:
    """By stored name. Bytes are attributes of their own, since JSON would grow them by a third."""
    return {
        field.metadata.get("stored_as", field.name): _Field(
            field.name,
            field.default if field.default_factory is dataclasses.MISSING else field.default_factory(),
        )
        for field in dataclasses.fields(kind)
        if not isinstance(field.default, bytes)
    }
