"""What the SDK does not tell a session: that a tool is about to run, and that a guardrail has tripped.

Its hooks would need another argument in every run, and do not say whether a tool failed. So some of its
functions are wrapped, and the extra allows only the SDK's releases that have been tested.
"""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agents import InputGuardrail, ItemHelpers, get_current_span
from agents.run_internal import tool_actions
from agents.run_internal.tool_execution import _FunctionToolBatchExecutor

from memcroft_agents.actions import Action

# Takes a run's config and context, and a call's tool, arguments and id. Gives its action, if the run has a
# session of ours.
FindAction = Callable[[Any, Any, str, object, str], Awaitable[Action | None]]

# The SDK's class that runs each kind, and the member of a call that is its tool. A computer's clicks are not
# worth remembering.
_NATIVE_TOOLS = {
    "CustomToolAction": "custom_tool",
    "ShellAction": "shell_tool",
    "LocalShellAction": "local_shell_tool",
    "ApplyPatchAction": "apply_patch_tool",
}
_ARGUMENTS = ("input", "action", "operation", "operations")

# Whether a tool is running in this context. The question of a run that starts there is a model's.
in_tool = ContextVar("memcroft_in_tool", default=False)
# Takes the input that a guardrail has refused, for the session that was last read in this context.
on_refusal: ContextVar[Callable[[Any], Awaitable[None]] | None] = ContextVar("memcroft_refusal", default=None)


@dataclass
class _NativeCall:
    """Of a custom, shell or patch tool."""

    action: Action | None
    has_started: bool = False
    has_failed: bool = False


_native: ContextVar[_NativeCall | None] = ContextVar("memcroft_native_call", default=None)


def watch(find_action: FindAction) -> None:
    _watch_native_tools(find_action)
    invoke, check = _FunctionToolBatchExecutor._invoke_tool_and_run_post_invoke, InputGuardrail.run

    @functools.wraps(invoke)
    async def recorded(self: Any, **call: Any) -> Any:
        made = call["tool_call"]
        if action := await find_action(
            self.config, self.context_wrapper, made.name, made.arguments, made.call_id
        ):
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
            await action.end(_without_media(made, result), failed=bool(errors))
        return result

    @functools.wraps(check)
    async def checked(self: Any, agent: Any, input: Any, context: Any) -> Any:
        result = await check(self, agent, input, context)
        if result.output.tripwire_triggered and (tell := on_refusal.get()):
            await tell(input)
        return result

    _FunctionToolBatchExecutor._invoke_tool_and_run_post_invoke = recorded  # type: ignore[method-assign]
    InputGuardrail.run = checked  # type: ignore[method-assign]


def _watch_native_tools(find_action: FindAction) -> None:
    """Each kind first settles any approval, then runs the start hooks, and only logs a failure."""
    sdk: Any = tool_actions
    start, log_error = sdk.run_tool_start_hooks, sdk.log_tool_action_error

    async def started(*arguments: Any) -> None:
        await start(*arguments)
        if (native := _native.get()) and native.action:
            native.has_started = True
            await native.action.start()

    def failed(*arguments: Any) -> None:
        if native := _native.get():
            native.has_failed = True
        log_error(*arguments)

    def recording(execute: Any, member: str) -> Any:
        async def recorded(*, call: Any, config: Any, context_wrapper: Any, **more: Any) -> Any:
            made, tool = dict(call.tool_call), getattr(call, member).name
            arguments = next((made[name] for name in _ARGUMENTS if made.get(name)), "")
            action = await find_action(config, context_wrapper, tool, arguments, str(made.get("call_id")))
            token, outer = in_tool.set(True), _native.set(native := _NativeCall(action))
            try:
                item = await execute(call=call, config=config, context_wrapper=context_wrapper, **more)
            finally:
                in_tool.reset(token)
                _native.reset(outer)
            if action and native.has_started:
                has_failed = native.has_failed or item.raw_item.get("status") == "failed"
                await action.end(item.output, failed=has_failed)
            return item

        return staticmethod(recorded)

    sdk.run_tool_start_hooks, sdk.log_tool_action_error = started, failed
    for kind, member in _NATIVE_TOOLS.items():
        getattr(sdk, kind).execute = recording(getattr(sdk, kind).execute, member)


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
