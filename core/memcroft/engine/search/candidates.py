"""Recall's second round: gathering candidates from the indexes, which lag."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from typing import Any

from memcroft import limits
from memcroft.engine.search import dated
from memcroft.engine.search.selection import Selection
from memcroft.engine.search.spaces import Opened
from memcroft.engine.search.window import Window
from memcroft.ranking.candidates import Candidate, Query
from memcroft.runtime import clock
from memcroft.storage import facets, keys, memories
from memcroft.storage.layout import Card
from memcroft.storage.record import Record
from memcroft.table import schema
from memcroft.table.port import MAX_TOP_K, Conditions, Match
from memcroft.table.schema import VectorIndex
from memcroft.text import passages, words

_BY_WORDS = 50
# With more than this share of an index's full answer, the window may have pushed out a better hit.
_FILLED = 0.7
_IDENTIFIERS = 2
_BY_IDENTIFIER = 20
_LONG_WINDOW = (
    "The window is too long to look past it fully, so something said before it may be missing. "
    "Archive its older messages."
)
_JUST_WRITTEN = (
    f"More than {limits.EXACT_MEMORIES:,} memories were written just now, and the index may not show them "
    "all yet. Ask again in a few seconds."
)

# The key of the caller's own vector among a query's vectors. The others are numbers of embedders.
OWN = -1
Vectors = Mapping[int, Sequence[float]]
_Answer = tuple[VectorIndex, list[Match]]


@dataclass(frozen=True, eq=False)
class Search:
    """One query in one space."""

    space: Opened
    query: Query | None
    vectors: Vectors


@dataclass(frozen=True, eq=False)
class Found:
    """What a search has found. `candidates` may be stale: only those in `records` have been confirmed."""

    search: Search
    window: Window | None = None
    candidates: Mapping[str, Candidate] = field(default_factory=dict)
    records: Mapping[str, Record] = field(default_factory=dict)
    # By id, the notes and facts that were passed over as superseded, each with when it was.
    superseded: Mapping[str, tuple[Candidate, float]] = field(default_factory=dict)
    # Refs that must be read whatever the indexes say, those that hold an identifier, and those read so far.
    wanted: Sequence[str] = ()
    exact: frozenset[str] = frozenset()
    read: frozenset[str] = frozenset()
    # The names on the turns that the indexes gave, with None for a turn that has none.
    speakers: frozenset[str | None] = frozenset()
    # Ids that a search by meaning gave, and whether it stopped at its TopK.
    nearest: frozenset[str] = frozenset()
    cut_off: bool = False
    met_stale: bool = False
    met_window: bool = False
    filled_by_window: bool = False
    past_window: bool = False
    # Why the answer is incomplete.
    warnings: Sequence[str] = ()

    @property
    def space(self) -> Opened:
        return self.search.space

    def in_window(self, tokens: bytes, seq: int | None) -> bool:
        return self.window is not None and self.window.holds(tokens, seq)

    def is_crowded_out(self, limit: int) -> bool:
        few = self.cut_off and len(self.nearest & self.candidates.keys()) < limit
        return few or self.filled_by_window

    def wanting(self, refs: Iterable[str], warning: str = "") -> Found:
        warnings = [*self.warnings, warning] if warning else self.warnings
        return replace(self, wanted=[*self.wanted, *refs], warnings=warnings)


def gather(searches: Sequence[Search], lag_seconds: float, limit: int) -> list[Found]:
    """Ask the indexes for every search, and the journal of every space, in one round of requests."""
    if not (spaces := list(dict.fromkeys(search.space for search in searches))):
        return []
    since = clock.now() - int(lag_seconds * clock.SECOND)
    calls: dict[object, list[Callable[[], Any]]] = {}
    for search in (one for one in searches if one.space.selection.refs is None):
        identifiers = search.query.identifiers[:_IDENTIFIERS] if search.query else ()
        calls["index", search] = _searches(search, search.space.selection.inline_filters())
        calls["exact", search] = [partial(_holding, search.space, word) for word in identifiers]
        if search.query and search.query.periods:
            narrowed = dated.searched(search.space, search.query)
            most = 1 if search.query.in_context else None
            calls["period", search] = [call for one in narrowed for call in _searches(search, one)[:most]]
            calls["rows", search] = dated.listings(search.space, search.query)
    for space in spaces:
        lags = space.selection.refs is None and space.store.table.remote and space.head.indexed >= since
        calls["window", space] = [space.find_window] if space.find_window else []
        calls["journal", space] = [partial(_just_written, space, since)] if lags else []
        calls["beside", space] = space.queries_beside()
    answers, gathered = _together(spaces[0], calls), []
    for space in spaces:
        space.expect_beside()
    for search in searches:
        exact = frozenset(chain(*answers.get(("exact", search), ())))
        window = next(iter(answers["window", search.space]), None)
        found = Found(
            search, window, wanted=[*sorted(exact), *(search.space.selection.refs or ())], exact=exact
        )
        if listed := answers.get(("rows", search)):
            found = found.wanting(
                [*dated.sample(listed), *search.space.selection.unlisted(search.space.head)]
            )
        elif search.space.store.table.remote:
            # Under a narrow filter they would be read anyway, in a round of their own.
            found = found.wanting(search.space.selection.unlisted(search.space.head))
        for written in answers["journal", search.space]:
            found = found.wanting(*written)
        found = _admitting(found, answers.get(("index", search), []))
        # A period's answer only adds candidates. It says nothing of how far the plain one reached.
        more = _admitting(found, answers.get(("period", search), []))
        gathered.append(
            replace(found, candidates=more.candidates, wanted=more.wanted, speakers=more.speakers)
        )
    return _past_window(gathered, limit)


def _past_window(gathered: Sequence[Found], limit: int) -> list[Found]:
    """Ask again, without the caller's window, where its turns took up the index's answer."""
    crowded = [found for found in gathered if found.met_window and found.is_crowded_out(limit)]
    windows = {found.space: found.window for found in crowded}
    around = {space: window.around(space.selection) for space, window in windows.items() if window}
    calls: dict[object, list[Callable[[], Any]]] = {
        found: [call for filters in around[found.space][0] for call in _searches(found.search, filters)]
        for found in crowded
    }
    answers, widened = _together(gathered[0].space, calls), []
    for found in gathered:
        if found in answers:
            afresh = replace(found, cut_off=False, filled_by_window=False, past_window=True)
            found = _admitting(afresh, answers[found])
        if found.space in around:
            refs = around[found.space][1]
            found = found.wanting(refs or (), _LONG_WINDOW if refs is None else "")
        widened.append(found)
    return widened


def newest(space: Opened, kinds: Mapping[str, tuple[Selection, int]]) -> Found:
    """In place of any search, the newest memories of each kind's selection, up to its number."""
    lists: list[Callable[[], Any]] = [partial(_newest, space, kind, *kinds[kind]) for kind in kinds]
    answers = _together(space, {"lists": lists, "window": [space.find_window] if space.find_window else []})
    window = next(iter(answers["window"]), None)
    found = Found(Search(space, None, {}), window, wanted=list(space.selection.refs or ()))
    for listed in answers["lists"]:
        found = found.wanting(*listed)
    return found


