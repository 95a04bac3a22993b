"""The items that follow from a record. The caps keep a replacement of one inside one transaction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pydantic_core import from_json

from memcroft.api.kinds import KINDS, Kind
from memcroft.storage import facets, keys, vectors
from memcroft.storage.codec import to_item, to_json
from memcroft.storage.keys import Partition
from memcroft.storage.record import BINARY, Record
from memcroft.table import schema
from memcroft.table.port import Item, Key
from memcroft.text import calls, passages, words

MOST_LISTS = 24
LISTED_DEPTH = 5
LISTED_LABELS = 6
# A session's first turns have no row in its list. Their ids follow from its name, so they are read by those.
FIRST_TURNS = 16
# The list of memories with more categories and metadata pairs than got lists of their own.
MORE_LABELS = facets.token("more labels")


class Card(NamedTuple):
    """What a search returns of a passage: enough to rank it before its memory is read."""

    id: str
    kind: Kind
    role: str | None
    name: str | None
    thread: str | None
    position: int | None
    seq: int | None
    importance: float
    text: str

    @classmethod
    def of(cls, record: Record, text: str) -> Card:
        place = (record.thread, record.position, record.seq)
        return cls(record.id, record.kind, record.role, record.name, *place, record.importance, text)

    @classmethod
    def read(cls, item: Item) -> Card:
        return cls(*from_json(item["card"]))


def is_first_turn(record: Record) -> bool:
    return record.via_session and (record.position or 0) <= FIRST_TURNS


def lay_out(record: Record) -> None:
    """Set the record's account of its own facets, passages and lists."""
    labels = [*map(facets.category, record.categories), *facets.pairs(record.metadata)]
    lists = [
        facets.kind(record.kind),
        *facets.single_valued(None if is_first_turn(record) else record.session, None, record.owner).values(),
        *([facets.PROFILE] if record.field_name else []),
        *([facets.OUTLASTING] if record.origins else []),
        *facets.scopes(record.scope)[:LISTED_DEPTH],
        *labels[:LISTED_LABELS],
        *([MORE_LABELS] if len(labels) > LISTED_LABELS else []),
        *([facets.wording(record.text)] if KINDS[record.kind].by_wording and not record.field_name else []),
        *map(facets.identifier, _identifiers(record) if record.embed else []),
    ]
    record.lists = [token.hex() for token in dict.fromkeys(lists)][:MOST_LISTS]
    record.passages = len(record.pieces())
    record.tokens = facets.of(record)


def _identifiers(record: Record) -> list[str]:
    if not record.outcome:
        return words.identifiers(record.text)
    # Each row is billed. The word index has names like `order_id`, and a repeated action's result.
    found = words.identifiers(calls.split(record.text)[0] if record.repeated else record.text)
    return [one for one in found if not one.replace("_", "").isalpha()]


def memory_item(partition: Partition, tenant: str, record: Record) -> Item:
    binary = {attribute: value for name, attribute in BINARY.items() if (value := getattr(record, name))}
    found_by = {} if record.via_session else {"by_id": keys.by_id(tenant, record.ref)}
    return {**to_item(partition.memory(record.ref), record), **found_by, **binary}


def row_keys(partition: Partition, record: Record) -> list[Key]:
    """The first is in the list of its kind, and also holds its last touch."""
    return [row_key(partition, record, bytes.fromhex(token)) for token in record.lists]


def row_key(partition: Partition, record: Record, token: bytes) -> Key:
    return partition.row(token, keys.position(record.at, record.serial, record.ref))


def small_items(partition: Partition, record: Record) -> list[Item]:
    rows = [{**key._asdict(), "tokens": record.tokens} for key in row_keys(partition, record)]
    if record.outcome == "unknown":
        rows.append({**row_key(partition, record, facets.UNFINISHED)._asdict(), "tokens": record.tokens})
    if record.kind == "summary" and record.seq:
        key = row_key(partition, record, facets.summaries(record.session_ref))
        rows.append({**key._asdict(), "seqs": "{}-{}".format(*record.range)})
    if record.expires is None:
        return rows
    return [*rows, expiry_item(partition, record.expires, partition.memory(record.ref))]


def expiry_item(partition: Partition, at: int, target: Key) -> Item:
    return {**partition.expiry(at, target.sk)._asdict(), "target": target.sk, "expires": at}


def passage_keys(partition: Partition, record: Record) -> list[Key]:
    return [partition.passage(record.ref, number) for number in range(record.passages)]


def passage_inputs(record: Record) -> object:
    """Equal for two records whose passages are equal."""
    return Card.of(record, record.text), record.tokens, record.meaning, record.model, record.passages


def passage_items(partition: Partition, record: Record) -> list[Item]:
    items, meanings = [], record.piece_vectors()
    for number, piece in enumerate(record.pieces()):
        item = _searchable(partition.passage(record.ref, number), record, piece)
        if meanings:
            # Whole numbers are shorter to send and store, and give the same cosine as the copy does.
            item[schema.MEANING.attribute] = vectors.expand(meanings[number])
            item["model"] = record.model
        if by_words := words.word_vector(passages.as_spoken(piece, record.name)):
            item[schema.WORDS.attribute] = by_words
        items.append(item)
    return items


def derived_items(partition: Partition, record: Record) -> dict[Key, Item]:
    """Every item that follows from the record. The caller's own vector follows only roughly."""
    items = [*small_items(partition, record), *passage_items(partition, record)]
    if record.own:
        items.append(own_item(partition, record, vectors.expand(record.own)))
    return {Key.of(item): item for item in items}


def derived_keys(partition: Partition, record: Record) -> list[Key]:
    """The keys of `derived_items`, without the cost of making them."""
    own = [partition.own_vector(record.ref)] if record.own else []
    return [*map(Key.of, small_items(partition, record)), *passage_keys(partition, record), *own]


def own_item(partition: Partition, record: Record, vector: Sequence[float]) -> Item:
    return {**_searchable(partition.own_vector(record.ref), record, ""), schema.OWN.attribute: vector}


def own_vector(record: Record, item: Item) -> list[float]:
    """The caller's vector exactly as given, without the index's padding."""
    return list(item[schema.OWN.attribute][: len(vectors.expand(record.own))])


def inline_filters(scope: str, kind: str | None, **named: str | None) -> dict[str, str | int]:
    tokens = dict(zip(schema.SCOPE_FILTERS, facets.scopes(scope), strict=False)) | facets.single_valued(
        **named
    )
    filters: dict[str, str | int] = {name: token.hex() for name, token in tokens.items()}
    return {**filters, "kind": kind} if kind else filters


def inline_times(since: int, until: int) -> range:
    """The values of the `at` filter that cover a period, kept to what a double holds exactly."""
    return range(max(since // 1000, -(10**15)), min((until - 1) // 1000, 10**15 - 1) + 1)


def _searchable(key: Key, record: Record, text: str) -> Item:
    named = {"session": record.session, "surface": record.surface, "owner": record.owner}
    return {
        **key._asdict(),
        **inline_filters(record.scope, record.kind, **named),
        "status": "superseded" if record.superseded_by else "current",
        # An index compares numbers as doubles, which hold milliseconds exactly.
        "at": record.at // 1000,
        "card": to_json(Card.of(record, text)),
        "tokens": record.tokens,
    }
