"""A store's table, settings and models, as the use cases see them."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any

from memcroft import limits, providers
from memcroft.engine import settings
from memcroft.engine.settings import Settings
from memcroft.errors import ModelError
from memcroft.providers.base import ChatModel, Embedder, Purpose, Reranker
from memcroft.runtime import usage
from memcroft.runtime.aws_options import AMBIENT, AwsOptions
from memcroft.secrets import masked
from memcroft.storage import keys
from memcroft.storage.reads import SpaceStore
from memcroft.table.port import Key, Table

# For a store with no stack, these hold for this process in place of what the store has recorded.
_FROM_ENVIRONMENT = {
    "extractor": "MEMCROFT_EXTRACTOR",
    "instructions": "MEMCROFT_INSTRUCTIONS",
    "reranker": "MEMCROFT_RERANKER",
}


class EngineContext:
    def __init__(self, table: Table, embedder: str | None = None, aws: AwsOptions = AMBIENT) -> None:
        self.table = table
        self.on_job: Callable[[Key, int], None] = lambda key, due: None
        self.chat_model: Callable[[str], ChatModel] = cache(partial(providers.chat_model_for, aws=aws))
        self.reranker: Callable[[str], Reranker] = cache(partial(providers.reranker_for, aws=aws))
        self.embedder: Callable[[str], Embedder] = cache(partial(providers.embedder_for, aws=aws))
        self._asked_embedder = embedder
        self._overrides: dict[str, Any] = {
            name: os.environ[source] for name, source in _FROM_ENVIRONMENT.items() if os.environ.get(source)
        }
        self._cached: tuple[float, Settings] | None = None
        self._known: Sequence[str] = ()

    @property
    def settings(self) -> Settings:
        if self._cached and time.monotonic() < self._cached[0]:
            return self._cached[1]
        return self.reload()

    def reload(self) -> Settings:
        asked = self._asked_embedder
        current = settings.load(self.table)
        if current is None:
            current = settings.configure(self.table, embedder=asked or default_embedder(self.table))
        elif asked:
            current.check_embedder(asked)
        if not current.stack:
            current = replace(current, **self._overrides)
        self._cached = time.monotonic() + limits.SETTINGS_CACHE_SECONDS, current
        return current

    def space(self, tenant: str, name: str) -> SpaceStore:
        return replace(self.space_by_key(tenant, keys.space(tenant, name)), name=name)

    def space_by_key(self, tenant: str, space: str) -> SpaceStore:
        masks, lag = self.settings.masks, self.settings.index_lag_seconds
        return SpaceStore(self.table, tenant, space, None, self.on_job, masks, lag_seconds=lag)

    def knowing(self, fingerprints: Sequence[str]) -> EngineContext:
        """The context for one request whose conversation has these secrets."""
        if not fingerprints:
            return self
        context = copy(self)
        context._known = fingerprints
        return context

    def shown(self, text: str) -> str:
        """A caller's text as a model may see it."""
        return masked(text, self._known) if self.settings.masks else text

    def embed(self, texts: Sequence[str], purpose: Purpose, model: int) -> list[list[float]]:
        current = self.settings if model <= self.settings.model else self.reload()
        spec = current.embedders[model]
        # A document is masked whole, before it is cut into passages.
        embedded = self.embedder(spec).embed(
            list(map(self.shown, texts)) if purpose == "query" else texts, purpose
        )
        usage.add(embedding_tokens=embedded.tokens)
        if embedded.vectors and model == current.model:
            self._check_length(current, len(embedded.vectors[0]))
        return embedded.vectors

    def _check_length(self, current: Settings, length: int) -> None:
        spec = current.embedders[-1]
        if current.dimensions is None:
            settings.check_fit(spec, length, current.index_dimensions)
            settings.record_dimensions(self.table, current, length)
            self.reload()
        elif length != current.dimensions:
            raise ModelError(
                f"'{spec}' now makes {length}-dimension vectors, but this store has {current.dimensions}. "
                "Check that the endpoint still serves the same model."
            )


def default_embedder(table: Table) -> str:
    return "bedrock" if table.remote else "local"
