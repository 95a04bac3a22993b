"""Gathering recall's candidates from the indexes, which lag, and confirming them with consistent reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice

from memcroft import limits
from memcroft.engine.search.lineage import Seen
from memcroft.engine.search.reader import SpaceReader
from memcroft.ranking import excerpts
from memcroft.ranking.candidates import Candidate, Query
from memcroft.runtime import clock
from memcroft.storage import facets, keys
from memcroft.storage.layout import Card
from memcroft.storage.record import Record
from memcroft.storage.vectors import Cosines
from memcroft.table import schema
from memcroft.table.port import MAX_TOP_K, Conditions, Match
from memcroft.table.schema import VectorIndex
from memcroft.text import passages, words
from memcroft.text.defusing import without_data

_BY_WORDS = 50
# With more than this share of an index's full answer, the window may have pushed out a better hit.
_FILLED = 0.7
_IDENTIFIERS = 2
_BY_IDENTIFIER = 20

# The key of the caller's own vector among a query's vectors. The others are numbers of embedders.
OWN = -1
Vectors = Mapping[int, Sequence[float]]


def gather(searches: Sequence[Search], lag_seconds: float) -> None:
    """Ask the indexes for every search, and the journal of every space, in one round of requests."""
    readers = dict.fromkeys(search.reader for search in searches)
    calls = [call for search in searches for call in search._lookups()]
    calls += [call for reader in readers for call in reader.lookups(lag_seconds)]
    searches[0].reader.store.overlap(calls)
    for search in searches:
        search._admit_found()


def look_past_window(searches: Sequence[Search], limit: int) -> None:
    """Ask again, without the caller's window, where its turns took up the index's answer."""
    calls = [call for search in searches for call in search._lookups_past_window(limit)]
    searches[0].reader.store.overlap(calls)
    for search in searches:
        search._admit_found()


def confirm(wanted: Mapping[Search, Sequence[str]], meanwhile: Sequence[Callable[[], None]] = ()) -> None:
    """`Search.confirm` for each search and its ids, in one round with one batch for each space."""
    batches: dict[SpaceReader, list[str]] = {}
    for search, ids in wanted.items():
        batches.setdefault(search.reader, []).extend(search._unconfirmed(map(keys.ref, ids)))
    reads: list[Callable[[], None]] = [partial(reader.read, refs) for reader, refs in batches.items()]
    next(iter(batches)).store.overlap([*reads, *meanwhile])
    for search, ids in wanted.items():
        search.confirm(ids)


def candidates_of(searches: Sequence[Search]) -> list[Candidate]:
    return [candidate for search in searches for candidate in search.candidates.values()]


def records_of(searches: Sequence[Search]) -> dict[tuple[str, str], Record]:
    """By the keys of their candidates."""
    return {
        search.candidates[id_].key: record for search in searches for id_, record in search.records.items()
    }


class Search:
    """One query in one space. `candidates` may be stale: only those in `records` have been confirmed."""

    def __init__(
        self, reader: SpaceReader, query: Query | None = None, vectors: Vectors | None = None
    ) -> None:
        self.reader, self._query, self._vectors = reader, query, vectors or {}
        self._store, self._head, self._selection = reader.store, reader.head, reader.selection
        self._cosines = {model: Cosines(vector) for model, vector in self._vectors.items()}
        self.candidates: dict[str, Candidate] = {}
        self.records: dict[str, Record] = {}
        self._filters = self._selection.inline_filters()
        self._found: list[tuple[VectorIndex, list[Match]]] = []
        self._read: set[str] = set()
        # The refs of memories that hold an identifier of the query.
        self._exact: set[str] = set()
        # The refs of superseded ones. Only their records can tell whether the viewer may know that they are.
        self._doubtful: set[str] = set()
        # Ids that a search by meaning gave, and whether it stopped at its TopK.
        self._nearest: set[str] = set()
        self._cut_off = False
        self._met_window = self._filled_by_window = False
        self._met_stale = False
        self._past_window = False
        # By id, the notes and facts that were passed over as superseded, each with when it was.
        self.superseded: dict[str, tuple[Candidate, float]] = {}

    def compare_with(self, vectors: Vectors) -> None:
        """Score by other vectors than were searched with. Call it before anything is confirmed."""
        self._cosines = {model: Cosines(vector) for model, vector in vectors.items()}
        for candidate in self.candidates.values():
            candidate.similarity = None

    def confirm(self, ids: Iterable[str], refs: Iterable[str] = ()) -> None:
        """Read these and all that must be read. What is gone, changed or filtered out is dropped."""
        named = {keys.ref(id_): id_ for id_ in ids}
        unread = self._unconfirmed([*named, *refs])
        self._read.update(unread)
        self.reader.read(unread)
        gone: set[str] = set()
        successors: list[str] = []
        for ref in unread:
            seen = self.reader.seen[ref]
            if seen and self.reader.shows(seen) and (candidate := self._confirmed(seen, ref)):
                self.candidates[candidate.id], self.records[candidate.id] = candidate, seen.record
                successors += seen.successors
            else:
                gone.add(ref)
                if seen:
                    self._note_if_superseded(seen.record)
        if not gone <= named.keys():
            named = {keys.ref(id_): id_ for id_ in self.candidates}
        for ref in gone & named.keys():
            self._met_stale |= self.candidates.pop(named[ref], None) is not None
        if successors:
            self.confirm(successors)

    def make_sure_of(self, limit: int, *, distinct: bool = False) -> None:
        """Where the index's answer may have been cut short, rank the matching memories exactly instead."""
        if self._met_stale and len(self._nearest & self.records.keys()) < limit:
            self.confirm(list(self.candidates))
        if self._selection.refs is not None:
            return
        # An approximate index loses matches under a narrow filter, and then there are few to read.
        narrow = bool(self._filters) and not (self._cut_off or self._past_window) and self._store.table.remote
        copies = distinct and self._is_all_copies(limit)
        if self._is_crowded_out(limit) or copies or (narrow and self._vectors):
            self.confirm((), self._all_matching())

    def make_sure_past_window(self) -> None:
        """The part of `make_sure_of` that a query needs which is not the caller's own."""
        if self._filled_by_window:
            self.confirm((), self._all_matching())

    def _is_crowded_out(self, limit: int) -> bool:
        few = self._cut_off and len(self._nearest & self.candidates.keys()) < limit
        return few or self._filled_by_window

    def _is_all_copies(self, limit: int) -> bool:
        """Whether repeats, which make one hit, filled the answer. Those of a stock message tell nothing."""
        texts = {self.candidates[id_].text for id_ in self._nearest & self.candidates.keys()}
        stock = self._query is not None and self._query.text in texts
        return self._cut_off and len(texts) < min(limit, MAX_TOP_K // 10) and not stock

    def _all_matching(self) -> list[str]:
        rows = list(islice(self._selection.rows(self._store, self._head, page=5000), limits.EXACT_ROWS + 1))
        known = self._read | {keys.ref(memory_id) for memory_id in self._nearest}
        # What is superseded is so for every viewer, unless there is something that one cannot see.
        private = any(self._selection.hides(row.tokens) for row in rows)
        admits = self._selection.may_admit if private else self._selection.admits
        refs = [row.ref for row in rows if admits(row.tokens) and row.ref not in known]
        if len(rows) > limits.EXACT_ROWS or len(refs) > limits.EXACT_MEMORIES:
            self.reader.warnings.append(
                "More memories match the filter than can be ranked exactly, so older ones may be missing. "
                "Narrow the filter, or ask for fewer hits."
            )
        return refs[: limits.EXACT_MEMORIES]

    def _unconfirmed(self, refs: Iterable[str]) -> list[str]:
        every = dict.fromkeys([*refs, *sorted(self._exact | self._doubtful), *self.reader.wanted])
        return [ref for ref in every if ref not in self._read]

    def _lookups(self) -> list[Callable[[], None]]:
        if self._selection.refs is not None:
            return []
        identifiers = self._query.identifiers[:_IDENTIFIERS] if self._query else []
        return [*self._searches(self._filters), *(partial(self._look_up, word) for word in identifiers)]

    def _lookups_past_window(self, limit: int) -> list[Callable[[], None]]:
        if not (self._met_window and self._is_crowded_out(limit)):
            return []
        self._cut_off, self._filled_by_window, self._past_window = False, False, True
        return [call for filters in self.reader.beside_window for call in self._searches(filters)]

    def _searches(self, filters: Conditions) -> list[Callable[[], None]]:
        calls: list[Callable[[], None]] = [
            partial(self._search_by_meaning, model, filters) for model in self._vectors
        ]
        if self._query and (by_words := words.word_query(self._query.text)):
            calls.append(partial(self._search, schema.WORDS, by_words, filters, _BY_WORDS))
        return calls

    def _admit_found(self) -> None:
        # A word match must not stand in for the same memory's cosine, whichever search answered first.
        found, self._found = self._found, []
        for index, matches in sorted(found, key=lambda one: one[0] is schema.WORDS):
            by_meaning = index is not schema.WORDS
            is_full = len(matches) == (MAX_TOP_K if by_meaning else _BY_WORDS)
            self._cut_off |= by_meaning and is_full
            in_window = 0
            for item, cosine in matches:
                tokens, card = item["tokens"], Card.read(item)
                if card.kind == "turn":
                    self.reader.lineage.speakers.add(card.name)
                if card.id in self.candidates:
                    continue
                if not self._selection.admits(tokens):
                    if self._selection.may_admit(tokens):
                        self._doubtful.add(keys.ref(card.id))
                elif self.reader.in_window(tokens, card.seq):
                    in_window += 1
                else:
                    at = facets.TIMES.unpack_from(tokens)[0]
                    self.candidates[card.id] = self._candidate(
                        card, card.text, at, cosine if by_meaning else None
                    )
                    if by_meaning:
                        self._nearest.add(card.id)
            self._met_window |= in_window > 0
            if is_full and in_window > _FILLED * len(matches):
                # The word index fills up its answer with texts that share no word.
                self._filled_by_window |= by_meaning or self._shares_a_word(card)

    def _shares_a_word(self, card: Card) -> bool:
        spoken = passages.as_spoken(card.text, card.name)
        return self._query is not None and bool(self._query.reader.read(spoken).matches)

    def _note_if_superseded(self, record: Record) -> None:
        if self._selection.may_admit(record.tokens) and not self._selection.admits(record.tokens):
            until = (record.superseded_at or 0) / clock.SECOND
            self.superseded[record.id] = self._candidate(record, record.text, 0, None), until

    def _search_by_meaning(self, model: int, filters: Conditions) -> None:
        if model == OWN:
            self._search(schema.OWN, self._vectors[model], filters, MAX_TOP_K)
        else:
            only = {"model": model} if self._head.models != [model] else {}
            self._search(schema.MEANING, self._vectors[model], {**filters, **only}, MAX_TOP_K)

    def _search(
        self, index: VectorIndex, vector: Sequence[float], conditions: Conditions, top_k: int
    ) -> None:
        self._found.append(
            (index, self._store.table.search(index, self._head.partition.pk, vector, conditions, top_k))
        )

    def _look_up(self, identifier: str) -> None:
        rows = self._selection.listed(
            self._store, self._head, facets.identifier(identifier), None, False, 200
        )
        possible = [row for row in islice(rows, 200) if self._selection.may_admit(row.tokens)]
        possible.sort(key=lambda row: not self._selection.admits(row.tokens))
        self._exact.update([row.ref for row in possible[:_BY_IDENTIFIER]])

    def _confirmed(self, seen: Seen, ref: str) -> Candidate | None:
        record = seen.record
        passage, text, similarity = self._best_passage(record)
        if self._query is None and self._vectors:
            if similarity is None:
                return None
        elif not record.passages:
            return None
        candidate = self._candidate(record, text, record.at, similarity)
        candidate.scope = record.scope
        candidate.utc_offset = record.utc_offset * 60
        if record.meaning and record.model == self.reader.calibrated_model:
            candidate.vector = record.piece_vectors()[passage]
        candidate.passage = text if record.passages > 1 and self._query else ""
        candidate.exact = ref in self._exact
        candidate.sources = tuple(record.sources)
        candidate.outdated = record.superseded_facts(self._selection.as_of) > 0
        candidate.superseded, candidate.successors = self._selection.has_ended(record), seen.successors
        return candidate

    def _best_passage(self, record: Record) -> tuple[int, str, float | None]:
        if OWN in self._cosines:
            return 0, "", self._cosines[OWN].to(record.own) if record.own else None
        measure = None if record.model is None else self._cosines.get(record.model)
        cosines = list(map(measure.to, record.piece_vectors())) if measure else []
        if record.passages <= 1 or not self._query:
            return 0, record.text, max(cosines, default=None)
        pieces = list(map(without_data, record.pieces()))
        best = excerpts.best_passage(self._query, pieces, cosines)
        return best, pieces[best], max(cosines, default=None)

    def _candidate(self, of: Card | Record, text: str, at: int, similarity: float | None) -> Candidate:
        said = of.id, text, of.kind, of.role, of.name, of.thread, of.position, at / clock.SECOND
        return Candidate(*said, similarity, importance=of.importance, space=self._store.name or "")
