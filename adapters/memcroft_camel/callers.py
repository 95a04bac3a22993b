"""Why CAMEL is calling.

It calls `clear()` alike to build an agent, to reset one and to edit its history, and a durable memory must
tell these apart. Only the call stack does. An unknown caller gets the plain meaning, which deletes nothing.
"""

from __future__ import annotations

import inspect
import threading
from types import FrameType

from camel.agents import ChatAgent
from camel.toolkits import function_tool

_DEPTH = 12
_PROGRAMS = ("camel.societies.", "camel.toolkits.")


def building_agent() -> ChatAgent | None:
    frame = _camel_frame("__init__")
    agent = frame.f_locals.get("self") if frame else None
    return agent if isinstance(agent, ChatAgent) else None


def is_assigning_memory() -> bool:
    """`agent.memory = ...` clears, then writes back what it could see."""
    return _camel_frame("memory") is not None


def is_loading_memory() -> bool:
    return _camel_frame("load_memory", "load_memory_from_path") is not None


def is_writing_prompt() -> bool:
    return _camel_frame("clear_memory", "memory") is not None


def is_calling_tools() -> bool:
    recording = ("_record_assistant_tool_calls_from_requests", "_record_assistant_tool_calls_message")
    return _camel_frame(*recording) is not None


def is_summarising() -> bool:
    return _camel_frame("summarize", "asummarize", "_update_memory_with_summary") is not None


def will_save_the_rest() -> bool:
    """Whether this `clear()` is the middle of `load`, `clear`, `save`."""
    if _camel_frame("clean_tool_calls", "_clean_snapshot_in_memory"):
        return True
    frame = _camel_frame("pop_records", "remove_records_by_indices")
    return bool(frame and frame.f_locals.get("remaining_dicts"))


def will_ask_the_model_again() -> bool:
    """Whether a step is under way that cannot return straight after a tool round."""
    frame = _camel_frame("_step_impl", "_astep_non_streaming_task")
    agent = frame.f_locals.get("self") if frame else None
    early_exits = ("max_iteration", "stop_event", "response_terminators", "_external_tool_schemas")
    return agent is not None and all(getattr(agent, name, True) in (None, [], {}) for name in early_exits)


def is_program() -> bool:
    """Whether a tool or a society of agents is running this step, and so wrote its question."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        module = frame.f_globals.get("__name__", "")
        if module.startswith(_PROGRAMS) or (
            module.startswith("camel.") and "execute_tool" in frame.f_code.co_name
        ):
            return True
    # An async step runs a sync tool in this pool, where the stack shows nothing of CAMEL.
    pool = getattr(function_tool, "_SYNC_TOOL_EXECUTOR", None)
    return threading.current_thread() in getattr(pool, "_threads", ())


def _camel_frame(*functions: str) -> FrameType | None:
    frame = inspect.currentframe()
    for _ in range(_DEPTH):
        if frame is None:
            break
        module = frame.f_globals.get("__name__", "")
        if frame.f_code.co_name in functions and module.startswith(("camel.agents.", "camel.memories.")):
            return frame
        frame = frame.f_back
    return None
