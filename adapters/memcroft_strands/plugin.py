"""The plugin that gives a Strands agent long-term memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from strands import Agent
from strands.hooks import AfterInvocationEvent, BeforeInvocationEvent, MessageAddedEvent
from strands.middleware import InvokeModelContext, InvokeModelStage
from strands.plugins import Plugin
from strands.types.content import Message, Messages
from typing_extensions import Unpack

from memcroft_agents.runs import Run, RunAdapter, RunOptions, framed
from memcroft_strands.messages import SURFACE, words

_ANSWERED = ("end_turn", "stop_sequence")


class MemcroftMemory(RunAdapter, Plugin):
    """Recalls once in a turn, and saves the user's words and the final answer. An outage ends no turn.

    What is recalled goes beside the question in each model request, and never into `agent.messages`.
    Any number of agents can share one plugin.

    Args:
        user_id: Whose memory: a name, or a function of the `invocation_state`. By default its "user_id".
        session_id: By default the "session_id" of the `invocation_state`, or else "strands".
        **options: `mode`, `k`, `budget_chars`, `recall_timeout`, `on_error` and the connection options.

    Raises:
        InvalidRequestError: An option is malformed, or, when the agent runs, no user is known.

    Example:
        >>> agent = Agent(plugins=[MemcroftMemory(user_id="ann", session_id="trip")])
        >>> agent("Which seat do I want?")
    """

    name = "memcroft"
    _RUN_OPTION = "invocation_state"

    def __init__(
        self,
        *,
        user_id: str | Callable[[dict[str, Any]], str | None] | None = None,
        session_id: str | None = None,
        **options: Unpack[RunOptions],
    ) -> None:
        RunAdapter.__init__(self, SURFACE, user_id, session_id, options)
        Plugin.__init__(self)

    def init_agent(self, agent: Agent) -> None:
        """Called by Strands when an agent is made."""
        hooks = _Hooks(lambda state: self._run(state, state.get("user_id"), state.get("session_id")))
        agent.add_hook(hooks.begin, BeforeInvocationEvent)
        agent.add_hook(hooks.hold, MessageAddedEvent)
        agent.add_middleware(InvokeModelStage.Input, hooks.inject)
        agent.add_hook(hooks.save, AfterInvocationEvent)


@dataclass
class _Turn:
    run: Run
    # The agent's own objects, not copies: a guardrail redacts them after they were added.
    new: Messages = field(default_factory=list)
    # Set at the first model call. What Strands adds as the user after that is not the user's.
    question: Message | None = None


@dataclass
class _Hooks:
    """One agent's. It runs one invocation at a time."""

    run_of: Callable[[dict[str, Any]], Run]
    turn: _Turn | None = None

    def begin(self, event: BeforeInvocationEvent) -> None:
        self.turn = _Turn(self.run_of(event.invocation_state))

    def hold(self, event: MessageAddedEvent[Any]) -> None:
        if self.turn and self.turn.question is None:
            # Of a whole history that is given as the prompt, only the last words are new.
            message = event.message
            is_users = message["role"] == "user" and not all(
                "toolResult" in one for one in message["content"]
            )
            self.turn.new = [*self.turn.new, message] if is_users else []

    async def inject(self, context: InvokeModelContext) -> InvokeModelContext:
        turn, messages = self.turn, list(context.messages)
        if turn is None or not any(message["role"] == "user" for message in messages):
            return context
        if turn.question is None:
            # A run that resumes an interrupt brings no question of its own.
            asked = [one for one in turn.new or context.agent.messages if one["role"] == "user"]
            turn.question = next(filter(words, reversed(asked)), asked[-1])
        place = _place(turn.question, messages)
        earlier = [(one["role"], text) for one in messages[:place] if (text := words(one))]
        if recalled := await turn.run.recall(words(turn.question), earlier, turn.question.get("tracking_id")):
            # A model wants a message's tool results first.
            blocks = messages[place]["content"]
            results = [block for block in blocks if "toolResult" in block]
            rest = [block for block in blocks if "toolResult" not in block]
            messages[place] = {**messages[place], "content": [*results, {"text": framed(recalled)}, *rest]}
        return replace(context, messages=messages)

    async def save(self, event: AfterInvocationEvent) -> None:
        turn, self.turn = self.turn, None
        if turn is None:
            return
        turn.run.end_turn()
        current = {message.get("tracking_id"): message for message in event.agent.messages}
        said = [current.get(message["tracking_id"], message) for message in turn.new]
        if event.result and event.result.stop_reason in _ANSWERED:
            said.append(event.result.message)
        await turn.run.save(*((one["role"], words(one), one.get("tracking_id")) for one in said))


def _place(question: Message, messages: Messages) -> int:
    """Where the question is, or, if it has been trimmed away, the user's first message."""
    users = [place for place, message in enumerate(messages) if message["role"] == "user"]
    same = (place for place in users if messages[place].get("tracking_id") == question.get("tracking_id"))
    return max(same, default=users[0])
