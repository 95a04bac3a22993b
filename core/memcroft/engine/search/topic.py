"""From a recall's hits to the memories of a topic, with the turns around them that go on about it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import compress

from memcroft import limits
from memcroft.api.ids import turn_id
from memcroft.engine.context import EngineContext
from memcroft.engine.search import calibrator
from memcroft.ranking import topics
from memcroft.storage import vectors
from memcroft.storage.record import Record
from memcroft.storage.vectors import Cosines

# To the user's next turn.
_REACH = 2
_COMPARED = 10


class Topic:
    def __init__(self, context: EngineContext, text: str) -> None:
        self._text, self._model = text, context.settings.model
        (vector,) = context.embed([text[: limits.EMBEDDED_QUERY_CHARS]], "query", self._model)
        self._cosines = Cosines(vector)
        calibration = calibrator.load(context, self._model) or calibrator.calibrate(context, self._model)
        self._calibration = calibration if calibration and calibration.understands else None

    def among(self, records: Sequence[Record]) -> list[Record]:
        found = [topics.Found(one.text, self._closeness(one), _place(one)) for one in records]
        return list(compress(records, topics.about(self._text, found)))

    def is_named_in(self, name: str) -> bool:
        return topics.has_words(self._text, name.replace("_", " "))

    def widened(self, found: Sequence[Record], read: Callable[[Iterable[str]], list[Record]]) -> list[Record]:
        """With the related neighbours and sources, then theirs. `read` gives those that may be chosen."""
        chosen, seen, edge = list(found), {record.id for record in found}, list(found)
        while edge and len(chosen) <= limits.EXACT_MEMORIES:
            near = {other for record in edge for other in _near(record)} - seen
            seen |= near
            samples = self._samples(chosen)
            # An assistant's stock phrases are like its others, whatever they are about.
            others = [record for record in read(sorted(near)) if record.role != "assistant"]
            passed = [record for record in others if topics.is_small_talk(record.text)]
            edge = [
                record
                for record in others
                if record not in passed
                and topics.goes_on(self._closeness(record), self._likeness(record, samples))
            ]
            chosen += edge
            edge += passed
        return chosen

    def _samples(self, chosen: Sequence[Record]) -> list[Cosines]:
        """The best and the latest of the topic's memories, to compare others with."""
        own = [
            vector for record in chosen if record.role != "assistant" for vector in self._vectors(record)[:1]
        ]
        return [Cosines(vectors.expand(vector)) for vector in {*own[:_COMPARED], *own[-_COMPARED:]}]

    def _vectors(self, record: Record) -> list[bytes]:
        return record.piece_vectors() if record.model == self._model else []

    def _closeness(self, record: Record) -> float:
        cosines = map(self._cosines.to, self._vectors(record))
        return max(map(self._calibration.scaled, cosines) if self._calibration else cosines, default=0.0)

    def _likeness(self, record: Record, samples: Sequence[Cosines]) -> float:
        cosines = (sample.to(vector) for sample in samples for vector in self._vectors(record))
        return max(
            map(self._calibration.scaled_between, cosines) if self._calibration else cosines, default=0.0
        )


def _place(record: Record) -> tuple[str, int] | None:
    return (record.thread or "", record.position or 0) if record.role == "user" else None


def _near(record: Record) -> list[str]:
    if record.thread is None or record.position is None:
        return list(record.sources)
    places = range(max(1, record.position - _REACH), record.position + _REACH + 1)
    return [turn_id(record.thread, place) for place in places]
