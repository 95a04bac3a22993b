"""The capability that gives a Pydantic AI agent long-term memory."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    BinaryContent,
    DeferredToolRequests,
    RunContext,
    ToolReturn,
    _run_context,
)
from pydantic_ai import Tool as FunctionTool
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ModelRetry, SkipToolExecution
from pydantic_ai.messages import ModelMessage, ModelRequest, ToolCallPart, ToolReturnPart
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.toolsets import FunctionToolset
from typing_extensions import Unpack

from memcroft_agents.actions import Action, as_text
from memcroft_agents.branches import Branch, Place, Said
from memcroft_agents.entries import now
from memcroft_agents.recall import Ask
from memcroft_agents.runs import Run, RunAdapter, RunOptions, framed
from memcroft_agents.tools import Tool
from memcroft_pydantic_ai import messages as forms

_SURFACE = "pydantic-ai"
_FINDING_TOOLS = ("tool-search", "capability-load")

# The session of the run whose tool is running in this context.
_tool_of: ContextVar[str | None] = ContextVar("memcroft_tool_of", default=None)


class MemcroftMemory(RunAdapter, AbstractCapability[Any]):
    """Briefs the model once a run, and saves the user's words, each tool call and the final answer.

    An outage ends no run. The briefing goes beside the question in each model request, and never into
    `all_messages()`. An agent that another one delegates to recalls, and saves only its tool calls.

    - The answer is `result.output`, as JSON if it is structured. A reply that a validator rejects is not
      saved.
    - It runs after the other capabilities, so it saves the question as they have redacted it.
    - A call that needs approval is recorded when it runs, and an external one when you bring its result.
    - A message that is enqueued during a run is not saved, since a tool may have written it.

    Args:
        user_id: Whose memory: a name, or a function of the `RunContext`. By default the run's `user_id`.
        session_id: By default the run's `conversation_id`, which `message_history` carries over.
        tools: True gives the model the memory tools. A list names some, such as `["recall", "profile"]`.
        **options: `mode`, `k`, `budget_chars`, `recall_timeout`, `on_error`, `actions` and the connection
            options.

    Raises:
        InvalidRequestError: An option is malformed, or, when the agent runs, no user is known.

    Example:
        >>> agent = Agent(model, capabilities=[MemcroftMemory()])
        >>> await agent.run("Which seat do I want?", user_id="ann")
    """

    _RUN_OPTION = "user_id='ann'"

    def __init__(
        self,
        *,
        user_id: str | Callable[[RunContext[Any]], str | None] | None = None,
        session_id: str | None = None,
        tools: bool | Collection[str] = False,
        **options: Unpack[RunOptions],
    ) -> None:
        RunAdapter.__init__(self, _SURFACE, user_id, session_id, tools, options)

    def get_ordering(self) -> CapabilityOrdering:
        """Last, so that it gets only what the other capabilities have let through."""
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        """Called by the agent when a run begins."""
        run = self._run(ctx, ctx.user_id, _tool_of.get() or ctx.conversation_id)
        # Only private names tell that the tool or the hook of an agent without this capability began the run.
        outer = getattr(_run_context, "get_current_run_context", lambda: None)()
        is_nested = bool(_tool_of.get() or (outer and outer.tool_name) or getattr(ctx, "_enclosing_runs", ()))
        branch = Branch(run.conversation, ctx.conversation_id or "", (ctx.agent and ctx.agent.name) or "")
        return _Turn(run, branch, await self._offered_tools(), is_nested, is_resumed=ctx.prompt is None)


@dataclass(eq=False, repr=False)
class _Turn(AbstractCapability[Any]):
    run: Run
    branch: Branch
    tools: list[Tool]
    is_nested: bool
    # With no prompt, the run answers again or goes on, and its question may be stored already.
    is_resumed: bool
    began: datetime = field(default_factory=now)
    # Earlier than that, if the run goes on with another's question.
    asked_at: datetime = field(default_factory=now)
    has_begun: bool = False
    question: Said | None = None
    # None if the answer is not to be saved.
    answer_place: Place | None = None
    # The calls that this run has started, by their ids.
    actions: dict[str, Action] = field(default_factory=dict)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_toolset(self) -> FunctionToolset[Any] | None:
        return FunctionToolset([self._function(tool) for tool in self.tools]) if self.tools else None

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> Any:
        try:
            return await handler()
        finally:
            self.run.end_turn(ctx.run_id)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        messages = list(request_context.messages)
        if not self.has_begun:
            self.has_begun = True
            await self._begin(ctx, messages)
            await self._record_deferred(ctx)
        said = [forms.said(one, ctx.prompt) for one in messages]
        # If the question has been trimmed or summarised away, the text goes in the first request.
        requests = [(n, one) for n, one in enumerate(messages) if isinstance(one, ModelRequest)]
        asked = (pair for pair in requests if (one := said[pair[0]]) and self._is_question(one))
        place, request = next(asked, requests[0])
        ask = Ask(
            self.question.text if self.question else "",
            earlier=[(one.role, one.text) for one in said[:place] if one],
            lane=ctx.run_id,
            outline=[("assistant" if one.kind == "response" else "user", len(one.parts)) for one in messages],
            place=place,
            has_thought=any(forms.without_signed(one) is not one for one in messages[place:]),
        )
        found = await self.run.recall(ask)
        if found.text:
            messages[place] = forms.beside(framed(found.text), request, ctx.prompt)
        messages[: found.stale] = map(forms.without_signed, messages[: found.stale])
        return replace(request_context, messages=messages)

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, args: Any, **_: Any
    ) -> Any:
        if call.tool_kind not in _FINDING_TOOLS:
            self.actions[call.tool_call_id] = action = self._action(ctx, call)
            await action.start()
        return args

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, args: Any, handler: Any, **_: Any
    ) -> Any:
        self.actions.pop(call.tool_call_id, None)
        token = _tool_of.set(self.run.conversation.session)
        try:
            result = await handler(args)
        except (ApprovalRequired, CallDeferred):
            raise
        except Exception as error:
            if not _has_timed_out(error):
                await self._end(call, error.result if isinstance(error, SkipToolExecution) else error)
            raise
        finally:
            _tool_of.reset(token)
        await self._end(call, result.return_value if isinstance(result, ToolReturn) else result)
        return result

    async def wrap_output_process(self, ctx: RunContext[Any], *, output: Any, handler: Any, **_: Any) -> Any:
        """An output function or a validator may hand off to another agent, with a prompt of the model's."""
        token = _tool_of.set(self.run.conversation.session)
        try:
            return await handler(output)
        finally:
            _tool_of.reset(token)

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        """A stream that is left or cancelled does not get here, so half an answer is never saved."""
        messages, output = result.all_messages(), result.output
        reply, answers = forms.last_reply(messages)[0], []
        has_words = output is not None and not isinstance(output, DeferredToolRequests | BinaryContent)
        if self.answer_place and has_words and reply and reply.state == "complete":
            answer = Said("assistant", as_text(output), forms.reply_id(reply))
            # The history has the model's own words, which a validator may have changed.
            answers = [(replace(forms.said(reply) or answer, sent=answer.words), self.answer_place)]
        if not self.is_nested:
            await self.branch.save(answers, forms.spoken(messages))
        return result

    async def _begin(self, ctx: RunContext[Any], request: Sequence[ModelMessage]) -> None:
        """Saves the question as the model gets it, and forgets what the history no longer leads to."""
        branch, history = self.branch, forms.spoken(ctx.messages, ctx.prompt)
        reply, unanswered = forms.last_reply(ctx.messages)
        sent = {one.id: one for one in forms.spoken(request, ctx.prompt) if one.role == "user"}
        self.question = next(reversed(sent.values()), None)
        if self.is_nested or not history:
            return
        new = forms.spoken(unanswered, ctx.prompt)
        branch.lasting_ids = len(history) > len(new) or self.is_resumed
        places = await branch.align(history, dict.fromkeys(one.id for one in new), read=self.is_resumed)
        places = {id: place._replace(made_at=self.asked_at) for id, place in places.items()}
        # Another capability may have put a message of its own making in the question's place.
        sent = {**({new[-1].id: self.question} if new and self.question else {}), **sent}
        saving = [
            (replace(one, sent=sent[one.id].text), places[one.id])
            for one in history
            if one.id in places.keys() & sent
        ]
        is_forgotten = await branch.save_question(saving, history, places)
        if branch.found is not None and not new:
            self.asked_at = branch.found.get(history[-1].id, self.asked_at)
            # A history that came through a user interface has new times, and no run ids.
            is_forgotten = history[-1].id not in branch.found and bool(reply and reply.run_id)
        self.answer_place = None if is_forgotten else branch.after(history[-1].id, self.asked_at)

    async def _record_deferred(self, ctx: RunContext[Any]) -> None:
        """The application brings these results, or its refusals, to a later run than made the calls."""
        reply, requests = forms.last_reply(ctx.messages)
        calls = {call.tool_call_id: call for call in (reply.tool_calls if reply else ())}
        for part in (part for one in requests for part in one.parts if isinstance(part, ToolReturnPart)):
            if part.timestamp >= self.began and part.tool_call_id in calls.keys() - self.actions.keys():
                action = self._action(ctx, calls[part.tool_call_id])
                if part.outcome in ("success", "failed"):
                    await action.start()
                if part.outcome in ("success", "failed", "denied"):
                    await action.end(part.content, failed=part.outcome != "success")

    def _is_question(self, said: Said) -> bool:
        return self.question is not None and said.id == self.question.id

    def _action(self, ctx: RunContext[Any], call: ToolCallPart) -> Action:
        reply = forms.last_reply(ctx.messages)[0]
        event = reply and forms.reply_id(reply), call.tool_call_id
        return Action(self.run.conversation, call.tool_name, call.args_as_dict(), event, self.asked_at)

    async def _end(self, call: ToolCallPart, result: object) -> None:
        if action := self.actions.get(call.tool_call_id):
            await action.end(result)

    def _function(self, tool: Tool) -> FunctionTool[Any]:
        async def call(**arguments: Any) -> str:
            return await tool.answer(arguments, self.run.conversation)

        return FunctionTool.from_schema(call, tool.name, tool.description, tool.schema.model_json_schema())


def _has_timed_out(error: BaseException) -> bool:
    """The agent has stopped waiting for the tool, which may still take effect."""
    cause = error.__cause__ or error
    return isinstance(cause, ModelRetry) and isinstance(cause.__context__, TimeoutError)
