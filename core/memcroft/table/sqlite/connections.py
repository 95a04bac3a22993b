"""Connections that are never open at a fork.

SQLite keeps one record of a file's locks for the whole process. A child inherits the record but not the
locks, so even its new connections would take none, and other processes would delete the log under them.
The record goes only with the last connection. So a fork waits for each to be idle, and closes it.
"""

from __future__ import annotations

import sqlite3
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from memcroft.runtime import process

T = TypeVar("T")

_SETTINGS = ("synchronous = FULL", "secure_delete = ON", "temp_store = MEMORY")
_open: set[_Connection] = set()


class Pool:
    """One file's connections, in autocommit mode."""

    def __init__(self, path: Path) -> None:
        self._uri = f"{path.as_uri()}?mode=rw"
        self._idle: list[_Connection] = []
        weakref.finalize(self, _close_all, self._idle).atexit = False

    def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """A transaction that `work` leaves open is rolled back."""
        while True:
            db = self._take()
            with db.in_use:
                try:
                    return db.run(work)
                except sqlite3.ProgrammingError:
                    # A fork closed it: before the work began, or from a signal handler in the middle.
                    if db in _open:
                        raise
                finally:
                    if db in _open:
                        self._idle.append(db)

    def close(self) -> None:
        """Close the idle connections. The pool can still be used."""
        _close_all(self._idle)

    def _take(self) -> _Connection:
        with process.no_fork:
            with suppress(IndexError):
                return self._idle.pop()
            return _Connection(self._uri)


class _Connection(sqlite3.Connection):
    def __init__(self, uri: str) -> None:
        super().__init__(uri, uri=True, timeout=0.05, isolation_level=None, check_same_thread=False)
        self.in_use = threading.RLock()
        self._cursors: weakref.WeakSet[sqlite3.Cursor] = weakref.WeakSet()
        self._configured = False
        _open.add(self)

    def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        if not self._configured:
            for setting in _SETTINGS:
                self.execute(f"PRAGMA {setting}")
            self._configured = True
        try:
            return work(self)
        finally:
            # Work that has committed must not be run again because a fork then closed the connection.
            with suppress(sqlite3.ProgrammingError):
                self.rollback()

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        cursor = self.cursor()
        self._cursors.add(cursor)
        return cursor.execute(sql, parameters)

    def close_within(self, seconds: float) -> None:
        """Close it, unless another thread uses it for longer than that."""
        if self.in_use.acquire(timeout=seconds):
            try:
                if self in _open:
                    # SQLite keeps the file open for as long as any statement is.
                    for cursor in list(self._cursors):
                        cursor.close()
                    self.close()
                    _open.discard(self)
            finally:
                self.in_use.release()


def _close_all(connections: list[_Connection]) -> None:
    with suppress(IndexError):
        while True:
            connections.pop().close_within(-1)


def _close_for_fork(wait: bool) -> None:
    for db in list(_open):
        db.close_within(0)
        # Its thread may be waiting to fork too, from a signal handler, and then closes it without letting go.
        while wait and db in _open:
            db.close_within(0.05)


process.before_fork.append(_close_for_fork)
