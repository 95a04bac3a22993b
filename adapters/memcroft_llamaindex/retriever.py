"""A user's memories as a LlamaIndex retriever."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from llama_index.core.callbacks import CallbackManager
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from llama_index.core.vector_stores.types import (
    FilterCondition,
    FilterOperator,
    MetadataFilter,
    MetadataFilters,
)
from typing_extensions import Unpack

from memcroft import Hit, InvalidRequestError
from memcroft_agents.binding import Binding, Connect, checked_count
from memcroft_agents.blocking import blocking
from memcroft_agents.entries import readable
from memcroft_agents.reporting import log
from memcroft_llamaindex.messages import SURFACE

_FILTERS = {
    "ids",
    "categories",
    "metadata",
    "kinds",
    "session",
    "surface",
    "owner",
    "since",
    "until",
    "as_of",
}
_FOR_THE_MODEL = ("date", "role", "session")


class MemcroftRetriever(BaseRetriever):
    """One user's memories, as nodes for a query engine.

    Args:
        similarity_top_k: The most nodes to return.
        filters: Recall's filters by name, or `MetadataFilters` of equalities.
        callback_manager: As for any retriever.
        verbose: As for any retriever.
        **connect: `user_id`, and `url`, `api_key` or the other connection options.

    Raises:
        MemcroftError: An option is malformed or, when it retrieves, the store fails.

    Example:
        >>> MemcroftRetriever(user_id="ann", filters={"kinds": ["note"]}).retrieve("how to reach her")
    """

    def __init__(
        self,
        *,
        similarity_top_k: int = 5,
        filters: Mapping[str, Any] | MetadataFilters | None = None,
        callback_manager: CallbackManager | None = None,
        verbose: bool = False,
        **connect: Unpack[Connect],
    ) -> None:
        self._binding = Binding(SURFACE, **connect)
        self.similarity_top_k = checked_count("similarity_top_k", similarity_top_k, least=1)
        self._filters = recall_filters(filters, self._binding)
        super().__init__(callback_manager=callback_manager, verbose=verbose)

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return blocking(self._aretrieve(query_bundle))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        hits = await search(self._binding, query_bundle.query_str, self.similarity_top_k, self._filters)
        return [NodeWithScore(node=_node(hit), score=hit.score) for hit in hits]


async def search(binding: Binding, query: str, limit: int, filters: Mapping[str, Any]) -> list[Hit]:
    found = await binding.space().recall(readable(query), limit=limit, **filters, **binding.recall_options)
    if not found.complete:
        log.warning("The memory search was incomplete, so something relevant may be missing.")
    return found.hits


def recall_filters(filters: Mapping[str, Any] | MetadataFilters | None, binding: Binding) -> dict[str, Any]:
    if isinstance(filters, MetadataFilters):
        filters = _from_equalities(filters)
    chosen = {"scope": binding.within, **(filters or {})}
    if unknown := chosen.keys() - _FILTERS - {"scope"}:
        raise InvalidRequestError(
            f"There is no filter {min(unknown)!r}. Use scope, {', '.join(sorted(_FILTERS))}.", field="filters"
        )
    return chosen


def describe(hit: Hit) -> dict[str, Any]:
    memory = hit.memory
    return {
        "id": memory.id,
        "space": hit.space,
        "kind": memory.kind,
        "date": memory.at.date().isoformat(),
        "role": memory.source.role,
        "session": memory.source.session,
        "surface": memory.source.surface,
        "scope": memory.scope,
        "categories": memory.categories,
        **({"outcome": memory.action.outcome} if memory.action else {}),
    }


def _from_equalities(filters: MetadataFilters) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    pairs: dict[str, Any] = {}
    joined = filters.condition in (None, FilterCondition.AND)
    for one in filters.filters:
        if not (joined and isinstance(one, MetadataFilter) and one.operator == FilterOperator.EQ) or (
            one.key in pairs
        ):
            raise InvalidRequestError(
                "MetadataFilters may only hold equalities of different keys, joined by AND. "
                "For dates and lists, pass a dict of Memcroft's filters.",
                field="filters",
            )
        pairs[one.key] = one.value
    if "kind" in pairs:
        chosen["kinds"] = [pairs.pop("kind")]
    chosen.update({name: pairs.pop(name) for name in ("session", "surface", "scope") if name in pairs})
    return {**chosen, "metadata": pairs}


def _node(hit: Hit) -> TextNode:
    metadata = {**hit.memory.shown_metadata, **{k: v for k, v in describe(hit).items() if v is not None}}
    return TextNode(
        id_=hit.memory.id,
        text=hit.memory.shown_text,
        metadata=metadata,
        excluded_llm_metadata_keys=[name for name in metadata if name not in _FOR_THE_MODEL],
        excluded_embed_metadata_keys=list(metadata),
    )
