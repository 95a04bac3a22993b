"""Keeping what Memcroft's own tools quote out of transcripts, so that it cannot outlive the memories.

A stored message has a placeholder for each quoted text. Reading it puts the text back from the memory, for as
long as that is there and unchanged. So forgetting, expiry and erasing have no copies to find.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import datetime, timezone
from itertools import islice
from typing import TypeVar

from memcroft.inputs import NewMessage
from memcroft.model import Message
from memcroft.ranking.defusing import flattened
from memcroft.ranking.pasted import Quote
from memcroft.runtime import clock
from memcroft.runtime.process import no_fork
from memcroft.storage import facets, keys
from memcroft.storage.change import Change
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record

PLACEHOLDER = "[quoted memory, no longer shown]"

# By id: the memory's serial and version, and where the quoted text starts and ends in it.
Quoted = dict[str, list[int]]
AnyMessage = TypeVar("AnyMessage", NewMessage, Message)

_MAY_QUOTE = re.compile(rb'\(id: |"kind\\+": ')
_MOST = 200


def taken_out(store: SpaceStore, head: Head, message: NewMessage) -> tuple[NewMessage, Quoted]:
    """The message that comes of it depends only on the one given, so that a retry is still known for one."""
    if not _MAY_QUOTE.search(message.body()):
        return message, {}
    texts: dict[str, str] = {}
    own_words = message.spoken_text() if message.role == "user" else ""

    def take(memory_id: str, text: str) -> str:
        # What users type themselves is theirs, whatever it looks like.
        if f"(id: {memory_id})" in own_words or f'"id": "{memory_id}"' in own_words:
            return text
        texts[memory_id] = flattened(text).strip("…")
        return PLACEHOLDER

    message, quoted = _requoted(message, take), {}
    for record in _quotable(store, head, list(islice(texts, _MOST))):
        # Only a true quote is put back, or a made-up line could read any memory by its id.
        if (start := _shown(store, record).find(texts[record.id])) >= 0:
            quoted[record.id] = [record.serial, record.version, start, start + len(texts[record.id])]
    return message, quoted


def put_back(store: SpaceStore, head: Head, message: Message, quoted: Quoted) -> Message:
    texts = {}
    for record in _quotable(store, head, list(quoted)):
        serial, version, start, end = quoted[record.id]
        if (serial, version) == (record.serial, record.version):
            text = _shown(store, record)
            texts[record.id] = f"{'…' * (start > 0)}{text[start:end]}{'…' * (end < len(text))}"
    if not texts:
        return message
    return _requoted(message, lambda id_, text: texts.get(id_, text) if text == PLACEHOLDER else text)


def is_stored(change: Change, quote: Quote) -> bool:
    """Whether a line in the form that recall gives is one of the space's memories, and so not new words."""
    try:
        day = clock.to_micros(datetime.fromisoformat(quote.day).replace(tzinfo=timezone.utc))
    except ValueError:
        return False
    # A label has the speaker's day, and a fact's is that of its latest source.
    low = keys.moment(day - clock.DAY) if quote.kind != "fact" else ""
    rows = change.partition.row(facets.kind(quote.kind))
    found = walk(
        change.store.table, rows, low=low, high=keys.moment(day + 2 * clock.DAY), descending=True, page=_MOST
    )
    refs = [keys.ref_in_position(row["sk"]) for row in islice(found, _MOST)]
    change.prefetch(map(change.partition.memory, refs))
    records = filter(None, map(change.record_by_ref, refs))
    # If it could not be ruled out, a copy would outlast a forget.
    return len(refs) == _MOST or any(quote.text.strip() == _shown(change.store, record) for record in records)


def size_of(quoted: Quoted) -> int:
    """The most bytes that putting them back adds, with a copy in the content and two in a payload."""
    return sum(3 * 4 * (end - start) for *_, start, end in quoted.values())


def _quotable(store: SpaceStore, head: Head, ids: list[str]) -> list[Record]:
    records, now = store.records(head, map(keys.ref, ids)).values(), clock.now()
    return [record for record in records if not (record.private or record.expired(now))]


def _shown(store: SpaceStore, record: Record) -> str:
    return flattened(record.masked_text() if store.masks else record.text)


def _requoted(message: AnyMessage, replacement: Callable[[str, str], str]) -> AnyMessage:
    with no_fork:
        from memcroft.secrets.fields import changes
        from memcroft.secrets.quoting import Requoter

    fields = {name: value for name, value in message if name != "metadata"}
    return message.model_copy(update=changes(fields, Requoter(replacement)))
