"""The plugin that gives a Strands agent long-term memory."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import takewhile
from typing import Any

from strands import Agent
from strands.hooks import (
    AfterInvocationEvent,
    AfterToolCallEvent,
    BeforeInvocationEvent,
    BeforeModelCallEvent,
    BeforeToolCallEvent,
    HookOrder,
    MessageAddedEvent,
)
from strands.middleware import ExecuteToolContext, ExecuteToolStage, InvokeModelContext, InvokeModelStage
from strands.plugins import Plugin
from strands.tools.tools import PythonAgentTool
from strands.types.content import Message, Messages
from strands.types.tools import ToolResult, ToolSpec, ToolUse
from typing_extensions import Unpack

from memcroft_agents.actions import Action
from memcroft_agents.branches import Branch, Place, Said
from memcroft_agents.entries import now
from memcroft_agents.recall import Ask
from memcroft_agents.runs import Run, RunAdapter, RunOptions, framed
from memcroft_agents.tools import Tool
from memcroft_strands import callers
from memcroft_strands.messages import SURFACE, result_text, spoken, without_signed, words

_ANSWERED = ("end_turn", "stop_sequence")
_HANDOFF = "handoff_to_agent"


class MemcroftMemory(RunAdapter, Plugin):
    """Briefs the model once a turn, and saves the user's words, each tool call and the final answer.

    An outage ends no turn. The briefing goes beside the question in each model request, and never into
    `agent.messages`. Any number of agents can share one plugin. One that a tool runs recalls, and saves
    only its tool calls. Of what is said in a Graph or a Swarm, only the task and the last answer are saved.

    - A message that a guardrail redacts is stored only as redacted. If the model call fails before the
      guardrail has answered, it is stored as it was typed.
    - A hook that resumes an invocation, as `GoalLoop` does, continues the turn, and only the last answer is
      saved.

    Args:
        user_id: Whose memory: a name, or a function of the `invocation_state`. By default its "user_id".
        session_id: By default the "session_id" of the `invocation_state`, or else "strands".
        tools: True gives the model the memory tools. A list names some, such as `["recall", "profile"]`.
        **options: `mode`, `k`, `budget_chars`, `recall_timeout`, `on_error`, `actions` and the connection
            options.

    Raises:
        InvalidRequestError: An option is malformed, or, when the agent runs, no user is known.

    Example:
        >>> agent = Agent(plugins=[MemcroftMemory(user_id="ann", session_id="trip")])
        >>> agent("Which seat do I want?")
    """

    name = "memcroft"
    _RUN_OPTION = "invocation_state={'user_id': 'ann'}"

    def __init__(
        self,
        *,
        user_id: str | Callable[[dict[str, Any]], str | None] | None = None,
        session_id: str | None = None,
        tools: bool | Collection[str] = False,
        **options: Unpack[RunOptions],
    ) -> None:
        RunAdapter.__init__(self, SURFACE, user_id, session_id, tools, options)
        Plugin.__init__(self)

    def init_agent(self, agent: Agent) -> None:
        """Called by Strands when an agent is made."""
        hooks = _Hooks(lambda state: self._run(state, state.get("user_id"), state.get("session_id")))
        agent.add_hook(hooks.begin, BeforeInvocationEvent)
        agent.add_hook(hooks.hold, MessageAddedEvent)
        agent.add_middleware(InvokeModelStage.Input, hooks.inject)
        agent.add_hook(hooks.note_model_call, BeforeModelCallEvent, order=HookOrder.SDK_FIRST)
        agent.add_hook(hooks.note_tool, [BeforeToolCallEvent, AfterToolCallEvent])
        # A hook may still cancel or interrupt a call, and may change its result.
        agent.add_middleware(ExecuteToolStage.Input, hooks.start_action)
        agent.add_hook(hooks.end_action, AfterToolCallEvent, order=HookOrder.SDK_LAST)
        # After the hooks that may resume the invocation.
        agent.add_hook(hooks.save, AfterInvocationEvent, order=HookOrder.SDK_LAST)
        for tool in self._memory_tools():
            schema = {"json": tool.schema.model_json_schema()}
            spec = ToolSpec(name=tool.name, description=tool.description, inputSchema=schema)
            use: Any = partial(hooks.use, tool)
            agent.tool_registry.register_tool(PythonAgentTool(tool.name, spec, use))


@dataclass(eq=False)
class _Turn:
    """One call of an agent, however often a hook resumes it."""

    run: Run
    branch: Branch
    call: object
    caller: callers.Caller
    began: datetime = field(default_factory=now)
    # The agent's own objects, not copies: a guardrail redacts them after they were added.
    new: Messages = field(default_factory=list)
    # Until the first model call. What Strands adds as the user after that is not the user's.
    is_prompting: bool = True
    question: Message | None = None
    # Of each message that is still to be saved, by its id.
    places: dict[str, Place] = field(default_factory=dict)
    # None if the answer is not to be saved.
    answer_place: Place | None = None
    # False if a hook has answered in the model's place.
    has_reply: bool = False
    is_running: bool = True
    # The tools that are running, by their calls' ids.
    actions: dict[str, Action] = field(default_factory=dict)

    async def save_question(self, messages: Messages) -> None:
        if self.places:
            history = spoken(messages)
            await self.branch.save(self.take_unsaved(history), history)

    def take_unsaved(self, history: list[Said]) -> list[tuple[Said, Place]]:
        current = {said.id: said for said in [*spoken(self.new), *history, *filter(None, [self.caller.task])]}
        places, self.places = self.places, {}
        return [(current[id], place) for id, place in places.items() if id in current]


# The turn whose tool is running in this context.
_tool_of: ContextVar[_Turn | None] = ContextVar("memcroft_tool_of", default=None)


@dataclass
class _Hooks:
    """One agent's. It runs one invocation at a time."""

    run_of: Callable[[dict[str, Any]], Run]
    turn: _Turn | None = None
    has_run: bool = False

    def begin(self, event: BeforeInvocationEvent) -> None:
        call, outer = event.agent.event_loop_metrics.latest_agent_invocation, _tool_of.get()
        if self.turn and self.turn.call is call:
            self.turn.is_running, self.turn.has_reply = True, False
            return
        run = self.run_of(event.invocation_state)
        caller = callers.Caller(is_tool=True) if outer and outer.is_running else callers.find()
        self.turn = _Turn(run, Branch(run.conversation, agent=event.agent.name), call, caller)
        # Strands gives an id to every message that it has seen, so these were put there by hand.
        unseen = takewhile(
            lambda one: _is_users(one) and "tracking_id" not in one, event.agent.messages[::-1]
        )
        self.turn.new = [] if event.messages else list(unseen)[::-1]

    def hold(self, event: MessageAddedEvent[Any]) -> None:
        if self.turn and self.turn.is_running and self.turn.is_prompting:
            # Of a whole history that is given as the prompt, only the last words are new.
            self.turn.new = [*self.turn.new, event.message] if _is_users(event.message) else []

    def note_model_call(self, event: BeforeModelCallEvent) -> None:
        if self.turn:
            self.turn.is_prompting = self.turn.has_reply = False

    def note_tool(self, event: BeforeToolCallEvent[Any] | AfterToolCallEvent[Any]) -> None:
        if isinstance(event, BeforeToolCallEvent):
            _tool_of.set(self.turn)
        elif _tool_of.get() is self.turn:
            _tool_of.set(None)

    async def start_action(self, context: ExecuteToolContext) -> ExecuteToolContext:
        turn, call, messages = self.turn, context.tool_use, context.agent.messages
        is_work = context.tool and context.tool.tool_type != "structured_output" and call["name"] != _HANDOFF
        if not (turn and turn.is_running and is_work):
            return context
        replies = [one.get("tracking_id") for one in messages if one["role"] == "assistant"]
        event = replies[-1:], call["toolUseId"]
        if (action := Action(turn.run.conversation, call["name"], call["input"], event, turn.began)).counts:
            turn.actions[call["toolUseId"]] = action
            await turn.save_question(messages)
            await action.start()
        return context

    async def end_action(self, event: AfterToolCallEvent[Any]) -> None:
        action = self.turn and self.turn.actions.pop(event.tool_use["toolUseId"], None)
        if action and not event.retry:
            await action.end(result_text(event.result), failed=event.result.get("status") == "error")

    async def inject(self, context: InvokeModelContext) -> InvokeModelContext:
        turn, messages = self.turn, list(context.messages)
        if turn is None or not any(message["role"] == "user" for message in messages):
            return context
        if turn.question is None:
            # A run that resumes an interrupt brings no question of its own.
            asked = [one for one in turn.new or context.agent.messages if one["role"] == "user"]
            turn.question = next(filter(words, reversed(asked)), asked[-1])
            await self._align(turn, context.agent.messages)
        place, turn.has_reply = _place(turn.question, messages), True
        ask = Ask(
            turn.caller.task.text if turn.caller.task else words(turn.question),
            earlier=[(said.role, said.text) for said in spoken(messages[:place])],
            lane=turn.question.get("tracking_id"),
            outline=[(one["role"], one.get("tracking_id")) for one in messages],
            place=place,
            has_thought=any(without_signed(one) != one for one in messages[place:]),
        )
        found = await turn.run.recall(ask)
        messages[: found.stale] = map(without_signed, messages[: found.stale])
        if found.text:
            # A model wants a message's tool results first.
            blocks = messages[place]["content"]
            results = [block for block in blocks if "toolResult" in block]
            rest = [block for block in blocks if "toolResult" not in block]
            messages[place] = {**messages[place], "content": [*results, {"text": framed(found.text)}, *rest]}
        return replace(context, messages=messages)

    async def use(self, tool: Tool, call: ToolUse, /, **state: Any) -> ToolResult:
        """Runs a memory tool. The application may also call one directly, outside any turn."""
        turn = self.turn if self.turn and self.turn.is_running else None
        if turn and tool.action == "profile":
            await turn.save_question(state["agent"].messages)
        text = await tool.answer(call["input"], (turn.run if turn else self.run_of(state)).conversation)
        return {"toolUseId": call["toolUseId"], "status": "success", "content": [{"text": text}]}

    async def save(self, event: AfterInvocationEvent) -> None:
        if (turn := self.turn) is None:
            return
        turn.is_running, stop_reason = False, event.result and event.result.stop_reason
        if turn.question is None:
            await self._align(turn, event.agent.messages)
        elif event.resume is None and stop_reason != "interrupt":
            turn.run.end_turn(turn.question.get("tracking_id"))
        history = spoken(event.agent.messages)
        said = turn.take_unsaved(history)
        is_answered = stop_reason in _ANSWERED and turn.has_reply and event.resume is None
        if event.result and is_answered and turn.answer_place:
            answers = [(answer, turn.answer_place) for answer in spoken([event.result.message])]
            if turn.caller.speaks_last():
                said += answers
            else:
                turn.caller.if_last(partial(turn.branch.save, answers, history))
        if not turn.caller.is_tool:
            await turn.branch.save(said, history)

    async def _align(self, turn: _Turn, messages: Messages) -> None:
        """Works out what the turn saves, and forgets what the agent's messages no longer lead to."""
        branch, history, new = turn.branch, spoken(messages), spoken(turn.new)
        if turn.caller.is_tool:
            return
        if task := turn.caller.task:
            turn.places = {task.id: Place(turn.caller.began)} if turn.caller.saves_task else {}
            turn.answer_place = branch.after(task.id, turn.caller.began)
            return
        history += [said for said in new if said not in history]
        branch.lasting_ids, read = len(history) > len(new), not (new and self.has_run)
        places = await branch.align(history, dict.fromkeys(said.id for said in new), read=read)
        turn.places = {id: place._replace(made_at=turn.began) for id, place in places.items()}
        turn.answer_place, self.has_run = _answer_place(turn, history), True


def _answer_place(turn: _Turn, history: list[Said]) -> Place | None:
    """None if the turn goes on with a question that has been forgotten."""
    if turn.new:
        return turn.branch.after(turn.new[-1].get("tracking_id"), turn.began)
    asked = [said.id for said in takewhile(lambda said: said.role == "user", reversed(history))]
    if not asked or turn.branch.found is None or asked[0] in turn.places:
        return turn.branch.after(history[-1].id if history else None, turn.began)
    saved = (turn.branch.after(id, turn.branch.found[id]) for id in asked if id in turn.branch.found)
    return next(saved, None)


def _is_users(message: Message) -> bool:
    return message["role"] == "user" and not all("toolResult" in block for block in message["content"])


def _place(question: Message, messages: Messages) -> int:
    """Where the question is, or, if it has been trimmed away, the user's first message."""
    users = [place for place, message in enumerate(messages) if message["role"] == "user"]
    same = (place for place in users if messages[place].get("tracking_id") == question.get("tracking_id"))
    return max(same, default=users[0])
