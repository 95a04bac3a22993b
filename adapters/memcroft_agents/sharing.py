"""Warns when two frameworks use one session, as LlamaIndex and CAMEL do if neither is given a name."""

from __future__ import annotations

from memcroft import Session
from memcroft_agents.binding import Binding
from memcroft_agents.reporting import log
from memcroft_agents.state import Lru

# These show a session's messages to the model as their own history.
RESUMING = {"camel", "llamaindex", "openai-agents"}
_FRAMEWORKS = {*RESUMING, "langchain", "pydantic-ai", "strands"}
_warned: Lru[tuple[str, ...], None] = Lru(1000)


def warn_if_shared(binding: Binding, session: Session) -> None:
    """Once in a process for each session."""
    frameworks = _FRAMEWORKS & {binding.surface, *session.surfaces}
    key = (binding.client.url, binding.user_id, session.name)
    if len(frameworks) > 1 and frameworks & RESUMING and key not in _warned.entries:
        _warned.put(key, None)
        log.warning(
            "%s use the same session of one user, so one's messages show in the other's history. To keep "
            "them apart, give each its own session_id. They will still recall each other's memories.",
            " and ".join(sorted(frameworks)),
        )
