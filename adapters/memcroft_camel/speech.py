"""Tells what the user and the assistant said from what CAMEL wrote in their names."""

from __future__ import annotations

import re
import sys

from memcroft_agents.entries import without_thinking

_RESTATED = "Based on the previous CONTEXT_SUMMARY, continue with my current message: "
_SUMMARY = "[CONTEXT_SUMMARY]"
_FORMAT_REQUEST = re.compile(
    r"\n\nPlease respond in (the following JSON format:\n\{\n|a structured JSON format that matches)"
)
_TASK = re.compile(r"content of the task[^\n]*\n=+\n(.*?)\n=+\n", re.DOTALL)
_OPENING_CHARS = 60


def words(role: str, text: str, role_name: str, calls_tools: bool) -> str:
    if role == "user" and not is_filler(text, role_name) and not is_workforce_prompt(text):
        return _FORMAT_REQUEST.split(text, maxsplit=1)[0]
    if role == "assistant" and not calls_tools and not text.startswith(_SUMMARY):
        return without_thinking(text)
    return ""


def question(text: str, role_name: str) -> str | None:
    """What to recall for, or None if the message only carries on the turn before it."""
    if text.startswith(_RESTATED):
        text = text.removeprefix(_RESTATED)
    elif is_filler(text, role_name):
        return None
    if is_workforce_prompt(text) and (task := _TASK.search(text)):
        return task[1]
    return _FORMAT_REQUEST.split(text, maxsplit=1)[0]


def name(role_name: object) -> object:
    """CAMEL calls every user "User" unless the application names them."""
    return None if str(role_name).lower() == "user" else role_name


def is_filler(text: str, role_name: str) -> bool:
    nudge = (role_name, text) == ("user", "Please continue.")
    return nudge or text.startswith(_RESTATED) or (role_name == "Tool" and text.startswith("[Visual output"))


def is_workforce_prompt(text: str) -> bool:
    # If the module is not loaded there is no Workforce, and loading it is slow.
    prompts = sys.modules.get("camel.societies.workforce.prompts")
    templates = (
        (value for name, value in vars(prompts).items() if name.endswith("_PROMPT")) if prompts else ()
    )
    openings = (str(template).partition("{")[0].strip()[:_OPENING_CHARS] for template in templates)
    return text.lstrip().startswith(tuple(one for one in openings if len(one) > _OPENING_CHARS // 3))
