"""LangChain's messages, from `messages_to_dict`, `model_dump` or `dumps`, and LangGraph's state."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from memcroft_cli.transfer.fields import Fields, LeftOutError
from memcroft_cli.transfer.formats.base import Format, json_rows, members, objects, path_to
from memcroft_cli.transfer.items import Item, message, tool_call
from memcroft_cli.transfer.plan import Plan
from memcroft_cli.transfer.rows import NAMES, Row
from memcroft_cli.transfer.source import InputFile
from memcroft_cli.transfer.survey import Survey

_TYPES = ("human", "ai", "system", "tool", "function", "chat", "remove")


def _body(fields: dict[str, Any]) -> str | None:
    return next((key for key in ("data", "kwargs") if "content" in members(fields.get(key))), None)


def _kind(name: object) -> str:
    """`ai`, `AIMessage` and `AIMessageChunk` are one kind."""
    name = name[-1] if isinstance(name, list) and name else name
    return str(name).lower().removesuffix("chunk").removesuffix("message")


def _claims(fields: dict[str, Any]) -> bool:
    kind = _kind(fields.get("id" if "lc" in fields else "type"))
    return kind in _TYPES and ("content" in fields or _body(fields) is not None)


def _rows(file: InputFile, plan: Plan, survey: Survey) -> Iterator[Row]:
    """A thread's history also holds the states of the forks that were left for a newer one."""
    threads: dict[str, dict[str, Any]] = {}
    for row in json_rows(file, plan, survey):
        thread, checkpoint, parent = _checkpoint(row)
        if checkpoint and parent:
            threads.setdefault(thread, {}).setdefault(parent, None)
            threads[thread][checkpoint] = parent
    abandoned = set()
    for parents in threads.values():
        current = path_to(max(parents), parents)
        abandoned |= {one for one in parents.keys() - set(current) if path_to(one, parents)[0] == current[0]}
    for row in json_rows(file, plan, survey):
        if _checkpoint(row)[1] in abandoned:
            survey.left_out["messages in the states of an abandoned fork"] += 1
        else:
            yield row


def _checkpoint(row: Row) -> tuple[str, str, str]:
    """The thread of the state that holds the row, the state's id, and its parent's."""
    state = next((fields for fields in row.around if "parent_config" in fields), {})
    own, parent = (
        members(members(state.get(key)).get("configurable")) for key in ("config", "parent_config")
    )
    thread = ascii((own.get("thread_id"), own.get("checkpoint_ns")))
    return thread, str(own.get("checkpoint_id") or ""), str(parent.get("checkpoint_id") or "")


def _read(outer: Fields) -> Iterator[Item]:
    kind = _kind(outer.get("role", "id" if outer.has("lc") else "type"))
    record = outer.inner(outer.take(body)) if (body := _body(outer.values)) else outer
    if kind == "remove":
        raise LeftOutError("markers that remove a message")
    calls = objects(record.take("tool_calls") or [], "tool_calls")
    stamps = [*NAMES["time"], *(f"additional_kwargs.{name}" for name in ("created_at", "timestamp"))]
    session = record.session(*NAMES["session"], around=(*NAMES["session"], "config.configurable.thread_id"))
    # Each state of a thread's history holds the messages of the states before it.
    if record.take("id") and record.survey.repeats(session or outer.row.conversation, str(record.values)):
        raise LeftOutError("messages that an earlier record holds too")
    # LangChain writes a summary of older messages as the user's.
    is_summary = record.take("additional_kwargs.lc_source") == "summarization"
    yield message(
        session,
        record.user("user_id"),
        role=record.role(record.get("role", "role") if kind == "chat" else kind),
        content=record.get("text", "content"),
        name=record.get("name", "name") or None,
        tool_calls=[tool_call(one.get("id"), one.get("name"), one.get("args")) for one in calls]
        or record.take("additional_kwargs.tool_calls"),
        tool_call_id=record.take("tool_call_id") or None,
        at=record.time(*stamps),
        index=not is_summary,
    )


FORMAT = Format("langchain", "LangChain's messages or LangGraph's state", _read, _claims, _rows)
