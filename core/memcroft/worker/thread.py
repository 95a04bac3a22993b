"""The worker as a thread, for a store that has no stack. While nothing is due it makes no requests."""

from __future__ import annotations

import logging
import threading
from contextlib import suppress

from memcroft.engine.dispatch import Engine
from memcroft.errors import MemcroftError
from memcroft.runtime import clock
from memcroft.storage.job import jobs_in
from memcroft.table.port import Key
from memcroft.worker.runner import Worker

log = logging.getLogger("memcroft")

_AFTER_FAILURE = 10 * clock.SECOND
_CLOSE_ROUNDS = 20


class Background:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._worker = Worker(engine)
        self._due: dict[Key, int] = {}
        self._changed = threading.Condition()
        # Held while jobs run, so that `close` returns only when the thread's work is done too.
        self._working = threading.Lock()
        self._thread: threading.Thread | None = None
        self._closed = False

    def start(self) -> None:
        """Take on the jobs that are in the table now, and each one that this engine writes."""
        if self._engine.context.settings.stack:
            return
        self._engine.context.on_job = self._expect
        self._expect_upcoming()

    def hurry(self, space: str) -> None:
        """Start a space's jobs now, without the pause in which extraction gathers turns."""
        if not self._engine.context.settings.stack:
            for job in jobs_in(self._engine.table, space):
                if job.ready(early=True):
                    self._expect(job.key, clock.now())

    def close(self) -> None:
        """Do what is due, and stop. What has failed stays in the table for the next process."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        for _ in range(_CLOSE_ROUNDS):
            if not self._work(everything=True):
                break

    def _expect(self, key: Key, due: int) -> None:
        with self._changed:
            self._due[key] = due
            if not self._closed and not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._serve, name="memcroft-worker", daemon=True)
                # An interpreter that is shutting down starts no threads, and `close` does the work.
                with suppress(RuntimeError):
                    self._thread.start()
            self._changed.notify()

    def _expect_upcoming(self) -> None:
        for due, key in self._worker.upcoming():
            self._expect(key, due)

    def _serve(self) -> None:
        while self._wait_for_work():
            self._work(everything=False)

    def _wait_for_work(self) -> bool:
        with self._changed:
            while self._due and not self._closed:
                pause = (min(self._due.values()) - clock.now()) / clock.SECOND
                if pause <= 0:
                    return True
                self._changed.wait(min(pause, 3600))
            self._thread = None
            return False

    def _work(self, *, everything: bool) -> bool:
        """Whether any job was done."""
        with self._working:
            with self._changed:
                now = clock.now()
                keys = [
                    key
                    for key in sorted(self._due, key=self._due.__getitem__)
                    if everything or self._due[key] <= now
                ]
                for key in keys:
                    del self._due[key]
            try:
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
