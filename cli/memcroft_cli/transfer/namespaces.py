"""Finding whose an AgentCore record is, from its namespaces and templates like `/users/{actorId}/facts`."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from functools import lru_cache

ACTOR = "{actorId}"


def actor(paths: Iterable[str], templates: Iterable[str], known: Container[str] = ()) -> str | None:
    """The one actor that fits, or None. An actor's id may hold slashes, so several may: `known` decides."""
    fitting = {name for template in templates for path in paths for name in _fitting(path, template)}
    names = [name for name in fitting if len(fitting) == 1 or name in known]
    return names[0] if len(names) == 1 else None


@lru_cache(maxsize=4096)
def _fitting(path: str, template: str) -> tuple[str, ...]:
    if ACTOR not in template:
        return ()
    path = path.rstrip("/")[:1024]
    before, _, after = template.rstrip("/").partition(ACTOR)
    opening = _pattern(before)
    starts = [index for index in range(len(path)) if opening.fullmatch(path, 0, index)]
    return tuple(
        path[start:end]
        for start in starts
        for end in range(start + 1, len(path) + 1)
        if _pattern(after.replace(ACTOR, path[start:end])).fullmatch(path, end)
    )


@lru_cache(maxsize=256)
def _pattern(template: str) -> re.Pattern[str]:
    """No variable but the actor holds a slash."""
    return re.compile("[^/]+".join(map(re.escape, re.split(r"\{\w+\}", template))))
