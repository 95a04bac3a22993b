"""What an operator asks of a whole store or space, done by a worker in the operator's process."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from memcroft.engine.dispatch import Engine
from memcroft.engine.upkeep import rebuild, reembed, verify
from memcroft.engine.upkeep.verify import Findings
from memcroft.storage import keys
from memcroft.storage.reads import SpaceStore, walk
from memcroft.worker.runner import Worker


def repair(engine: Engine, store: SpaceStore, findings: Findings) -> Findings:
    """Repair what `verify` found, and return what is left. Running it again resumes it."""
    verify.repair_totals(store, findings)
    if findings.items:
        rebuild.begin(store, "rebuild")
    Worker(engine).finish(store.space)
    return verify.verify(store)


def change_embedder(
    engine: Engine, spec: str, tenants: Iterable[str], report: Callable[[str, int], None]
) -> int:
    """Embed the tenants' memories with `spec`, telling `report` of each space. Returns how many are left."""
    context, left = engine.context, 0
    reembed.switch(context, spec)
    for tenant in tenants:
        for listed in walk(engine.table, keys.listed_space(tenant)):
            store = context.space(tenant, listed["name"])
            if count := reembed.behind(context, store.head()):
                report(listed["name"], count)
                rebuild.begin(store, "reembed")
                Worker(engine).finish(store.space)
                left += reembed.behind(context, store.head())
    return left
