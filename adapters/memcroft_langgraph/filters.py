"""LangGraph's filters on values and on namespaces."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.store.base import MatchCondition

from memcroft import InvalidRequestError
from memcroft_langgraph.items import Namespace

Test = Callable[[Any], bool]

_EQUALITY = {"$eq": operator.eq, "$ne": operator.ne}
_ORDER = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}


def value_test(wanted: Mapping[str, Any]) -> Test:
    """Made before any item is read, so that a bad filter is refused even by an empty store."""
    if not isinstance(wanted, Mapping):
        raise InvalidRequestError("filter must be a dict, such as {'seat': 'aisle'}.", field="filter")
    tests = {name: _test(one) for name, one in wanted.items()}
    return lambda value: (
        isinstance(value, dict) and all(test(value.get(name)) for name, test in tests.items())
    )


def namespace_matches(namespace: Namespace, condition: MatchCondition) -> bool:
    spare = len(namespace) - len(condition.path)
    labels = namespace if condition.match_type == "prefix" else namespace[spare:]
    return spare >= 0 and all(
        wanted in ("*", label) for wanted, label in zip(condition.path, labels, strict=False)
    )


def _test(wanted: Any) -> Test:
    if isinstance(wanted, Mapping) and any(str(name).startswith("$") for name in wanted):
        comparisons = [_comparison(name, bound) for name, bound in wanted.items()]
        return lambda value: all(test(value) for test in comparisons)
    if isinstance(wanted, Mapping):
        return value_test(wanted)
    if isinstance(wanted, list | tuple):
        tests = [_test(one) for one in wanted]
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(tests)
            and all(test(one) for test, one in zip(tests, value, strict=True))
        )
    return _comparison("$eq", wanted)


def _comparison(name: str, bound: Any) -> Test:
    if name in _EQUALITY:
        return lambda value: bool(_EQUALITY[name](value, bound))
    if name not in _ORDER:
        raise InvalidRequestError(
            f"A filter's operators are {', '.join([*_EQUALITY, *_ORDER])}.", field="filter"
        )

    def test(value: Any) -> bool:
        try:
            return bool(_ORDER[name](float(value), float(bound)))
        except (TypeError, ValueError, OverflowError):
            # Such as two ISO dates. A value of another type, or a missing one, does not match.
            return isinstance(value, str) and isinstance(bound, str) and _ORDER[name](value, bound)

    return test
