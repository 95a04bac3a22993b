"""The client's half of an export: pages put in an order in which every entry follows all that it names."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from memcroft.api import operations as ops
from memcroft.backup.format import CitationEntry, Entry, MemoryEntry, MessageEntry, SupersessionEntry, plain
from memcroft.transport.connection import Connection
from memcroft.transport.ledger import Ledger
from memcroft.transport.steps import Stream


def export(connection: Connection, space: str) -> Stream[dict[str, Any]]:
    listed = yield from connection.pages(ops.SESSIONS, {"space": space})
    sessions = sorted((session.version, session.name) for page in listed for session in page.sessions)
    with closing(Ledger()) as ledger:
        order = _Order(ledger)
        for name in [*(name for _, name in sessions), None]:
            fields = {"space": space, "session": name}
            yield from connection.stream(ops.DUMP, fields, lambda page: map(plain, order.of(page.entries)))
        yield from map(plain, order.links())


class _Order:
    """Pages are no snapshot, so this also drops the links to whatever came or went while they were read."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        # Facts that came before their basis, by the id that each waits for.
        self._waiting: dict[str, list[MemoryEntry]] = {}

    def of(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        for entry in entries:
            if isinstance(entry, MemoryEntry):
                yield from self._release([entry])
            elif isinstance(entry, SupersessionEntry):
                self._ledger.defer(entry.model_dump_json())
            else:
                for turn in entry.turns if isinstance(entry, MessageEntry) else ():
                    self._ledger.put(turn.id, value="turn")
                yield entry

    def _seen(self, memory_id: str) -> bool:
        return self._ledger.get(memory_id) is not None

    def _release(self, ready: list[MemoryEntry]) -> Iterator[Entry]:
        for entry in ready:
            if self._seen(entry.id):
                continue
            if missing := next((one for one in entry.basis if not self._seen(one)), None):
                self._waiting.setdefault(missing, []).append(entry)
                continue
            later = [source for source in entry.sources if not self._seen(source.id)]
            for source in later:
                self._ledger.defer(
                    CitationEntry(type="citation", id=entry.id, source=source).model_dump_json()
                )
            entry.sources = [source for source in entry.sources if source not in later]
            self._ledger.put(entry.id, value=entry.type)
            yield entry
            ready += self._waiting.pop(entry.id, [])

    def links(self) -> Iterator[Entry]:
        for fields in map(json.loads, self._ledger.deferred()):
            if fields["type"] == "citation":
                if self._seen(fields["source"]["id"]):
                    yield CitationEntry(**fields)
                continue
            line = [one for one in (fields["by"], *fields["then"]) if self._seen(one)]
            if line and self._seen(fields["id"]) and self._ledger.count("superseded", fields["id"]) == 1:
                yield SupersessionEntry(**{**fields, "by": line[0], "then": line[1:]})
