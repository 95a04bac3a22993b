"""A table that fails on cue, and a client and a worker on top of it."""

import threading
import time

from memcroft import Space, ThrottledError, UnavailableError
from memcroft.api.operations import OPERATIONS
from memcroft.engine.access import Caller
from memcroft.table.port import ContendedError, Page
from memcroft.transport.connection import Connection
from memcroft.transport.steps import blocking
from memcroft.worker.runner import Worker
from tests.support.tables import WrappedTable

READS = ("get", "query", "query_index", "search")
WRITES = ("transact", "discard", "stamp")


class Killed(BaseException):
    """The process is gone: no handler of the engine's runs."""


def refused(call, arguments):
    raise UnavailableError("The call never arrived.")


def reply_lost(call, arguments):
    call(*arguments)
    raise UnavailableError("The reply was lost.")


def throttled(call, arguments):
    raise ThrottledError("Slow down.")


def conflict(call, arguments):
    raise ContendedError


def partial(call, arguments):
    """A query gives a short page; a batch delete gets half-way."""
    if len(arguments) > 1:
        page = call(*arguments)
        return Page(page.items[:2], page.more or len(page.items) > 2)
    call(arguments[0][::2])
    raise ThrottledError("Some items were not processed.")


def killed_before(call, arguments):
    raise Killed


def killed_after(call, arguments):
    call(*arguments)
    raise Killed


# Each fault, with the calls that it can happen to.
FAULTS = {
    refused: READS + WRITES,
    throttled: READS + WRITES,
    reply_lost: WRITES,
    conflict: ("transact",),
    partial: ("query", "discard"),
}


class FaultyTable(WrappedTable):
    """Hands call number `at`, of those in `methods`, to `fault`. `struck` says if it got that far."""

    def __init__(self, inner, fault=None, methods=(), at=0):
        super().__init__(inner)
        self._fault, self._methods, self._left = fault, methods, at
        self._lock = threading.Lock()
        self.struck = False

    def __getattr__(self, name):
        method = getattr(self.inner, name)
        if name not in self._methods:
            return method

        def call(*arguments, **options):
            with self._lock:
                self._left -= 1
                now = self._left == -1
            if not now:
                return method(*arguments, **options)
            self.struck = True
            return self._fault(lambda *given: method(*given, **options), arguments)

        return call


class _Direct:
    """The client's transport to an engine that a test has built, with no worker beside it."""

    def __init__(self, engine):
        self._engine = engine

    def call(self, operation, request, *, strict):
        return self._engine.call(operation, request, Caller())


def space_of(engine, name="ann"):
    return Space(Connection(_Direct(engine)), name, "api")


def send(space, operation, /, **fields):
    """Call any operation on the space's connection, with the client's retries."""
    return blocking(Connection.call)(space._connection, OPERATIONS[operation], fields)


class Time:
    """Lets a test skip ahead, and skip the pauses between retries."""

    def __init__(self, monkeypatch):
        self._ahead, real = 0, time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: real() + self._ahead)
        monkeypatch.setattr("memcroft.runtime.clock.sleep", lambda seconds: None)

    def skip(self, seconds):
        self._ahead += int(seconds * 1e9)

    def reset(self):
        self._ahead = 0


def drain(engine, clock):
    """Work until nothing is due, letting indexes catch up and leases and backoffs run out."""
    for _ in range(10):
        engine.table.catch_up()
        clock.skip(400)
        tally = Worker(engine).sweep()
        if not (tally.done or tally.failed):
            return
    raise AssertionError("The jobs never end.")
