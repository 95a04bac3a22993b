"""What DynamoDB refuses, checked before either driver acts so that both refuse it alike."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable, Sequence

from memcroft.errors import InvalidRequestError, TooLargeError, VectorLengthError
from memcroft.table.port import (
    MAX_ITEM_BYTES,
    MAX_TOP_K,
    MAX_TRANSACTION_BYTES,
    MAX_TRANSACTION_ITEMS,
    Condition,
    Conditions,
    Item,
    Key,
    OtherThan,
    Put,
    Write,
    item_size,
)
from memcroft.table.schema import FILTERS, KEY_INDEXES, VECTOR_INDEXES

MAX_PARTITION_KEY_BYTES = 2048
MAX_SORT_KEY_BYTES = 1024
MAX_DIMENSIONS = 4096
PAGE_BYTES = 1024 * 1024

VECTOR_ATTRIBUTES = frozenset(index.attribute for index in VECTOR_INDEXES)

_NUMBER_BOUND = 10**38
_KEY_BYTES = {
    "pk": MAX_PARTITION_KEY_BYTES,
    "sk": MAX_SORT_KEY_BYTES,
    **{index.partition: MAX_PARTITION_KEY_BYTES for index in KEY_INDEXES},
    **{index.sort: MAX_SORT_KEY_BYTES for index in KEY_INDEXES if index.sort},
}


def check_writes(writes: Sequence[Write]) -> None:
    if len(writes) > MAX_TRANSACTION_ITEMS:
        raise TooLargeError(f"A transaction takes {MAX_TRANSACTION_ITEMS} items, not {len(writes)}.")
    size = sum(_checked_size(write.item) for write in writes if isinstance(write, Put))
    if size > MAX_TRANSACTION_BYTES:
        raise TooLargeError(f"A transaction takes {MAX_TRANSACTION_BYTES:,} bytes, not {size:,}.")
    if len(distinct_keys(map(key_of, writes))) < len(writes):
        raise InvalidRequestError("A transaction may act on an item only once.")


def key_of(write: Write) -> Key:
    return Key.of(write.item) if isinstance(write, Put) else write.key


def distinct_keys(keys: Iterable[Key]) -> list[Key]:
    """The keys, checked and without repeats."""
    distinct = list(dict.fromkeys(keys))
    for pk, sk in distinct:
        _check_key("pk", pk)
        _check_key("sk", sk)
    return distinct


def check_range(partition: str, low: str, high: str, limit: int) -> None:
    _check_key("pk", partition)
    for bound in filter(None, (low, high)):
        _check_key("sk", bound)
    if limit < 1:
        raise InvalidRequestError(f"A page's limit must be at least 1, not {limit}.")


def check_search(pk: str, conditions: Conditions, top_k: int) -> None:
    _check_key("pk", pk)
    if not 1 <= top_k <= MAX_TOP_K:
        raise InvalidRequestError(f"A search returns 1 to {MAX_TOP_K} matches, not {top_k}.")
    for name, wanted in conditions.items():
        if name not in FILTERS:
            raise InvalidRequestError(f"The vector indexes have no filter '{name}'.")
        for value in operands(wanted):
            check_value(name, value)


def operands(wanted: Condition) -> tuple[str | int, ...]:
    """The values that a condition names. For a range, its first and its last."""
    if isinstance(wanted, range):
        return wanted.start, wanted.stop - 1
    if isinstance(wanted, OtherThan):
        return (wanted.value,)
    return wanted if isinstance(wanted, tuple) else (wanted,)


def check_value(name: str, value: object) -> None:
    """Check any attribute but a vector."""
    if name in _KEY_BYTES:
        _check_key(name, value)
        return
    if isinstance(value, str):
        kind = "S" if _utf8_length(name, value) else "empty"
    elif isinstance(value, bytes):
        kind = "B"
    elif isinstance(value, int) and not isinstance(value, bool) and abs(value) < _NUMBER_BOUND:
        kind = "N"
    else:
        raise InvalidRequestError(f"Attribute '{name}' must be text, bytes or an integer of up to 38 digits.")
    if FILTERS.get(name, kind) != kind:
        wanted = "an integer" if FILTERS[name] == "N" else "text that is not empty"
        raise InvalidRequestError(f"Attribute '{name}' is indexed, so it must be {wanted}.")


def float32(vector: Sequence[float], dimensions: int = MAX_DIMENSIONS) -> array[float]:
    """The vector as an index holds it."""
    if not 1 <= len(vector) <= dimensions:
        raise VectorLengthError(
            f"The index takes vectors of 1 to {dimensions} dimensions, but this one has {len(vector)}.",
            expected=dimensions,
            given=len(vector),
        )
    try:
        # array() would take bytes for the floats' own memory.
        numbers = None if isinstance(vector, bytes) else array("f", vector)
    except (TypeError, OverflowError):
        numbers = None
    if numbers is None or not math.isfinite(sum(numbers)):
        raise InvalidRequestError("A vector must hold only finite numbers that fit 32-bit floats.")
    return numbers


def _checked_size(item: Item) -> int:
    if "pk" not in item or "sk" not in item:
        raise InvalidRequestError("An item needs both 'pk' and 'sk'.")
    for name, value in item.items():
        if name not in VECTOR_ATTRIBUTES:
            check_value(name, value)
    size = item_size(item)
    if size > MAX_ITEM_BYTES:
        raise TooLargeError(f"An item takes {MAX_ITEM_BYTES:,} bytes, not {size:,}.")
    return size


def _check_key(name: str, value: object) -> None:
    if not isinstance(value, str) or not value:
        raise InvalidRequestError(f"Key '{name}' must be text that is not empty.")
    size = _utf8_length(name, value)
    if size > _KEY_BYTES[name]:
        raise TooLargeError(f"Key '{name}' takes {_KEY_BYTES[name]:,} bytes, not {size:,}.")


def _utf8_length(name: str, text: str) -> int:
    try:
        return len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError:
        raise InvalidRequestError(f"Attribute '{name}' holds a lone surrogate, which is not text.") from None
