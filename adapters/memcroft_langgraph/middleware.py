"""Long-term memory for LangChain's `create_agent`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Mapping
from contextvars import ContextVar
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from typing import Annotated, Any

from langchain.agents.middleware import AgentMiddleware, AgentState, PIIMiddleware
from langchain.agents.middleware.types import (
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    PrivateStateAttr,
)
from langchain_core.messages import AnyMessage, HumanMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.channels.untracked_value import UntrackedValue
from langgraph.checkpoint.base.id import UUID
from langgraph.config import get_config
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Command
from typing_extensions import NotRequired, TypedDict, Unpack

from memcroft_agents.actions import Action
from memcroft_agents.blocking import blocking
from memcroft_agents.branches import Branch, Place
from memcroft_agents.entries import now
from memcroft_agents.recall import Ask
from memcroft_agents.runs import Run, RunAdapter, RunOptions, framed
from memcroft_agents.tools import Tool
from memcroft_langgraph import messages as forms
from memcroft_langgraph import results

_SURFACE = "langchain"
_HOOK_NODES = (".before_agent", ".before_model", ".after_model", ".after_agent")

# A tool that gives its agent a config of its own may leave no other sign.
_in_tool = ContextVar("memcroft_in_tool", default=False)


class _Turn(TypedDict):
    """What a resumed run needs, in another process too. It holds no text."""

    # By id, the `Place` of each message that this turn saves. The last is the question.
    places: dict[str, tuple[str, int, int]]
    # Whether the store refused the question as forgotten.
    forgotten: bool
    # Whether the model itself ended the turn, and not a limit or a failure.
    answered: bool


class _State(AgentState[Any]):
    memcroft_turn: NotRequired[Annotated[_Turn, PrivateStateAttr]]
    # Whether the question has been sent. A resumed run lacks it, since no checkpoint keeps it.
    memcroft_sent: NotRequired[Annotated[bool, UntrackedValue, PrivateStateAttr]]


class MemcroftMiddleware(RunAdapter, AgentMiddleware[_State, Any]):
    """Briefs the model once a turn, and saves the user's words, each tool call and the final answer.

    An outage ends no turn. The briefing goes beside the question in each model request, and never into
    the graph's state. An agent that a tool runs recalls, and saves only its tool calls.

    - It adds a private state key, `memcroft_turn`, which holds ids and times but no text.
    - A message with an earlier one's id replaces what was saved. Without a checkpointer, send the history up
      to the edit.
    - A new `AIMessage` from a middleware that comes later in the list is not saved as an answer.
    - To change a tool's result before it is stored, do so in `wrap_tool_call` later in the list, or with
      `before_save`.
    - Another process can resume an interrupted run, and then asks for a briefing again.

    Args:
        user_id: Whose memory: a name, or a function of the `Runtime`. By default `runtime.context.user_id`.
        session_id: By default the run's `thread_id`, or "langchain" if it has none.
        tools: True gives the model the memory tools. A list names some, such as `["recall", "profile"]`.
        **options: `mode`, `k`, `budget_chars`, `recall_timeout`, `on_error`, `actions` and the connection
            options.

    Raises:
        InvalidRequestError: An option is malformed, or, when the agent runs, no user is known.

    Example:
        >>> agent = create_agent(model, middleware=[MemcroftMiddleware()])
        >>> agent.invoke({"messages": "Which seat do I want?"}, context={"user_id": "ann"})
    """

    state_schema = _State

    def __init__(
        self,
        *,
        user_id: str | Callable[[Runtime[Any]], str | None] | None = None,
        session_id: str | None = None,
        tools: bool | Collection[str] = False,
        **options: Unpack[RunOptions],
    ) -> None:
        RunAdapter.__init__(self, _SURFACE, user_id, session_id, tools, options)
        self._redactors: list[PIIMiddleware[Any, Any]] = []

    @property
    def tools(self) -> list[BaseTool]:  # type: ignore[override]
        """Read by `create_agent`. Each call is for the user of its run."""
        self._redactors += [one for one in results.redactors() if one not in self._redactors]
        return [self._structured(tool) for tool in self._memory_tools()]

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        """Called by the agent when a run begins."""
        return blocking(self.abefore_agent(state, runtime))

    async def abefore_agent(self, state: _State, runtime: Runtime[Any]) -> dict[str, Any]:
        """Called by an async agent when a run begins."""
        # Other middleware has not yet trimmed the history, or added messages of its own.
        turn = await _begin(_branch(self._run_of(runtime), runtime), state, resumed=False)
        return {"memcroft_turn": turn, "memcroft_sent": False}

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        """Called by the agent for each model request."""
        request, turn = blocking(self._with_memory(request))
        return _noted(handler(request), turn)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ExtendedModelResponse[Any]:
        """Called by an async agent for each model request."""
        request, turn = await self._with_memory(request)
        return _noted(await handler(request), turn)

    def wrap_tool_call(self, request: Any, handler: Callable[[Any], Any]) -> Any:
        """Called by the agent for each tool call."""
        action = self._action(request)
        blocking(action.start())
        token = _in_tool.set(True)
        try:
            outcome = handler(request)
        except Exception as error:
            blocking(results.record(action, request, error, self._redactors))
            raise
        finally:
            _in_tool.reset(token)
        blocking(results.record(action, request, outcome, self._redactors))
        return outcome

    async def awrap_tool_call(self, request: Any, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        """Called by an async agent for each tool call."""
        await (action := self._action(request)).start()
        token = _in_tool.set(True)
        try:
            outcome = await handler(request)
        except Exception as error:
            await results.record(action, request, error, self._redactors)
            raise
        finally:
            _in_tool.reset(token)
        await results.record(action, request, outcome, self._redactors)
        return outcome

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        """Called by the agent when a run ends."""
        blocking(self.aafter_agent(state, runtime))

    async def aafter_agent(self, state: _State, runtime: Runtime[Any]) -> None:
        """Called by an async agent when a run ends."""
        run, turn, history = (
            self._run_of(runtime),
            state.get("memcroft_turn"),
            forms.spoken(state["messages"]),
        )
        if turn is None:
            return
        run.end_turn(_lane(turn, state["messages"]))
        if _is_nested():
            return
        branch, answers = _branch(run, runtime), []
        if turn["answered"] and not turn["forgotten"] and forms.is_answer(state["messages"][-1]):
            asked = [(said.id, now()) for said in history[-2:-1]]
            asked += [(id, place.made_at) for id, place in _places(turn).items()]
            answers = [(history[-1], branch.after(*asked[-1]) if asked else Place(now()))]
        await branch.save(answers, history)

    async def _with_memory(self, request: ModelRequest[Any]) -> tuple[ModelRequest[Any], _Turn]:
        run, messages, state = self._run_of(request.runtime), list(request.messages), request.state
        branch = _branch(run, request.runtime)
        turn: Any = state.get("memcroft_turn")
        if "memcroft_sent" not in state:
            turn = await _begin(branch, state, resumed=True)
        if (place := forms.question_place(messages, turn["places"])) is None:
            return request, turn
        lane, asked = _lane(turn, state["messages"]), messages[place]
        # Summarisation may replace the question in the middle of its turn.
        question = (None if forms.is_users(asked) else run.question_of(lane)) or str(asked.text)
        ask = Ask(
            question,
            earlier=[(said.role, said.text) for said in forms.spoken(messages[:place])],
            lane=lane,
            outline=[("assistant" if one.type == "ai" else one.type, one.id) for one in messages],
            place=place,
            has_thought=any(forms.without_signed(one) is not one for one in messages[place:]),
            speaker=asked.name,
        )
        found = await run.recall(ask)
        if not state.get("memcroft_sent") and turn["places"]:
            turn = await _save_question(branch, turn, request)
            # That may have shown that a recalled message has been replaced or erased.
            found = await run.recall(ask)
        if found.text:
            messages[place] = forms.beside(framed(found.text), asked)
        kept = filter(None, map(forms.without_signed, messages[: found.stale]))
        return request.override(messages=[*kept, *messages[found.stale :]]), turn

    def _action(self, request: Any) -> Action:
        call, state = request.tool_call, request.state
        reply = next((one.id for one in reversed(state["messages"]) if one.type == "ai"), None)
        asked_at = [now(), *(place.made_at for place in _places(state.get("memcroft_turn")).values())][-1]
        conversation = self._run_of(get_runtime()).conversation
        return Action(conversation, call["name"], call["args"], (reply, call["id"]), asked_at)

    def _structured(self, tool: Tool) -> BaseTool:
        async def acall(**arguments: Any) -> str:
            return await tool.answer(arguments, self._run_of(get_runtime()).conversation)

        return StructuredTool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.schema.model_json_schema(),
            func=lambda **arguments: blocking(acall(**arguments)),
            coroutine=acall,
        )

    def _run_of(self, runtime: Runtime[Any]) -> Run:
        context = runtime.context
        user = context.get("user_id") if isinstance(context, Mapping) else getattr(context, "user_id", None)
        return self._run(runtime, user, runtime.execution_info and runtime.execution_info.thread_id)


async def _begin(branch: Branch, state: Mapping[str, Any], *, resumed: bool) -> _Turn:
    """A message that is still unanswered, or whose turn is resumed, keeps the place that it was given."""
    if _is_nested():
        return _Turn(places={}, forgotten=False, answered=False)
    history, known = forms.spoken(state["messages"]), _places(state.get("memcroft_turn"))
    new = {str(one.id): known.get(str(one.id)) for one in forms.unanswered(state["messages"])}
    if resumed and not new:
        new.update(known)
    # Time travel to before the first turn leaves no message that shows it.
    is_first = not resumed and len(history) == len(new) and "memcroft_turn" not in state
    places = await branch.align(
        history, new, read=resumed, restarted=_checkpoint_time() if is_first else None
    )
    places = {**{id: place for id, place in new.items() if place and id not in places}, **places}
    saved = {id: (at.isoformat(), follows, replaces) for id, (at, follows, replaces) in places.items()}
    forgotten = resumed and places == known and state.get("memcroft_turn", {}).get("forgotten", False)
    return _Turn(places=saved, forgotten=forgotten, answered=False)


async def _save_question(branch: Branch, turn: _Turn, request: ModelRequest[Any]) -> _Turn:
    """It is saved here, not in `before_agent`, which runs before PIIMiddleware redacts it."""
    history, places = forms.spoken(request.state["messages"]), _places(turn)
    sent = {said.id: said.words for said in forms.spoken(request.messages)}
    new = [
        (replace(said, sent=sent[said.id]), places[said.id])
        for said in history
        if said.id in places.keys() & sent
    ]
    if not new and not turn["places"].keys() & sent:
        # Other middleware has put a message of its own making in the question's place.
        place = [*places.values()][-1]
        new = [
            (replace(said, id=[*places][-1]), place)
            for said in forms.spoken(forms.unanswered(request.messages))[-1:]
        ]
    return {**turn, "forgotten": await branch.save_question(new, history, places) or turn["forgotten"]}


def _noted(response: ModelResponse[Any], turn: _Turn) -> ExtendedModelResponse[Any]:
    """The response, with what the run's end needs to know of it."""
    answered = any(forms.is_answer(last) and forms.is_models(last) for last in response.result[-1:])
    update = {"memcroft_turn": {**turn, "answered": answered}, "memcroft_sent": True}
    return ExtendedModelResponse(response, Command(update=update))


