"""Showing what a forget would do, by rehearsing it in a change that is never committed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

from memcroft import limits
from memcroft.api.ids import hashed, turn_id
from memcroft.api.requests import Criteria, PreviewForgetRequest, RecallRequest
from memcroft.api.sizes import bounded
from memcroft.engine import forget, recall
from memcroft.engine.context import EngineContext
from memcroft.engine.facts import cascade
from memcroft.engine.search.selection import Selection
from memcroft.engine.search.topic import Topic
from memcroft.model import ForgetPreview
from memcroft.runtime import clock
from memcroft.storage import keys
from memcroft.storage.change import Change
from memcroft.storage.commits import rehearsed
from memcroft.storage.reads import SpaceStore
from memcroft.storage.record import Record
from memcroft.table.port import MAX_TOP_K

_TOO_MANY = "More memories match than one preview holds. Narrow it, or forget these and look again."
_MOST_REPLIES = 4


def preview_forget(context: EngineContext, store: SpaceStore, request: PreviewForgetRequest) -> ForgetPreview:
    preview = _Preview(store, request)
    found = preview.by_filter() if request.about is None else preview.by_topic(context, request.about)
    if len(found) > limits.PAGE:
        preview.warnings.append(_TOO_MANY)
    parts = rehearsed(store, lambda change: preview.effects(change, [one.id for one in found[: limits.PAGE]]))
    parts = [sorted(filter(preview.shows, part), key=lambda one: (one.at, one.serial)) for part in parts]
    fitting = {memory.id: memory for memory in bounded(map(store.public, chain(*parts)))}
    if len(fitting) < sum(map(len, parts)):
        preview.warnings.append(_TOO_MANY)
    memories, facts, replies, current = (
        [fitting[one.id] for one in part if one.id in fitting] for part in parts
    )
    return ForgetPreview(
        memories=memories,
        dependent_facts=facts,
        replies=replies,
        current_again=current,
        complete=not preview.warnings,
        warnings=list(dict.fromkeys(preview.warnings)),
    )


class _Preview:
    def __init__(self, store: SpaceStore, request: PreviewForgetRequest) -> None:
        self._store, self._request, self._head, self._now = store, request, store.head(), clock.now()
        self._selection = Selection(request, self._now)
        self.warnings: list[str] = []

    def shows(self, record: Record) -> bool:
        request = self._request
        own = request.viewer is not None and record.owner == request.viewer
        return not record.expired(self._now) and (request.include_private or own or not record.private)

    def by_filter(self) -> list[Record]:
        found: list[Record] = []
        refs: list[str] = []
        for scanned, row in enumerate(self._selection.rows(self._store, self._head, oldest_first=True), 1):
            if self._selection.admits(row.tokens):
                refs.append(row.ref)
            if len(refs) == limits.BATCH:
                found, refs = found + self._matching(refs), []
            if len(found) > limits.PAGE or scanned > limits.EXACT_ROWS:
                self.warnings.append(_TOO_MANY)
                break
        return found + self._matching(refs)

    def by_topic(self, context: EngineContext, about: str) -> list[Record]:
        topic, found = Topic(context, about), []
        fields = self._request.model_dump(exclude={"about"})
        search = RecallRequest(
            **fields, query=about, budget=0, min_similarity=-1, distinct=False, include_superseded=True
        )
        # The index answers the first search. The second reads much more, and is for a topic that needs it.
        for limit in (MAX_TOP_K // 2, limits.HITS):
            hits = recall.recall(context, self._store, search.model_copy(update={"limit": limit}))
            found = topic.among(self._read(hit.memory.id for hit in hits.hits))
            if len(found) < limit // 2:
                break
        if not hits.complete:
            self.warnings += hits.warnings
        return topic.widened(found, self._read)

    def effects(self, change: Change, ids: list[str]) -> list[list[Record]]:
        """The matches that go, the other facts that go, the replies that stay, and what is current again."""
        by_topic, named = self._request.about is not None, set(ids)
        selection = Selection(Criteria(ids=ids), self._now) if by_topic else self._selection
        matches = change.records(ids)
        change.records(other for one in matches for other in (*one.facts, *one.dependents, *one.supersedes))
        change.prefetch(
            change.partition.message(hashed(one.session), one.seq)
            for one in matches
            if one.kind == "turn" and one.session and one.seq
        )
        replies = list(_replies(change, matches))
        targets = [change.partition.memory(record.ref) for record in matches]
        singled_out = by_topic or forget.singles_out(self._request)
        cascade.rehearse(change, targets, selection.matches, singled_out=singled_out)
        gone, current = [], []
        for before, after in change.before_and_after(change.partition.memories()):
            record = Record.of(before)
            if after is None:
                gone.append(record)
            elif record.superseded_by and Record.of(after).superseded_by is None:
                current.append(record)
        return [
            [record for record in gone if record.id in named],
            [record for record in gone if record.id not in named],
            [record for record in replies if record.id not in named],
            current,
        ]

    def _read(self, ids: Iterable[str]) -> list[Record]:
        return self._matching(map(keys.ref, ids))

    def _matching(self, refs: Iterable[str]) -> list[Record]:
        records = self._store.records(self._head, refs).values()
        return [record for record in records if self._selection.matches(record) and self.shows(record)]


def _replies(change: Change, records: list[Record]) -> Iterator[Record]:
    """The assistant's turns that follow each of the user's, up to the user's next."""
    asked = [record for record in records if record.role == "user"]
    for _ in range(_MOST_REPLIES):
        following = change.records(turn_id(one.thread or "", (one.position or 0) + 1) for one in asked)
        asked = [record for record in following if record.role == "assistant"]
        yield from asked
