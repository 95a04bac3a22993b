"""The tools that Memcroft's adapters and MCP servers give a model. A call of one is no action."""

from __future__ import annotations

import re
from collections.abc import Collection

_SIGNATURES = """
    add_memory text tags importance
    search_memory query k
    list_memories limit
    update_memory memory_id text tags importance
    delete_memory memory_id
    update_profile field value quote remove
    preview_forget about
    briefing message
    recall query limit scope
    list limit scope cursor
    remember text scope categories
    update id text
    forget id
"""
PARAMETERS = {name: set(rest) for name, *rest in map(str.split, _SIGNATURES.strip().splitlines())}


def is_own(tool: str, arguments: Collection[str]) -> bool:
    """An application may have a tool of the same name, such as `update_profile`, so the arguments count."""
    # An MCP client puts the server's name before the tool's.
    name = re.sub(r"(?i)^.*memcroft[^a-z]*", "", tool)
    return name in PARAMETERS and (name != tool or PARAMETERS[name].issuperset(arguments))
