"""Reading the records of a JSON or JSON Lines file one at a time, wherever in it they are."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import count, islice
from typing import Any

import ijson

from memcroft_cli.transfer.rows import NAMES, About, Row, plain_name
from memcroft_cli.transfer.source import BadLineError, InputFile

Event = tuple[int, str, Any]

_LISTS = ("messages", "results", "memories")
# A bare "timestamp" or "date" may be that of the export, which would make every rerun new.
_BEGAN = ("created_at", "created")
_DEEPEST = 100
# LlamaIndex once wrote its chat store as a JSON string that holds the JSON.
_QUOTED = '"{\\"store\\"'


def is_json(source: InputFile) -> bool:
    start = "".join(_first_lines(source, 3))
    named = (source.name or "").lower().endswith((".json", ".jsonl", ".ndjson"))
    return named or start.startswith(_QUOTED) or bool(re.match(r'\{\s*("|\}|$)|\[\s*([\[\]{]|$)', start))


def read(source: InputFile) -> Iterator[Row]:
    first, second, *_ = [*_first_lines(source, 2), "", ""]
    walker = _Walker()
    if first.startswith(_QUOTED) or (
        first[:1] == "{" and first[-1] not in "[{,:" and second[:1] not in ',"}]'
    ):
        for line, text in source.lines():
            if text.strip():
                value = _parsed(line, text)
                yield from walker.value(
                    line, _parsed(line, value) if isinstance(value, str) else value, About()
                )
        return
    # A conversation may name its session after its messages, which are too many to hold.
    abouts = iter(list(_abouts(_events(source))) if first[:1] == "{" else ())
    events = _events(source)
    for event in events:
        yield from walker.stream(event, events, next(abouts, About()))


def _first_lines(source: InputFile, most: int) -> list[str]:
    """The two ends of each of the first lines that are not blank."""

    def ends() -> Iterator[str]:
        kept = ""
        for _, piece in source.pieces():
            kept = (kept + piece).strip()
            kept = kept if len(kept) < 200 else kept[:100] + kept[-100:]
            if kept and piece.endswith("\n"):
                yield kept
                kept = ""
        yield kept

    return list(islice(ends(), most))


def _parsed(line: int, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = (
            f"{error.msg}, column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else "too large"
        )
        raise BadLineError(line, f"It is not JSON ({cause}). It may be damaged or cut short.") from None


def _events(source: InputFile) -> Iterator[Event]:
    """The parser knows no line numbers, so it is fed a line at a time."""
    found = ijson.sendable_list()
    parser, line = ijson.basic_parse_coro(found, multiple_values=True), 1
    try:
        for line, piece in source.pieces():
            if piece:
                parser.send(piece.encode())
            yield from ((line, kind, value) for kind, value in found)
            found.clear()
        parser.close()
        yield from ((line, kind, value) for kind, value in found)
    except (ijson.JSONError, UnicodeError) as error:
        cause = re.sub(r"^b?['\"]?(\w+ error: )?|\.?(\\n|\n).*", "", str(error), flags=re.DOTALL)
        raise BadLineError(line, f"It is not JSON ({cause}). It may be damaged or cut short.") from None


def _built(event: Event, events: Iterator[Event], depth: int = 0) -> Any:
    line, kind, value = event
    if depth > _DEEPEST:
        raise BadLineError(line, "It is nested too deeply. Flatten it.")
    if kind == "start_array":
        return [_built(item, events, depth + 1) for item in _members(events)]
    if kind == "start_map":
        return {key: _built(next(events), events, depth + 1) for _, _, key in _members(events)}
    return float(value) if isinstance(value, Decimal) else value


def _members(events: Iterator[Event]) -> Iterator[Event]:
    """The first event of each item, or each key, of the list or object that has just begun."""
    while (event := next(events))[1] not in ("end_array", "end_map"):
        yield event


class _Walker:
    """Finds records in lists, under `messages` and the like, and in a chat store."""

    def __init__(self) -> None:
        self._conversations = count(1)

    def stream(self, event: Event, events: Iterator[Event], about: About) -> Iterator[Row]:
        if event[1] == "start_array":
            yield from self._items(events, About(), 0)
            return
        if event[1] != "start_map":
            yield Row(event[0], event[2])
            return
        rest: dict[str, Any] = {}
        wraps = False
        for _, _, key in _members(events):
            inner = next(events)
            if plain_name(key) in _LISTS and inner[1] == "start_array":
                wraps = True
                yield from self._items(events, about, next(self._conversations))
            elif key == "store" and inner[1] == "start_map":
                wraps = True
                for line, _, session in _members(events):
                    if next(events)[1] != "start_array":
                        raise BadLineError(line, "A chat store holds a list of messages under each key.")
                    yield from self._items(events, About(session), 1)
            else:
                rest[key] = _built(inner, events)
        if not wraps:
            yield Row(event[0], rest)

    def value(self, line: int, value: Any, about: About, number: int = 0) -> Iterator[Row]:
        fields = value if isinstance(value, dict) else {}
        lists = [key for key in fields if plain_name(key) in _LISTS and isinstance(fields[key], list)]
        if isinstance(value, list) or lists:
            about, number = _about(fields, about), next(self._conversations)
            yield from (Row(line, item, about, number) for item in (fields[lists[0]] if lists else value))
        elif isinstance(store := fields.get("store"), dict) and all(
            isinstance(one, list) for one in store.values()
        ):
            yield from (Row(line, item, About(key)) for key, items in store.items() for item in items)
        else:
            yield Row(line, value, about, number or 1)

    def _items(self, events: Iterator[Event], about: About, number: int) -> Iterator[Row]:
        for item in _members(events):
            yield from self.value(item[0], _built(item, events), about, number)


def _abouts(events: Iterator[Event]) -> Iterator[About]:
    """One for each value at the top of the file, from the members that are no list or object."""
    depth, key = 0, ""
    fields: dict[str, Any] = {}
    for _, kind, value in events:
        depth += kind.startswith("start_") - kind.startswith("end_")
        if depth == 0:
            yield _about(fields, About())
            fields, key = {}, ""
        elif depth == 1 and kind == "map_key":
            key = value
        elif depth == 1 and value is not None:
            fields[key] = float(value) if isinstance(value, Decimal) else value


def _about(fields: dict[str, Any], outer: About) -> About:
    plain = {plain_name(k): str(v) for k, v in fields.items() if isinstance(v, str | int | float) and v != ""}

    def first(names: tuple[str, ...], default: str | None) -> str | None:
        return next((plain[name] for name in names if name in plain), default)

    return About(
        first(NAMES["session"], outer.session), first(("user_id",), outer.user), first(_BEGAN, outer.began)
    )
