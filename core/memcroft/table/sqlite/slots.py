"""Where a local file keeps items' values: in rows that never move, so that wiping one is final.

When SQLite rebalances a b-tree it leaves copies of the rows that it moved in their old pages, even with
secure_delete. It moves nothing in a table whose rows are only appended or overwritten at the same size.
So a slot is never deleted or resized: it is filled with zeros and later given to an item of its size.
"""

from __future__ import annotations

import hashlib
import json
import sqlite3
import struct
import zlib
from array import array
from functools import lru_cache
from itertools import accumulate

from memcroft.table.port import Item
from memcroft.table.rules import VECTOR_ATTRIBUTES, float32

_HEADER = struct.Struct("<I")
# A slot ends with a checksum and this mark.
MARK = b"\xfeMCFT\x00c1"
_CHECKSUM = struct.Struct("<I")
_TRAILER = _CHECKSUM.size + len(MARK)
_SMALLEST = 64
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder().raw_decode


class DamagedError(Exception):
    """The file holds something that was never written."""


def digest(partition: str) -> bytes:
    """Stands in for a partition key in the b-trees that do rebalance."""
    return hashlib.blake2b(partition.encode(), digest_size=16).digest()


def pack(item: Item) -> bytes:
    """A length, JSON of the plain values and the binary ones' sizes, those values, padding and a checksum."""
    plain, binary = {}, {}
    for name, value in item.items():
        if name in VECTOR_ATTRIBUTES:
            binary[name] = float32(value).tobytes()
        elif isinstance(value, bytes):
            binary[name] = value
        else:
            plain[name] = value
    head = _to_json([plain, {name: len(value) for name, value in binary.items()}]).encode()
    body = b"".join([_HEADER.pack(len(head)), head, *binary.values()])
    # Eight sizes to each doubling: at most an eighth is wasted, and a freed slot soon fits another item.
    step = max(_SMALLEST, 1 << max(len(body).bit_length() - 4, 0))
    return sealed(body + bytes(-(len(body) + _TRAILER) % step))


def sealed(body: bytes) -> bytes:
    return body + _trailer(body)


def _trailer(body: bytes) -> bytes:
    return _CHECKSUM.pack(zlib.crc32(body)) + MARK


def unpack_raw(body: bytes) -> Item:
    """The item with its vectors left as float32 bytes. Empty for a wiped slot."""
    end = _end_of_json(body)
    if end == _HEADER.size:
        return {}
    plain, sizes = _from_json(body[_HEADER.size : end].decode())[0]
    item: Item = plain
    for name, size in sizes.items():
        item[name] = body[end : end + size]
        end += size
    return item


def binary_values(body: bytes) -> Item:
    """Those of `unpack_raw`, in a fraction of its time: only the end of the JSON is parsed, and that once."""
    end = _end_of_json(body)
    spans = _spans(body[body.rfind(b"{", 0, end) : end - 1])
    return {name: body[end + start : end + stop] for name, start, stop in spans}


@lru_cache(maxsize=1024)
def _spans(sizes: bytes) -> list[tuple[str, int, int]]:
    named: dict[str, int] = json.loads(sizes)
    return [
        (name, stop - named[name], stop) for name, stop in zip(named, accumulate(named.values()), strict=True)
    ]


def _end_of_json(body: bytes) -> int:
    if not isinstance(body, bytes) or (not body.endswith(_trailer(body[:-_TRAILER])) and any(body)):
        raise DamagedError
    return int(_HEADER.size + _HEADER.unpack_from(body)[0])


def unpack(body: bytes) -> Item:
    item = unpack_raw(body)
    for name in VECTOR_ATTRIBUTES:
        if name in item:
            item[name] = array("f", item[name]).tolist()
    return item


def fill(db: sqlite3.Connection, body: bytes) -> int:
    free = db.execute("SELECT slot FROM free_slots WHERE size = ? LIMIT 1", (len(body),)).fetchone()
    if free is None:
        return db.execute("INSERT INTO slots (body) VALUES (?)", (body,)).lastrowid or 0
    db.execute("DELETE FROM free_slots WHERE size = ? AND slot = ?", (len(body), free[0]))
    overwrite(db, free[0], body)
    return int(free[0])


def overwrite(db: sqlite3.Connection, slot: int, body: bytes) -> None:
    """`body` must be of the slot's size."""
    db.execute("UPDATE slots SET body = ? WHERE slot = ?", (body, slot))


def wipe(db: sqlite3.Connection, slot: int, size: int) -> None:
    overwrite(db, slot, bytes(size))
    db.execute("INSERT INTO free_slots VALUES (?, ?)", (size, slot))
