"""What an import or an export has seen so far, kept on disk so that memory use stays flat."""

from __future__ import annotations

from collections.abc import Iterator

from memcroft.api.ids import digest


class Ledger:
    """A map from names to text, in a private temporary file that goes when it is closed."""

    def __init__(self) -> None:
        # The API function never needs it, and would pay for the import at every cold start.
        import sqlite3

        # The async client reads one export from several threads in turn.
        self._file = sqlite3.connect("", check_same_thread=False)
        self._file.execute("CREATE TABLE seen (name BLOB PRIMARY KEY, value TEXT) WITHOUT ROWID")
        self._file.execute("CREATE TABLE queue (value TEXT)")

    def get(self, *name: str) -> str | None:
        row = self._file.execute("SELECT value FROM seen WHERE name = ?", [digest(*name)]).fetchone()
        return None if row is None else str(row[0])

    def put(self, *name: str, value: str) -> None:
        self._file.execute("REPLACE INTO seen VALUES (?, ?)", [digest(*name), value])

    def count(self, *name: str) -> int:
        """How often the name has been counted, this time included."""
        times = int(self.get(*name) or 0) + 1
        self.put(*name, value=str(times))
        return times

    def defer(self, value: str) -> None:
        self._file.execute("INSERT INTO queue VALUES (?)", [value])

    def deferred(self) -> Iterator[str]:
        return (value for (value,) in self._file.execute("SELECT value FROM queue ORDER BY rowid"))

    def close(self) -> None:
        self._file.close()
