"""What the SDK does not tell a session: that a tool is about to run, and that a guardrail has tripped.

Its hooks would need another argument in every run, and do not say whether a tool failed. So two of its
methods are wrapped, and the extra allows only the SDK's releases that have been tested.
"""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from agents import InputGuardrail, ItemHelpers, get_current_span
from agents.run_internal.tool_execution import _FunctionToolBatchExecutor

from memcroft_agents.actions import Action

# Takes a run's config and context, and a call. Gives its action, if the run has a session of ours.
FindAction = Callable[[Any, Any, Any], Awaitable[Action | None]]

# Whether a tool is running in this context. The question of a run that starts there is a model's.
in_tool = ContextVar("memcroft_in_tool", default=False)
# Takes the input that a guardrail has refused, for the session that was last read in this context.
on_refusal: ContextVar[Callable[[Any], Awaitable[None]] | None] = ContextVar("memcroft_refusal", default=None)


def watch(find_action: FindAction) -> None:
    invoke, check = _FunctionToolBatchExecutor._invoke_tool_and_run_post_invoke, InputGuardrail.run

    @functools.wraps(invoke)
    async def recorded(self: Any, **call: Any) -> Any:
        if action := await find_action(self.config, self.context_wrapper, call["tool_call"]):
            await action.start()
        errors, token = _errors_of(get_current_span()) if action else [], in_tool.set(True)
        ends = time.monotonic() + (call["func_tool"].timeout_seconds or math.inf)
        try:
            result = await invoke(self, **call)
        except Exception as error:
            if action:
                await action.end(error)
            raise
        finally:
            in_tool.reset(token)
        # An agent that is used as a tool returns early if it needs an approval, and a tool that has
        # timed out may still take effect.
        if action and call["task_state"].in_post_invoke_phase and time.monotonic() < ends:
            await action.end(_without_media(call["tool_call"], result), failed=bool(errors))
        return result

    @functools.wraps(check)
    async def checked(self: Any, agent: Any, input: Any, context: Any) -> Any:
        result = await check(self, agent, input, context)
        if result.output.tripwire_triggered and (tell := on_refusal.get()):
            await tell(input)
        return result

    _FunctionToolBatchExecutor._invoke_tool_and_run_post_invoke = recorded  # type: ignore[method-assign]
    InputGuardrail.run = checked  # type: ignore[method-assign]


def _errors_of(span: Any) -> list[object]:
    """A failure that becomes text for the model is told only to the tool's span, traced or not."""
    errors: list[object] = []
    set_error = span.set_error

    def noted(error: object) -> None:
        errors.append(error)
        set_error(error)

    span.set_error = noted
    return errors


def _without_media(call: Any, result: object) -> str:
    output: Any = ItemHelpers.tool_call_output_item(call, result)["output"]
    return output if isinstance(output, str) else "\n".join(part["text"] for part in output if "text" in part)
