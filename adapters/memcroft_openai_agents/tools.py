"""The memory tools as the SDK's function tools. Each answers in text, a failure too."""

from __future__ import annotations

import json
from collections.abc import Collection

from agents import FunctionTool
from typing_extensions import Unpack

from memcroft_agents.binding import Binding, Connect
from memcroft_agents.tools import Tool, agent_tools
from memcroft_openai_agents.items import SURFACE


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
        >>> agent.clone(tools=[*agent.tools, *memcroft_tools(user_id="ann")])
    """
    return list(map(_function_tool, agent_tools(Binding(SURFACE, **connect), only=only, read_only=read_only)))


def _function_tool(tool: Tool) -> FunctionTool:
    async def call(_: object, given: str) -> str:
        try:
            arguments = dict(json.loads(given or "{}"))
        except (ValueError, TypeError):
            return "Error: The arguments must be a JSON object."
        return await tool.answer(arguments)

    schema = tool.schema.model_json_schema()
    return FunctionTool(tool.name, tool.description, schema, call, strict_json_schema=False)
