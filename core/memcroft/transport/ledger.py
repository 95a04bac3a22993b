"""What an import or an export has seen so far, kept on disk so that memory use stays flat."""

from __future__ import annotations

from collections.abc import Iterator

from memcroft.api.ids import digest
from memcroft.runtime.process import no_fork


class Ledger:
    """A map from names to text, in a private temporary file that goes when it is closed."""

    def __init__(self) -> None:
        with no_fork:
            # The API function never needs it, and would pay for the import at every cold start.
            import sqlite3

            # A caller may read one export from several threads in turn.
            self._file = sqlite3.connect("", check_same_thread=False)
        # With a journal, a forked child that closed its copy would roll back the parent's file.
        self._run("PRAGMA journal_mode = OFF")
        self._run("CREATE TABLE seen (name BLOB PRIMARY KEY, value TEXT) WITHOUT ROWID")
        self._run("CREATE TABLE queue (value TEXT)")

    def get(self, *name: str) -> str | None:
        return self._run("SELECT value FROM seen WHERE name = ?", digest(*name))

    def put(self, *name: str, value: str) -> None:
        self._run("REPLACE INTO seen VALUES (?, ?)", digest(*name), value)

    def count(self, *name: str) -> int:
        """How often the name has been counted, this time included."""
        times = int(self.get(*name) or 0) + 1
        self.put(*name, value=str(times))
        return times

    def defer(self, value: str) -> None:
        self._run("INSERT INTO queue VALUES (?)", value)

    def deferred(self) -> Iterator[str]:
        row = 1
        while (value := self._run("SELECT value FROM queue WHERE rowid = ?", row)) is not None:
            yield value
            row += 1

    def close(self) -> None:
        self._file.close()

    def _run(self, sql: str, *values: object) -> str | None:
        # SQLite has locks of its own for the whole process, which a child must not inherit held.
        with no_fork:
            row = self._file.execute(sql, values).fetchone()
        return None if row is None else str(row[0])
