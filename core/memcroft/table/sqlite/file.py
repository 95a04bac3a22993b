"""The local file: creating it, recognising it, and sharing it among threads and processes."""

from __future__ import annotations

import json
import os
import sqlite3
import struct
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from memcroft.errors import ConfigurationError, MemcroftError, UnavailableError
from memcroft.runtime import deadline
from memcroft.runtime.process import PerProcess, no_fork
from memcroft.table.schema import FORMAT_VERSION
from memcroft.table.sqlite import migrations
from memcroft.table.sqlite.connections import Pool
from memcroft.table.sqlite.slots import DamagedError

T = TypeVar("T")

APPLICATION_ID = int.from_bytes(b"MCFT", "big")
LOCK_WAIT_SECONDS = 30.0

_SMALLEST_DATABASE = 512
_TABLES = (
    "CREATE TABLE slots (slot INTEGER PRIMARY KEY, body BLOB NOT NULL)",
    "CREATE TABLE free_slots (size INTEGER, slot INTEGER, PRIMARY KEY (size, slot)) WITHOUT ROWID",
    # `indexes` has a bit for each index that the item is in.
    """CREATE TABLE items (pk BLOB, sk BLOB, slot INTEGER NOT NULL, size INTEGER NOT NULL,
        indexes INTEGER NOT NULL, ttl INTEGER, PRIMARY KEY (pk, sk)) WITHOUT ROWID""",
    "CREATE INDEX items_by_ttl ON items (ttl) WHERE ttl IS NOT NULL",
    """CREATE TABLE index_keys (name TEXT, part BLOB, sort BLOB, slot INTEGER,
        PRIMARY KEY (name, part, sort, slot)) WITHOUT ROWID""",
    "CREATE TABLE vector_changes (seq INTEGER PRIMARY KEY, pk BLOB NOT NULL, slot INTEGER NOT NULL)",
    "CREATE TABLE state (wipes INTEGER NOT NULL)",
    "INSERT INTO state VALUES (0)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class SqliteFile:
    """Runs functions on pooled connections, again if the file was locked, and explains what fails."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self._pool = Pool(self.path)
        self._writing = PerProcess(threading.Lock)
        self._touch()
        self._refuse_foreign_log()
        try:
            self.run(self._prepare)
        except BaseException:
            self.close()
            raise

    def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """`work` gets a connection in autocommit mode. A transaction that it leaves open is rolled back."""
        attempt = 0
        with deadline.within(LOCK_WAIT_SECONDS):
            while True:
                try:
                    return self._pool.run(work)
                except sqlite3.DatabaseError as error:
                    if "locked" not in str(error) and "locking protocol" not in str(error):
                        raise self._explain(error) from error
                    if not deadline.back_off(attempt, first=0.002, longest=0.02):
                        raise self._busy() from error
                except (DamagedError, json.JSONDecodeError, UnicodeDecodeError, struct.error):
                    raise self.damaged() from None
                attempt += 1

    def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        def transaction(db: sqlite3.Connection) -> T:
            db.execute("BEGIN IMMEDIATE")
            result = work(db)
            db.execute("COMMIT")
            return result

        return self.alone(transaction)

    def alone(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """`run`, while no other thread writes."""
        # SQLite's own lock is polled; threads that queue here are woken at once.
        writing = self._writing.value
        if not writing.acquire(timeout=max(0.0, min(deadline.remaining(), LOCK_WAIT_SECONDS))):
            raise self._busy()
        try:
            return self.run(work)
        finally:
            writing.release()

    def close(self) -> None:
        self._pool.close()

    def _touch(self) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            # Closing any descriptor of a file drops all of the process's locks on it. Connecting takes
            # this lock too, so no thread connects while another holds the descriptor that creates it.
            with no_fork, suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
            size = self.path.stat().st_size
        except (OSError, ValueError) as error:
            raise self._unwritable(getattr(error, "strerror", None) or str(error)) from error
        if not self.path.is_file():
            raise ConfigurationError(f"{self.path} is a folder or a device. Name a file, such as memory.db.")
        if not os.access(self.path, os.R_OK | os.W_OK):
            raise self._unwritable("permission denied")
        if 0 < size < _SMALLEST_DATABASE:
            raise self._foreign()

    def _refuse_foreign_log(self) -> None:
        """An ordinary connection would fold another program's write-ahead log into its file on closing."""
        if not os.path.exists(f"{self.path}-wal"):
            return
        uri = f"{self.path.as_uri()}?immutable=1"
        with no_fork, suppress(sqlite3.DatabaseError), closing(sqlite3.connect(uri, uri=True)) as db:
            if db.execute("PRAGMA page_count").fetchone()[0] and self._is_blank(db):
                raise self._foreign()

    def _prepare(self, db: sqlite3.Connection) -> None:
        if self._is_blank(db):
            db.execute("PRAGMA page_size = 8192")
            # Giving pages back would move slots.
            db.execute("PRAGMA auto_vacuum = NONE")
            db.execute("BEGIN IMMEDIATE")
            if self._is_blank(db):
                for statement in _TABLES:
                    db.execute(statement)
            db.execute("COMMIT")
        db.execute("SELECT wipes FROM state").fetchall()
        db.execute("PRAGMA journal_mode = WAL").fetchall()
        if db.execute("PRAGMA user_version").fetchone()[0] < FORMAT_VERSION:
            migrations.migrate(db)

    def _is_blank(self, db: sqlite3.Connection) -> bool:
        """False for a file of ours. Raises for anyone else's."""
        application, version, tables = db.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not (application or version or tables):
            return True
        if application != APPLICATION_ID:
            raise self._foreign()
        if version > FORMAT_VERSION:
            raise ConfigurationError(
                f"{self.path} is in format {version}, but this Memcroft reads format {FORMAT_VERSION}. "
                "Upgrade Memcroft."
            )
        return False

    def _explain(self, error: sqlite3.DatabaseError) -> MemcroftError:
        reason = str(error)
        if "not a database" in reason:
            return self._foreign()
        if "readonly" in reason or "unable to open" in reason:
            return self._unwritable(reason)
        if "disk is full" in reason or "disk I/O" in reason:
            return UnavailableError(f"Cannot use {self.path} ({reason}). Check the disk and its free space.")
        return self.damaged()

    def _foreign(self) -> MemcroftError:
        return ConfigurationError(f"{self.path} is not a Memcroft file, and was left alone. Name another.")

    def damaged(self) -> MemcroftError:
        return ConfigurationError(f"{self.path} is damaged. Restore it from a backup, or name another file.")

    def _unwritable(self, reason: str) -> MemcroftError:
        return ConfigurationError(f"Cannot write {self.path} ({reason}). Name a path that you may write to.")

    def _busy(self) -> MemcroftError:
        return UnavailableError(f"{self.path} stayed locked. Close the program that holds it, and try again.")
