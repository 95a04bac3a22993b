"""Memory without an agent. These block, and raise on failure."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from typing_extensions import Unpack

from memcroft import InvalidRequestError
from memcroft_agents.binding import Binding, Connect
from memcroft_agents.blocking import blocking
from memcroft_agents.conversation import Conversation
from memcroft_agents.recall import Ask, Mode, Search
from memcroft_llamaindex import retriever, saving
from memcroft_llamaindex.messages import SURFACE, as_message, said


def get_memory_context(
    prompt: str, *, k: int = 10, mode: Mode = "query", budget_chars: int = 4000, **connect: Unpack[Connect]
) -> str:
    """Lines for a prompt, a sentence that says nothing is known, or an empty string for small talk."""
    binding = Binding(SURFACE, **connect)
    search = Search(binding, mode, k, budget_chars, binding.timeout)
    return blocking(search.run(Ask(said(as_message("user", prompt))))).text


def search_memories(
    query: str, *, k: int = 5, filters: Mapping[str, Any] | None = None, **connect: Unpack[Connect]
) -> list[dict[str, Any]]:
    """The best matches, each with its `id`, `text`, `score`, `date` and source."""
    binding = Binding(SURFACE, **connect)
    return [
        {
            **retriever.describe(hit),
            "text": hit.memory.shown_text,
            "score": hit.score,
            "metadata": hit.memory.metadata,
        }
        for hit in blocking(retriever.search(binding, query, k, retriever.recall_filters(filters, binding)))
    ]


def save_turn(
    user: Any = None,
    assistant: Any = None,
    *,
    session_id: str = "default",
    **connect: Unpack[Connect],
) -> None:
    """Save one exchange, unless the session already ends with it. Each side is as for `remember`."""
    messages = [as_message("user", user), as_message("assistant", assistant)]
    if not any(said(message).strip() for message in messages):
        raise InvalidRequestError("There is nothing to save. Give user, assistant or both.")
    blocking(saving.save_latest(Conversation(Binding(SURFACE, **connect), session_id, None), messages))
