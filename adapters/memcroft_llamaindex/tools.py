"""The memory tools as LlamaIndex tools. Each answers in text, a failure too."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from llama_index.core.tools import FunctionTool
from typing_extensions import Unpack

from memcroft_agents.binding import Binding, Connect
from memcroft_agents.blocking import blocking
from memcroft_agents.tools import Tool, agent_tools
from memcroft_llamaindex.messages import SURFACE


def memcroft_tools(
    *,
    read_only: bool = False,
    only: Collection[str] | None = None,
    preview_forget: bool = False,
    **connect: Unpack[Connect],
) -> list[FunctionTool]:
    """The tools with which a model manages one user's memories, and fills in their profile.

    Args:
        read_only: Leave out the tools that write.
        only: Offer no others than these, such as `["recall", "remember"]`. A tool's own name also does.
        preview_forget: Add a tool of that name, which lists the memories of a topic to be forgotten.
        **connect: `user_id`, `url`, `api_key` and the other connection options.

    Raises:
        InvalidRequestError: `only` names no such tool, or an option is malformed.

    Example:
        >>> FunctionAgent(llm=llm, tools=memcroft_tools(user_id="ann", only=["recall", "remember"]))
    """
    binding = Binding(SURFACE, **connect)
    tools = agent_tools(binding, only=only, read_only=read_only, preview_forget=preview_forget)
    return [_function_tool(tool) for tool in tools]


def _function_tool(tool: Tool) -> FunctionTool:
    async def acall(*values: Any, **arguments: Any) -> str:
        return await tool.answer({**dict(zip(tool.schema.model_fields, values, strict=False)), **arguments})

    def call(*values: Any, **arguments: Any) -> str:
        return blocking(acall(*values, **arguments))

    return FunctionTool.from_defaults(
        fn=call, async_fn=acall, name=tool.name, description=tool.description, fn_schema=tool.schema
    )
