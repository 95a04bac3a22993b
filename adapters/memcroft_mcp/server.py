"""The memory tools, served by either major version of the MCP SDK."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from mcp.types import CallToolResult, Tool

from memcroft import AsyncMemcroft, Memcroft, MemcroftError
from memcroft_agents import mcp_tools
from memcroft_agents.binding import Binding
from memcroft_agents.tools import memory_tools, offered

_IS_SDK_1 = find_spec("mcp.server.mcpserver") is None
if TYPE_CHECKING or _IS_SDK_1:
    from mcp.server.fastmcp import FastMCP
    from mcp.server.fastmcp.exceptions import ToolError
else:
    from mcp.server.mcpserver import MCPServer as FastMCP
    from mcp.server.mcpserver.exceptions import ToolError


def create_server(
    client: Memcroft | AsyncMemcroft,
    space: str,
    *,
    read_only: bool = False,
    preview_forget: bool = False,
    also: Sequence[str] | None = None,
    min_similarity: float | None = None,
) -> FastMCP:
    """A server whose tools use `client`, and are bound to `space`. On SDK 2 it is an `MCPServer`.

    With `read_only`, the tools that write are not offered. `also` names shared spaces that the recall tool
    searches too, and `min_similarity` is the lowest cosine that it returns. Raises InvalidRequestError for a
    bad name or cosine. `preview_forget` adds a tool that lists the memories of a topic, to forget them.

        create_server(Memcroft(), "ann", also=["handbook"]).run()
    """
    binding = Binding("mcp", client=client, space=space, also=also, min_similarity=min_similarity)
    return _Server(binding.with_client_limits(), read_only, preview_forget)


class _Server(FastMCP):
    """Offers the memory tools, then any that the application adds."""

    def __init__(self, binding: Binding, read_only: bool, preview_forget: bool) -> None:
        super().__init__(mcp_tools.NAME, instructions=mcp_tools.INSTRUCTIONS, log_level="WARNING")
        tools = memory_tools(binding, mcp_tools.DIALECT, read_only=read_only, preview_forget=preview_forget)
        self._binding, self._memory_tools = binding, {tool.name: tool for tool in tools}

    async def list_tools(self) -> list[Tool]:
        own = await offered(self._binding, list(self._memory_tools.values()))
        return [Tool.model_validate(mcp_tools.described(tool)) for tool in own] + await super().list_tools()

    async def call_tool(self, name: str, arguments: dict[str, Any], *context: Any, **named: Any) -> Any:
        if name not in self._memory_tools:
            return await super().call_tool(name, arguments, *context, **named)
        try:
            text = await self._memory_tools[name].call(arguments)
        except MemcroftError as error:
            # SDK 2 hides the text of any other error.
            raise ToolError(mcp_tools.failure(name, error)) from error
        result = CallToolResult.model_validate(mcp_tools.result(text))
        return (result.content, result.structuredContent) if _IS_SDK_1 else result
