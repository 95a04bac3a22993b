"""CrewAI's `StorageBackend`, over one Memcroft space."""

from __future__ import annotations

import asyncio
import copy
from collections import Counter
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any, Literal

from crewai.memory.types import MemoryRecord, ScopeInfo
from typing_extensions import Self

from memcroft import (
    ConfigurationError,
    ConflictError,
    Limits,
    Memcroft,
    Memory,
    NotFoundError,
    Space,
    VectorLengthError,
)
from memcroft_agents.binding import recall_options
from memcroft_agents.hooks import BeforeSave
from memcroft_crewai import scopes, surfaces
from memcroft_crewai.checks import check_counts, check_lengths, possible_ids
from memcroft_crewai.embedder import embedder_config
from memcroft_crewai.end_users import NO_SPACE
from memcroft_crewai.failures import log, logged, mismatch
from memcroft_crewai.opening import open_store
from memcroft_crewai.records import SURFACE, holders, is_crews, naive, naming, to_note, to_record
from memcroft_crewai.unmasking import has_masks, unmasked

SpaceName = str | Callable[[], str]
Scored = list[tuple[MemoryRecord, float]]

_UPDATE_TRIES = 20


class MemcroftStorage:
    """A crew's memory in one space of a Memcroft store. Safe to share between threads and crews.

    Its methods are those of CrewAI's `StorageBackend`, which CrewAI calls.

    - A default store takes vectors of up to 3,072 dimensions. If Memcroft's embedder is unavailable, a crew
      on its own embedder goes on as before.
    - Scopes are matched literally: `/a` holds `/a/b`, and not `/ab`. Times come back as naive UTC.
    - A secret in a record is read masked. Writing the record back, even reworded, keeps the secret.
    - With a read-only key the crew recalls, and its saves fail.
    - It can be pickled, unless it was given a key, a session or a client.
    - If `space` is a function of your own, clear its value after each request. A `ContextVar` that is only
      set keeps its value on a pooled thread, where the next request would get that user's memory.
    - To move from `crewai-memory-dynamodb`, change the class, add a `space`, and name a new table in
      `table_name`.

    Args:
        url: The store, by default MEMCROFT_URL.
        space: A name, or a function that gives the current end user's at each call.
        api_key: An API key or a JWT, by default MEMCROFT_API_KEY.
        auth: "iam" signs requests with AWS credentials instead.
        share: False keeps Memcroft's embedder from what the crew saves, so other frameworks do not recall
            it.
        store_embedder: Search with Memcroft's embedder, which reaches what other frameworks stored. Give
            `embedder` to the crew as well.
        viewer: Leave the private records of every other source out of searches.
        also: Shared spaces to search too. It needs `store_embedder`.
        min_similarity: The lowest cosine that a search returns.
        table_name: In place of `url`, a DynamoDB table, which is created if it is missing.
        dimensions: The length of the crew's vectors. It is checked now, and sizes a new table's index.
        region_name: The table's region.
        boto_session: In place of boto3's default session.
        endpoint_url: DynamoDB's address, for an emulator.
        client: In place of `url`, a client of yours.
        before_save: Changes or drops each text before it is stored, as the client's does.

    Raises:
        MemcroftError: The store cannot be opened with these arguments.

    Example:
        >>> Memory(storage=MemcroftStorage("sqlite:///memory.db", space="support"))
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        space: SpaceName,
        api_key: str | None = None,
        auth: Literal["iam"] | None = None,
        share: bool = True,
        store_embedder: bool = False,
        viewer: str | None = None,
        also: Sequence[str] | None = None,
        min_similarity: float | None = None,
        table_name: str | None = None,
        dimensions: int | None = None,
        region_name: str | None = None,
        boto_session: Any = None,
        endpoint_url: str | None = None,
        client: Memcroft | None = None,
        before_save: BeforeSave | None = None,
    ) -> None:
        if not (callable(space) or (isinstance(space, str) and space.strip())):
            raise ConfigurationError("space must be a name, such as 'support', or a function that gives one.")
        if isinstance(getattr(space, "__self__", None), ContextVar):
            log.warning(
                "CrewAI memory: a ContextVar keeps the last user's space on a pooled thread unless it is "
                "reset. Use space=current_space, with use_space."
            )
        if dimensions is not None and (type(dimensions) is not int or dimensions < 1):
            raise ConfigurationError("dimensions must be the length of the crew's embeddings, or None.")
        if store_embedder and (not share or dimensions):
            raise ConfigurationError("With store_embedder=True, leave out share and dimensions.")
        self.space, self.share, self.viewer, self.dimensions = space, share, viewer, dimensions
        if also and not store_embedder:
            raise ConfigurationError("also needs store_embedder=True, to search what others stored.")
        self.store_embedder, self.min_similarity = store_embedder, min_similarity
        self.also: list[str] = recall_options(also, min_similarity).get("also", [])
        self._place: dict[str, Any] = {"region_name": region_name, "endpoint_url": endpoint_url}
        self._has_credentials = any(one is not None for one in (api_key, boto_session, client))
        self._auth, self._owns_client = auth, client is None
        self.client, info = open_store(
            url,
            table_name,
            client,
            api_key=api_key,
            auth=auth,
            dimensions=dimensions,
            boto_session=boto_session,
            **self._place,
        )
        if before_save is not None:
            self.client = self.client.with_options(before_save=before_save)
        self._read_only = info.read_only
        if info.read_only:
            log.warning("CrewAI memory: the key is read-only, so the crew will recall but not remember.")
        if isinstance(space, str):
            self._check_space()
        if store_embedder:
            self.client.embed(["ready"])

    def __repr__(self) -> str:
        return f"MemcroftStorage({self.client.url!r}, space={self.space!r})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _owns_client=False)
        return other

    def __reduce__(self) -> Any:
        if self._has_credentials:
            raise TypeError(
                "This storage holds a credential, so it cannot be pickled. Take the credential from the "
                "environment (MEMCROFT_API_KEY, or AWS's), or use storage_factory."
            )
        names = ("space", "share", "store_embedder", "viewer", "dimensions", "also", "min_similarity")
        options = {name: getattr(self, name) for name in names}
        options["before_save"] = self.client.before_save
        return partial(type(self), self.client.url, auth=self._auth, **options, **self._place), ()

    @property
    def embedder(self) -> dict[str, Any]:
        """The store's embedder, for the `embedder=` of a `Crew`, an `Agent` or a `Memory`."""
        if not self.store_embedder:
            raise ConfigurationError(
                "To use the store's embedder, make the storage with store_embedder=True."
            )
        return embedder_config(self.client)

    def for_space(self, space: SpaceName, *, viewer: str | None = None) -> Self:
        """The same store and settings for another space, on the same connection. It makes no request.

        Args:
            space: A name, or a function that gives one at each call.
            viewer: Leave the private records of every other source out of searches.

        Example:
            >>> Memory(storage=storage.for_space("ann"))
        """
        other = copy.copy(self)
        other.space, other.viewer = space, self.viewer if viewer is None else viewer
        if not callable(space):
            other._space()
        return other

    @logged
    def save(self, records: list[MemoryRecord]) -> None:
        """Check every record, then store them. Saving an id again replaces its record.

        One bad record fails the batch, and nothing is written. An id that another framework holds is refused.
        A record with no embedding, or one of zeros, is listed but not searched.
        """
        space = self._space()
        records = [unmasked(one, self._stored(space, one.id)) if has_masks(one) else one for one in records]
        notes = {record.id: self._note(record) for record in records}
        if not notes:
            return
        check_lengths({f"record {id!r}": note["vector"] for id, note in notes.items()}, self.dimensions)
        for id, surface in holders(space, list(notes)).items():
            if surface != SURFACE:
                raise ConflictError(
                    f"Record {id!r} has the id of a memory that {surface!r} stored. Give it another id."
                )
        with naming(list(notes)):
            space.remember_many(
                notes.values(), embed="now" if self.store_embedder else "later" if self.share else "never"
            )

    @logged
    def search(
        self,
        query_embedding: Sequence[float],
        scope_prefix: str | None = None,
        categories: list[str] | None = None,
        metadata_filter: dict[str, Any] | None = None,
        limit: int = 10,
        min_score: float = 0.0,
    ) -> Scored:
        """The nearest records, best first. A score is the cosine, with what is below zero as zero.

        Under a narrow filter, or a limit past 100, up to 1,000 matching records are ranked exactly. Past
        that, a warning is logged. `categories=[]` is no filter.

        With `store_embedder`, it also finds other frameworks' public memories at, under or above the scope. A
        search under `/crew` or `/flow` finds all those outside these two trees. Each is one escaped line of
        at most 800 characters, whose `metadata` has its `date` and `remembered_by`. They are not counted or
        listed, and never changed. If CrewAI merges a new fact into one, the result is saved under `/revised`,
        and is forgotten with the original. That does not hold for an `also` space, which `metadata["space"]`
        names.
        """
        check_counts(limit=limit)
        space, scope, asked = self._space(), scopes.normal(scope_prefix), min(limit, Limits.HITS)
        check_lengths({"the query": query_embedding}, self.dimensions)
        query: dict[str, Any] = {
            "vector": query_embedding,
            "vector_from": "store" if self.store_embedder else "own",
            # CrewAI's deep recall takes an empty list as no filter, and its shallow recall must agree.
            "categories": categories or None,
            "metadata": metadata_filter,
        }
        floor = -1.0 if self.min_similarity is None else self.min_similarity
        hits = space.recall(
            budget=0,
            min_similarity=self.min_similarity,
            scope=scope,
            surface=SURFACE,
            limit=asked,
            viewer=self.viewer,
            include_private=self.viewer is None,
            **query,
        ).hits
        found = [(to_record(hit.memory), hit.similarity or 0.0) for hit in hits]
        if self.store_embedder and asked:
            for other in (space, *self._shared(space)):
                floor = found[-1][1] if len(found) == asked else floor
                found += surfaces.nearest(other, scope, asked, floor, shared=other is not space, **query)
                found = sorted(found, key=lambda pair: -pair[1])[:asked]
        if len(found) == asked < limit:
            log.warning("CrewAI memory: a search gives at most %d records, not %d.", asked, limit)
        return [(record, max(0.0, cosine)) for record, cosine in found if max(0.0, cosine) >= min_score]

    @logged
    def delete(
        self,
        scope_prefix: str | None = None,
        categories: list[str] | None = None,
        record_ids: list[str] | None = None,
        older_than: datetime | None = None,
        metadata_filter: dict[str, Any] | None = None,
    ) -> int:
        """Delete the crew's records that match every filter. An empty filter matches nothing.

        With no filter at all, every record of the crew's in the space goes.
        """
        if metadata_filter == {}:
            return 0
        ids = None if record_ids is None else possible_ids(record_ids)
        filters = {"categories": categories, "ids": ids, "until": older_than, "metadata": metadata_filter}
        given: dict[str, Any] = {name: value for name, value in filters.items() if value is not None}
        return self._space().forget(
            surface=SURFACE, scope="/" if scope_prefix is None else scope_prefix, **given
        )

    @logged
    def update(self, record: MemoryRecord) -> None:
        """Replace a record. An unknown id is ignored: it may have been forgotten a moment ago.

        With no embedding it keeps the stored one, and with no `source` the stored `source` and `private`
        flag.
        """
        space = self._space()
        for tries_left in reversed(range(_UPDATE_TRIES)):
            stored = self._stored(space, record.id)
            if stored is None:
                originals = (self._stored(other, record.id) for other in self._shared(space))
                if original := next(filter(None, originals), None):
                    surfaces.keep_revision(space, original, record, shared=True)
                return
            if not is_crews(stored):
                if self.store_embedder:
                    surfaces.keep_revision(space, stored, record, shared=False)
                return
            try:
                with naming([record.id]):
                    space.update(if_version=stored.version, **self._changes(stored, unmasked(record, stored)))
                return
            except NotFoundError:
                return
            except ConflictError:
                if not tries_left:
                    raise

    @logged
    def get_record(self, record_id: str) -> MemoryRecord | None:
        """One record, with its embedding and the time of its last touch."""
        stored = self._stored(self._space(), record_id)
        return to_record(stored) if stored and is_crews(stored) else None

    @logged
    def touch_records(self, record_ids: list[str]) -> None:
        """Note that these records were just read. It can neither undo an edit nor revive a record."""
        if not self._read_only:
            self._space().touch(possible_ids(record_ids))

    @logged
    def list_records(
        self, scope_prefix: str | None = None, limit: int = 200, offset: int = 0
    ) -> list[MemoryRecord]:
        """Records at or under a scope, newest first, without their embeddings."""
        check_counts(limit=limit, offset=offset)
        memories = self._space().memories(scope=scope_prefix, surface=SURFACE, kinds=["note", "fact"])
        return [to_record(memory) for memory in islice(memories, offset, offset + limit)]

    @logged
    def get_scope_info(self, scope: str) -> ScopeInfo:
        """What a scope and all under it hold."""
        space, path = self._space(), scopes.normal(scope)
        summaries = space.scopes(path, surface=SURFACE)
        return ScopeInfo(
            path=path,
            record_count=sum(summary.count for summary in summaries),
            categories=sorted({name for summary in summaries for name in summary.categories}),
            oldest_record=_first_time(space, path, oldest_first=True) if summaries else None,
            newest_record=_first_time(space, path, oldest_first=False) if summaries else None,
            child_scopes=scopes.children(path, (summary.scope for summary in summaries)),
        )

    @logged
    def list_scopes(self, parent: str = "/") -> list[str]:
        """The scopes directly under `parent`, which are those that a deep recall searches."""
        space, path = self._space(), scopes.normal(parent)
        own = scopes.children(path, (summary.scope for summary in space.scopes(path, surface=SURFACE)))
        for other in (space, *self._shared(space)) if self.store_embedder else ():
            own = sorted([*own, *surfaces.child_scopes(other, path, own)])
        return own

    @logged
    def list_categories(self, scope_prefix: str | None = None) -> dict[str, int]:
        """How many records at or under a scope have each category."""
        counts: Counter[str] = Counter()
        for summary in self._space().scopes(scopes.normal(scope_prefix), surface=SURFACE):
            counts.update(summary.categories)
        return dict(counts)

    @logged
    def count(self, scope_prefix: str | None = None) -> int:
        """How many records are at or under a scope."""
        return self._space().count(scope=scope_prefix, surface=SURFACE)

    @logged
    def reset(self, scope_prefix: str | None = None) -> None:
        """Delete the crew's records under a scope, or in the whole space. Other surfaces' memories stay."""
        self._space().forget(surface=SURFACE, scope="/" if scope_prefix is None else scope_prefix)

    def close(self) -> None:
        """Finish the background work and let go of the connection. A later call reopens it."""
        if self._owns_client:
            self.client.close()

    async def asave(self, records: list[MemoryRecord]) -> None:
        await asyncio.to_thread(self.save, records)

    async def asearch(
        self,
        query_embedding: Sequence[float],
        scope_prefix: str | None = None,
        categories: list[str] | None = None,
        metadata_filter: dict[str, Any] | None = None,
        limit: int = 10,
        min_score: float = 0.0,
    ) -> Scored:
        return await asyncio.to_thread(
            self.search, query_embedding, scope_prefix, categories, metadata_filter, limit, min_score
        )

    async def adelete(
        self,
        scope_prefix: str | None = None,
        categories: list[str] | None = None,
        record_ids: list[str] | None = None,
        older_than: datetime | None = None,
        metadata_filter: dict[str, Any] | None = None,
    ) -> int:
        return await asyncio.to_thread(
            self.delete, scope_prefix, categories, record_ids, older_than, metadata_filter
        )

    def _space(self) -> Space:
        try:
            name = self.space() if callable(self.space) else self.space
        except LookupError:
            raise ConfigurationError(NO_SPACE) from None
        return self.client.space(name, surface=SURFACE)

    def _shared(self, own: Space) -> list[Space]:
        return [self.client.space(name, surface=SURFACE) for name in self.also if name != own.name]

    def _check_space(self) -> None:
        """The key must reach the space, and `dimensions` must be what the space holds."""
        try:
            if self.dimensions:
                self._space().recall(vector=[1.0] * self.dimensions, limit=0)
            else:
                self._space().count()
        except VectorLengthError as error:
            raise mismatch(error) from error

    def _note(self, record: MemoryRecord) -> dict[str, Any]:
        # The store embeds the text again, as a document, passage by passage; CrewAI's vector is a query's.
        return to_note(record) | ({"vector": None} if self.store_embedder else {})

    def _stored(self, space: Space, record_id: str) -> Memory | None:
        return space.get(record_id, detailed=True) if possible_ids([record_id]) else None

    def _changes(self, stored: Memory, record: MemoryRecord) -> dict[str, Any]:
        changes = self._note(record)
        check_lengths({f"record {record.id!r}": changes["vector"]}, self.dimensions)
        if changes["owner"] is None:
            # Consolidation rebuilds a record without its source and its private flag.
            changes |= {"owner": stored.owner, "private": stored.private or record.private}
        if self.store_embedder and stored.vector and stored.text != record.content:
            # A vector of the old words must not go on finding the new ones; zeros remove it.
            changes["vector"] = [0.0] * len(stored.vector)
        elif changes["vector"] is not None and list(changes["vector"]) == stored.vector:
            changes["vector"] = None
        return changes


def _first_time(space: Space, scope: str, *, oldest_first: bool) -> datetime | None:
    cursor = None
    while True:
        page = space.page(
            limit=10,
            cursor=cursor,
            oldest_first=oldest_first,
            scope=scope,
            surface=SURFACE,
            kinds=["note", "fact"],
        )
        if page.memories or page.cursor is None:
            return naive(page.memories[0].at) if page.memories else None
        cursor = page.cursor
