"""A store's settings live in the store, so that every client and worker of it agrees on them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_args

from memcroft import limits, providers
from memcroft.api import profile_fields, retention
from memcroft.api.fields import Secrets
from memcroft.api.profile_fields import ProfileField
from memcroft.errors import ConfigurationError, UnavailableError
from memcroft.runtime import clock, deadline
from memcroft.storage import keys
from memcroft.storage.codec import from_item, to_item
from memcroft.table import schema
from memcroft.table.port import ContendedError, Expect, Put, Table

_NEW_STORE: dict[str, Any] = {"secrets": "hide"}


@dataclass(frozen=True)
class Settings:
    # Every embedder that the store has had, the current one last. A memory names its own by position.
    embedders: list[str]
    # The length of the current embedder's vectors, once known.
    dimensions: int | None = None
    # The most that the index takes. A local file has no such bound.
    index_dimensions: int | None = None
    own_dimensions: int = schema.OWN_DIMENSIONS
    extractor: str | None = None
    instructions: str | None = None
    reranker: str | None = None
    retention_days: float | None = None
    # The kinds that have days of their own, with None for those that are kept for ever.
    retention: dict[str, float | None] = field(default_factory=dict)
    index_lag_seconds: float = limits.INDEX_LAG_SECONDS
    # A deployed worker serves the table, so clients start none of their own.
    stack: bool = False
    # This default is part of the format. A new store is given "hide".
    secrets: Secrets = "keep"
    # The team's declaration of its profile's fields, as JSON Schema.
    profile: dict[str, Any] | None = None
    # The oldest format that a process must know. Each space says for itself whether it has reached it.
    format: int = field(default=schema.FORMAT_VERSION, metadata={"stored_as": None})

    @property
    def model(self) -> int:
        return len(self.embedders) - 1

    @cached_property
    def profile_fields(self) -> dict[str, ProfileField]:
        return profile_fields.declared(self.profile)

    @property
    def masks(self) -> bool:
        """Also under "redact", for what was stored before that was set."""
        return self.secrets != "keep"

    def days_of(self, kind: str) -> float | None:
        return self.retention.get(kind, self.retention_days)

    def retained(self, kind: str, start: int) -> list[int]:
        """As `Expiring.retained`, for one of `retention.KINDS`."""
        if (days := self.days_of(kind)) is not None:
            return [start, start + int(days * clock.DAY)]
        return [start] if self.retention else []

    def check_embedder(self, spec: str) -> None:
        wanted = providers.embedder_for(spec).spec
        if wanted not in self.embedders:
            raise ConfigurationError(
                f"This store's memories are embedded by '{self.embedders[-1]}', not '{wanted}', and vectors "
                "of two models cannot be compared. Leave the embedder setting (MEMCROFT_EMBEDDER) out, "
                f"or change the store over with: memcroft reembed --to {wanted}"
            )


def load(table: Table) -> Settings | None:
    return _read(table)[0]


def configure(
    table: Table,
    *,
    embedder: str,
    dimensions: int | None = None,
    own_dimensions: int | None = None,
    **rest: Any,
) -> Settings:
    """Record a new store's settings, or change those in `rest` of an existing one. Safe to repeat."""
    _check(rest)
    if rest.get("profile") is not None:
        rest["profile"] = profile_fields.schema_of(rest["profile"])
    given = rest.get("retention", {})
    kinds = dict.fromkeys(retention.KINDS, "default") if given is None else retention.checked(given)

    def configured(current: Settings | None) -> Settings:
        # A kind that is not named keeps its own, so that setting one cannot shorten another.
        named = {**(current.retention if current else {}), **kinds}.items()
        rest["retention"] = {k: None if days == "forever" else days for k, days in named if days != "default"}
        if current:
            current.check_embedder(embedder)
            return replace(current, **rest)
        model = providers.embedder_for(embedder)
        check_fit(model.spec, model.dimensions, dimensions)
        own = own_dimensions or schema.OWN_DIMENSIONS
        return Settings([model.spec], model.dimensions, dimensions, own, **{**_NEW_STORE, **rest})

    return amend(table, configured)


def record_dimensions(table: Table, seen: Settings, length: int) -> None:
    """Note the length of an embedder's first vectors, unless the store has learnt or changed it since."""

    def learnt(current: Settings | None) -> Settings:
        current = current or seen
        unknown = current.model == seen.model and current.dimensions is None
        return replace(current, dimensions=length) if unknown else current

    amend(table, learnt)


def amend(table: Table, edit: Callable[[Settings | None], Settings]) -> Settings:
    for attempt in range(10):
        current, revision = _read(table)
        wanted = edit(current)
        if wanted == current:
            return wanted
        item = {"format": wanted.format, "revision": (revision or 0) + 1}
        try:
            table.transact([Put({**to_item(keys.SETTINGS, wanted), **item}, Expect("revision", revision))])
        except ContendedError:
            deadline.back_off(attempt)
        else:
            return wanted
    raise UnavailableError("The store's settings are being changed by someone else. Try again.")


def check_fit(spec: str, dimensions: int | None, index_dimensions: int | None) -> None:
    if dimensions and index_dimensions and dimensions > index_dimensions:
        raise ConfigurationError(
            f"'{spec}' makes {dimensions}-dimension vectors, but the table's index takes {index_dimensions}. "
            "Ask the model for fewer, as in MODEL@256, or export the memories into a new table."
        )


def _check(given: dict[str, Any]) -> None:
    if given.get("extractor"):
        providers.chat_model_for(given["extractor"])
    if given.get("reranker"):
        providers.reranker_for(given["reranker"])
    if given.get("secrets", "keep") not in get_args(Secrets):
        raise ConfigurationError("The secrets setting is hide, redact or keep.")
    days, lag = given.get("retention_days"), given.get("index_lag_seconds", 0)
    if days is not None and not 0 < days <= retention.MOST_DAYS:
        raise ConfigurationError("The retention period must be a number of days above zero, or left out.")
    if not (math.isfinite(lag) and 0 <= lag <= 3000):
        raise ConfigurationError("The index lag must be between 0 and 3,000 seconds.")


def _read(table: Table) -> tuple[Settings | None, int | None]:
    item = table.get([keys.SETTINGS]).get(keys.SETTINGS)
    if item is None:
        return None, None
    if item["format"] > schema.FORMAT_VERSION:
        raise ConfigurationError(
            f"This store has format version {item['format']}, and this Memcroft reads up to "
            f"{schema.FORMAT_VERSION}. Upgrade Memcroft."
        )
    return from_item(Settings, item, format=item["format"]), item["revision"]
