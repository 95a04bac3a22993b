"""Claude's data export."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from memcroft_cli.transfer.fields import BLANK, Fields, LeftOutError
from memcroft_cli.transfer.formats.base import REPLACED, Format, objects, path_to
from memcroft_cli.transfer.items import Item, message

# A block also has times, citations and hints for display, which differ from one export to the next.
_KEPT = ("type", "text", "thinking", "id", "name", "input", "tool_use_id", "content", "is_error")


def _read(talk: Fields) -> Iterator[Item]:
    said = objects(talk.take("chat_messages"), "chat_messages")
    by_id = {str(one.get("uuid")): one for one in said}
    parents = {key: one.get("parent_message_uuid") for key, one in by_id.items()}
    # Where messages name their parents, the list also holds the tries that were replaced.
    inner = set(map(str, parents.values()))
    if len(by_id) == len(said) > 1 and all(parent or key in inner for key, parent in parents.items()):
        last = talk.take("current_leaf_message_uuid")
        newest = max(reversed(by_id), key=lambda key: str(by_id[key].get("created_at")))
        said = [by_id[key] for key in path_to(last, parents) or path_to(newest, parents)]
        if discarded := len(by_id) - len(said):
            talk.survey.left_out[REPLACED] += discarded
    session = talk.session("uuid")
    for record in map(talk.inner, said):
        try:
            role, content = record.role(record.get("role", "sender")), _content(record)
            at = record.time("created_at", around=("created_at",))
            yield message(session, record.user(), role=role, content=content, at=at)
        except LeftOutError as what:
            talk.survey.left_out[str(what)] += 1


def _content(record: Fields) -> Any:
    """The blocks if there are any, since `text` has thinking and tools run into the words."""
    record.take("text")
    blocks = record.get("text", "content") or []
    if not isinstance(blocks, str):
        blocks = [
            {key: block[key] for key in _KEPT if block.get(key) is not None}
            for block in objects(blocks, "content")
            if block.get("type") != "token_budget" and (block.get("type") != "text" or block.get("text"))
        ]
    if content := blocks or record.get("text", "text"):
        return content
    raise LeftOutError(BLANK)


FORMAT = Format("claude", "Claude's export", _read, lambda one: "chat_messages" in one)
