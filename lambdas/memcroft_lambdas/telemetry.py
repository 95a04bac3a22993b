"""Logs and metrics. Neither ever holds a memory's text, a space's name or a credential."""

from __future__ import annotations

import os
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from memcroft.errors import MemcroftError

NAMESPACE = "Memcroft"
# A metric costs $0.30 a month, which is more than the embeddings of 100,000 messages do.
_ONLY_IF_MONITORED = ("ModelTokens", "EmbeddingTokens", "ParkedJobs", "OldestJobSeconds")

# Not "memcroft": Powertools would take over the library's own logger in any process that imports this.
logger = Logger(service="memcroft-server")


def describe(error: BaseException) -> dict[str, Any]:
    """What is safe to log of a failure. A refusal's message, or a stranger's, may quote the request."""
    if isinstance(error, MemcroftError):
        return {"error": error.code, **({"detail": str(error)} if error.status >= 500 else {})}
    frames = traceback.extract_tb(error.__traceback__)
    return {
        "error": type(error).__name__,
        "frames": [f"{'/'.join(Path(f.filename).parts[-2:])}:{f.lineno} {f.name}" for f in frames],
    }


def tokens(usage: Mapping[str, float]) -> dict[str, float]:
    """The engine's token counts as two metrics."""
    embedding = usage.get("embedding_tokens", 0)
    total = sum(count for name, count in usage.items() if name.endswith("_tokens"))
    return {"EmbeddingTokens": embedding, "ModelTokens": total - embedding}


def publish(values: Mapping[str, float]) -> None:
    """Emit metrics, but no zeros: CloudWatch bills a metric for each hour in which it has a value."""
    hidden = () if os.environ.get("MEMCROFT_MONITORED") else _ONLY_IF_MONITORED
    shown = {name: value for name, value in values.items() if value and name not in hidden}
    if not shown:
        return
    metrics = EphemeralMetrics(namespace=NAMESPACE, service=os.environ.get("MEMCROFT_TABLE", "memcroft"))
    for name, value in shown.items():
        metrics.add_metric(name, MetricUnit.Seconds if "Seconds" in name else MetricUnit.Count, value)
    metrics.flush_metrics()
