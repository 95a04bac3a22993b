"""Dataclasses kept as one JSON attribute. Defaults are left out, so they are part of the format."""

from __future__ import annotations

import dataclasses
import json
from functools import cache
from typing import Any, TypeVar

from pydantic_core import from_json

T = TypeVar("T")


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


@cache
def _defaults(kind: Any) -> dict[str, object]:
    """Bytes are attributes of their own, since JSON would grow them by a third."""
    return {
        field.name: field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        for field in dataclasses.fields(kind)
        if not isinstance(field.default, bytes)
    }


def pack(instance: Any) -> str:
    values = ((name, getattr(instance, name), usual) for name, usual in _defaults(instance.__class__).items())
    return to_json({name: value for name, value, usual in values if value != usual})


def unpack(kind: type[T], data: str) -> T:
    return kind(**from_json(data))
