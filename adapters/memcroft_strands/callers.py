"""Who is running an agent: the application, a tool, or a Graph or a Swarm, which writes its prompt.

Strands tells a plugin none of this. Only the call stack does.
"""

from __future__ import annotations

import inspect
import re
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import Any
from weakref import WeakKeyDictionary

from strands.hooks import AfterMultiAgentInvocationEvent

from memcroft_agents.branches import Said
from memcroft_agents.entries import now
from memcroft_agents.state import Lru
from memcroft_strands.messages import words

_TOOLS = ("strands.tools.", "strands.agent._agent_as_tool")
_ORCHESTRATORS = ("strands.multiagent.graph", "strands.multiagent.swarm")
_GRAPH_PROMPT = re.compile(r"Original Task:.*\nInputs from previous nodes:\n", re.DOTALL)
_SWARM_PROMPT = re.compile(
    r"Context:\n(Handoff Message: .*?)?User Request: (.*?)\n\n"
    r"(Previous agents|Shared knowledge|Other agents|You have access to swarm)",
    re.DOTALL,
)

Save = Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class Caller:
    is_tool: bool = False
    # What the user gave a Graph or a Swarm, and when.
    task: Said | None = None
    began: datetime = field(default_factory=now)
    saves_task: bool = False
    # Whether the agent's answer goes to the user, which is known only once it has answered.
    speaks_last: Callable[[], bool] = lambda: True
    # Takes the saving of an answer that may yet prove the last, as when a Graph's edges are conditional.
    if_last: Callable[[Save], None] = lambda save: None


# By the identity of an orchestrator's state, which is new for each task. Holding the state keeps that unique.
_tasks: Lru[int, tuple[object, Caller]] = Lru(256)
# By Graph and node, the latest answer that only conditional edges lead on from.
_undecided: WeakKeyDictionary[Any, dict[str, Save]] = WeakKeyDictionary()


def find() -> Caller:
    frame, nodes = inspect.currentframe(), []
    while frame := frame and frame.f_back:
        module = frame.f_globals.get("__name__", "")
        if module.startswith(_TOOLS):
            return Caller(is_tool=True)
        if module in _ORCHESTRATORS and frame.f_code.co_name == "_execute_node":
            nodes.append((frame.f_locals["self"], frame.f_locals["node"]))
    if not nodes:
        return Caller()
    caller = replace(_of_task(nodes[-1][0]), speaks_last=lambda: all(_is_last(*one) for one in nodes))
    return replace(caller, if_last=partial(_defer, nodes))


def users_part(prompt: str) -> str:
    """A prompt less what a Graph or a Swarm wrote. The user's task counts only the first time."""
    if swarm := _SWARM_PROMPT.match(prompt):
        return "" if swarm[1] or swarm[3] == "Previous agents" else swarm[2]
    return "" if _GRAPH_PROMPT.match(prompt) else prompt


def _of_task(orchestrator: Any) -> Caller:
    state = orchestrator.state
    text = state.task if isinstance(state.task, str) else words({"role": "user", "content": state.task})
    if users_part(text) != text:
        # This orchestrator is itself a node of a Graph.
        return Caller(is_tool=True)
    # One that a session manager has restored saved its task before it stopped.
    is_new = not getattr(orchestrator, "_resume_from_session", False)
    first = Caller(task=Said("user", text, secrets.token_hex(16)), saves_task=is_new)
    return _tasks.put(id(state), _tasks.entries.get(id(state), (state, first)))[1]


def _is_last(orchestrator: Any, node: Any) -> bool:
    if hasattr(orchestrator, "edges"):
        return all(edge.from_node is not node for edge in orchestrator.edges)
    return orchestrator.state.handoff_node is None


def _defer(nodes: list[tuple[Any, Any]], save: Save) -> None:
    (graph, node), *outer = nodes
    if hasattr(graph, "edges") and all(_is_last(*one) for one in outer):
        if graph not in _undecided:
            graph.hooks.add_callback(AfterMultiAgentInvocationEvent, _save_those_not_followed)
        _undecided.setdefault(graph, {})[node.node_id] = save


async def _save_those_not_followed(event: AfterMultiAgentInvocationEvent) -> None:
    graph: Any = event.source
    saves, _undecided[graph] = _undecided[graph], {}
    ran = [node.node_id for node in graph.state.execution_order]
    for node_id, save in saves.items():
        later = set(takewhile(node_id.__ne__, reversed(ran)))
        followed = any(
            edge.from_node.node_id == node_id and edge.to_node.node_id in later for edge in graph.edges
        )
        if graph.state.status.value == "completed" and not followed:
            await save()
