"""What every call of a client shares: validation, a deadline, retries, paging and batching."""

from __future__ import annotations

import logging
import secrets
from collections.abc import Iterable, Iterator, Mapping, Set, ValuesView
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel

from memcroft import limits
from memcroft.api.operations import Operation, Reply, Request, validated
from memcroft.errors import InvalidRequestError, ThrottledError, UnavailableError
from memcroft.runtime import deadline
from memcroft.transport.urls import Transport

log = logging.getLogger("memcroft")

Entry = TypeVar("Entry", bound=BaseModel)

DEFAULT_TIMEOUT = 120.0
DEFAULT_RETRIES = 4


@dataclass(frozen=True)
class Connection:
    transport: Transport
    timeout: float | None = None
    retries: int = DEFAULT_RETRIES

    def call(self, operation: Operation[Request, Reply], fields: Mapping[str, Any]) -> Reply:
        if "key" in operation.request.model_fields and fields.get("key") is None:
            # Every try carries the same key, so a write whose reply was lost is not applied again.
            fields = {**fields, "key": new_key()}
        request, attempt = operation.build(fields), 0
        with deadline.within(DEFAULT_TIMEOUT if self.timeout is None else self.timeout):
            while True:
                try:
                    reply = self.transport.call(operation, request, strict=self.timeout is not None)
                    break
                except UnavailableError as error:
                    # A busy store is still a working one, and is worth waiting for longer.
                    most = self.retries * (3 if isinstance(error, ThrottledError) else 1)
                    wait = float(error.details.get("retry_after", 0))
                    if attempt >= most or not deadline.back_off(attempt, first=0.2, longest=5, at_least=wait):
                        raise
                    attempt += 1
        for warning in getattr(reply, "warnings", ()):
            log.warning("%s", warning)
        return reply

    def pages(self, operation: Operation[Request, Reply], fields: Mapping[str, Any]) -> Iterator[Reply]:
        fields = listed(fields)
        while True:
            reply = self.call(operation, fields)
            yield reply
            if (cursor := getattr(reply, "cursor", None)) is None:
                return
            fields = {**fields, "cursor": cursor}


def new_key() -> str:
    return secrets.token_hex(16)


def batches(kind: type[Entry], field: str, entries: Iterable[Any]) -> list[list[Entry]]:
    """The entries in requests that fit the limits. All are checked before the first is sent."""
    if isinstance(entries, str | bytes | Mapping | BaseModel) or not isinstance(entries, Iterable):
        raise InvalidRequestError(f"'{field}' must be a list, even of one.", field=field)
    groups: list[list[Entry]] = [[]]
    size = 0
    for index, entry in enumerate(entries):
        checked = validated(kind, entry, at=(field, index))
        weight = len(checked.__pydantic_serializer__.to_json(checked, exclude_unset=True))
        if groups[-1] and (len(groups[-1]) == limits.BATCH or size + weight > limits.PAGE_BYTES):
            groups.append([])
            size = 0
        groups[-1].append(checked)
        size += weight
    return groups


def listed(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields with each set or generator as a list, which can be cut up, and read for a second time."""
    return {
        name: list(value) if isinstance(value, Iterator | Set | ValuesView) else value
        for name, value in fields.items()
    }


def given(**fields: Any) -> dict[str, Any]:
    """The fields that are not None, so that the request's own defaults apply to the rest."""
    return {name: value for name, value in fields.items() if value is not None}
