"""Dataclasses as table items: their fields are JSON in the attribute `data`.

Defaults are left out, which makes them part of the format. Bytes are attributes of their own, which the
classes write themselves, as JSON would grow them.
"""

from __future__ import annotations

import dataclasses
import json
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

from pydantic_core import from_json

from memcroft.table.port import Item, Key

T = TypeVar("T")


class _Field(NamedTuple):
    name: str
    default: object


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def to_item(key: Key, instance: Any) -> Item:
    fields = _fields(instance.__class__).items()
    values = ((stored_as, getattr(instance, name), default) for stored_as, (name, default) in fields)
    members = {stored_as: value for stored_as, value, default in values if value != default}
    return {"pk": key.pk, "sk": key.sk, "data": to_json(members)}


def from_item(kind: type[T], item: Item, **others: Any) -> T:
    """`others` are the fields that are not in `data`."""
    fields = _fields(cast(Any, kind))
    stored = {fields[name].name: value for name, value in members_of(item).items() if name in fields}
    return kind(**stored, **others)


def members_of(item: Item) -> dict[str, Any]:
    """Some may be in `added`. Nothing puts them there now, but moving them would bill every item again."""
    members: dict[str, Any] = from_json(item["data"])
    return members | from_json(item["added"]) if "added" in item else members


@cache
def _fields(kind: Any) -> dict[str, _Field]:
    """By stored name. A field whose `stored_as` is None is not in `data`."""
    found = {}
    for field in dataclasses.fields(kind):
        stored_as = field.metadata.get("stored_as", field.name)
        if stored_as and not isinstance(field.default, bytes):
            default = (
                field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
            )
            found[stored_as] = _Field(field.name, default)
    return found
