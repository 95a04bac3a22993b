"""Calls served by an engine in this process, with a worker beside it if the store has no stack."""

from __future__ import annotations

import asyncio
import threading
import weakref
from concurrent import futures
from functools import partial

from memcroft.api.operations import Operation, Reply, Request
from memcroft.engine import audit, opening
from memcroft.engine.access import Caller
from memcroft.engine.dispatch import Engine
from memcroft.errors import DeadlineError
from memcroft.runtime import deadline
from memcroft.runtime.aws_options import AwsOptions
from memcroft.runtime.process import PerProcess
from memcroft.storage import keys
from memcroft.table.port import diagnosed
from memcroft.transport.threads import Threads
from memcroft.worker.thread import Background

# For each client. A call that its caller has given up on keeps its thread until it ends.
_THREADS = 64
_LATE = "The store did not answer in time. A write may still happen; resending it is safe."


class _State:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.threads = Threads(_THREADS)
        self.running: tuple[Engine, Background, weakref.finalize[[], _State]] | None = None


class LocalTransport:
    def __init__(self, url: str, embedder: str | None, aws: AwsOptions) -> None:
        self._address = opening.Address.parse(url)
        self._caller = Caller(self._address.tenant)
        self._embedder, self._aws = embedder, aws
        self._state = PerProcess(_State)

    def call(self, operation: Operation[Request, Reply], request: Request, *, strict: bool) -> Reply:
        if not strict:
            engine = self._started()[0]
            with diagnosed(engine.table):
                served = engine.call(operation, request, self._caller)
            if "audit" in (facts := audit.describe(operation.name, request, self._caller.tenant)):
                audit.record(tenant=self._caller.tenant, **facts)
            return served
        reply = self._state.value.threads.submit(partial(self.call, operation, request, strict=False))
        if not futures.wait([reply], max(0.0, deadline.remaining())).done:
            reply.cancel()
            raise DeadlineError(_LATE)
        return reply.result()

    async def acall(self, operation: Operation[Request, Reply], request: Request, *, strict: bool) -> Reply:
        reply = self._state.value.threads.submit(partial(self.call, operation, request, strict=False))
        try:
            return await asyncio.wait_for(
                asyncio.wrap_future(reply), deadline.remaining() if strict else None
            )
        except asyncio.TimeoutError:
            raise DeadlineError(_LATE) from None

    def hurry(self, space: str) -> None:
        self._started()[1].hurry(keys.space(self._caller.tenant, space))

    async def ahurry(self, space: str) -> None:
        await asyncio.wrap_future(self._state.value.threads.submit(partial(self.hurry, space)))

    def close(self) -> None:
        state = self._state.value
        with state.lock:
            running, state.running = state.running, None
        if running:
            _, background, release = running
            try:
                background.close()
            finally:
                release()

    async def aclose(self) -> None:
        await asyncio.wrap_future(self._state.value.threads.submit(self.close))

    def _started(self) -> tuple[Engine, Background]:
        state = self._state.value
        with state.lock:
            if state.running is None:
                engine = self._address.engine(self._embedder, self._aws)
                background = Background(engine)
                try:
                    background.start()
                except BaseException:
                    background.release()
                    raise
                # A client that is dropped without being closed must not leave its worker and files behind.
                release = weakref.finalize(state, background.release)
                release.atexit = False
                state.running = engine, background, release
            return state.running[:2]