def candidates_of(found: Iterable[Found]) -> list[Candidate]:
    return [candidate for one in found for candidate in one.candidates.values()]


def records_of(found: Iterable[Found]) -> dict[tuple[str, str], Record]:
    """By the keys of their candidates."""
    return {one.candidates[id_].key: record for one in found for id_, record in one.records.items()}


def as_candidate(space: Opened, of: Card | Record, text: str, at: int, similarity: float | None) -> Candidate:
    said = of.id, text, of.kind, of.role, of.name, of.thread, of.position, at / clock.SECOND
    return Candidate(*said, similarity, importance=of.importance, space=space.store.name or "")


def _together(space: Opened, calls: Mapping[object, list[Callable[[], Any]]]) -> dict[object, list[Any]]:
    answers = iter(space.store.overlap(list(chain(*calls.values()))))
    return {key: list(islice(answers, len(own))) for key, own in calls.items()}


def _searches(search: Search, filters: Conditions) -> list[Callable[[], _Answer]]:
    """Those by meaning come first, so that a word match never stands in for the same memory's cosine."""
    store, head = search.space.store, search.space.head

    def ask(index: VectorIndex, vector: Sequence[float], conditions: Conditions, top_k: int) -> _Answer:
        return index, store.table.search(index, head.partition.pk, vector, conditions, top_k)

    calls: list[Callable[[], _Answer]] = []
    for model, vector in search.vectors.items():
        only = {} if model == OWN or head.models == [model] else {"model": model}
        index = schema.OWN if model == OWN else schema.MEANING
        calls.append(partial(ask, index, vector, {**filters, **only}, MAX_TOP_K))
    if search.query and (by_words := words.word_query(search.query.text)):
        calls.append(partial(ask, schema.WORDS, by_words, filters, _BY_WORDS))
    return calls


