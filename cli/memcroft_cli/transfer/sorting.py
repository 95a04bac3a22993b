"""Putting messages in time order on disk, so that memory use stays flat."""

from __future__ import annotations

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing

from memcroft_cli.transfer.items import Item
from memcroft_cli.transfer.rows import Row


def in_time_order(items: Iterable[tuple[Row, Item]]) -> Iterator[tuple[Row, Item]]:
    """Session by session. Equal times go by their `position`, and then keep their order."""
    # An empty name is a private temporary file, which SQLite deletes.
    with closing(sqlite3.connect("")) as file:
        file.execute("CREATE TABLE items (place, at, first, second, item)")
        file.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?)", (_entry(*one) for one in items))
        file.execute("CREATE INDEX by_time ON items (place, at, first, second)")
        for (data,) in file.execute("SELECT item FROM items ORDER BY place, at, first, second, rowid"):
            yield pickle.loads(data)


def _entry(row: Row, item: Item) -> tuple[object, ...]:
    at = item.content.at.timestamp() if item.content.at else None
    place = ascii((item.user, item.session or row.conversation))
    return place, at, *item.position, pickle.dumps((row._replace(fields=None, around=()), item))
