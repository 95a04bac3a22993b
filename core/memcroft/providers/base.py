"""What the engine asks of a model. Every failure is a ModelError or a ConfigurationError."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, Protocol

from memcroft.errors import ModelError

Purpose = Literal["document", "query"]


class ModelThrottledError(ModelError):
    """The model's quota is used up for now. `arrived` has the vectors that were paid for, by their texts."""

    arrived: Mapping[str, list[float]] = MappingProxyType({})


class CutOffError(ModelError):
    """The reply reached its limit of tokens, which a model's reasoning counts against."""


class Embedded(NamedTuple):
    vectors: list[list[float]]
    tokens: int


class Embedder(Protocol):
    """Thread-safe, and cheap to make: nothing is loaded or called before the first `embed`."""

    @property
    def spec(self) -> str:
        """The setting in full, such as `local` or `bedrock:amazon.titan-embed-text-v2:0`."""

    @property
    def dimensions(self) -> int | None:
        """None when only a call to the model can tell."""

    def embed(self, texts: Sequence[str], purpose: Purpose) -> Embedded:
        """One finite unit vector for each text, for any number of texts."""


def measured_dimensions(embedder: Embedder) -> int:
    """Calls the model, which also shows that it works."""
    return len(embedder.embed(["a first test"], "document").vectors[0])


class Answer(NamedTuple):
    # Parsed, but not checked against the schema.
    data: dict[str, Any]
    input_tokens: int
    output_tokens: int


class ChatModel(Protocol):
    def ask(self, system: str, user: str, schema: dict[str, Any], *, max_tokens: int) -> Answer:
        """Ask for one JSON object. A broken, filtered or cut-off reply is a ModelError."""


class Reranker(Protocol):
    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """Each text's relevance from 0 to 1, in the order given."""
