"""The `retention` setting: for how long each kind of data is kept."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from memcroft.errors import ConfigurationError

# By kind: days, "forever", or "default" for `retention_days`.
Retention = Mapping[str, float | Literal["forever", "default"]]

KINDS = ("messages", "actions", "summaries", "facts", "notes", "profile")
MOST_DAYS = 365_000


def checked(given: object) -> dict[str, float | Literal["forever", "default"]]:
    """It may also be text, as on a command line: JSON, or `messages=90,profile=forever`."""
    if isinstance(given, str) and given.lstrip().startswith("{"):
        with suppress(ValueError):
            given = json.loads(given)
    if isinstance(given, str):
        pairs = (pair.partition("=") for pair in given.split(","))
        given = {kind.strip(): _number(days.strip()) for kind, _, days in pairs}
    if not isinstance(given, Mapping):
        raise ConfigurationError(
            'retention gives days by kind, as in {"messages": 90, "profile": "forever"}.'
        )
    for kind, days in given.items():
        if kind not in KINDS:
            raise ConfigurationError(
                f"There is no retention for {kind!r}. The kinds are: {', '.join(KINDS)}."
            )
        if days not in ("forever", "default") and not (type(days) in (int, float) and 0 < days <= MOST_DAYS):
            raise ConfigurationError(
                f"The retention of {kind} must be a number of days above zero, 'forever', "
                "or 'default' to follow retention_days."
            )
    return dict(given)


def _number(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text
