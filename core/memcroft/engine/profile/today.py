"""The date that opens a briefing, by which a model reads the dates of its lines."""

from __future__ import annotations

from memcroft.model import Recalled
from memcroft.ranking.dates import WEEKDAYS
from memcroft.runtime import clock

CHARS = len("Today is Wednesday, 2025-01-01.\n")
# Under this budget, all of it goes to memories.
LEAST_BUDGET = 300


def stated(told: Recalled, utc_offset: int, budget: int) -> Recalled:
    """It is part of the first heading, so that a caller who renders the sections again keeps it."""
    day = clock.to_datetime(clock.now() + utc_offset * 60 * clock.SECOND).date()
    sentence = f"Today is {WEEKDAYS[day.weekday()].title()}, {day}.\n"
    if told.sections and told.sections[0].heading and LEAST_BUDGET <= budget >= len(sentence + told.context):
        told.sections[0].heading = sentence + told.sections[0].heading
        told.context = sentence + told.context
    return told
