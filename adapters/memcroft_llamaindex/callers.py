"""What LlamaIndex does not tell a memory: whether a tool runs the agent, and what else is in the prompt."""

from __future__ import annotations

import inspect
from contextvars import ContextVar
from typing import Any

from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.instrumentation import get_dispatcher  # type: ignore[attr-defined]
from llama_index.core.instrumentation.span import active_span_id
from llama_index.core.instrumentation.span_handlers import NullSpanHandler
from llama_index.core.tools import BaseTool

_DEPTH = 12

# The spans of the tools that are running in this context, outermost first.
_tools: ContextVar[tuple[str, ...]] = ContextVar("memcroft_tools", default=())


class _ToolSpans(NullSpanHandler):
    def span_enter(self, id_: str, *_: Any, instance: Any = None, **__: Any) -> None:
        if isinstance(instance, BaseTool):
            _tools.set((*_tools.get(), id_))

    def span_exit(self, id_: str, *_: Any, **__: Any) -> None:
        if id_ in _tools.get():
            _tools.set(_tools.get()[:-1])

    def span_drop(self, id_: str, *_: Any, **__: Any) -> None:
        self.span_exit(id_)


def is_nested() -> bool:
    """Whether a tool has started the agent or chat engine that is calling. Its question is then a model's."""
    return bool(_tools.get()) and active_span_id.get() != _tools.get()[-1]


async def scratchpad() -> list[ChatMessage] | None:
    """Between tool rounds, the agent's own list of this run's messages, which it adds to the history."""
    if not (step := _locals_of("aggregate_tool_results")):
        return None
    key = getattr(step.get("agent") or step["self"], "scratchpad_key", "scratchpad")
    messages: list[ChatMessage] = await step["ctx"].store.get(key, default=[])
    return messages


def tool_call_id() -> str | None:
    return getattr(_locals_of("call_tool").get("ev"), "tool_id", None)


def _locals_of(step: str) -> dict[str, Any]:
    frame = inspect.currentframe()
    for _ in range(_DEPTH):
        if (frame := frame and frame.f_back) and frame.f_code.co_name == step:
            return frame.f_locals
    return {}


get_dispatcher().add_span_handler(_ToolSpans())
