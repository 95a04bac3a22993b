"""The Table on DynamoDB."""

from __future__ import annotations

import logging
import os
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from memcroft.errors import ConfigurationError, InvalidRequestError, UnavailableError
from memcroft.runtime import aws, deadline, usage
from memcroft.runtime.parallel import together
from memcroft.table import rules
from memcroft.table.dynamodb import errors, wire
from memcroft.table.dynamodb.wire import Json
from memcroft.table.port import Conditions, ContendedError, Item, Key, Match, Page, Put, Write
from memcroft.table.schema import KEY_INDEXES, VECTOR_INDEXES, KeyIndex, VectorIndex

log = logging.getLogger("memcroft")

# With its retries, a call ends well inside API Gateway's 30 seconds.
CALL_SECONDS = 15.0
READ_SECONDS = 5.0
ATTEMPTS = 4

_READS = ("batch_get_item", "query", "search_vectors")
_GET_BATCH = 100
_WRITE_BATCH = 25
_STALLS = 6
_INDEX_NAMES = {index.attribute: index.name for index in VECTOR_INDEXES}


class DynamoTable:
    """Nothing is called until it is used. `dimensions`, by index name, saves a DescribeTable call."""

    remote = True

    def __init__(
        self,
        name: str,
        *,
        session: Any = None,
        region_name: str | None = None,
        endpoint_url: str | None = None,
        dimensions: Mapping[str, int] | None = None,
    ) -> None:
        self.name = name
        # Whether a search with a range or a list of values has been refused.
        self.equality_only = False
        self._dimensions = dict(dimensions or {})
        self._read_seconds = _read_seconds()
        self._client = aws.LazyClient(
            "dynamodb",
            read_seconds=self._read_seconds,
            session=session,
            region_name=region_name,
            endpoint_url=endpoint_url,
            prepare=wire.install,
        )

    @property
    def client(self) -> Any:
        """The boto3 client. It neither validates nor retries."""
        return self._client.get()

    def describe(self) -> dict[str, int] | None:
        """Dimensions by index name, or None if there is no table. Refuses one that is not Memcroft's."""
        try:
            table = self.call("describe_table", TableName=self.name)["Table"]
        except errors.MissingTableError:
            return None
        except InvalidRequestError:
            raise ConfigurationError(
                f"{self.name!r} is not a table name. Use 3 to 255 letters, digits, '_', '-' and '.'."
            ) from None
        return self._adopt(table)

    def call(self, method: str, **members: Any) -> Json:
        """Call any method of the client, with retries and Memcroft's errors."""
        return self._attempt(method, partial(getattr(self.client, method), **members))

    def get(self, keys: Sequence[Key]) -> dict[Key, Item]:
        batches = together([partial(self._get_batch, batch) for batch in _batches(keys, _GET_BATCH)])
        return {Key.of(item): item for batch in batches for item in batch}

    def query(self, pk: str, low: str, high: str, *, limit: int, descending: bool = False) -> Page:
        rules.check_range(pk, low, high, limit)
        if not high or low > high:
            return Page([], more=False)
        request = _key_condition("pk", pk, "sk", low, high)
        return self._page({**request, "ConsistentRead": True, "ScanIndexForward": not descending}, limit)

    def query_index(
        self, index: KeyIndex, partition: str, *, low: str = "", high: str = "", limit: int
    ) -> Page:
        rules.check_range(partition, low, high, limit)
        if index.sort and high and low > high:
            return Page([], more=False)
        request = _key_condition(index.partition, partition, index.sort, low, high)
        return self._page({**request, "IndexName": index.name}, limit)

    def search(
        self, index: VectorIndex, pk: str, vector: Sequence[float], conditions: Conditions, top_k: int
    ) -> list[Match]:
        rules.check_search(pk, conditions, top_k)
        equal = {name: value for name, value in conditions.items() if isinstance(value, str | int)}
        if len(equal) == len(conditions) or self.equality_only:
            return self._search(index, pk, vector, equal, top_k)
        try:
            return self._search(index, pk, vector, conditions, top_k)
        except InvalidRequestError:
            # AWS added the other operators late in 2026, and a region may lack them.
            matches = self._search(index, pk, vector, equal, top_k)
            self.equality_only = True
            log.info("DynamoDB refuses ranges in a search here, so filters by time will read more.")
            return matches

    def _search(
        self, index: VectorIndex, pk: str, vector: Sequence[float], conditions: Conditions, top_k: int
    ) -> list[Match]:
        shown = ("sk", *index.projected)
        request = {
            "TableName": self.name,
            "IndexName": index.name,
            "TopK": top_k,
            **wire.encode_search({"pk": pk, **conditions}),
            "ProjectionExpression": ", ".join(f"#{name}" for name in shown),
            "ExpressionAttributeNames": {f"#{name}": name for name in ("pk", *conditions, *shown)},
        }
        sought = wire.vector_json(vector, self._dimensions_of(index.attribute))
        reply = self._send("search_vectors", wire.joined(request, SearchVector=sought))
        return [
            Match({"pk": pk, **wire.decode_item(result["Item"])}, max(-1.0, min(1.0, 1.0 - result["Score"])))
            for result in reply.get("SearchResults", ())
        ]

    def transact(self, writes: Sequence[Write]) -> None:
        """Apply all of the writes or none.

        A transaction carries a token, so retrying it is safe. A lone write has none: if it was applied
        but the reply was lost, its retry fails its own condition and raises ContendedError.
        """
        rules.check_writes(writes)
        actions = [("Put" if isinstance(write, Put) else "Delete", self._action(write)) for write in writes]
        if len(actions) == 1:
            kind, action = actions[0]
            self._send(f"{kind.lower()}_item", action)
        elif actions:
            listed = ",".join(f'{{"{kind}":{action}}}' for kind, action in actions)
            body = wire.joined({"ClientRequestToken": str(uuid.uuid4())}, TransactItems=f"[{listed}]")
            self._send("transact_write_items", body, {"TransactItems": [{"Put": {"TableName": self.name}}]})

    def discard(self, keys: Sequence[Key]) -> None:
        together([partial(self._discard_batch, batch) for batch in _batches(keys, _WRITE_BATCH)])

    def stamp(self, key: Key, attribute: str, value: int) -> None:
        rules.distinct_keys([key])
        rules.check_value(attribute, value)
        request = {
            "TableName": self.name,
            "Key": wire.encode_key(key),
            "UpdateExpression": "SET #a = :a",
            "ConditionExpression": "attribute_exists(#pk)",
            "ExpressionAttributeNames": {"#a": attribute, "#pk": "pk"},
            "ExpressionAttributeValues": {":a": wire.encode(value)},
        }
        with suppress(ContendedError):
            self._send("update_item", wire.dumps(request))

    def scrub(self) -> None:
        """The medium is AWS's to clear."""

    def damage(self) -> None:
        """DynamoDB checks its own storage."""

    def close(self) -> None:
        self._client.close()

    def _action(self, write: Write) -> str:
        members = {"TableName": self.name, **wire.encode_condition(write.expect)}
        if isinstance(write, Put):
            return wire.joined(members, Item=wire.item_json(write.item, self._dimensions_of))
        return wire.dumps({**members, "Key": wire.encode_key(write.key)})

    def _page(self, request: Json, limit: int) -> Page:
        request = {**request, "TableName": self.name, "Limit": min(limit, 2**31 - 1)}
        while True:
            reply = self._send("query", wire.dumps(request))
            last = reply.get("LastEvaluatedKey")
            if reply.get("Items") or not last:
                return Page([wire.decode_item(item) for item in reply.get("Items", ())], more=bool(last))
            request["ExclusiveStartKey"] = last

    def _get_batch(self, keys: list[Key]) -> list[Item]:
        def read(pending: list[Json]) -> list[Json]:
            request = {"RequestItems": {self.name: {"Keys": pending, "ConsistentRead": True}}}
            reply = self._send("batch_get_item", wire.dumps(request), {"RequestItems": {self.name: {}}})
            for found in reply.get("Responses", {}).values():
                items.extend(map(wire.decode_item, found))
            return [key for left in reply.get("UnprocessedKeys", {}).values() for key in left["Keys"]]

        items: list[Item] = []
        self._drain(read, [wire.encode_key(key) for key in keys])
        return items

    def _discard_batch(self, keys: list[Key]) -> None:
        def delete(pending: list[Json]) -> list[Json]:
            body = wire.dumps({"RequestItems": {self.name: pending}})
            try:
                reply = self._send("batch_write_item", body, {"RequestItems": {self.name: []}})
            except ContendedError:
                return pending
            return [request for left in reply.get("UnprocessedItems", {}).values() for request in left]

        self._drain(delete, [{"DeleteRequest": {"Key": wire.encode_key(key)}} for key in keys])

    def _drain(self, process: Callable[[list[Json]], list[Json]], pending: list[Json]) -> None:
        """Send again what a batch left over, for as long as that makes headway."""
        stalls = 0
        while left := process(pending):
            stalls = stalls + 1 if len(left) >= len(pending) else 0
            if stalls > _STALLS or not deadline.back_off(stalls):
                raise errors.throttled(self.name)
            pending = left

    def _send(self, method: str, body: str, routing: Json | None = None) -> Json:
        body = f'{body[:-1]},"ReturnConsumedCapacity":"INDEXES"}}'
        call = partial(wire.send, getattr(self.client, method), routing or {"TableName": self.name}, body)
        try:
            reply = self._attempt(method, call)
        except (InvalidRequestError, errors.IndexStartingError):
            # Someone else's table shows itself by refusing our keys or by lacking our indexes.
            with suppress(UnavailableError):
                self.describe()
            raise
        _count(reply.get("ConsumedCapacity") or [], "read_units" if method in _READS else "write_units")
        return reply

    def _attempt(self, method: str, call: Callable[[], Json]) -> Json:
        try:
            with deadline.within(CALL_SECONDS * self._read_seconds / READ_SECONDS):
                return aws.with_retries(
                    call, attempts=ATTEMPTS, also=errors.is_passing, least_pause=errors.least_pause
                )
        except (BotoCoreError, ClientError) as error:
            operation = self.client.meta.method_to_api_mapping[method]
            raise errors.translate(error, self.name, operation, self.client) from None
        except UnicodeEncodeError:
            raise InvalidRequestError("A value holds a lone surrogate, which is not text.") from None
        except ValueError:
            raise UnavailableError(
                f"The reply from {self.client.meta.endpoint_url} is not DynamoDB's. Check AWS_ENDPOINT_URL."
            ) from None

    def _dimensions_of(self, attribute: str) -> int:
        name = _INDEX_NAMES[attribute]
        if name not in self._dimensions:
            self._adopt(self.call("describe_table", TableName=self.name)["Table"])
        return self._dimensions[name]

    def _adopt(self, table: Json) -> dict[str, int]:
        keys = {key["KeyType"]: key["AttributeName"] for key in table["KeySchema"]}
        vectors = {index["IndexName"]: index for index in table.get("VectorIndexes", ())}
        attributes = {name: index["VectorAttribute"]["AttributeName"] for name, index in vectors.items()}
        others = {index["IndexName"] for index in table.get("GlobalSecondaryIndexes", ())}
        if keys == {"HASH": "PK", "RANGE": "SK"} and "embedding" in attributes.values():
            raise ConfigurationError(
                f"Table '{self.name}' belongs to crewai-memory-dynamodb. Give Memcroft a table of its own, "
                "and copy the memories over with `memcroft migrate-crewai`."
            )
        if (
            keys != {"HASH": "pk", "RANGE": "sk"}
            or any(attributes.get(index.name) != index.attribute for index in VECTOR_INDEXES)
            or any(index.name not in others for index in KEY_INDEXES)
        ):
            raise ConfigurationError(
                f"Table '{self.name}' is not a Memcroft table: its keys or indexes differ. "
                "Name another, or create one with `cdk deploy` or `memcroft init`."
            )
        self._dimensions = {index.name: int(vectors[index.name]["Dimensions"]) for index in VECTOR_INDEXES}
        return dict(self._dimensions)


