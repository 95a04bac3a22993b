"""What every call of a client shares: validation, a deadline, retries, paging and batching."""

from __future__ import annotations

import asyncio
import logging
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Set, ValuesView
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel

from memcroft import limits
from memcroft.api.operations import Operation, Reply, Request, validated
from memcroft.errors import InvalidRequestError, ThrottledError, UnavailableError
from memcroft.options import BeforeSave
from memcroft.runtime import clock, deadline
from memcroft.runtime.process import no_fork
from memcroft.transport.steps import Step, Steps, Stream, either, sleep
from memcroft.transport.urls import Transport

log = logging.getLogger("memcroft")

T = TypeVar("T")
Entry = TypeVar("Entry", bound=BaseModel)

DEFAULT_TIMEOUT = 120.0
DEFAULT_RETRIES = 4


@dataclass(frozen=True)
class Connection:
    transport: Transport
    timeout: float | None = None
    retries: int = DEFAULT_RETRIES
    before_save: BeforeSave | None = None

    def to_save(self, entries: list[Entry]) -> Steps[list[Entry | None]]:
        """The entries as `before_save` leaves them, with None for a note or an update that it drops."""
        if self.before_save is None:
            return list(entries)
        with no_fork:
            from memcroft.secrets.before_save import Hook
        hook = Hook(self.before_save)

        def run() -> list[Entry | None]:
            return list(map(hook.model, entries))

        # It may call a service or run a model, which must not hold up an event loop.
        return (yield from either(run, partial(asyncio.to_thread, run)))

    def call(self, operation: Operation[Request, Reply], fields: Mapping[str, Any]) -> Steps[Reply]:
        if "key" in operation.request.model_fields and fields.get("key") is None:
            # Every try carries the same key, so a write whose reply was lost is not applied again.
            fields = {**fields, "key": new_key()}
        if "made_at" in operation.request.model_fields and fields.get("made_at") is None:
            fields = {**fields, "made_at": now()}
        request, attempt = operation.build(fields), 0
        strict = self.timeout is not None
        send = Step(
            lambda: self.transport.call(operation, request, strict=strict),
            lambda: self.transport.acall(operation, request, strict=strict),
        )
        with deadline.within(DEFAULT_TIMEOUT if self.timeout is None else self.timeout):
            while True:
                try:
                    reply: Reply = yield send
                    break
                except UnavailableError as error:
                    # A busy store is still a working one, and is worth waiting for longer.
                    most = self.retries * (3 if isinstance(error, ThrottledError) else 1)
                    wait = float(error.details.get("retry_after", 0))
                    pause = deadline.pause_before(attempt, first=0.2, longest=5, at_least=wait)
                    if attempt >= most or pause is None:
                        raise
                yield from sleep(pause)
                attempt += 1
        for warning in getattr(reply, "warnings", ()):
            log.warning("%s", warning)
        return reply

    def stream(
        self,
        operation: Operation[Request, Reply],
        fields: Mapping[str, Any],
        items: Callable[[Reply], Iterable[T]],
    ) -> Stream[T]:
        """The `items` of each page. The next page is read only once they are used up."""
        fields = listed(fields)
        while True:
            reply = yield from self.call(operation, fields)
            yield from items(reply)
            if (cursor := getattr(reply, "cursor", None)) is None:
                return
            fields = {**fields, "cursor": cursor}

    def pages(self, operation: Operation[Request, Reply], fields: Mapping[str, Any]) -> Steps[list[Reply]]:
        pages: list[Reply] = []

        def keep(page: Reply) -> Iterable[Step]:
            pages.append(page)
            return ()

        yield from self.stream(operation, fields, keep)
        return pages


def new_key() -> str:
    return secrets.token_hex(16)


def now() -> datetime:
    return clock.to_datetime(clock.now())


def checked(kind: type[Entry], field: str, entries: Iterable[Any]) -> list[Entry]:
    if isinstance(entries, str | bytes | Mapping | BaseModel) or not isinstance(entries, Iterable):
        raise InvalidRequestError(f"'{field}' must be a list, even of one.", field=field)
    return [validated(kind, entry, at=(field, index)) for index, entry in enumerate(entries)]


def batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """The entries in groups that each fit one request."""
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        weight = len(entry.__pydantic_serializer__.to_json(entry, exclude_unset=True))
        if batch and (len(batch) == limits.BATCH or size + weight > limits.PAGE_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(entry)
        size += weight
    if batch:
        yield batch


def listed(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields with each set or generator as a list, which can be cut up, and read for a second time."""
    return {
        name: list(value) if isinstance(value, Iterator | Set | ValuesView) else value
        for name, value in fields.items()
    }


def given(**fields: Any) -> dict[str, Any]:
    """The fields that are not None, so that the request's own defaults apply to the rest."""
    return {name: value for name, value in fields.items() if value is not None}
