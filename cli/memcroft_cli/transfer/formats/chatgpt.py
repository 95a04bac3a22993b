"""ChatGPT's data export. A conversation is a tree, of which the user last saw the path to `current_node`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from memcroft import InvalidRequestError
from memcroft_cli.transfer.fields import BLANK, Fields, LeftOutError
from memcroft_cli.transfer.formats.base import REPLACED, Format, members, path_to
from memcroft_cli.transfer.items import Item, message

# Citations and widgets stand in the text between private-use characters. An entity's holds its name.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_WIDGET = re.compile(" ?\ue200[^\ue200\ue201]*\ue201|[\ue203-\ue206]|【\\d[\\d:]*†[^【】]*】")


def _read(talk: Fields) -> Iterator[Item]:
    if not isinstance(tree := talk.take("mapping"), dict):
        raise InvalidRequestError("A conversation of ChatGPT has its messages in a 'mapping'.")
    if talk.take("is_do_not_remember") or talk.take("is_temporary_chat"):
        raise LeftOutError("chats that ChatGPT was told not to remember")
    said = {key: members(node).get("message") for key, node in tree.items()}
    parents = {key: members(node).get("parent") for key, node in tree.items()}
    if not isinstance(last := talk.take("current_node"), str) or last not in tree:
        inner = set(map(str, parents.values()))
        leaves = [key for key in reversed(tree) if key not in inner]
        last = max(
            leaves, key=lambda key: max(_created(said[one]) for one in path_to(key, parents)), default=None
        )
    path = [said[key] for key in path_to(last, parents) if said[key]]
    if discarded := sum(map(bool, said.values())) - len(path):
        talk.survey.left_out[REPLACED] += discarded
    session, at = talk.session("conversation_id", "id"), talk.time("create_time")
    for record in map(talk.inner, path):
        at = record.time("create_time") or at
        try:
            yield message(session, record.user(), at=at, **_message(record))
        except LeftOutError as what:
            talk.survey.left_out[str(what)] += 1


def _created(said: object) -> float:
    time = members(said).get("create_time")
    return time if isinstance(time, int | float) else 0


def _message(record: Fields) -> dict[str, Any]:
    content = members(record.take("content"))
    if record.take("metadata.is_visually_hidden_from_conversation"):
        raise LeftOutError("hidden messages")
    kind = content.get("content_type", "text")
    if kind in ("thoughts", "reasoning_recap"):
        raise LeftOutError("the model's reasoning")
    parts = record.get("text", "content.parts", "content.text", "content.result")
    # Speech has its transcript in a part of its own. Other parts point to files.
    words = [
        part if isinstance(part, str) else members(part).get("text")
        for part in (parts if isinstance(parts, list) else [parts])
    ]
    text = "\n".join(one for one in words if isinstance(one, str) and one)
    if not text.strip():
        raise LeftOutError(BLANK)
    to_tool = record.take("recipient") not in (None, "all") or record.take("channel") == "analysis"
    return {
        "role": record.role(record.get("role", "author.role")),
        "name": record.get("name", "author.name") or None,
        "content": _WIDGET.sub("", _ENTITY.sub(r"\1", text)),
        "index": kind in ("text", "multimodal_text") and not to_tool,
    }


FORMAT = Format("chatgpt", "ChatGPT's export", _read, lambda one: isinstance(one.get("mapping"), dict))
