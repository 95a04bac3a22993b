"""Keeping recalled text out of transcripts, so that it cannot outlive the memories.

A stored message has a placeholder for each quoted text. Reading it puts the text back from the memory, for as
long as that is there and unchanged. So forgetting, expiry and erasing have no copies to find.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import groupby, islice
from typing import NamedTuple, TypeVar

from memcroft import limits
from memcroft.inputs import NewMessage
from memcroft.model import Message
from memcroft.prompt.lines import cut, tag_of
from memcroft.prompt.quoting import MAY_QUOTE, Quote, quotes_in
from memcroft.runtime import clock
from memcroft.secrets.fields import changes
from memcroft.secrets.walking import Editor, Place
from memcroft.storage import keys
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.text import escapes
from memcroft.text.defusing import flattened, in_label
from memcroft.text.quotations import GAP

PLACEHOLDER = "[quoted memory, no longer shown]"
# A message may spell a memory in several ways. The placeholders of all but the first have a number.
_PLACEHOLDER = re.compile(r"\[quoted memory(?: ([0-9]{1,9}))?, no longer shown\]")
# Between the id of another space's memory and that space's name.
_IN = "\0in\0"
_MOST_PIECES = 2 * limits.FACTS_FROM_SOURCE

# By id: the memory's serial, version and privacy, then each of its spellings.
Quoted = dict[str, list[int]]
AnyMessage = TypeVar("AnyMessage", NewMessage, Message)


class _Spelling(NamedTuple):
    start: int
    end: int
    # The digits of its escapes, after a 1 if it was flattened first.
    form: int = 1
    number: int = 0


def _spelt(parts: list[_Spelling], text: str) -> str:
    """A text with gaps in it has a part for each of its pieces, all with one number."""
    digits = str(parts[0].form or "")
    text = flattened(text) if digits.startswith("1") else text
    pieces = [text[part.start : part.end] for part in parts]
    plain = GAP.join(pieces) if len(parts) > 1 else cut(text, parts[0][:2])
    return escapes.escaped(plain, digits.removeprefix("1"))


def taken_out(store: SpaceStore, head: Head, message: NewMessage) -> tuple[NewMessage, Quoted]:
    """The message that comes of it depends only on the one given, so that a retry is still known for one."""
    if not MAY_QUOTE.search(message.body()):
        return message, {}
    numbers: dict[tuple[Quote, str], int] = {}
    counts: Counter[int] = Counter()
    own_words = message.spoken_text() if message.role == "user" else ""

    def take(quote: Quote, text: str) -> str:
        # JSON that users paste is theirs, whatever it looks like.
        if not quote.line and text in own_words:
            return text
        found = quote._replace(start=0, end=0, line=quote.line and (0, 0)), text
        if found not in numbers:
            numbers[found] = counts[quote.tag]
            counts[quote.tag] += 1
        return PLACEHOLDER.replace(",", f" {numbers[found]},") if numbers[found] else PLACEHOLDER

    message, quoted = _requoted(message, _Requoter(take)), Quoted()
    taken = list(islice(numbers.items(), limits.HITS))
    opened = cache(partial(_opened, store, head))
    places = {quote: _places(store, quote) for (quote, _), _ in taken}
    tags = list(dict.fromkeys(place for own in places.values() for place in own))
    reads = [partial(_tagged, *opened(name), tag) for name, tag in tags]
    tagged = dict(zip(tags, store.overlap(reads), strict=True))
    for (quote, text), number in taken:
        for name, record, shown in (one for place in places[quote] for one in tagged[place]):
            # Only a true quote is put back, or a made-up line could read any memory by its tag.
            if parts := next(_spellings(text, shown, flat=bool(quote.line)), None):
                key = record.id if name == store.name else f"{record.id}{_IN}{name}"
                for part in parts:
                    quoted.setdefault(key, _state(record)).extend(part._replace(number=number))
                break
    return message, quoted


def put_back(store: SpaceStore, head: Head, message: Message, quoted: Quoted) -> Message:
    if not quoted:
        return message
    texts: dict[tuple[int, int], str] = {}
    for key, record in _records(store, head, quoted):
        state, spellings = _entry(quoted[key])
        if state == _state(record) and not record.expired(clock.now()):
            shown = _shown(store, record)
            for number, parts in groupby(spellings, key=lambda part: part.number):
                texts[tag_of(record.id), number] = _spelt(list(parts), shown)
    by_1_1 = all(len(entry) == 4 for entry in quoted.values())

    def fill(quote: Quote, text: str) -> str:
        if not (placeholder := _PLACEHOLDER.fullmatch(text)):
            return text
        text = texts.get((quote.tag, int(placeholder[1] or 0)), PLACEHOLDER)
        return escapes.escaped(text, escapes.JSON) if by_1_1 and not quote.line else text

    return _requoted(message, _Requoter(fill, parses=by_1_1))


def size_of(quoted: Quoted) -> int:
    """About the most bytes that putting them back adds, with a copy in the content and two in a payload."""
    return sum(3 * 4 * (one.end - one.start) for entry in quoted.values() for one in _entry(entry)[1])


def _entry(numbers: list[int]) -> tuple[list[int], list[_Spelling]]:
    # Release 1.1 kept the serial, the version and one span, with no escapes.
    state, rest = ([*numbers[:2], 0], numbers[2:]) if len(numbers) == 4 else (numbers[:3], numbers[3:])
    return state, [_Spelling(*rest[first : first + 4]) for first in range(0, len(rest), 4)]


def _state(record: Record) -> list[int]:
    return [record.serial, record.version, int(record.private)]


def _spellings(said: str, text: str, *, flat: bool) -> Iterator[list[_Spelling]]:
    """How `said` can be made from a memory's text."""
    text = flattened(text) if flat else text
    for plain, digits in escapes.readings(said):
        form = int(f"{int(flat)}{digits}")
        core = plain.removeprefix("…").removesuffix("…")
        inside = text.find(core, plain.startswith("…"))
        for span in ((0, len(text)), (len(text) - len(core), len(text)), (inside, inside + len(core))):
            if span[0] >= 0 and cut(text, span) == plain:
                yield [_Spelling(*span, form)]
        pieces, parts = plain.split(GAP), list[_Spelling]()
        for piece in pieces if 1 < len(pieces) <= _MOST_PIECES else ():
            if (start := text.find(piece, parts[-1].end if parts else 0)) >= 0:
                parts.append(_Spelling(start, start + len(piece), form))
        if len(parts) == len(pieces):
            yield parts


