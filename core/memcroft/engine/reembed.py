"""Changing a store's embedder in place. Until it is done, recall asks each model about its own memories."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from memcroft.engine import embedding, settings
from memcroft.engine.context import EngineContext
from memcroft.engine.settings import Settings
from memcroft.runtime import deadline
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.table.port import ContendedError


def switch(context: EngineContext, spec: str) -> None:
    """Make `spec` the embedder of all that is written from now on, once it has shown that it works."""
    embedder = context.embedder(spec)
    length = len(embedder.embed(["a first test"], "document").vectors[0])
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


def begin(context: EngineContext, store: SpaceStore) -> int:
    """Owe the work for one space, and say how many memories it has to go."""

    def plan(change: Change) -> int:
        if count := behind(context, change.head):
            change.owe("reembed", "all")
        return count

    return apply(store, plan)


def work(context: EngineContext, store: SpaceStore, job: StoredJob) -> bool:
    """Re-embed a space's memories in the order of their keys. False if there are more."""
    current, prefix = context.reload().model, store.head().partition.memories()
    records = map(Record.of, walk(store.table, prefix, after=next(iter(job.targets), None), page=100))
    while group := list(islice(records, 50)):
        embedding.embed_stored(context, store, [one for one in group if one.model not in (None, current)])
        if deadline.running_out():
            with suppress(ContendedError):
                store.table.transact([job.noting([group[-1].ref])])
            return False
    return True
