"""What a caller is told of the store and of its own rights."""

from __future__ import annotations

from memcroft.api import retention
from memcroft.api.requests import InfoRequest
from memcroft.engine.access import Caller
from memcroft.engine.context import EngineContext
from memcroft.engine.migrations import store
from memcroft.model import StoreInfo


def info(context: EngineContext, caller: Caller, request: InfoRequest) -> StoreInfo:
    settings = context.reload()
    return StoreInfo(
        format_version=settings.format,
        migration=None if caller.space else store.progress(context, caller.tenant),
        embedder=settings.embedders[-1],
        dimensions=settings.dimensions,
        own_dimensions=settings.own_dimensions,
        extractor=settings.extractor,
        reranker=settings.reranker,
        retention_days=settings.retention_days,
        retention={kind: settings.days_of(kind) for kind in retention.KINDS},
        index_lag_seconds=settings.index_lag_seconds if context.table.remote else 0,
        secrets=settings.secrets,
        profile_fields=list(settings.profile_fields.values()),
        tenant=caller.tenant,
        space=caller.space,
        read_only=caller.read_only,
        end_user=caller.end_user,
        also=list(caller.also),
    )
