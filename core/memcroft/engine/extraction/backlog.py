"""The turns that no extractor has read, because they were stored before the store had one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

from memcroft import limits
from memcroft.api.requests import ExtractRequest
from memcroft.engine.context import EngineContext
from memcroft.engine.extraction import extract, prompt
from memcroft.engine.extraction.asking import may_state_a_fact
from memcroft.engine.extraction.grounding import Grounded, Rejected
from memcroft.engine.facts import extraction_queue
from memcroft.errors import ConfigurationError
from memcroft.model import Extraction
from memcroft.runtime import clock
from memcroft.storage import facets, keys, memories
from memcroft.storage.change import Change
from memcroft.storage.commits import apply_in_groups
from memcroft.storage.reads import Head, SpaceStore, walk
from memcroft.storage.record import Record

# For each call: the known facts, and what a provider adds for the reply's schema.
_CALL_TOKENS = 700
_CHARS_PER_TOKEN = 4


def queue(context: EngineContext, store: SpaceStore, request: ExtractRequest) -> Extraction:
    """Queue the unread turns of one page, or only count them."""
    system = _system_prompt(context)
    after = keys.from_cursor(request.cursor, keys.POSITION) if request.cursor else None
    head = store.head()
    positions = list(islice(_positions(store, head, after), request.limit))
    turns = _unread(store, head, positions)
    if not request.estimate:
        apply_in_groups(store, turns, _queue, lambda change, turn: [change.partition.memory(turn.ref)])
    batches = list(_batches(turns))
    characters = sum(len(system + prompt.user_prompt(batch, [])) for batch in batches)
    return Extraction(
        turns=len(turns),
        tokens=characters // _CHARS_PER_TOKEN + _CALL_TOKENS * len(batches),
        cursor=keys.to_cursor(positions[-1]) if len(positions) == request.limit else None,
    )


def preview(context: EngineContext, store: SpaceStore, most: int) -> Iterator[Grounded | Rejected]:
    """What the model proposes for the first unread turns. Nothing is written."""
    _system_prompt(context)
    head = store.head()
    positions = _positions(store, head, None)
    turns: list[Record] = []
    while len(turns) < most and (page := list(islice(positions, limits.BATCH))):
        turns += _unread(store, head, page)
    for batch in _batches(turns[:most]):
        refs = [turn.ref for turn in batch]
        while refs:
            taken, shown = extract.batch(store, head, refs)
            known = extract.related(context, store, head, shown)
            verdicts, _ = extract.proposed(context, store, shown, known)
            yield from verdicts
            refs = refs[len(taken) :]


def _system_prompt(context: EngineContext) -> str:
    settings = context.reload()
    if not settings.extractor:
        raise ConfigurationError.of_call(
            "This store has no extractor. Set one with `memcroft init --extractor MODEL`, "
            "or deploy its stack with `-c extractor=bedrock`."
        )
    return prompt.system_prompt(settings.instructions, settings.profile_fields.values())


def _positions(store: SpaceStore, head: Head, after: str | None) -> Iterator[str]:
    prefix = head.partition.row(facets.kind("turn"))
    return (row["sk"].removeprefix(prefix.sk) for row in walk(store.table, prefix, after=after))


def _unread(store: SpaceStore, head: Head, positions: Sequence[str]) -> list[Record]:
    turns = filter(_is_unread, store.records(head, map(keys.ref_in_position, positions)).values())
    return sorted(turns, key=lambda turn: (turn.thread, turn.position))


def _is_unread(turn: Record) -> bool:
    return not (turn.queued or turn.skip_extraction or turn.expired(clock.now()))


def _batches(turns: Sequence[Record]) -> Iterator[list[Record]]:
    for _, session in groupby(turns, key=lambda turn: turn.thread):
        while batch := list(islice(session, extraction_queue.BATCH_TURNS)):
            if any(map(may_state_a_fact, batch)):
                yield batch


def _queue(change: Change, seen: Record) -> None:
    turn = change.record(seen.id)
    if turn and _is_unread(turn):
        extraction_queue.add(change, turn)
        memories.save(change, turn)
