"""Recall's third round: consistent reads, which alone show what has been forgotten or changed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from memcroft import limits
from memcroft.engine.search.candidates import OWN, Found, Vectors, as_candidate
from memcroft.engine.search.lineage import Seen
from memcroft.ranking import excerpts
from memcroft.ranking.candidates import Candidate, Query
from memcroft.runtime import clock
from memcroft.storage import keys
from memcroft.storage.record import Record
from memcroft.storage.vectors import Cosines, is_coarse
from memcroft.table.port import MAX_TOP_K
from memcroft.text.defusing import without_data
from memcroft.text.quotations import without

_COARSE = 0.003
_TOO_MANY = (
    "More memories match the filter than can be ranked exactly, so older ones may be missing. "
    "Narrow the filter, or ask for fewer hits."
)


def confirm_all(
    wanted: Mapping[Found, Sequence[str]], embed_again: Callable[[], Vectors] | None = None
) -> list[Found]:
    """`confirm` for each, with one batch for each space. `embed_again` rescores the first one's query."""
    calls: list[Callable[[], Any]] = []
    for space in dict.fromkeys(found.space for found in wanted):
        own = [found for found in wanted if found.space is space]
        refs = [ref for found in own for ref in _unread(found, map(keys.ref, wanted[found]))]
        calls.append(partial(space.lineage.read, refs, [name for found in own for name in found.speakers]))
    first = next(iter(wanted))
    *_, vectors = first.space.store.overlap([*calls, embed_again] if embed_again else calls)
    again = [found for found in wanted if embed_again and found.search.query is first.search.query]
    return [confirm(_rescored(one, vectors) if one in again else one, ids) for one, ids in wanted.items()]


def confirm(found: Found, ids: Iterable[str] = ()) -> Found:
    """Read these and all that must be read. What is gone, changed or filtered out is dropped."""
    named, space = {keys.ref(id_): id_ for id_ in ids}, found.space
    cosines = {model: Cosines(vector) for model, vector in found.search.vectors.items()}
    candidates, records, superseded = dict(found.candidates), dict(found.records), dict(found.superseded)
    unread, gone = _unread(found, named), set()
    successors: list[str] = []
    for ref, seen in space.lineage.read(unread, found.speakers).items():
        if seen and _shows(found, seen) and (candidate := _confirmed(found, seen, ref, cosines)):
            candidates[candidate.id], records[candidate.id] = candidate, seen.record
            successors += seen.successors
            continue
        gone.add(ref)
        record = seen and seen.record
        if record and space.selection.may_admit(record.tokens) and not space.selection.admits(record.tokens):
            until = (record.superseded_at or 0) / clock.SECOND
            superseded[record.id] = as_candidate(space, record, record.text, 0, None), until
    if not gone <= named.keys():
        named = {keys.ref(id_): id_ for id_ in candidates}
    stale = [candidates.pop(named[ref], None) for ref in gone & named.keys()]
    found = replace(
        found,
        candidates=candidates,
        records=records,
        superseded=superseded,
        read=found.read.union(unread),
        met_stale=found.met_stale or any(stale),
    )
    return confirm(found, successors) if successors else found


def made_sure(found: Found, limit: int, *, distinct: bool = False) -> Found:
    """Where the index's answer may have been cut short, rank the matching memories exactly instead."""
    if found.met_stale and len(found.nearest & found.records.keys()) < limit:
        found = confirm(found, found.candidates)
    space = found.space
    if space.selection.refs is not None:
        return found
    # An approximate index loses matches under a narrow filter, and then there are few to read.
    approximate = (
        space.store.table.remote and found.search.vectors and not (found.cut_off or found.past_window)
    )
    narrow = approximate and space.selection.inline_filters()
    if found.is_crowded_out(limit) or narrow or (distinct and _is_all_copies(found, limit)):
        return with_all_matching(found)
    return found


