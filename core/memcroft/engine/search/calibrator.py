"""Calibrating a store's embedder at its first recall, and keeping the result in the store."""

from __future__ import annotations

import logging
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from functools import cache
from weakref import WeakKeyDictionary

from pydantic_core import from_json

from memcroft.engine.context import EngineContext
from memcroft.errors import MemcroftError
from memcroft.providers.base import Purpose
from memcroft.ranking import calibration, probes
from memcroft.ranking.calibration import Calibration
from memcroft.runtime import deadline
from memcroft.storage import keys
from memcroft.storage.codec import to_json
from memcroft.table.port import ContendedError, Key, Put

log = logging.getLogger("memcroft")

_SECONDS = 10
_WRITE_SECONDS = 1
# Titan takes one text a request, and this many requests overlap.
_BATCH = 16
_PROBES: dict[Purpose, list[str]] = {"query": probes.QUERIES, "document": probes.DOCUMENTS}


@dataclass
class _Progress:
    result: Calibration | None = None
    # A slow or throttled embedder gets through the probes over several recalls.
    vectors: dict[Purpose, dict[str, list[float]]] = field(default_factory=lambda: {p: {} for p in _PROBES})
    # One thread at a time does the work. Unlike a lock, this cannot stay held in a forked process.
    claimed_until: float = 0.0


# By a context's embedders, which the copies that are made for single calls share.
_known: WeakKeyDictionary[object, dict[Key, _Progress]] = WeakKeyDictionary()
# The local model's weights are pinned, so a process need not calibrate it again for each new store.
_local = _Progress()


def load(context: EngineContext, model: int) -> Calibration | None:
    """The calibration of the store's embedder of this number, if it has one. Read once by each process."""
    key, progress = _progress(context, model)
    if progress.result is None and (item := context.table.get([key]).get(key)):
        progress.result = Calibration(**from_json(item["data"]))
    return progress.result


def calibrate(context: EngineContext, model: int) -> Calibration | None:
    """Make the calibration, or some of it: None means that a later call has more to do."""
    key, progress = _progress(context, model)
    work = _local if context.settings.embedders[model] == "local" else progress
    if work.result is None and work.claimed_until <= time.monotonic():
        seconds = min(_SECONDS, deadline.remaining() / 3)
        work.claimed_until = time.monotonic() + seconds
        try:
            with deadline.within(seconds):
                _embed_probes(context, model, work)
            work.result = calibration.fit(
                work.vectors["query"], work.vectors["document"], reference=work is _local
            )
            work.vectors = _Progress().vectors
        except MemcroftError as error:
            log.info("The embedder is not calibrated yet, and the next recall will go on with it. %s", error)
        finally:
            work.claimed_until = 0.0
    if work.result:
        progress.result = work.result
        # A process that may not write to the table keeps its calibration to itself.
        with suppress(MemcroftError, ContendedError), deadline.within(_WRITE_SECONDS):
            context.table.transact([Put({**key._asdict(), "data": to_json(asdict(work.result))})])
    return work.result


def _embed_probes(context: EngineContext, model: int, work: _Progress) -> None:
    for purpose, texts in _PROBES.items():
        missing = [text for text in texts if text not in work.vectors[purpose]]
        for start in range(0, len(missing), _BATCH):
            batch = missing[start : start + _BATCH]
            work.vectors[purpose].update(zip(batch, context.embed(batch, purpose, model), strict=True))


def _progress(context: EngineContext, model: int) -> tuple[Key, _Progress]:
    key = _key(model, context.settings.embedders[model])
    return key, _known.setdefault(context.embedder, {}).setdefault(key, _Progress())


@cache
def _key(model: int, spec: str) -> Key:
    """A release with other probes or fields keeps a calibration of its own."""
    names = [each.name for each in fields(Calibration)]
    return keys.calibration(str(model), spec, *names, *probes.QUERIES, *probes.DOCUMENTS)
