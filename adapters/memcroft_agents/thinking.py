"""Which of a model's thinking blocks a request may still carry.

Claude signs each block over everything before it, and refuses a request in which that has changed. Recalled
text is beside the current question only, so it changes. Leaving out the oldest blocks is allowed.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

# Each message of a request: its role, and anything that tells it from the others.
Outline = Sequence[tuple[str, Hashable]]

_SIGNATURES = {"signature", "redacted_content", "redactedContent"}
_SIGNED_KINDS = ("thinking", "redacted_thinking", "anthropic-claude-v1")
# Where providers' packages keep thinking beside a message's content.
_BESIDE_CONTENT = ("thinking", "thinking_blocks", "reasoning_details", "reasoning_content")


@dataclass
class Replay:
    """The last request of one turn."""

    _recalled: Hashable = None
    _outline: Outline = ()
    _stale: int = 0

    def stale(self, recalled: Hashable, outline: Outline) -> int:
        """How many of this request's first messages must go without their thinking.

        A block stays only if it answers a request that this object saw, and that this one still begins with.
        """
        known = len(self._outline)
        replies = sum(role == "assistant" for role, _ in outline[known:])
        if not known or (recalled, list(outline[:known])) != (self._recalled, self._outline) or replies > 1:
            self._stale = len(outline)
        self._recalled, self._outline = recalled, list(outline)
        return self._stale


def is_signed(block: Any) -> bool:
    """Other models' reasoning stays, since OpenAI and DeepSeek refuse a history that lacks it."""
    if not isinstance(block, Mapping):
        return False
    if block.get("type") == "non_standard":
        return is_signed(block.get("value"))
    if block.get("type") in _SIGNED_KINDS or block.get("format") in _SIGNED_KINDS:
        return True
    return ("reasoningContent" in block or str(block.get("type")).startswith("reasoning")) and has_signature(
        block
    )


def has_signature(value: Any) -> bool:
    if not isinstance(value, Mapping):
        return False
    return any((name in _SIGNATURES and inner) or has_signature(inner) for name, inner in value.items())


def unsigned_members(members: Mapping[str, Any]) -> dict[str, Any]:
    """A message's `additional_kwargs`, less the signed thinking in them."""
    kept = {}
    for name, value in members.items():
        blocks = value if isinstance(value, list) else [value]
        if name not in _BESIDE_CONTENT or not any(is_signed(one) or has_signature(one) for one in blocks):
            kept[name] = value
    return kept
