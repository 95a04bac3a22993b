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
    """Lines for a prompt, a sentence that says nothing is known, or an empty string for small talk.

    Args:
        prompt: What the user said.
        k: The most memories.
        mode: "query" recalls for the prompt. "briefing", "profile" and "full" are as for `MemcroftMemory`.
        budget_chars: The most characters.
        **connect: `user_id`, and `url`, `api_key` or the other connection options.

    Raises:
        MemcroftError: An argument is malformed, or the store fails.

    Example:
        >>> get_memory_context("Which seat do I like?", user_id="ann")
    """
    binding = Binding(SURFACE, **connect)
    search = Search(binding, mode, k, budget_chars, binding.timeout)
    return blocking(search.run(Ask(said(as_message("user", prompt))))).text


def search_memories(
    query: str, *, k: int = 5, filters: Mapping[str, Any] | None = None, **connect: Unpack[Connect]
) -> list[dict[str, Any]]:
    """The best matches, each a dict with its `id`, `text`, `score`, `date` and source.

    Args:
        query: What to look for.
        k: The most matches.
        filters: Recall's filters by name.
        **connect: `user_id`, and `url`, `api_key` or the other connection options.

    Raises:
        MemcroftError: An argument is malformed, or the store fails.

    Example:
        >>> search_memories("seat", user_id="ann", k=3)
    """
    binding = Binding(SURFACE, **connect)
    return [
        {
            **retriever.describe(hit),
            "text": hit.memory.shown_text,
            "score": hit.score,
            "metadata": hit.memory.shown_metadata,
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
    """Save one exchange, unless the session already ends with it.

    Args:
        user: The user's side: text, a `ChatMessage` or an agent's output.
        assistant: The assistant's side, in the same forms.
        session_id: The session to save it in.
        **connect: `user_id`, and `url`, `api_key` or the other connection options.

    Raises:
        MemcroftError: An argument is malformed, or the store fails.

    Example:
        >>> save_turn("I fly aisle.", "Noted.", user_id="ann", session_id="trip")
    """
    messages = [as_message("user", user), as_message("assistant", assistant)]
    if not any(said(message).strip() for message in messages):
        raise InvalidRequestError("There is nothing to save. Give user, assistant or both.")
    blocking(saving.save_latest(Conversation(Binding(SURFACE, **connect), session_id, None), messages))