def _count(consumed: Json | list[Json], units: str) -> None:
    for part in consumed if isinstance(consumed, list) else [consumed]:
        usage.add(
            **{units: part.get("CapacityUnits", 0)},
            search_bytes=part.get("VectorSearchRequestBytes", 0),
            index_bytes=sum(
                index.get("VectorWriteRequestBytes", 0) for index in part.get("VectorIndexes", {}).values()
            ),
        )


def _batches(keys: Sequence[Key], size: int) -> list[list[Key]]:
    distinct = rules.distinct_keys(keys)
    return [distinct[start : start + size] for start in range(0, len(distinct), size)]


def _key_condition(partition_name: str, partition: str, sort_name: str | None, low: str, high: str) -> Json:
    condition, names, values = "#p = :p", {"#p": partition_name}, {":p": partition}
    if sort_name and (low or high):
        names["#s"] = sort_name
        values |= {name: bound for name, bound in ((":low", low), (":high", high)) if bound}
        comparison = "BETWEEN :low AND :high" if low and high else ">= :low" if low else "<= :high"
        condition += f" AND #s {comparison}"
    return {
        "KeyConditionExpression": condition,
        "ExpressionAttributeNames": names,
        "ExpressionAttributeValues": {name: {"S": value} for name, value in values.items()},
    }


def _read_seconds() -> float:
    """An emulator takes seconds over a search that DynamoDB does in milliseconds, so this can be raised."""
    given = os.environ.get("MEMCROFT_DYNAMODB_READ_SECONDS", "").strip()
    if given and not (given.isdecimal() and 0 < int(given) <= 3600):
        raise ConfigurationError("MEMCROFT_DYNAMODB_READ_SECONDS must be a whole number from 1 to 3600.")
    return int(given) if given else READ_SECONDS
