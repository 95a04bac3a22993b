"""Opening, and creating, the table behind a `sqlite:///` or `dynamodb://` URL."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote

from memcroft import providers
from memcroft.engine import settings
from memcroft.engine.access import DEFAULT_TENANT
from memcroft.engine.context import default_embedder
from memcroft.engine.dispatch import Engine
from memcroft.engine.migrations import store as migrations
from memcroft.errors import ConfigurationError
from memcroft.options import StoreSettings
from memcroft.providers.base import measured_dimensions
from memcroft.runtime.aws_options import AMBIENT, AwsOptions
from memcroft.runtime.process import no_fork
from memcroft.table import schema
from memcroft.table.port import Table, diagnosed

if TYPE_CHECKING:
    from memcroft.table.dynamodb.driver import DynamoTable

_PARAMETERS = {"sqlite": ("tenant",), "dynamodb": ("tenant", "region")}


@dataclass(frozen=True)
class Address:
    scheme: str
    # A file's path or a table's name.
    place: str
    tenant: str
    region: str | None

    @classmethod
    def parse(cls, url: str) -> Address:
        scheme, _, rest = url.partition("://")
        place, _, query = rest.partition("?")
        scheme, given = scheme.lower(), dict(parse_qsl(query, keep_blank_values=True))
        if scheme not in _PARAMETERS:
            raise ConfigurationError(
                "This needs the store itself, not its API. Give dynamodb://TABLE or sqlite:///FILE; "
                "the stack's outputs have the table's name."
            )
        if unknown := [name for name in given if name not in _PARAMETERS[scheme] or not given[name].strip()]:
            raise ConfigurationError(
                f"The URL's parameter {unknown[0]!r} is unknown or blank. "
                f"A {scheme} URL takes: {', '.join(_PARAMETERS[scheme])}."
            )
        if scheme == "sqlite" and (not place.startswith("/") or place in ("/", "/:memory:")):
            raise ConfigurationError(
                "Write sqlite:///memory.db for a relative path, or sqlite:////data/memory.db."
            )
        place = unquote(place[1:]) if scheme == "sqlite" else place.removesuffix("/")
        if scheme == "dynamodb" and not re.fullmatch(r"[A-Za-z0-9_.-]{3,255}", place):
            raise ConfigurationError(
                "Write dynamodb://TABLE, with a name of 3 to 255 letters, digits, _, . or -."
            )
        return cls(scheme, place, given.get("tenant", DEFAULT_TENANT), given.get("region"))

    def open(self, aws: AwsOptions = AMBIENT) -> Table:
        if self.scheme == "sqlite":
            with no_fork:
                from memcroft.table.sqlite.driver import SqliteTable

            return SqliteTable(Path(self.place).expanduser().absolute())
        with no_fork:
            from memcroft.table.dynamodb.driver import DynamoTable

        return DynamoTable(
            self.place,
            session=aws.session,
            region_name=self.options(aws).region_name,
            endpoint_url=aws.endpoint_url,
        )

    def options(self, aws: AwsOptions) -> AwsOptions:
        """With the URL's region, unless the caller named one."""
        return replace(aws, region_name=aws.region_name or self.region)

    def engine(self, embedder: str | None, aws: AwsOptions = AMBIENT) -> Engine:
        """An engine on the store. A file, or an empty table, that has no settings yet is given them.

        A file of an earlier format is migrated here, and a table as it is used.
        """
        table = self.open(aws)
        with diagnosed(table):
            if settings.load(table) is None:
                record_settings(table, embedder)
            engine = Engine(table, embedder, aws=self.options(aws))
            engine.check_format(self.tenant)
            if not table.remote:
                migrations.finish(engine.context, self.tenant)
        return engine


def create(
    url: str,
    *,
    embedder: str | None = None,
    own_dimensions: int | None = None,
    aws: AwsOptions = AMBIENT,
    **rest: Any,
) -> bool:
    """Make the store if it is missing, and record the settings in `rest`. True if it is new."""
    address = Address.parse(url)
    table = address.open(aws)
    asked = embedder or os.environ.get("MEMCROFT_EMBEDDER")
    if own_dimensions is not None and not 1 <= own_dimensions <= 4096:
        raise ConfigurationError(
            "own_dimensions must be between 1 and 4,096, which is what DynamoDB indexes."
        )
    if unknown := rest.keys() - StoreSettings.__optional_keys__:
        raise ConfigurationError(f"A store has no setting {min(unknown)!r}. Check its spelling.")
    try:
        if table.remote:
            aws = address.options(aws)
            _provision(_dynamo(table), asked or "bedrock", own_dimensions or schema.OWN_DIMENSIONS, aws)
        with diagnosed(table):
            migrations.begin(table, address.tenant)
            current = settings.load(table)
        if current and current.stack and rest:
            raise ConfigurationError("This table belongs to a stack. Change its settings there, and deploy.")
        record_settings(table, asked or (current.embedders[-1] if current else None), own_dimensions, **rest)
    finally:
        table.close()
    return current is None


def record_settings(
    table: Table, embedder: str | None, own_dimensions: int | None = None, **rest: Any
) -> None:
    """A table's indexes say what fits in it, whatever the caller believes."""
    sizes = index_sizes(table)
    settings.configure(
        table,
        embedder=embedder or default_embedder(table),
        dimensions=sizes.get(schema.MEANING.name),
        own_dimensions=sizes.get(schema.OWN.name, own_dimensions),
        **rest,
    )


def index_sizes(table: Table) -> dict[str, int]:
    """Dimensions by index name; none for a file. Refuses a table that is not Memcroft's."""
    return (_dynamo(table).describe() or {}) if table.remote else {}


def _provision(table: DynamoTable, spec: str, own_dimensions: int, aws: AwsOptions) -> None:
    from memcroft.table.dynamodb.provision import create_table

    if sizes := table.describe():
        create_table(table, sizes[schema.MEANING.name], sizes[schema.OWN.name])
        return
    model = providers.embedder_for(spec, aws)
    create_table(table, model.dimensions or measured_dimensions(model), own_dimensions)


def _dynamo(table: Table) -> DynamoTable:
    from memcroft.table.dynamodb.driver import DynamoTable

    assert isinstance(table, DynamoTable)
    return table
