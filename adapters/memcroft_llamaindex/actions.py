"""Records an agent's tool calls as they are made. LlamaIndex gives a memory none until the run has ended.

It has no async hook there either, so its agents' `_call_tool` is wrapped.
"""

from __future__ import annotations

import functools
import secrets
from typing import Any

from llama_index.core.agent.workflow import AgentWorkflow, BaseWorkflowAgent

from memcroft_agents import profile
from memcroft_agents.actions import Action
from memcroft_agents.conversation import Conversation
from memcroft_llamaindex import callers
from memcroft_llamaindex.block import MemcroftMemoryBlock
from memcroft_llamaindex.chat_store import MemcroftChatStore

_HANDOFF = "handoff"


def watch_agents() -> None:
    for kind in (BaseWorkflowAgent, AgentWorkflow):
        kind._call_tool = _recording(kind._call_tool)  # type: ignore[method-assign]


def _recording(call_tool: Any) -> Any:
    @functools.wraps(call_tool)
    async def recorded(self: Any, ctx: Any, tool: Any, tool_input: dict[str, Any]) -> Any:
        action = await _start(ctx, tool.metadata.name, tool_input)
        output = await call_tool(self, ctx, tool, tool_input)
        if action:
            await action.end(output.content, failed=output.is_error)
        return output

    return recorded


async def _start(ctx: Any, tool: str, arguments: dict[str, Any]) -> Action | None:
    conversation = _conversation(await ctx.store.get("memory", default=None))
    if conversation is None or tool == _HANDOFF:
        return None
    if Action(conversation, tool, arguments, None).counts:
        await profile.store_question(conversation.binding, conversation.session)
    # A tool that waits for an event is called again, in the same round of the same turn.
    turn = conversation.asked_at.isoformat() if conversation.asked_at else secrets.token_hex(8)
    event = turn, await ctx.store.get("num_iterations", default=0), callers.tool_call_id()
    await (action := Action(conversation, tool, arguments, event)).start()
    return action


def _conversation(memory: Any) -> Conversation | None:
    """The one that the memory saves in, through its chat store or through a block."""
    if isinstance(store := getattr(memory, "sql_store", None), MemcroftChatStore):
        return store._conversation(memory.session_id)
    for block in getattr(memory, "memory_blocks", ()):
        if isinstance(block, MemcroftMemoryBlock) and block.accept_short_term_memory:
            return block._conversation(memory.session_id)
    return None
