"""The knowledge graph of the reference MCP memory server: its file, or what `read_graph` returns."""

from __future__ import annotations

from collections.abc import Iterator

from memcroft import InvalidRequestError
from memcroft_cli.transfer.fields import Fields, LeftOutError
from memcroft_cli.transfer.formats.base import Format
from memcroft_cli.transfer.items import Item, note
from memcroft_cli.transfer.rows import given


def _read(record: Fields) -> Iterator[Item]:
    record.take("type")
    user, at = record.user(), record.time()
    if record.has("relation_type"):
        one, how, other = (_word(record, name) for name in ("from", "relationType", "to"))
        yield note(f"{one} {how.replace('_', ' ')} {other}", user, at=at)
        return
    name, metadata = _word(record, "name"), given({"entity_type": record.take("entityType")})
    observations = record.get("text", "observations") or []
    if not isinstance(observations, list) or not all(isinstance(one, str) for one in observations):
        raise InvalidRequestError("'observations' must be a list of texts.")
    if not any(map(str.strip, observations)):
        raise LeftOutError("entities with no observations")
    for observation in filter(str.strip, observations):
        yield note(f"{name}: {observation}", user, at=at, metadata=metadata)


def _word(record: Fields, name: str) -> str:
    if not isinstance(value := record.take(name, purpose="text"), str):
        raise InvalidRequestError(f"It has no {name!r}. Each line must be an entity or a relation.")
    return value


FORMAT = Format(
    "mcp-memory",
    "the MCP memory server's graph",
    _read,
    lambda one: "relationType" in one or ("observations" in one and "name" in one),
)
