"""A memory inside a workflow `Context`, which is turned into JSON and back at the start of every run."""

from __future__ import annotations

import secrets
from typing import Any
from weakref import WeakValueDictionary

from memcroft_agents.state import Lru, lock

_KEPT_ALIVE = 64

_live: WeakValueDictionary[str, Any] = WeakValueDictionary()
# Between the dump and the restore, nothing else may be holding the memory.
_recent: Lru[str, Any] = Lru(_KEPT_ALIVE)


def lodge(memory: Any, ticket: str | None) -> str:
    """A ticket for the object itself, since JSON cannot hold its other blocks and its callbacks."""
    with lock:
        if ticket is None or _live.get(ticket) is not memory:
            ticket = secrets.token_hex(16)
        _live[ticket] = _recent.put(ticket, memory)
    return ticket


def claim(ticket: str) -> Any:
    """The object, if it lives in this process."""
    return _live.get(ticket)
