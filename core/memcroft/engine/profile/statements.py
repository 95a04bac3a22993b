"""The user's own statements that are most like the profile's fields, from the whole history."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from memcroft.engine.context import EngineContext
from memcroft.engine.search.candidates import Search, gather
from memcroft.engine.search.spaces import Opened
from memcroft.errors import ConfigurationError, UnavailableError
from memcroft.providers.base import Embedder
from memcroft.ranking import profile
from memcroft.ranking.calibration import Calibration

_MOST_FIELDS = 16
# These last too, though not every assistant needs a field for them.
_WORK_AND_FAMILY = (
    ("I'm a teacher by profession", "My job is in accounting"),
    ("I have two children", "My wife and I have a daughter"),
)


def like_fields(
    context: EngineContext, turns: Opened | None, calibration: Calibration | None
) -> dict[str, float]:
    """By id, how much. It only ranks them: no field is named."""
    settings = context.settings
    if not (turns and calibration and "turn" in turns.head.counts and settings.model in turns.head.models):
        return {}
    fields = [field for field in settings.profile_fields.values() if not field.read_only][:_MOST_FIELDS]
    texts = tuple(tuple(field.examples[:3] or [field.description]) for field in fields) + _WORK_AND_FAMILY
    try:
        vectors = _centres(context.embedder, settings.embedders[-1], texts)
    except (UnavailableError, ConfigurationError):
        return {}
    found = gather([Search(turns, None, {settings.model: vector}) for vector in vectors], 0, 0)
    return profile.like_fields([list(one.candidates.values()) for one in found], calibration)


@lru_cache(maxsize=4)
def _centres(
    embedder: Callable[[str], Embedder], spec: str, texts: tuple[tuple[str, ...], ...]
) -> list[list[float]]:
    found = iter(embedder(spec).embed([text for own in texts for text in own], "query").vectors)
    return [list(map(sum, zip(*[next(found) for _ in own], strict=True))) for own in texts]
