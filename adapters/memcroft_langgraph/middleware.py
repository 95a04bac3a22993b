"""Long-term memory for LangChain's `create_agent`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState
from langchain.agents.middleware.types import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.runtime import Runtime
from typing_extensions import Unpack

from memcroft_agents.blocking import blocking
from memcroft_agents.runs import Run, RunAdapter, RunOptions, framed

_SURFACE = "langchain"


class MemcroftMiddleware(RunAdapter, AgentMiddleware[AgentState[Any], Any]):
    """Recalls once in a turn, and saves the user's words and the final answer. An outage ends no turn.

    What is recalled goes beside the question in each model request, and never into the graph's state.

    Args:
        user_id: Whose memory: a name, or a function of the `Runtime`. By default `runtime.context.user_id`.
        session_id: By default the run's `thread_id`, or "langchain" if it has none.
        **options: `mode`, `k`, `budget_chars`, `recall_timeout`, `on_error` and the connection options.

    Raises:
        InvalidRequestError: An option is malformed, or, when the agent runs, no user is known.

    Example:
        >>> agent = create_agent(model, middleware=[MemcroftMiddleware()])
        >>> agent.invoke({"messages": "Which seat do I want?"}, context={"user_id": "ann"})
    """

    def __init__(
        self,
        *,
        user_id: str | Callable[[Runtime[Any]], str | None] | None = None,
        session_id: str | None = None,
        **options: Unpack[RunOptions],
    ) -> None:
        RunAdapter.__init__(self, _SURFACE, user_id, session_id, options)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        """Called by the agent for each model request."""
        return handler(blocking(self._with_memory(request)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        """Called by an async agent for each model request."""
        return await handler(await self._with_memory(request))

    def after_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        """Called by the agent when a run ends."""
        blocking(self.aafter_agent(state, runtime))

    async def aafter_agent(self, state: AgentState[Any], runtime: Runtime[Any]) -> None:
        """Called by an async agent when a run ends."""
        run = self._run_of(runtime)
        run.end_turn()
        await run.save(*(_said(last) for last in state["messages"][-1:] if _is_answer(last)))

    async def _with_memory(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        """The question is saved here, not in `before_agent`, which runs before PIIMiddleware redacts it."""
        run, messages = self._run_of(request.runtime), list(request.messages)
        humans = [place for place, message in enumerate(messages) if isinstance(message, HumanMessage)]
        if not humans:
            return request
        place = max((place for place in humans if _is_users(messages[place])), default=humans[-1])
        asked = messages[place]
        # Summarisation may replace the question in the middle of its turn.
        under_way = None if _is_users(asked) else run.turn_under_way()
        question, turn = under_way or (str(asked.text), asked.id)
        recalled = await run.recall(question, _talk(messages[:place]), turn)
        unanswered = takewhile(lambda message: not isinstance(message, AIMessage), reversed(messages))
        if new := list(filter(_is_users, unanswered)):
            await run.save(*map(_said, reversed(new)))
        if recalled:
            messages[place] = _beside(framed(recalled), asked)
        return request.override(messages=messages)

    def _run_of(self, runtime: Runtime[Any]) -> Run:
        context = runtime.context
        user = context.get("user_id") if isinstance(context, Mapping) else getattr(context, "user_id", None)
        return self._run(runtime, user, runtime.execution_info and runtime.execution_info.thread_id)


def _is_users(message: AnyMessage) -> bool:
    """LangChain marks the human messages that it writes itself, such as a summary."""
    return isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs


def _is_answer(message: AnyMessage) -> bool:
    return isinstance(message, AIMessage) and not message.tool_calls


def _said(message: AnyMessage) -> tuple[str, str, str | None]:
    return "user" if isinstance(message, HumanMessage) else "assistant", str(message.text), message.id


def _talk(messages: Sequence[AnyMessage]) -> list[tuple[str, str]]:
    return [_said(message)[:2] for message in messages if _is_users(message) or _is_answer(message)]


def _beside(text: str, message: AnyMessage) -> AnyMessage:
    old = message.content
    content = text + old if isinstance(old, str) else [{"type": "text", "text": text}, *old]
    return message.model_copy(update={"content": content})
