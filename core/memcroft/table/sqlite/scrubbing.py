"""Emptying the write-ahead log of old values, without waiting for a program that reads the file."""

from __future__ import annotations

import logging
import sqlite3
import threading
import time
from contextlib import suppress
from pathlib import Path

from memcroft.errors import MemcroftError, UnavailableError
from memcroft.runtime import deadline
from memcroft.runtime.process import PerProcess
from memcroft.table.sqlite.file import SqliteFile

log = logging.getLogger("memcroft")

# Long enough for Memcroft's own readers and writers to finish.
_PATIENCE_SECONDS = 0.5
_RETRY_SECONDS = 1.0
# Long enough to get a turn among this process's writers.
_TURN_SECONDS = 0.05

# The files that a thread is waiting to scrub: one thread for each, however many clients have it open.
_waiting: PerProcess[set[Path]] = PerProcess(set)
_lock = PerProcess(threading.Lock)


def empty_log(file: SqliteFile, patience: float = _PATIENCE_SECONDS) -> bool:
    """False if the file was in use. A thread then goes on trying until it succeeds."""
    waiting = _waiting.value
    if _emptied(file, 0 if file.path in waiting else min(patience, deadline.remaining() / 4)):
        return True
    with _lock.value:
        if file.path not in waiting:
            log.info("%s is being read. Old values stay in its log until that ends.", file.path)
            # An interpreter that is shutting down starts no threads. The next to open the file does the work.
            with suppress(RuntimeError):
                threading.Thread(target=_keep_trying, args=[file], name="memcroft-scrub", daemon=True).start()
                waiting.add(file.path)
    return False


def finish_earlier(file: SqliteFile) -> None:
    """A process may have ended before it could empty the log."""
    with suppress(FileNotFoundError):
        if Path(f"{file.path}-wal").stat().st_size:
            empty_log(file, patience=0)


def _keep_trying(file: SqliteFile) -> None:
    while True:
        time.sleep(_RETRY_SECONDS)
        # Under the lock, a caller whose own try fails after this one succeeds starts a new thread.
        with _lock.value:
            try:
                if not _emptied(file, _TURN_SECONDS):
                    continue
            except MemcroftError as error:
                log.info("Scrubbing was given up: %s", error)
            finally:
                file.close()
            _waiting.value.discard(file.path)
            return


def _emptied(file: SqliteFile, patience: float) -> bool:
    def checkpoint(db: sqlite3.Connection) -> None:
        if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise sqlite3.OperationalError("database is locked")

    try:
        with deadline.within(patience):
            file.alone(checkpoint)
    except UnavailableError:
        return False
    return True
