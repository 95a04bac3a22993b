"""Reading the records of a JSON or JSON Lines file one at a time, wherever in it they are."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from itertools import count, islice
from typing import Any

import ijson

from memcroft import limits
from memcroft_cli.transfer.rows import Row, is_record, plain_name
from memcroft_cli.transfer.source import BLOCK, LONGEST_LINE, BadLineError, InputFile

Event = tuple[int, str, Any]

_LISTS = ("messages", "results", "memories")
# Lists that hold records too, unless they are in a record or beside one of the above.
_OTHER_LISTS = (
    *("items", "events", "memory_record_summaries", "memory_records", "edges", "nodes", "episodes", "facts"),
    *("entities", "relations", "conversations", "conversation", "contents", "history", "chat_history"),
)
# LangGraph keeps a thread's messages one level down.
_STATES = ("values", "channel_values")
_DEEPEST = 100
_MOST_VALUES = 1_000_000
_MOST_CHARACTERS = 64 * limits.MB
_NO_VALUE = ("map_key", "end_map", "end_array")
_TOO_DEEP = "It is nested too deeply. Flatten it."
_LONG_NUMBER = "It has a number that is too long to read. Put that in quotes."
_FENCE = re.compile(r"```\w*\s*")
_SURROGATES = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f][\da-f]{2}", re.IGNORECASE)
# LlamaIndex once wrote its chat store as a JSON string that holds the JSON.
_QUOTED = '"{\\"store\\"'


def is_json(source: InputFile) -> bool:
    start = "".join(_first_lines(source, 3))
    named = (source.name or "").lower().endswith((".json", ".jsonl", ".ndjson"))
    return named or start.startswith(_QUOTED) or bool(re.match(r'\{\s*("|\}|$)|\[\s*([\[\]{]|$)', start))


def read(source: InputFile, lists: Iterable[str] = ()) -> Iterator[Row]:
    """`lists` names the lists that hold the records, if they are none of the known ones."""
    first, second, *_ = [*_first_lines(source, 2), "", ""]
    walker = _Walker(lists)
    if first.startswith(_QUOTED) or (
        first[:1] == "{" and first[-1] not in "[{,:" and second[:1] not in ',"}]'
    ):
        for line, text in _unfenced(source.lines()):
            if text.strip():
                value = parsed(line, text)
                yield from walker.value(
                    Row(line, parsed(line, value) if isinstance(value, str) else value, (), 0)
                )
        return
    # A conversation may name its session after its messages, which are too many to hold.
    outlines = iter(
        list(_outlines(_events(source.pieces()), walker.record_depth)) if first[:1] == "{" else ()
    )
    events = _events(source.pieces())
    for event in events:
        yield from walker.stream(event, events, next(outlines, None))


def _first_lines(source: InputFile, most: int) -> list[str]:
    """The two ends of each of the first lines that are not blank."""

    def ends() -> Iterator[str]:
        kept = ""
        for _, piece in _unfenced(source.pieces()):
            kept = (kept + piece).strip()
            kept = kept if len(kept) < 200 else kept[:100] + kept[-100:]
            if kept and piece.endswith("\n"):
                yield kept
                kept = ""
        yield kept

    return list(islice(ends(), most))


def _unfenced(pieces: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """JSON that was copied from a chat or a web page may still be in its Markdown fence."""
    before = 0
    for line, piece in pieces:
        if line == before or not _FENCE.fullmatch(piece):
            yield line, piece
        before = line


class _Budget:
    """What one record may hold. It is read whole, and takes many times its size in memory."""

    def __init__(self) -> None:
        self._values, self._characters = _MOST_VALUES, _MOST_CHARACTERS

    def spend(self, event: Event) -> None:
        line, kind, value = event
        self._values -= kind not in _NO_VALUE
        if isinstance(value, str):
            self._characters -= len(value)
        if self._values < 0 or self._characters < 0:
            raise BadLineError(
                line,
                f"A record or a conversation may hold {_MOST_VALUES:,} values and {_MOST_CHARACTERS:,} "
                "characters at most. Split it, or name the list of records with --map list=FIELD.",
            )


def parsed(line: int, text: str) -> Any:
    if sum(map(text.count, ",[{")) > _MOST_VALUES:
        budget = _Budget()
        for event in _events((line, text[at : at + BLOCK]) for at in range(0, len(text), BLOCK)):
            budget.spend(event)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise _not_json(line, f"{error.msg}, column {error.pos + 1}") from None
    except RecursionError:
        raise BadLineError(line, _TOO_DEEP) from None
    except ValueError:
        raise BadLineError(line, _LONG_NUMBER) from None


def _not_json(line: int, cause: str) -> BadLineError:
    return BadLineError(line, f"It is not JSON ({cause}). It may be damaged or cut short.")


def _events(pieces: Iterator[tuple[int, str]]) -> Iterator[Event]:
    """The parser knows no line numbers, so it is fed a line at a time."""
    found = ijson.sendable_list()
    parser, line = ijson.basic_parse_coro(found, multiple_values=True), 1
    unsent, unfinished = "", 0
    try:
        for line, piece in _without_half_pairs(_unfenced(pieces)):
            unsent, unfinished = unsent + piece, unfinished + len(piece)
            if unfinished > LONGEST_LINE:
                raise BadLineError(line, f"A value is longer than the limit of {LONGEST_LINE:,} characters.")
            # The parser reads an unfinished value from its start each time, so that is sent in larger parts.
            if unsent and (piece.endswith("\n") or len(unsent) >= min(unfinished // 2, limits.MB)):
                parser.send(unsent.encode())
                unsent, unfinished = "", 0 if found else unfinished
                yield from ((line, kind, value) for kind, value in found)
                found.clear()
        if unsent:
            parser.send(unsent.encode())
        parser.close()
        yield from ((line, kind, value) for kind, value in found)
    except (ijson.JSONError, UnicodeError) as error:
        cause = re.sub(r"^b?['\"]?(\w+ error: )?|\.?(\\n|\n).*", "", str(error), flags=re.DOTALL)
        raise _not_json(line, cause) from None
    except BadLineError:
        raise
    except (ValueError, ArithmeticError, SystemError):
        raise BadLineError(line, _LONG_NUMBER) from None


def _without_half_pairs(pieces: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Half an emoji becomes a question mark. The parser would refuse it, or join it to the next letter."""
    line, held = 1, ""
    for line, piece in pieces:
        # No escape goes on past one of these.
        cut = max(map(piece.rfind, '" \n,')) + 1
        if not cut and len(held) <= LONGEST_LINE:
            held += piece
            continue
        whole, held = held + piece[:cut], piece[cut:]
        if "\\ud" in whole or "\\uD" in whole:
            whole = _SURROGATES.sub(lambda found: found[1] or "?", whole)
        yield line, whole
    yield line, held


