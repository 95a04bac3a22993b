"""The interface of a format, and what several readers share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from memcroft import InvalidRequestError
from memcroft_cli.transfer import json_file
from memcroft_cli.transfer.fields import Fields
from memcroft_cli.transfer.items import Item
from memcroft_cli.transfer.plan import Plan
from memcroft_cli.transfer.rows import Row
from memcroft_cli.transfer.source import InputFile
from memcroft_cli.transfer.survey import Survey

REPLACED = "messages that were edited or regenerated"


def json_rows(file: InputFile, plan: Plan, survey: Survey) -> Iterator[Row]:
    return json_file.read(file, plan.fields.get("list", ()))


@dataclass(frozen=True)
class Format:
    # What `--format` calls it, and what it is in words.
    name: str
    title: str
    # The messages and notes of one record. It may raise LeftOutError.
    read: Callable[[Fields], Iterable[Item]]
    # Whether a JSON object is a record of this format.
    claims: Callable[[dict[str, Any]], bool] = lambda fields: False
    rows: Callable[[InputFile, Plan, Survey], Iterator[Row]] = json_rows
    # Whether its files may be out of time order.
    sort: bool = False
    # Whether the fact extractor reads its messages by default.
    extract: bool = True


def objects(value: object, name: str) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(one, dict) for one in value):
        raise InvalidRequestError(f"{name!r} must be a list of objects.")
    return value


def members(value: object) -> dict[str, Any]:
    """An object that may be missing."""
    return value if isinstance(value, dict) else {}


def path_to(last: object, parents: dict[str, Any]) -> list[str]:
    """The ids from the root of a tree of messages down to `last`."""
    path: dict[str, None] = {}
    while isinstance(last, str) and last in parents:
        if last in path:
            raise InvalidRequestError(f"The message {last!r:.60} is its own ancestor. Export it again.")
        path[last] = None
        last = parents[last]
    return list(reversed(path))