def with_all_matching(found: Found) -> Found:
    space, selection = found.space, found.space.selection
    listed = selection.rows(space.store, space.head, page=5000, unlisted=False)
    rows = list(islice(listed, limits.EXACT_ROWS + 1))
    known = found.read | {keys.ref(memory_id) for memory_id in found.nearest}
    refs = [ref for ref in selection.worth_reading(rows) if ref not in known]
    refs = [*selection.unlisted(space.head), *refs]
    too_many = len(rows) > limits.EXACT_ROWS or len(refs) > limits.EXACT_MEMORIES
    return confirm(found.wanting(refs[: limits.EXACT_MEMORIES], _TOO_MANY if too_many else ""))


def _unread(found: Found, refs: Iterable[str]) -> list[str]:
    return [ref for ref in dict.fromkeys([*refs, *found.wanted]) if ref not in found.read]


def _rescored(found: Found, vectors: Vectors) -> Found:
    """To be scored by other vectors than it was searched with."""
    candidates = {id_: replace(candidate, similarity=None) for id_, candidate in found.candidates.items()}
    return replace(found, search=replace(found.search, vectors=vectors), candidates=candidates)


def _is_all_copies(found: Found, limit: int) -> bool:
    """Whether repeats, which make one hit, filled the answer. Those of a stock message tell nothing."""
    texts = {found.candidates[id_].text for id_ in found.nearest & found.candidates.keys()}
    stock = found.search.query is not None and found.search.query.text in texts
    return found.cut_off and len(texts) < min(limit, MAX_TOP_K // 10) and not stock


def _shows(found: Found, seen: Seen) -> bool:
    record, selection = seen.record, found.space.selection
    if not selection.matches(record) or found.in_window(record.tokens, record.seq):
        return False
    if found.space.is_in_prompt(record):
        return False
    return not seen.spent


def _confirmed(found: Found, seen: Seen, ref: str, cosines: Mapping[int, Cosines]) -> Candidate | None:
    record, space, query = seen.record, found.space, found.search.query
    passage, text, similarity = _best_passage(record, query, cosines)
    by_vector = query is None and found.search.vectors
    if (by_vector and similarity is None) or not (by_vector or record.passages):
        return None
    if OWN in cosines and is_coarse(record.own) and (indexed := found.candidates.get(record.id)):
        # The index has the caller's exact vector, and the record's copy shows whether it is still the same.
        is_same = abs((indexed.similarity or 0) - (similarity or 0)) < _COARSE
        similarity = indexed.similarity if is_same else similarity
    text = without(text, seen.withdrawn) if seen.withdrawn else text
    candidate = as_candidate(space, record, text, record.at, similarity)
    candidate.scope, candidate.utc_offset = record.scope, record.utc_offset * 60
    if record.meaning and record.model == space.model:
        candidate.vector = record.piece_vectors()[passage]
    candidate.passage = text if record.passages > 1 and query else ""
    candidate.exact = ref in found.exact
    candidate.sources, candidate.quote = tuple(record.sources), record.quote
    candidate.extracted = record.extracted
    candidate.withdrawn, candidate.guessed = seen.withdrawn, seen.guessed
    candidate.outdated = record.superseded_facts(space.selection.as_of) > 0
    candidate.superseded, candidate.successors = space.selection.has_ended(record), seen.successors
    return candidate


def _best_passage(
    record: Record, query: Query | None, measures: Mapping[int, Cosines]
) -> tuple[int, str, float | None]:
    if OWN in measures:
        return 0, "", measures[OWN].to(record.own) if record.own else None
    measure = None if record.model is None else measures.get(record.model)
    cosines = list(map(measure.to, record.piece_vectors())) if measure else []
    if record.passages <= 1 or not query:
        return 0, record.text, max(cosines, default=None)
    pieces = list(map(without_data, record.pieces()))
    best = excerpts.best_passage(query, pieces, cosines)
    return best, pieces[best], max(cosines, default=None)
