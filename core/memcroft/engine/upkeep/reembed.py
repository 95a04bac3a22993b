"""Changing a store's embedder in place. Until it is done, recall asks each model about its own memories."""

from __future__ import annotations

from dataclasses import replace

from memcroft.engine import settings
from memcroft.engine.context import EngineContext
from memcroft.engine.settings import Settings
from memcroft.providers.base import measured_dimensions
from memcroft.storage.reads import Head


def switch(context: EngineContext, spec: str) -> None:
    """Make `spec` the embedder of all that is written from now on, once it has shown that it works."""
    embedder = context.embedder(spec)
    length = measured_dimensions(embedder)
    seen = context.reload()
    settings.check_fit(embedder.spec, length, seen.index_dimensions)

    def switched(stored: Settings | None) -> Settings:
        stored = stored or seen
        if stored.embedders[-1] == embedder.spec:
            return stored
        return replace(stored, embedders=[*stored.embedders, embedder.spec], dimensions=length)

    settings.amend(context.table, switched)
    context.reload()


def behind(context: EngineContext, head: Head) -> int:
    """How many of a space's memories an earlier embedder made."""
    return sum(head.counts[f"model:{model}"] for model in head.models if model < context.settings.model)