def _places(turn: _Turn | None) -> dict[str, Place]:
    places = turn["places"] if turn else {}
    return {id: Place(datetime.fromisoformat(at), *rest) for id, (at, *rest) in places.items()}


def _lane(turn: _Turn, messages: list[AnyMessage]) -> tuple[str, str | None]:
    humans = (message.id for message in reversed(messages) if isinstance(message, HumanMessage))
    return _agent(), next(reversed(turn["places"]), None) or next(humans, None)


def _branch(run: Run, runtime: Runtime[Any]) -> Branch:
    thread = runtime.execution_info and runtime.execution_info.thread_id
    has_checkpoints = get_config()["configurable"].get("__pregel_checkpointer") is not None
    return Branch(run.conversation, str(thread or ""), _agent(), lasting_ids=has_checkpoints)


def _agent() -> str:
    """The nodes of the graphs that this agent runs within."""
    return "|".join(_nodes(get_config()["configurable"].get("checkpoint_ns", ""))[:-1])


def _checkpoint_time() -> datetime | None:
    """When the checkpoint was made that the caller named. Its id is a UUID of version 6."""
    try:
        ticks = UUID(get_config()["metadata"]["checkpoint_id"]).time
    except (KeyError, ValueError):
        return None
    return datetime(1582, 10, 15, tzinfo=timezone.utc) + timedelta(microseconds=ticks // 10)


def _is_nested() -> bool:
    """Whether a tool or a middleware started this run, whose question is then a program's."""
    metadata = get_config().get("metadata", {})
    callers = [*_nodes(metadata.get("checkpoint_ns", "")), *_agent().split("|")]
    is_within = any(node == "tools" or node.endswith(_HOOK_NODES) for node in callers)
    return is_within or _in_tool.get() or "lc_tool_call_id" in metadata


def _nodes(namespace: str) -> list[str]:
    return [part.partition(":")[0] for part in namespace.split("|")]