def _places(store: SpaceStore, quote: Quote) -> list[tuple[str | None, int]]:
    """Its tag, with each space that it may mean. A label respells a name, and may have been escaped since."""
    if quote.space is None:
        return [(None, quote.tag)]
    shown = dict(escapes.readings(quote.space))
    known = [name for name in (store.name, *store.bound_to) if name and in_label(name) in shown]
    return [(name, quote.tag) for name in known or shown]


def _opened(store: SpaceStore, head: Head, name: str | None) -> tuple[SpaceStore, Head]:
    if name is None or name == store.name:
        return store, head
    other = replace(store, space=keys.space(store.tenant, name), name=name)
    return other, other.head()


def _tagged(store: SpaceStore, head: Head, tag: int) -> list[tuple[str | None, Record, str]]:
    """Those that the caller may read, with space and text. Putting back any other would confirm a guess."""
    if store.bound_to and store.name not in store.bound_to:
        return []
    items = walk(store.table, head.partition.memories(), low=f"{tag:05x}", high=f"{tag:05x}{keys.END}")
    records = (one for one in map(Record.of, items) if not (store.end_user and (one.private or one.outcome)))
    return [(store.name, record, _shown(store, record)) for record in records if _IN not in record.id]


def _records(store: SpaceStore, head: Head, quoted: Quoted) -> Iterator[tuple[str, Record]]:
    spaces: dict[str | None, dict[str, str]] = {}
    for key in quoted:
        memory_id, _, name = key.partition(_IN)
        spaces.setdefault(name or None, {})[keys.ref(memory_id)] = key
    for space, refs in spaces.items():
        holder, its_head = _opened(store, head, space)
        yield from ((refs[ref], record) for ref, record in holder.records(its_head, refs).items())


def _shown(store: SpaceStore, record: Record) -> str:
    return store.public(record).prompt_text


class _Requoter(Editor):
    """Puts `replacement(quote, text)` in place of each quoted text. All else keeps its exact spelling."""

    def __init__(self, replacement: Callable[[Quote, str], str], *, parses: bool = False) -> None:
        self._replacement, self._parses = replacement, parses

    def takes_whole(self, text: str) -> bool:
        return not self._parses or text.startswith('{"id": "')

    def text(self, text: str, place: Place) -> str:
        pieces, reached = [], 0
        for quote in quotes_in(text):
            pieces += [text[reached : quote.start], self._replacement(quote, text[quote.start : quote.end])]
            reached = quote.end
        return "".join([*pieces, text[reached:]])


def _requoted(message: AnyMessage, requoter: _Requoter) -> AnyMessage:
    return message.model_copy(update=changes(dict(message), requoter))
