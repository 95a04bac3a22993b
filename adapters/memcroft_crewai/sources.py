"""Reading the stores that CrewAI users come from. Nothing here writes to them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any, Protocol

from memcroft import ConfigurationError, UnavailableError

OldRecord = dict[str, Any]

_LANCE_TABLE = "memories"
_LANCE_BATCH = 500


class OldStore(Protocol):
    def index(self) -> Iterator[OldRecord]:
        """Each row's `id` and `last_accessed`."""

    def rows(self) -> Iterator[OldRecord]:
        """Each row whole."""

    def fields(self, row: OldRecord) -> OldRecord:
        """A row as the fields of a MemoryRecord."""


def open_source(place: str, **aws: Any) -> OldStore:
    if place.lower().startswith("dynamodb://"):
        return _PeerTable(place.partition("://")[2], **aws)
    return _LanceFolder(Path(place).expanduser())


class _LanceFolder:
    def __init__(self, path: Path) -> None:
        # Connecting creates a folder that is missing. CrewAI's own is `memory`, inside its storage folder.
        folder = next(
            (one for one in (path, path / "memory") if (one / f"{_LANCE_TABLE}.lance").is_dir()), None
        )
        if folder is None:
            raise ConfigurationError(
                f"'{path}' is no CrewAI memory folder: it has no {_LANCE_TABLE}.lance. "
                "For a table of crewai-memory-dynamodb, write dynamodb://TABLE."
            )
        try:
            import lancedb
        except ImportError:
            raise ConfigurationError("Reading this folder needs LanceDB. Run: pip install lancedb") from None
        try:
            self._table = lancedb.connect(str(folder)).open_table(_LANCE_TABLE)
        except (OSError, RuntimeError, ValueError) as error:
            raise ConfigurationError(
                f"LanceDB cannot open '{folder}' ({type(error).__name__}). Check that the folder is whole."
            ) from error

    def index(self) -> Iterator[OldRecord]:
        return self._read(self._table.search().select(["id", "last_accessed"]))

    def rows(self) -> Iterator[OldRecord]:
        return self._read(self._table.search())

    def fields(self, row: OldRecord) -> OldRecord:
        return {
            **row,
            "categories": json.loads(row["categories_str"] or "[]"),
            "metadata": json.loads(row["metadata_str"] or "{}"),
            # LanceDB stores zeros for a record that has no embedding.
            "embedding": row["vector"] if any(row["vector"] or ()) else None,
        }

    def _read(self, query: Any) -> Iterator[OldRecord]:
        for batch in query.limit(None).to_batches(_LANCE_BATCH):
            yield from batch.to_pylist()


class _PeerTable:
    def __init__(
        self, name: str, *, boto_session: Any, region_name: str | None, endpoint_url: str | None
    ) -> None:
        import boto3

        self._name = name
        with self._explained():
            session = boto_session or boto3.Session()
            self._table = session.resource(
                "dynamodb", region_name=region_name, endpoint_url=endpoint_url
            ).Table(name)
            keys = {key["AttributeName"] for key in self._table.key_schema}
        if keys != {"PK", "SK"}:
            raise ConfigurationError(
                f"Table '{name}' was not made by crewai-memory-dynamodb. Name the old table as the source, "
                "and Memcroft's with --url."
            )

    def index(self) -> Iterator[OldRecord]:
        return self._scan(ProjectionExpression="SK, last_accessed")

    def rows(self) -> Iterator[OldRecord]:
        return self._scan()

    def fields(self, row: OldRecord) -> OldRecord:
        return {**_plain(row), "scope": row["PK"]}

    def _scan(self, **options: Any) -> Iterator[OldRecord]:
        while True:
            with self._explained():
                page = self._table.scan(ConsistentRead=True, **options)
            yield from ({**item, "id": item["SK"]} for item in page["Items"])
            if "LastEvaluatedKey" not in page:
                return
            options["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except ClientError as error:
            raise ConfigurationError(
                f"Table '{self._name}' cannot be read ({error.response['Error']['Code']}). Check its name "
                "and region, and that dynamodb:DescribeTable and dynamodb:Scan are allowed."
            ) from None
        except BotoCoreError as error:
            raise UnavailableError(
                f"Table '{self._name}' cannot be reached ({type(error).__name__}). "
                "Check the AWS credentials, the region and the network."
            ) from None


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, dict):
        return {name: _plain(inner) for name, inner in value.items()}
    if isinstance(value, list | set):
        return [_plain(inner) for inner in (sorted(value) if isinstance(value, set) else value)]
    return value
