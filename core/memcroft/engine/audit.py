"""What is logged of a call: who made it, on which spaces, and whether a reviewer will ask about it."""

from __future__ import annotations

import json
import logging
from typing import Any

from pydantic import BaseModel

from memcroft.storage import keys

log = logging.getLogger("memcroft.audit")

_EVENTS = {
    "forget": "forget",
    "remove-messages": "forget",
    "apply-retention": "forget",
    "erase": "erase",
    "redact": "redact",
    "merge": "merge",
    "dump": "export",
}


def describe(operation: str, request: BaseModel, tenant: str) -> dict[str, Any]:
    """Spaces are named by their hashes, since a name is often a person's."""
    facts: dict[str, Any] = {}
    if (space := getattr(request, "space", None)) is not None:
        facts["space"] = keys.space(tenant, space)
    if also := getattr(request, "also", None):
        facts["also"] = " ".join(keys.space(tenant, name) for name in also)
    if (source := getattr(request, "source", None)) is not None:
        facts["source"] = keys.space(tenant, source)
    event = "forget" if getattr(request, "mode", None) == "replace" else _EVENTS.get(operation)
    if event and not getattr(request, "dry_run", False):
        facts["audit"] = event
    return facts


def record(**facts: Any) -> None:
    """For code that goes straight to the table, and so has no API to log for it."""
    log.info("%s", json.dumps(facts))
