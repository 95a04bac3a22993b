"""One recall's queries and their vectors: the message itself, and the message in its conversation."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from weakref import WeakKeyDictionary

from memcroft import limits
from memcroft.engine.context import EngineContext
from memcroft.engine.search import calibrator
from memcroft.engine.search.candidates import Search, Vectors
from memcroft.errors import ConfigurationError, UnavailableError
from memcroft.ranking import speakers
from memcroft.ranking.calibration import Calibration, dot
from memcroft.ranking.candidates import Candidate, Query
from memcroft.runtime import deadline

_EMBED_SECONDS = 8
_MOST_HINTS = 100_000

# Hashes of a space and a word that an earlier recall found to be a speaker's name there. A hint saves an
# embedding and improves the search. It is checked against the candidates each time.
_hints: WeakKeyDictionary[EngineContext, set[int]] = WeakKeyDictionary()


class Question:
    def __init__(
        self,
        context: EngineContext,
        space: str,
        queries: Sequence[Query],
        last_exchange: str,
        *,
        drop_names: bool,
        by_words: bool,
    ) -> None:
        self._context, self.model = context, context.settings.model
        self.queries = list(queries)
        self._space, self._hints = space, _hints.setdefault(context, set())
        self._drop_names, self._by_words = drop_names, by_words
        self._earlier = [last_exchange] if last_exchange and not queries[0].in_context else []
        words = (
            re.findall(r"\w+", queries[0].text[: limits.EMBEDDED_QUERY_CHARS].lower()) if drop_names else []
        )
        self._names = {word for word in words if hash((space, word)) in self._hints}
        # By the number of their embedder, a vector for each query, then one for the last exchange.
        self._vectors: dict[int, list[list[float]]] = {}
        self._loaded: Calibration | None = None
        # None unless the current embedder is calibrated, understands text, and made all that is searched.
        self.calibration: Calibration | None = None
        self.warnings: list[str] = []

    def embed(self, model: int) -> None:
        if self._by_words:
            return
        try:
            texts = [self._first_text(), *(query.text for query in self.queries[1:]), *self._earlier]
            self._vectors[model] = self._embedded(texts, model)
        except (UnavailableError, ConfigurationError) as error:
            self.warnings.append(f"The query could not be embedded, so only its words were matched. {error}")

    def load_calibration(self) -> None:
        self._loaded = calibrator.load(self._context, self.model)

    def prepare_for(self, models: set[int]) -> None:
        """Given the embedders of the memories to search, which is nearly always just the current one."""
        for model in models - {self.model}:
            self.embed(model)
        if self.model not in self._vectors or models - {self.model}:
            return
        calibration = self._loaded or calibrator.calibrate(self._context, self.model)
        if calibration and calibration.understands:
            self.calibration, vectors = calibration, self._vectors[self.model]
            self.queries = [
                replace(query, kinds=calibration.kinds_of(vector))
                if calibration.reads(query.text)
                else replace(query, unread=True)
                for query, vector in zip(self.queries, vectors, strict=False)
            ]
            continuity = calibration.scaled_between(dot(vectors[0], vectors[-1]))
            self.queries[0] = replace(self.queries[0], continuity=continuity)

    def learn_names(self, candidates: Sequence[Candidate]) -> bool:
        """Whether the first query must be embedded again, now that the speakers in it are known."""
        if not (self._drop_names and self.calibration):
            return False
        embedded, names = self._first_text(), speakers.names_in(self.queries[0], candidates)
        if len(self._hints) > _MOST_HINTS:
            self._hints.clear()
        self._hints.difference_update([hash((self._space, word)) for word in self._names - names])
        self._hints.update([hash((self._space, word)) for word in names])
        self._names = names
        return self._first_text() != embedded

    def embed_again(self, searches: Sequence[Search]) -> None:
        # If this fails, the first vector still serves.
        with suppress(UnavailableError, ConfigurationError):
            (vector,) = self._embedded([self._first_text()], self.model)
            for search in searches:
                search.compare_with({self.model: vector})

    def vectors(self, number: int, models: Sequence[int]) -> Vectors:
        return {model: found[number] for model, found in self._vectors.items() if model in models}

    def _first_text(self) -> str:
        return speakers.without(self._names, self.queries[0].text[: limits.EMBEDDED_QUERY_CHARS])

    def _embedded(self, texts: Sequence[str], model: int) -> list[list[float]]:
        with deadline.within(min(_EMBED_SECONDS, deadline.remaining() / 2)):
            return self._context.embed(
                [text[: limits.EMBEDDED_QUERY_CHARS] for text in texts], "query", model
            )
