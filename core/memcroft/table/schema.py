"""The table's shape, declared once for the CDK construct, `memcroft init` and the SQLite driver.

A vector index can never be edited, so each declares filters that no query uses yet.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from memcroft.text.words import WORD_DIMENSIONS

FORMAT_VERSION = 2

TTL_ATTRIBUTE = "ttl"
# The stream wakes the worker for sort keys that start with this.
JOB_PREFIX = "j#"

OWN_DIMENSIONS = 3072

SCOPE_FILTERS = tuple(f"scope{depth}" for depth in range(1, 9))
FILTERS = {
    **dict.fromkeys(SCOPE_FILTERS, "S"),
    **dict.fromkeys(("kind", "session", "surface", "owner", "status", "spare_s"), "S"),
    **dict.fromkeys(("at", "model", "spare_n"), "N"),
}


@dataclass(frozen=True)
class VectorIndex:
    """A cosine index over `attribute`, hashed by `pk`, with FILTERS inline."""

    name: str
    attribute: str
    projected: tuple[str, ...]


@dataclass(frozen=True)
class KeyIndex:
    """A sparse, keys-only global secondary index. Both of its keys are strings."""

    name: str
    partition: str
    sort: str | None = None


MEANING = VectorIndex("meaning", "v_meaning", ("card", "tokens"))
WORDS = VectorIndex("words", "v_words", ("card", "tokens"))
OWN = VectorIndex("own", "v_own", ("card", "tokens"))
VECTOR_INDEXES = (MEANING, WORDS, OWN)

BY_ID = KeyIndex("by_id", "by_id")
DUE = KeyIndex("due", "due_shard", "due_at")
KEY_INDEXES = (BY_ID, DUE)


def table_definition(dimensions: int, own_dimensions: int = OWN_DIMENSIONS) -> dict[str, Any]:
    """The members that CreateTable and CloudFormation's AWS::DynamoDB::Table spell alike."""
    sizes = {MEANING: dimensions, WORDS: WORD_DIMENSIONS, OWN: own_dimensions}
    index_keys = [name for index in KEY_INDEXES for name in (index.partition, index.sort) if name]
    types = {**dict.fromkeys(["pk", "sk", *index_keys], "S"), **FILTERS}
    return {
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": _key_schema("pk", "sk"),
        "AttributeDefinitions": [{"AttributeName": n, "AttributeType": t} for n, t in types.items()],
        "GlobalSecondaryIndexes": [
            {
                "IndexName": index.name,
                "KeySchema": _key_schema(index.partition, index.sort),
                "Projection": {"ProjectionType": "KEYS_ONLY"},
            }
            for index in KEY_INDEXES
        ],
        "VectorIndexes": [_vector_index(index, sizes[index]) for index in VECTOR_INDEXES],
    }


def _key_schema(partition: str, sort: str | None) -> list[dict[str, str]]:
    roles = ((partition, "HASH"), (sort, "RANGE"))
    return [{"AttributeName": name, "KeyType": role} for name, role in roles if name]


def _vector_index(index: VectorIndex, dimensions: int) -> dict[str, Any]:
    roles = {"pk": "HASH", **dict.fromkeys(FILTERS, "INLINE_FILTER")}
    return {
        "IndexName": index.name,
        "VectorAttribute": {"AttributeName": index.attribute},
        "Dimensions": dimensions,
        "DistanceFunction": "COSINE",
        "Projection": {"ProjectionType": "INCLUDE", "NonKeyAttributes": list(index.projected)},
        "SearchSchema": [{"AttributeName": n, "SearchSchemaElementType": r} for n, r in roles.items()],
    }