def _built(event: Event, events: Iterator[Event], budget: _Budget | None = None, depth: int = 0) -> Any:
    line, kind, value = event
    budget = budget or _Budget()
    budget.spend(event)
    if depth > _DEEPEST:
        raise BadLineError(line, _TOO_DEEP)
    if kind == "start_array":
        return [_built(item, events, budget, depth + 1) for item in _members(events)]
    if kind == "start_map":
        return {
            _built(key, events, budget): _built(next(events), events, budget, depth + 1)
            for key in _members(events)
        }
    return float(value) if isinstance(value, Decimal) else value


def _members(events: Iterator[Event]) -> Iterator[Event]:
    """The first event of each item, or each key, of the list or object that has just begun."""
    while (event := next(events))[1] not in ("end_array", "end_map"):
        yield event


class _Walker:
    """Finds records in lists, under `messages` and the like, and in a chat store."""

    def __init__(self, lists: Iterable[str]) -> None:
        self._chosen = [plain_name(name) for name in lists]
        self._conversations = count(1)

    def stream(self, event: Event, events: Iterator[Event], outline: dict[str, Any] | None) -> Iterator[Row]:
        line, kind, _ = event
        if kind == "start_array":
            yield from self._items(events, Row(line, None, (), 0))
            return
        lists = self._lists(outline or {})
        if not outline or not (lists or isinstance(outline.get("store"), dict)):
            yield from self.value(Row(line, _built(event, events), (), 0))
            return
        around = ({key: value for key, value in outline.items() if key not in (*lists, "store")},)
        for _, _, key in _members(events):
            inner = next(events)
            if key in lists and inner[1] == "start_array":
                yield from self._items(
                    events, Row(line, None, around, next(self._conversations), _unusual(key))
                )
            elif key == "store" and inner[1] == "start_map":
                for line, _, session in _members(events):
                    if next(events)[1] != "start_array":
                        raise BadLineError(line, "A chat store holds a list of messages under each key.")
                    yield from self._items(events, Row(line, None, ({"session": session},)))
            else:
                _built(inner, events)

    def value(self, row: Row) -> Iterator[Row]:
        """The records in a value. A `conversation` of 0 says that it is in none yet."""
        fields = row.fields if isinstance(row.fields, dict) else {}
        lists = self._lists(fields)
        state = next((key for key in _STATES if isinstance(fields.get(key), dict)), None)
        if isinstance(row.fields, list):
            yield from self._inside(row, row.fields)
        elif lists:
            # Beside a conversation's messages, a list named `results` is something else.
            lists = lists if _unusual(lists[0]) else lists[:1]
            around = ({key: value for key, value in fields.items() if key not in lists}, *row.around)
            for key in lists:
                yield from self._inside(
                    row._replace(around=around, under=row.under or _unusual(key)), fields[key]
                )
        elif isinstance(store := fields.get("store"), dict) and all(
            isinstance(one, list) for one in store.values()
        ):
            yield from (
                Row(row.line, item, ({"session": key},)) for key, items in store.items() for item in items
            )
        elif state and not is_record(fields) and self._lists(fields[state]):
            around = ({key: value for key, value in fields.items() if key != state}, *row.around)
            yield from self.value(row._replace(fields=fields[state], around=around, under=state))
        else:
            yield row._replace(conversation=row.conversation or 1)

    def record_depth(self, key: str) -> int:
        """How deep the records lie under a member of the file's top object. 0 if it cannot hold any."""
        if key == "store":
            return 3
        return 2 if plain_name(key) in (*self._chosen, *_LISTS, *_OTHER_LISTS) else 0

    def _inside(self, holder: Row, items: list[Any]) -> Iterator[Row]:
        holder = holder._replace(conversation=next(self._conversations))
        for item in items:
            row = holder._replace(fields=item)
            if isinstance(item, dict) and not is_record(item) and len(row.around) < _DEEPEST:
                yield from self.value(row)
            else:
                yield row

    def _items(self, events: Iterator[Event], holder: Row) -> Iterator[Row]:
        for item in _members(events):
            yield from self.value(holder._replace(line=item[0], fields=_built(item, events)))

    def _lists(self, fields: dict[str, Any]) -> list[str]:
        lists = [key for key, value in fields.items() if isinstance(value, list)]
        for names in (self._chosen, _LISTS):
            if found := [key for key in lists if plain_name(key) in names]:
                return found
        found = [key for key in lists if plain_name(key) in _OTHER_LISTS]
        return [] if not found or is_record(fields) else found


def _unusual(key: str) -> str | None:
    return None if plain_name(key) in _LISTS else key


def _outlines(events: Iterator[Event], record_depth: Callable[[str], int]) -> Iterator[dict[str, Any]]:
    """The members of each value at the top of the file, with its lists and objects cut to a placeholder."""
    depth, key = 0, ""
    fields: dict[str, Any] = {}
    own, inner, records_at = _Budget(), _Budget(), 0
    for event in events:
        _, kind, value = event
        if depth <= records_at:
            inner = _Budget()
        (inner if records_at and depth > 1 else own).spend(event)
        if depth == 1 and kind == "map_key":
            key, records_at = value, record_depth(value)
        elif depth == 1 and kind.startswith("start_"):
            fields[key] = [] if kind == "start_array" else {}
        elif depth == 1 and value is not None:
            fields[key] = float(value) if isinstance(value, Decimal) else value
        elif depth == 2 and not kind.startswith("end_") and not fields[key]:
            fields[key] = [None] if isinstance(fields[key], list) else {"": None}
        depth += kind.startswith("start_") - kind.startswith("end_")
        if depth == 0:
            yield fields
            fields, key, own, records_at = {}, "", _Budget(), 0
