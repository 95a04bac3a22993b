"""Dataclasses as table items, in a form that can grow.

The fields of release 1.0 are JSON in the attribute `data`. A 1.0 process crashes on any other field there, so
newer fields are JSON in `added`. That process drops `added` when it rewrites the item, so a newer field must
be safe to lose. Defaults are left out, which makes them part of the format.

Whatever a later release has put in an item is kept in the instance's `unknown`, and written back.
"""

from __future__ import annotations

import dataclasses
import json
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

from pydantic_core import from_json

from memcroft.table.port import Item, Key

T = TypeVar("T")

# Metadata for a dataclass field that is newer than release 1.0.
ADDED = {"attribute": "added"}

_JSON_ATTRIBUTES = ("data", "added")
# The classes write these themselves.
_OTHER_ATTRIBUTES = (
    "pk sk ttl by_id facets meaning own seq revision due_shard due_at format hash body payload"
)
_KNOWN_ATTRIBUTES = frozenset([*_JSON_ATTRIBUTES, *_OTHER_ATTRIBUTES.split()])


class _Field(NamedTuple):
    name: str
    default: object


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def to_item(key: Key, instance: Any) -> Item:
    kept = instance.unknown or {}
    item = {**kept, "pk": key.pk, "sk": key.sk}
    for attribute, fields in _fields(instance.__class__).items():
        values = (
            (stored_as, getattr(instance, name), default) for stored_as, (name, default) in fields.items()
        )
        members = {stored_as: value for stored_as, value, default in values if value != default}
        if members or attribute in kept or attribute == "data":
            item[attribute] = to_json({**members, **kept.get(attribute, {})})
    return item


def from_item(kind: type[T], item: Item) -> T:
    values: dict[str, Any] = {}
    kept = {name: item[name] for name in item.keys() - _KNOWN_ATTRIBUTES}
    for attribute, fields in _fields(cast(Any, kind)).items():
        for stored_as, value in from_json(item[attribute]).items() if attribute in item else ():
            if stored_as in fields:
                values[fields[stored_as].name] = value
            else:
                kept.setdefault(attribute, {})[stored_as] = value
    return kind(**values, **({"unknown": kept} if kept else {}))


@cache
def _fields(kind: Any) -> dict[str, dict[str, _Field]]:
    """By attribute and stored name. Bytes are attributes of their own, as JSON would grow them."""
    found: dict[str, dict[str, _Field]] = {attribute: {} for attribute in _JSON_ATTRIBUTES}
    for field in dataclasses.fields(kind):
        if field.name != "unknown" and not isinstance(field.default, bytes):
            default = (
                field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
            )
            stored_as = field.metadata.get("stored_as", field.name)
            found[field.metadata.get("attribute", "data")][stored_as] = _Field(field.name, default)
    return found
