"""Giving memories their vectors: on the way in if the model answers, and by a job if it does not."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from memcroft.engine.context import EngineContext
from memcroft.engine.settings import Settings
from memcroft.errors import ConfigurationError, UnavailableError, VectorLengthError
from memcroft.providers.base import ModelThrottledError
from memcroft.runtime import deadline
from memcroft.secrets.masking import masked_pieces
from memcroft.storage import memories, vectors
from memcroft.storage.change import Change
from memcroft.storage.commits import apply_in_groups
from memcroft.storage.reads import Head, SpaceStore
from memcroft.storage.record import Record
from memcroft.text import calls, passages

# A request embeds no more than this; a job does the rest.
_INLINE_PASSAGES = 400
_INLINE_SECONDS = 10


def embed(context: EngineContext, records: Sequence[Record]) -> None:
    """Set the records' vectors: all or none, but when the model throttles, those that arrived."""
    texts = [_texts(record, context.settings.masks) for record in records]
    flat = [text for pieces in texts for text in pieces]
    model = context.settings.model

    def keep(found: Mapping[str, Sequence[float]]) -> None:
        for record, pieces in zip(records, texts, strict=True):
            if pieces and all(piece in found for piece in pieces):
                record.meaning = vectors.compact(*(found[piece] for piece in pieces))
                record.model = model

    try:
        keep(dict(zip(flat, context.embed(flat, "document", model) if flat else [], strict=True)))
    except ModelThrottledError as error:
        keep(error.arrived)
        raise


def _texts(record: Record, masks: bool) -> list[str]:
    if record.outcome:
        return [] if record.repeated else [calls.as_words(record.masked_text() if masks else record.text)]
    pieces = record.pieces()
    shown = masked_pieces(record.text, pieces, record.secrets) if masks and pieces else pieces
    return [passages.as_spoken(piece, record.name) for piece in shown]


def embed_if_possible(context: EngineContext, records: Sequence[Record]) -> list[str]:
    """Embed for a write, which goes ahead either way. Returns warnings for the caller."""
    room = _INLINE_PASSAGES
    now = [record for record in records if (room := room - len(record.pieces())) >= 0]
    try:
        with deadline.within(min(_INLINE_SECONDS, deadline.remaining() / 2)):
            embed(context, now)
    except (UnavailableError, ConfigurationError) as error:
        return [f"Stored, but found only by its words until it can be embedded. {error}"]
    return []


def embed_stored(context: EngineContext, store: SpaceStore, records: Sequence[Record]) -> None:
    """Embed records that are in the store. One that the model refuses does not hold up the others."""
    model = context.settings.model
    try:
        _embed_each(context, records)
    finally:
        done = [record for record in records if record.model == model]
        apply_in_groups(
            store, done, _give_vectors, lambda change, record: [change.partition.memory(record.ref)]
        )


def _embed_each(context: EngineContext, records: Sequence[Record]) -> None:
    """All at once, and if that fails one by one, for as long as most succeed."""
    try:
        return embed(context, records)
    except UnavailableError as error:
        if len(records) == 1 or isinstance(error, ModelThrottledError):
            raise
    failures: list[UnavailableError] = []
    for tried, record in enumerate(records, 1):
        try:
            embed(context, [record])
        except ModelThrottledError:
            raise
        except UnavailableError as error:
            failures.append(error)
        if 2 * len(failures) > tried + 2:
            break
    if failures:
        raise failures[0]
    return None


def check_length(settings: Settings, head: Head, vector: Sequence[float] | None, whose: str) -> None:
    if vector is None:
        return
    if head.own_length not in (None, len(vector)):
        raise VectorLengthError(
            f"This space holds {head.own_length}-dimension vectors, but {whose} has {len(vector)}. "
            "Use the embedder that the space began with, or a new space.",
            expected=head.own_length,
            given=len(vector),
        )
    if len(vector) > settings.own_dimensions:
        raise VectorLengthError(
            f"This store takes vectors of up to {settings.own_dimensions} dimensions, but {whose} has "
            f"{len(vector)}. Use a smaller embedder, or a store made with a larger own_dimensions.",
            expected=settings.own_dimensions,
            given=len(vector),
        )


def _give_vectors(change: Change, embedded: Record) -> None:
    record = change.record(embedded.id)
    # What was forgotten or rewritten since must not come back, not even as a vector.
    if record and record.as_embedded() == embedded.as_embedded():
        record.meaning, record.model = embedded.meaning, embedded.model
        memories.save(change, record)
