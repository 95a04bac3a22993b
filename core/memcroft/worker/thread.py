"""The worker as a thread, for a store that has no stack. While nothing is due it makes no requests."""

from __future__ import annotations

import atexit
import logging
import threading
import weakref
from contextlib import suppress
from queue import Empty, SimpleQueue

from memcroft.engine.dispatch import Engine
from memcroft.errors import MemcroftError
from memcroft.runtime import clock
from memcroft.runtime.process import PerProcess
from memcroft.storage.job import jobs_in
from memcroft.table.port import Key, diagnosed
from memcroft.worker.runner import Worker

log = logging.getLogger("memcroft")

_AFTER_FAILURE = 10 * clock.SECOND
_CLOSE_ROUNDS = 20

_started: PerProcess[weakref.WeakSet[Background]] = PerProcess(weakref.WeakSet)


class Background:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._worker = Worker(engine)
        self._due: dict[Key, int] = {}
        self._lock = threading.Lock()
        # A queue and no Condition, since the garbage collector may wake the thread from within any code.
        self._wake: SimpleQueue[None] = SimpleQueue()
        # Held while jobs run, so that `close` returns only when the thread's work is done too.
        self._working = threading.Lock()
        self._thread: threading.Thread | None = None
        self._closed = False
        self._released = False

    def start(self) -> None:
        """Take on the jobs that are in the table now, and each one that this engine writes."""
        with diagnosed(self._engine.table):
            if not self._engine.context.settings.stack:
                _started.value.add(self)
                self._engine.context.on_job = self._expect
                self._expect_upcoming()

    def hurry(self, space: str) -> None:
        """Start a space's jobs now, without the pause in which extraction gathers turns."""
        with diagnosed(self._engine.table):
            if not self._engine.context.settings.stack:
                for job in jobs_in(self._engine.table, space):
                    if job.ready(early=True):
                        self._expect(job.key, clock.now())

    def close(self) -> None:
        """Do what is due, and stop. What has failed stays in the table for the next process."""
        self._closed = True
        self._wake.put(None)
        for _ in range(_CLOSE_ROUNDS):
            if not self._work(everything=True):
                break

    def release(self) -> None:
        """Have the thread do what is due and end, and close the table. A finalizer may call it."""
        self._released = True
        self._wake.put(None)
        self._close_table()

    def _close_table(self) -> None:
        if self._thread is None:
            # Without this cycle the engine is freed at once, with its models' connections.
            self._engine.context.on_job = lambda key, due: None
        self._engine.table.close()

    def _expect(self, key: Key, due: int) -> None:
        with self._lock:
            self._due[key] = due
            if not self._closed and not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._serve, name="memcroft-worker", daemon=True)
                # An interpreter that is shutting down starts no threads, and `close` does the work.
                with suppress(RuntimeError):
                    self._thread.start()
        if self._wake.empty():
            self._wake.put(None)

    def _expect_upcoming(self) -> None:
        for due, key in self._worker.upcoming():
            self._expect(key, due)

    def _serve(self) -> None:
        while (pause := self._pause()) is not None:
            if self._released:
                self.close()
            elif pause <= 0:
                self._work(everything=False)
            else:
                with suppress(Empty):
                    self._wake.get(timeout=min(pause, 3600))
        if self._released:
            self._close_table()

    def _pause(self) -> float | None:
        """Seconds until the next job is due. None if the thread is to end."""
        with self._lock:
            if self._due and not self._closed:
                return (min(self._due.values()) - clock.now()) / clock.SECOND
            self._thread = None
            return None

    def _work(self, *, everything: bool) -> bool:
        """Whether any job was done."""
        with self._working:
            with self._lock:
                now = clock.now()
                keys = [
                    key
                    for key in sorted(self._due, key=self._due.__getitem__)
                    if everything or self._due[key] <= now
                ]
                for key in keys:
                    del self._due[key]
            try:
                with diagnosed(self._engine.table):
                    tally = self._worker.run(keys)
                    if tally.done:
                        # The table may hold more than one listing gave, or jobs of a process that died.
                        self._expect_upcoming()
            except MemcroftError as error:
                log.warning("Background work failed, and will be tried again: %s", error)
                for key in keys:
                    self._expect(key, clock.now() + _AFTER_FAILURE)
                return False
            return tally.done > 0


@atexit.register
def _finish_what_is_due() -> None:
    for background in list(_started.value):
        with suppress(MemcroftError):
            background.close()
