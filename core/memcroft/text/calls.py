"""An action's text: the call on one line, and on a second what it gave. This is part of the stored format."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from memcroft import limits
from memcroft.text.defusing import without_data

Mask = Callable[[str], str]

_THEN = "\n→ "
# So that one long argument does not push out the others.
_ARGUMENT_CHARS = 120
# No secret is longer, so one that a cut would split is masked whole first.
_MASKED_CHARS = limits.ACTION_CHARS + limits.SECRET_CHARS
# By default `json.dumps` escapes all but ASCII, which no search would match.
_ESCAPED = re.compile(r"(?<!\\)(?:\\u(?!00[0-9])[0-9a-fA-F]{4})+")


def spelt(tool: str, arguments: Any, mask: Mask) -> str:
    if not isinstance(arguments, dict):
        arguments = {"": arguments} if arguments else {}
    most = max(_ARGUMENT_CHARS, limits.ACTION_CHARS // max(1, len(arguments)))
    pairs = [
        _start(f"{name}{'=' * bool(name)}{json.dumps(value, ensure_ascii=False)}", most, mask)
        for name, value in list(arguments.items())[: limits.ACTION_CHARS // 4]
    ]
    name = _start(tool, _ARGUMENT_CHARS, mask).replace("(", "[")
    return f"{name}({_start(', '.join(pairs), limits.ACTION_CHARS, mask)})"


def shortened(result: str, mask: Mask) -> str:
    return _start(result, limits.ACTION_CHARS, mask)


def joined(call: str, result: str | None) -> str:
    return f"{call}{_THEN}{result}" if result else call


def split(text: str) -> tuple[str, str]:
    call, _, result = text.partition("\n")
    return call, result.removeprefix(_THEN.lstrip())


def tool_and_arguments(text: str) -> tuple[str, str]:
    tool, _, arguments = split(text)[0].partition("(")
    return tool, arguments.removesuffix(")")


def as_words(text: str) -> str:
    """The call as an embedder reads it best. The result is outside text, and has no say in its meaning."""
    tool, arguments = tool_and_arguments(text)
    spaced = re.sub(r"[_.-]+|(?<=[a-z])(?=[A-Z])", " ", tool).lower()
    return " ".join(f"{spaced}: {re.sub(r'[_=]', ' ', arguments)}".replace('"', "").split())


def _start(text: str, most: int, mask: Mask) -> str:
    text = _ESCAPED.sub(lambda run: json.loads(f'"{run[0]}"'), text[:_MASKED_CHARS])
    # JSON can spell half an emoji.
    text = without_data(mask(text.encode(errors="replace").decode()))
    if len(flat := " ".join(text.split())) <= most:
        return flat
    # Half of an order number would be another order's.
    return re.sub(r"[A-Za-z0-9_.@-]{1,40}$|.$", "", flat[:most]) + "…"
