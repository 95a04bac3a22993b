"""The memory tools as LlamaIndex tools. Each answers in text, a failure too."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from llama_index.core.tools import FunctionTool
from typing_extensions import Unpack

from memcroft import Line, MemcroftError, Memory
from memcroft_agents.binding import Binding, Connect
from memcroft_agents.blocking import blocking
from memcroft_agents.reporting import log
from memcroft_agents.tools import Dialect, Tool, memory_tools, with_id
from memcroft_llamaindex.messages import SURFACE


def _listed(memory: Memory) -> str:
    return with_id(Line.of(memory).render(), memory)


_DIALECT = Dialect(
    {
        "remember": "add_memory text tags=categories importance",
        "recall": "search_memory query k=limit",
        "list": "list_memories limit",
        "update": "update_memory memory_id=id text=new_text tags=categories importance",
        "forget": "delete_memory memory_id=id",
    },
    _listed,
)


def memcroft_tools(
    *,
    read_only: bool = False,
    only: Collection[str] | None = None,
    preview_forget: bool = False,
    **connect: Unpack[Connect],
) -> list[FunctionTool]:
    """The tools with which a model adds, searches, lists, updates and deletes one user's memories.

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
    dialect = _DIALECT if only is None else _DIALECT.limited_to(only)
    tools = memory_tools(
        Binding(SURFACE, **connect), dialect, read_only=read_only, preview_forget=preview_forget
    )
    return [_function_tool(tool) for tool in tools]


def _function_tool(tool: Tool) -> FunctionTool:
    async def acall(*values: Any, **arguments: Any) -> str:
        try:
            return await tool.call({**dict(zip(tool.schema.model_fields, values, strict=False)), **arguments})
        except MemcroftError as error:
            log.warning("The tool %s failed with %s.", tool.name, type(error).__name__)
            return f"Error: {error}"

    def call(*values: Any, **arguments: Any) -> str:
        return blocking(acall(*values, **arguments))

    return FunctionTool.from_defaults(
        fn=call, async_fn=acall, name=tool.name, description=tool.description, fn_schema=tool.schema
    )
