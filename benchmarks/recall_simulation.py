"""The engine's read path over arrays, so that an idea or an index can be tried in seconds."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.recall_data import CHATS_ASKED_ON, Conversation
from memcroft.providers import embedder_for
from memcroft.ranking.candidates import Candidate, Query, Ranked
from memcroft.ranking.duplicates import distinct
from memcroft.ranking.score import rank, shortlist
from memcroft.text.words import word_query, word_vector

Search = Callable[[np.ndarray, int], np.ndarray]
Embed = Callable[[list[str], str], np.ndarray]


def cached_embedder(spec: str) -> Embed:
    model, known = embedder_for(spec), {}

    def embed(texts: list[str], purpose: str) -> np.ndarray:
        new = [text for text in dict.fromkeys(texts) if (purpose, text) not in known]
        for text, vector in zip(new, model.embed(new, purpose).vectors, strict=True):
            known[purpose, text] = np.array(vector, "f4")
        return np.array([known[purpose, text] for text in texts])

    return embed


def exact(vectors: np.ndarray) -> Search:
    return lambda query, count: np.argsort(-(vectors @ query), kind="stable")[:count]


def hnsw(vectors: np.ndarray) -> Search:
    import faiss

    faiss.omp_set_num_threads(1)
    index = faiss.IndexHNSWFlat(vectors.shape[1], 16, faiss.METRIC_INNER_PRODUCT)
    index.hnsw.efConstruction = index.hnsw.efSearch = 100
    index.add(vectors)
    return lambda query, count: np.array([row for row in index.search(query[None], count)[1][0] if row >= 0])


class Simulation:
    def __init__(
        self,
        conversation: Conversation,
        embed: Embed,
        index: Callable[[np.ndarray], Search] = exact,
        word_depth: int = 50,
    ) -> None:
        self.conversation = conversation
        self.cpu: list[float] = []
        self._embed = embed
        self._word_depth = word_depth
        self._now = (conversation.asked_on or CHATS_ASKED_ON).timestamp()
        texts = [entry.indexed for entry in conversation.entries]
        self._vectors = embed(texts, "document")
        self._by_meaning = index(self._vectors)
        self._by_words = index(np.array([word_vector(text) or [0.0] * 256 for text in texts], "f4"))
        self._all = [
            Candidate(e.id, e.text, "turn", e.role, e.name, e.session, row, e.at.timestamp(), None)
            if e.role
            else Candidate(e.id, e.text, "note", None, None, None, None, e.at.timestamp(), None)
            for row, e in enumerate(conversation.entries)
        ]
        self._rows = {candidate.id: row for row, candidate in enumerate(self._all)}
        self._places = {(c.space, c.thread, c.position): row for row, c in enumerate(self._all)}

    def ranked(self, text: str, limit: int = 10) -> tuple[Query, list[Ranked]]:
        """What was read consistently, best first."""
        vector = self._embed([text], "query")[0]
        cosines = (self._vectors @ vector).tolist()
        hashed = word_query(text) if self._word_depth else None
        by_words = self._by_words(np.array(hashed, "f4"), self._word_depth) if hashed else []
        pool = {row: self._all[row] for row in by_words}
        pool |= {
            row: replace(self._all[row], similarity=cosines[row]) for row in self._by_meaning(vector, 100)
        }

        began = time.thread_time()
        query = Query.parse(text, self._now)
        chosen, around = shortlist(query, list(pool.values()), limit)
        spent = time.thread_time() - began
        read = {self._rows[c.id] for c in chosen} | {self._places[p] for p in around if p in self._places}
        pool |= {row: replace(self._all[row], similarity=cosines[row]) for row in read}
        began = time.thread_time()
        ranked = [hit for hit in rank(query, list(pool.values())) if self._rows[hit.candidate.id] in read]
        distinct(ranked, limit)
        self.cpu.append(spent + time.thread_time() - began)
        return query, ranked
