"""Reading what a speaker said out of a message's parts, in the forms that model SDKs use."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

Part = Mapping[str, Any]

TEXT_TYPES = ("text", "input_text", "output_text")

# Matched against a part's `type`, or, where it has none (Bedrock, Gemini), the names of its members.
_WORKINGS = re.compile(r"tool|function|reason|think|thought|cache_?point|search|code|refusal", re.IGNORECASE)
_MEDIA = re.compile(r"image|audio|video|document|file|inline", re.IGNORECASE)
_SOUND = re.compile(r"audio|voice|^extras$", re.IGNORECASE)
_LEADING_THOUGHT = re.compile(r"\s*<(think|thinking)>.*?</\1>\s*", re.DOTALL)


def spoken(content: str | Sequence[Part] | None, role: str) -> str:
    """The speaker's own words. Reasoning, tool traffic and media are left out."""
    if content is None or isinstance(content, str):
        text = content or ""
    else:
        text = "\n".join(words for words in map(_words, content) if words is not None)
    thought = _LEADING_THOUGHT.match(text) if role == "assistant" else None
    return text[thought.end() :] if thought else text


def transcript(part: Part) -> str | None:
    """The words of a recording, which SDKs put in its part or in a member of that, such as `audio`."""
    holders = [
        part,
        *(inner for name, inner in part.items() if isinstance(inner, Mapping) and _SOUND.search(name)),
    ]
    return next(
        (holder["transcript"] for holder in holders if isinstance(holder.get("transcript"), str)), None
    )


def unread(parts: Sequence[Part]) -> bool:
    """Whether the parts may say something that `spoken` misses. Media beside words is no surprise."""
    rest = [part for part in parts if _words(part) is None and not is_workings(part)]
    has_words = any(_words(part) for part in parts)
    return any(not (has_words and _is(_MEDIA, part)) for part in rest)


def said_elsewhere(content: str | Sequence[Part] | None, extra: Mapping[str, Any]) -> bool:
    """Whether a message with no content may have its words in another member, such as `audio` or `parts`."""
    others = {name: value for name, value in extra.items() if name != "type" and not name.endswith("_reason")}
    return not content and bool(others) and not is_workings(others)


def is_workings(part: Part) -> bool:
    """Whether it is reasoning or tool traffic."""
    return _is(_WORKINGS, part)


def _words(part: Part) -> str | None:
    if _is(_SOUND, part) and not is_workings(part):
        words = transcript(part) or part.get("text")
        return words if isinstance(words, str) else None
    if part.get("type", "text") not in TEXT_TYPES or part.get("thought"):
        return None
    match part:
        case {"text": str(text)} | {"guardContent": {"text": {"text": str(text)}}}:
            return text
        case {"citationsContent": {"content": [{"text": str()}, *_] as cited}}:
            return "".join(str(piece.get("text", "")) for piece in cited if isinstance(piece, Mapping))
    return None


def _is(pattern: re.Pattern[str], part: Part) -> bool:
    # An SDK's dump of a part has every member, with None for those that it does not use.
    names = " ".join(name for name, value in part.items() if value is not None)
    return bool(pattern.search(str(part.get("type") or names)))
