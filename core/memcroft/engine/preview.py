"""Showing what a forget would do, by rehearsing it in a change that is never committed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice, starmap

from memcroft import limits
from memcroft.api.ids import hashed
from memcroft.api.readable import readable
from memcroft.api.requests import Criteria, PreviewForgetRequest, RecallRequest
from memcroft.api.sizes import bounded
from memcroft.engine import forget, listing, recall, screening
from memcroft.engine.context import EngineContext
from memcroft.engine.facts import cascade, exchanges
from memcroft.engine.search.selection import Selection
from memcroft.engine.search.topic import Topic
from memcroft.model import ForgetPreview, PreviewedMessage
from memcroft.runtime import clock
from memcroft.secrets import masked
from memcroft.storage import keys
from memcroft.storage.change import Change
from memcroft.storage.commits import rehearsed
from memcroft.storage.reads import SpaceStore
from memcroft.storage.record import Record
from memcroft.storage.sessions import StoredMessage, read_session
from memcroft.table.port import MAX_TOP_K, Key

_TOO_MANY = "More memories match than one preview holds. Narrow it, or forget these and look again."
_SHOWN_CHARS = 200


def preview_forget(context: EngineContext, store: SpaceStore, request: PreviewForgetRequest) -> ForgetPreview:
    preview = _Preview(store, request)
    found = preview.by_filter() if request.about is None else preview.by_topic(context, request.about)
    if len(found) > limits.PAGE:
        preview.warnings.append(_TOO_MANY)
    ids, unspoken = [one.id for one in found[: limits.PAGE]], preview.messages_by_filter()
    parts, messages = rehearsed(store, lambda change: preview.effects(change, ids, unspoken))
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
        messages=messages,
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
        found = self._listed(self._selection)
        if "outlasting" in self._head.counts:
            rows = list(
                islice(forget.outlasting_rows(self._store, self._head, self._request), limits.EXACT_ROWS)
            )
            self.warnings += [_TOO_MANY] if len(rows) == limits.EXACT_ROWS else []
            found += self._matching(map(keys.ref_in_position, rows))
        return list({one.id: one for one in found}.values())

    def _listed(self, selection: Selection) -> list[Record]:
        found: list[Record] = []
        refs: list[str] = []
        for scanned, row in enumerate(selection.rows(self._store, self._head, oldest_first=True), 1):
            if selection.admits(row.tokens):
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
        chosen = [*topic.widened(found, self._read), *self._filed_under(topic)]
        # A tool's call and result leave the transcript only with the question that led to them.
        asked = (exchanges.question_of(Change(self._store), one) for one in chosen if one.outcome)
        return list({record.id: record for record in [*chosen, *self._read(filter(None, asked))]}.values())

    def _filed_under(self, topic: Topic) -> Iterator[Record]:
        """The memories whose scope or category is named after the topic."""
        within = self._request.scope or "/"
        summaries = islice(listing.summaries(self._store, self._head, within, None), limits.EXACT_ROWS)
        scopes, categories = set[str](), set[str]()
        for _, one in summaries:
            categories.update(filter(topic.is_named_in, one.categories))
            # The scope that is searched says where to look, and not what for.
            if topic.is_named_in(one.scope.removeprefix(within)):
                scopes.add(one.scope)
        for scope in sorted(scopes):
            if scope.rpartition("/")[0] not in scopes:
                yield from self._listed(Selection(Criteria(scope=scope), self._now))
        for category in sorted(categories):
            yield from self._listed(Selection(Criteria(categories=[category]), self._now))

    def messages_by_filter(self) -> list[Key]:
        found = forget.covered_messages(self._store, self._head, self._request)
        looked_at = list(islice(found, limits.EXACT_ROWS))
        covered = [
            self._head.partition.message(one.session, one.seq)
            for one, covers in looked_at
            if covers and not one.turn
        ]
        if len(covered) > limits.PAGE or len(looked_at) == limits.EXACT_ROWS:
            self.warnings.append(_TOO_MANY)
        return covered[: limits.PAGE]

    def effects(
        self, change: Change, ids: list[str], unspoken: list[Key]
    ) -> tuple[list[list[Record]], list[PreviewedMessage]]:
        """The matches, other facts and replies that go, what is current again, and the other messages."""
        request, named, by_topic = self._request, set(ids), self._request.about is not None

        def matches(record: Record) -> bool:
            if not by_topic:
                return forget.takes(self._store, self._selection, record)
            # A topic is forgotten with its replies.
            return (record.id in named or record.role == "assistant") and forget.may_delete(
                self._store, record
            )

        found = change.records(ids)
        change.records(other for one in found for other in (*one.facts, *one.dependents, *one.supersedes))
        said = [
            (hashed(one.session), one.seq) for one in found if one.kind == "turn" and one.session and one.seq
        ]
        change.prefetch([*unspoken, *starmap(change.partition.message, said)])
        targets = [*(change.partition.memory(record.ref) for record in found), *unspoken]
        singled_out, reach = by_topic or forget.singles_out(request), forget.reach(self._store, request)
        cascade.remove_in(change, targets, matches, singled_out=singled_out, reach=reach)
        gone, current = [], []
        for before, after in change.before_and_after(change.partition.memories()):
            record = Record.of(before)
            if after is None:
                gone.append(record)
            elif record.superseded_by and Record.of(after).superseded_by is None:
                current.append(record)
        others = [record for record in gone if record.id not in named]
        parts = [
            [record for record in gone if record.id in named],
            [record for record in others if record.kind != "turn"],
            [record for record in others if record.kind == "turn"],
            current,
        ]
        return parts, self._messages_gone(change)

    def _messages_gone(self, change: Change) -> list[PreviewedMessage]:
        changed = change.before_and_after(change.partition.messages())
        gone = [
            one for before, after in changed if after is None and not (one := StoredMessage.of(before)).turn
        ]
        if len(gone) > limits.PAGE:
            self.warnings.append(_TOO_MANY)
        heads = {ref: read_session(self._store, self._head, ref) for ref in {one.session for one in gone}}
        listed = []
        for one in sorted(gone, key=lambda one: (one.at, one.session, one.seq))[: limits.PAGE]:
            session, body = heads[one.session], one.whole_body(self._store, self._head)
            if body and session.name:
                message = readable(one.public(body, session))
                parts = message.content if isinstance(message.content, list) else []
                text = " ".join(filter(None, (part.get(name) for part in parts for name in ("name", "text"))))
                start = masked(
                    text[: limits.TEXT_BYTES], [*one.secrets, *screening.known(self._head, one.session)]
                )[:_SHOWN_CHARS]
                listed.append(
                    PreviewedMessage(
                        session=session.name, seq=one.seq, role=message.role, at=message.at, text=start
                    )
                )
        return listed

    def _read(self, ids: Iterable[str]) -> list[Record]:
        return self._matching(map(keys.ref, ids))

    def _matching(self, refs: Iterable[str]) -> list[Record]:
        records = self._store.records(self._head, refs).values()
        return [one for one in records if self.shows(one) and forget.takes(self._store, self._selection, one)]
