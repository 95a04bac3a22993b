"""The memory tools as CAMEL tools. Each answers in text, a failure too."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from camel.toolkits import FunctionTool
from typing_extensions import Unpack

from memcroft_agents.binding import Binding, Connect
from memcroft_agents.blocking import blocking
from memcroft_agents.tools import Tool, agent_tools
from memcroft_camel.session import SURFACE


def memcroft_tools(
    *, read_only: bool = False, only: Collection[str] | None = None, **connect: Unpack[Connect]
) -> list[FunctionTool]:
    """The tools with which a model manages one user's memories, and fills in their profile.

    Args:
        read_only: Leave out the tools that write.
        only: Offer no others than these, such as `["recall", "profile"]`. A tool's own name also does.
        **connect: `user_id`, `url`, `api_key` and the other connection options.

    Raises:
        InvalidRequestError: `only` names no such tool, or an option is malformed.

    Example:
        >>> ChatAgent(memory=MemcroftMemory(user_id="ann"), tools=memcroft_tools(user_id="ann"))
    """
    return list(map(_function_tool, agent_tools(Binding(SURFACE, **connect), only=only, read_only=read_only)))


def _function_tool(tool: Tool) -> FunctionTool:
    def call(**arguments: Any) -> str:
        return blocking(tool.answer(arguments))

    call.__name__ = tool.name
    schema = {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.schema.model_json_schema(),
    }
    return FunctionTool(call, openai_tool_schema={"type": "function", "function": schema})