def _admitting(found: Found, answers: Sequence[_Answer]) -> Found:
    space, candidates, names = found.space, dict(found.candidates), set(found.speakers)
    nearest, doubtful = set(found.nearest), set()
    cut_off, met_window, filled = found.cut_off, found.met_window, found.filled_by_window
    for index, matches in answers:
        by_meaning, in_window = index is not schema.WORDS, 0
        is_full = len(matches) == (MAX_TOP_K if by_meaning else _BY_WORDS)
        for item, cosine in matches:
            tokens, card = item["tokens"], Card.read(item)
            if card.kind == "turn":
                names.add(card.name)
            if card.id in candidates or space.is_in_prompt(card):
                continue
            if not space.selection.admits(tokens):
                # Only a superseded memory's record can tell whether the viewer may know that it is.
                if space.selection.may_admit(tokens):
                    doubtful.add(keys.ref(card.id))
            elif found.in_window(tokens, card.seq):
                in_window += 1
            else:
                at = facets.TIMES.unpack_from(tokens)[0]
                candidates[card.id] = as_candidate(space, card, card.text, at, cosine if by_meaning else None)
                if by_meaning:
                    nearest.add(card.id)
        cut_off |= by_meaning and is_full
        met_window |= in_window > 0
        if is_full and in_window > _FILLED * len(matches):
            # The word index fills up its answer with texts that share no word.
            filled |= by_meaning or _shares_a_word(found.search.query, card)
    return replace(
        found,
        candidates=candidates,
        wanted=[*sorted(doubtful), *found.wanted],
        speakers=frozenset(names),
        nearest=frozenset(nearest),
        cut_off=cut_off,
        met_window=met_window,
        filled_by_window=filled,
    )


def _shares_a_word(query: Query | None, card: Card) -> bool:
    return query is not None and bool(query.reader.read(passages.as_spoken(card.text, card.name)).matches)


def _holding(space: Opened, identifier: str) -> list[str]:
    selection = space.selection
    rows = selection.listed(space.store, space.head, facets.identifier(identifier), None, False, 200)
    possible = [row for row in islice(rows, 200) if selection.may_admit(row.tokens)]
    possible.sort(key=lambda row: not selection.admits(row.tokens))
    return [row.ref for row in possible[:_BY_IDENTIFIER]]


def _just_written(space: Opened, since: int) -> tuple[list[str], str]:
    refs: dict[str, None] = {}
    for entry in memories.journal_since(space.store, space.head, since):
        refs.update(dict.fromkeys(memories.journal_refs(entry)))
        if len(refs) > limits.EXACT_MEMORIES:
            return list(islice(refs, limits.EXACT_MEMORIES)), _JUST_WRITTEN
    return list(refs), ""


def _newest(space: Opened, kind: str, selection: Selection, most: int) -> tuple[list[str], str]:
    refs: list[str] = []
    superseded, warning = [], ""
    for scanned, row in enumerate(selection.rows(space.store, space.head, page=most)):
        if scanned == limits.EXACT_ROWS:
            warning = (
                f"Only the newest {limits.EXACT_ROWS:,} {kind}s were looked at. "
                "Narrow the filter by scope, session, category or time."
            )
            break
        if selection.admits(row.tokens):
            refs.append(row.ref)
        elif selection.hides_some and selection.may_admit(row.tokens):
            superseded.append(row.ref)
        if len(refs) == most:
            break
    return [*refs, *superseded[:most]], warning
