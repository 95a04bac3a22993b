"""Gathering recall's candidates from the indexes, which lag, and confirming them with consistent reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from memcroft import limits
from memcroft.api.ids import hashed
from memcroft.engine.search.selection import Selection
from memcroft.ranking.candidates import Candidate, Query
from memcroft.runtime import clock
from memcroft.storage import facets, keys, memories
from memcroft.storage.layout import Card
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.storage.sessions import read_session
from memcroft.storage.vectors import Cosines
from memcroft.table import schema
from memcroft.table.port import MAX_TOP_K, Match
from memcroft.table.schema import VectorIndex
from memcroft.text import words

_BY_WORDS = 50
_IDENTIFIERS = 2
_BY_IDENTIFIER = 20

# The key of the caller's own vector among a query's vectors. The others are numbers of embedders.
OWN = -1


class Window(NamedTuple):
    """The messages of a session that the caller's prompt holds: from `start`, or else its active window."""

    session: str
    start: int | None


class Search:
    """One search of one space. `candidates` may be stale. Only what is also in `records` has been confirmed."""

    def __init__(
        self,
        store: SpaceStore,
        head: Head,
        selection: Selection,
        query: Query | None = None,
        vectors: Mapping[int, Sequence[float]] | None = None,
        window: Window | None = None,
    ) -> None:
        self._store, self._head, self._selection, self._query = store, head, selection, query
        self._vectors = vectors or {}
        self._cosines = {model: Cosines(vector) for model, vector in self._vectors.items()}
        self._window = window
        self.candidates: dict[str, Candidate] = {}
        self.records: dict[str, Record] = {}
        # Why the answer is incomplete.
        self.warnings: list[str] = []
        self._filters = selection.inline_filters()
        self._found: list[tuple[VectorIndex, list[Match]]] = []
        self._read: set[str] = set()
        # Refs that must be read whatever the indexes say, and those of them that hold an identifier.
        self._wanted: list[str] = []
        self._exact: set[str] = set()
        # Ids that a search by meaning gave, and whether it stopped at its TopK.
        self._nearest: set[str] = set()
        self._cut_off = False
        self._met_stale = False

    def gather(self, lag_seconds: float) -> None:
        """Ask the indexes and the journal, in one round of requests."""
        self._store.overlap([*self._lookups(lag_seconds), self._find_window])
        self._admit_found()

    def gather_newest(self, kinds: Mapping[str, tuple[Selection, int]]) -> None:
        """In place of a search, confirm the newest memories of each kind's selection, up to its number."""
        lists: list[Callable[[], None]] = [
            partial(self._list_newest, kind, *wanted) for kind, wanted in kinds.items()
        ]
        self._store.overlap([*lists, self._find_window])
        self.confirm(())

    def _lookups(self, lag_seconds: float) -> list[Callable[[], None]]:
        if self._selection.refs is not None:
            self._wanted += self._selection.refs
            return []
        calls: list[Callable[[], None]] = [partial(self._search_by_meaning, model) for model in self._vectors]
        if self._query:
            if by_words := words.word_query(self._query.text):
                calls.append(partial(self._search, schema.WORDS, by_words, self._filters, _BY_WORDS))
            calls += [partial(self._look_up, word) for word in self._query.identifiers[:_IDENTIFIERS]]
        since = clock.now() - int(lag_seconds * clock.SECOND)
        if self._store.table.remote and self._head.indexed >= since:
            calls.append(partial(self._read_journal, since))
        return calls

    def _admit_found(self) -> None:
        # A word match must not stand in for the same memory's cosine, whichever search answered first.
        for index, matches in sorted(self._found, key=lambda found: found[0] is schema.WORDS):
            by_meaning = index is not schema.WORDS
            self._cut_off |= by_meaning and len(matches) == MAX_TOP_K
            for item, cosine in matches:
                tokens, card = item["tokens"], Card.read(item)
                if card.id in self.candidates or not self._selection.admits(tokens):
                    continue
                if not self._in_window(tokens, card.seq):
                    at = facets.TIMES.unpack_from(tokens)[0]
                    self.candidates[card.id] = _candidate(card, card.text, at, cosine if by_meaning else None)
                    if by_meaning:
                        self._nearest.add(card.id)

    def confirm(self, ids: Iterable[str], refs: Iterable[str] = ()) -> None:
        """Read these and all that must be read. What is gone, changed or filtered out is dropped."""
        named = map(keys.ref, ids)
        unread = [ref for ref in dict.fromkeys([*named, *refs, *self._wanted]) if ref not in self._read]
        self._read.update(unread)
        records = self._store.records(self._head, unread)
        gone = set()
        for ref in unread:
            record = records.get(ref)
            if record and self._shows(record) and (candidate := self._confirmed(record, ref)):
                self.candidates[record.id], self.records[record.id] = candidate, record
            else:
                gone.add(ref)
        if gone:
            kept = {id_: found for id_, found in self.candidates.items() if keys.ref(id_) not in gone}
            self._met_stale |= len(kept) < len(self.candidates)
            self.candidates = kept

    def make_sure_of(self, limit: int) -> None:
        """Where the index's answer may have been cut short, rank the matching memories exactly instead."""
        if self._met_stale and len(self._nearest & self.records.keys()) < limit:
            self.confirm(list(self.candidates))
        if self._selection.refs is not None or not self._vectors:
            return
        crowded_out = self._cut_off and len(self._nearest & self.candidates.keys()) < limit
        # An approximate index loses matches under a narrow filter, and then there are few to read.
        narrow = bool(self._filters) and not self._cut_off and self._store.table.remote
        if crowded_out or narrow:
            self.confirm((), self._all_matching())

    def _all_matching(self) -> list[str]:
        rows = list(islice(self._selection.rows(self._store, self._head, page=5000), limits.EXACT_ROWS + 1))
        known = self._read | {keys.ref(memory_id) for memory_id in self._nearest}
        refs = [row.ref for row in rows if self._selection.admits(row.tokens) and row.ref not in known]
        if len(rows) > limits.EXACT_ROWS or len(refs) > limits.EXACT_MEMORIES:
            self.warnings.append(
                "More memories match the filter than can be ranked exactly, so older ones may be missing. "
                "Narrow the filter, or ask for fewer hits."
            )
        return refs[: limits.EXACT_MEMORIES]

    def _search_by_meaning(self, model: int) -> None:
        if model == OWN:
            self._search(schema.OWN, self._vectors[model], self._filters, MAX_TOP_K)
        else:
            only = {"model": model} if self._head.models != [model] else {}
            self._search(schema.MEANING, self._vectors[model], self._filters | only, MAX_TOP_K)

    def _search(
        self, index: VectorIndex, vector: Sequence[float], equal: Mapping[str, str | int], top_k: int
    ) -> None:
        self._found.append(
            (index, self._store.table.search(index, self._head.partition.pk, vector, equal, top_k))
        )

    def _look_up(self, identifier: str) -> None:
        rows = self._selection.listed(
            self._store, self._head, facets.identifier(identifier), None, False, 200
        )
        admitted = (row.ref for row in islice(rows, 200) if self._selection.admits(row.tokens))
        refs = list(islice(admitted, _BY_IDENTIFIER))
        self._exact.update(refs)
        self._wanted.extend(refs)

    def _read_journal(self, since: int) -> None:
        entries = walk(
            self._store.table, self._head.partition.journal(), low=keys.moment(since), descending=True
        )
        refs: dict[str, None] = {}
        for entry in entries:
            refs.update(dict.fromkeys(memories.journal_refs(entry)))
            if len(refs) > limits.EXACT_MEMORIES:
                self.warnings.append(
                    f"More than {limits.EXACT_MEMORIES:,} memories were written just now, and the index may "
                    "not show them all yet. Ask again in a few seconds."
                )
                break
        self._wanted.extend(islice(refs, limits.EXACT_MEMORIES))

    def _list_newest(self, kind: str, selection: Selection, most: int) -> None:
        refs = []
        for scanned, row in enumerate(selection.rows(self._store, self._head, page=most)):
            if scanned == limits.EXACT_ROWS:
                self.warnings.append(
                    f"Only the newest {limits.EXACT_ROWS:,} {kind}s were looked at. "
                    "Narrow the filter by scope, session, category or time."
                )
                break
            if selection.admits(row.tokens):
                refs.append(row.ref)
            if len(refs) == most:
                break
        self._wanted.extend(refs)

    def _find_window(self) -> None:
        if self._window and self._window.start is None:
            session = read_session(self._store, self._head, hashed(self._window.session))
            self._window = self._window._replace(start=session.archived + 1)

    def _in_window(self, tokens: bytes, seq: int | None) -> bool:
        if self._window is None or seq is None or seq < (self._window.start or 0):
            return False
        return facets.token("session", self._window.session) in tokens

    def _shows(self, record: Record) -> bool:
        if not self._selection.matches(record) or self._in_window(record.tokens, record.seq):
            return False
        # A turn whose every fact has been superseded says nothing that is known to be still true.
        all_outdated = 0 < record.superseded_facts(self._selection.as_of) == len(record.facts)
        return self._selection.includes_superseded or not all_outdated

    def _confirmed(self, record: Record, ref: str) -> Candidate | None:
        text, similarity = self._best_passage(record)
        if self._query is None and self._vectors:
            if similarity is None:
                return None
        elif not record.passages:
            return None
        candidate = _candidate(record, text, record.at, similarity)
        candidate.session, candidate.scope = record.session, record.scope
        candidate.exact = ref in self._exact
        candidate.sources = tuple(record.sources)
        candidate.outdated = record.superseded_facts(self._selection.as_of) > 0
        return candidate

    def _best_passage(self, record: Record) -> tuple[str, float | None]:
        if OWN in self._cosines:
            return "", self._cosines[OWN].to(record.own) if record.own else None
        measure = None if record.model is None else self._cosines.get(record.model)
        cosines = list(map(measure.to, record.piece_vectors())) if measure else []
        if record.passages <= 1 or not self._query:
            return record.text, max(cosines, default=None)
        asked, pieces = set(self._query.terms), record.pieces()
        fits = [len(asked.intersection(words.terms(piece))) / (len(asked) or 1) for piece in pieces]
        best = max(range(len(pieces)), key=lambda n: fits[n] + (cosines[n] if cosines else 0))
        return pieces[best], max(cosines, default=None)


def _candidate(of: Card | Record, text: str, at: int, similarity: float | None) -> Candidate:
    place = of.thread, of.position, at / clock.SECOND
    return Candidate(of.id, text, of.kind, of.role, of.name, *place, similarity, importance=of.importance)
