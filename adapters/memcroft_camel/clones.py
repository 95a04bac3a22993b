"""Recall for an agent's clones. A Workforce runs each task on one, and CAMEL gives it a blank memory."""

from __future__ import annotations

from types import MethodType

from camel.agents import ChatAgent

from memcroft import ConfigurationError
from memcroft_camel.context import is_prompt
from memcroft_camel.memory import MemcroftMemory


def keep_memory_in_clones(agent: ChatAgent) -> ChatAgent:
    """Give each clone of an agent the same long-term memory, and a session of its own. Returns the agent.

    Args:
        agent: One whose memory is a `MemcroftMemory`.

    Example:
        >>> workforce.add_single_agent_worker("Books travel", keep_memory_in_clones(agent))
    """
    if not isinstance(agent.memory, MemcroftMemory):
        raise ConfigurationError("The agent has no MemcroftMemory. Build it with ChatAgent(memory=...).")
    agent.clone = MethodType(_clone, agent)  # type: ignore[method-assign]
    return agent


def _clone(agent: ChatAgent, with_memory: bool = False) -> ChatAgent:
    if not isinstance(memory := agent.memory, MemcroftMemory):
        return type(agent).clone(agent, with_memory)
    clone = type(agent).clone(agent, False)
    history = [one.memory_record for one in memory.retrieve()] if with_memory else []
    fork = memory._fork([record for record in history if not is_prompt(record)])
    fork.agent_id = clone.agent_id
    clone.memory = fork
    return keep_memory_in_clones(clone)
