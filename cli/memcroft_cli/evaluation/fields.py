"""Comparing a profile with the fields that a case expects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from memcroft import Space
from memcroft_cli.evaluation.cases import Case, plain


class Outcome(NamedTuple):
    case: str
    field: str
    expected: int
    held: list[str]
    missing: list[str]
    wrong: list[str]


def outcomes(space: Space, case: Case) -> list[Outcome]:
    """One for each field that has a value, or should have."""
    if case.fields is None:
        return []
    held, found = space.profile(limit=0, budget=0).fields, []
    for name in {**case.fields, **held}:
        values = [str(one.value) for one in held.get(name, ())]
        wanted, allowed = (
            [[one] if isinstance(one, str) else one for one in expected.get(name, ())]
            for expected in (case.fields, case.optional_fields)
        )
        missing = [texts[0] for texts in wanted if not any(_holds(value, texts) for value in values)]
        wrong = [value for value in values if not any(_holds(value, texts) for texts in wanted + allowed)]
        found.append(Outcome(case.name, name, len(wanted), values, missing, wrong))
    return found


def summary(found: Sequence[Outcome]) -> dict[str, int]:
    return {
        "stated": sum(one.expected for one in found),
        "right": sum(one.expected - len(one.missing) for one in found),
        "filled": sum(bool(one.held) for one in found),
        "with_a_wrong_value": sum(bool(one.wrong) for one in found),
    }


def _holds(value: str, texts: Sequence[str]) -> bool:
    return any(plain(text) in plain(value) for text in texts)
