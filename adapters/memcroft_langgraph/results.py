"""What a tool call came to, as the model will be told it."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import PIIDetectionError, PIIMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.errors import GraphBubbleUp, ParentCommand

from memcroft_agents.actions import Action


def redactors() -> list[PIIMiddleware[Any, Any]]:
    """Those of the agent that is being made. They would reach a result only after it has been stored."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "create_agent" and "middleware" in frame.f_locals:
            return [one for one in frame.f_locals["middleware"] if isinstance(one, PIIMiddleware)]
    return []


async def record(
    action: Action, request: Any, outcome: Any, redactors: Sequence[PIIMiddleware[Any, Any]]
) -> None:
    """`outcome` is what the tool returned or raised. An interrupted tool has no result yet."""
    if isinstance(outcome, ParentCommand):
        outcome = outcome.args[0]
    if isinstance(outcome, GraphBubbleUp):
        return
    result = _message(outcome, request.tool_call["id"])
    failed = result.status == "error"
    try:
        for redactor in redactors:
            state: Any = {"messages": [AIMessage(""), result]}
            result = (redactor.before_model(state, request.runtime) or state)["messages"][-1]
    except PIIDetectionError:
        result = ToolMessage("", tool_call_id="")
    await action.end(str(result.text), failed=failed)


def _message(outcome: Any, call_id: str) -> ToolMessage:
    if isinstance(outcome, Exception):
        return ToolMessage(f"{type(outcome).__name__}: {outcome}", tool_call_id="", status="error")
    for one in outcome if isinstance(outcome, list) else [outcome]:
        # A tool may return commands, with its result among the messages that they add.
        update = getattr(one, "update", None)
        added = update.get("messages") if isinstance(update, dict) else None
        for message in added if isinstance(added, list) else [added or one]:
            if isinstance(message, ToolMessage) and message.tool_call_id == call_id:
                return message
    return ToolMessage("", tool_call_id="")
