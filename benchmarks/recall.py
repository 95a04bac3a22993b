"""Evidence recall through the public client, beside plain vector search and BM25 from the same run.

python -m benchmarks.recall LOCOMO.json [--embedder e5] [--sets locomo chats] [--plot docs/recall.png]
"""

import argparse
import math
import os
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from pathlib import Path
from statistics import fmean
from unittest import mock

import numpy as np

from benchmarks import recall_data
from benchmarks.recall_data import Conversation
from benchmarks.recall_simulation import Embed, cached_embedder
from memcroft import Memcroft
from memcroft.text.words import terms

SETS = ("locomo", "merged", "chats", "identifiers")
SYSTEMS = ("Memcroft", "vector search", "BM25")
DEPTHS = (1, 3, 5, 10, 20)
TITLES = {"locomo": "LoCoMo", "merged": "LoCoMo, merged into one space", "chats": "User and assistant chats"}


@dataclass
class Results:
    # By category, system and k: each question's share of its evidence.
    shares: dict[tuple[str, str, int], list[float]] = field(default_factory=lambda: defaultdict(list))
    real_refused: list[bool] = field(default_factory=list)
    off_topic_refused: list[bool] = field(default_factory=list)

    def recall(self, system: str, k: int, category: str = "all") -> float:
        return 100 * fmean(self.shares[category, system, k])


class Bm25:
    """Over the whole conversation, with Memcroft's own terms; k1 = 1.2 and b = 0.3."""

    def __init__(self, texts: list[str]) -> None:
        counts = [Counter(terms(text)) for text in texts]
        lengths = np.array([count.total() for count in counts])
        self._damping = 1.2 * (0.7 + 0.3 * lengths / lengths.mean())
        self._postings = defaultdict(dict)
        for row, count in enumerate(counts):
            for term, times in count.items():
                self._postings[term][row] = times

    def scores(self, query: str) -> np.ndarray:
        scores = np.zeros(len(self._damping))
        for term in set(terms(query)):
            rows = self._postings[term]
            rarity = math.log(1 + (len(scores) - len(rows) + 0.5) / (len(rows) + 0.5))
            for row, times in rows.items():
                scores[row] += rarity * times * 2.2 / (times + self._damping[row])
        return scores


def store(space, conversation: Conversation) -> dict[str, str]:
    """Returns the data set's id for each memory's id."""
    ids = {}
    for session, group in groupby(conversation.entries, lambda entry: entry.role and entry.session):
        entries = list(group)
        if session:
            said = [{"role": e.role, "name": e.name, "content": e.text, "at": e.at} for e in entries]
            made = [receipt.turn for receipt in space.persist(said, session=session).receipts]
        else:
            made = [space.remember(entry.text, at=entry.at).id for entry in entries]
        ids.update(zip(made, (entry.id for entry in entries), strict=True))
    return ids


def measure(space, conversation: Conversation, embed: Embed, results: Results) -> None:
    ids = store(space, conversation)
    texts = [entry.indexed for entry in conversation.entries]
    vectors, bm25 = embed(texts, "document"), Bm25(texts)
    for question in conversation.questions:
        at_ten, at_twenty = (
            [ids[h.memory.id] for h in space.recall(question.text, limit=n).hits] for n in (10, 20)
        )
        results.real_refused.append(not at_ten)
        plain = (vectors @ embed([question.text], "query")[0], bm25.scores(question.text))
        by_vector, by_words = (
            [conversation.entries[i].id for i in np.argsort(-s, kind="stable")[:20]] for s in plain
        )
        for k in DEPTHS:
            for system, found in zip(
                SYSTEMS, (at_ten if k <= 10 else at_twenty, by_vector, by_words), strict=True
            ):
                share = len(question.evidence.intersection(found[:k])) / len(question.evidence)
                for category in ("all", question.category):
                    results.shares[category, system, k].append(share)
    results.off_topic_refused += [not space.recall(text).hits for text in recall_data.off_topic()]


def report(name: str, results: Results) -> None:
    print(f"\n{name}: evidence recall at k = {' / '.join(map(str, DEPTHS))}")
    print(f"{'':22}" + "".join(f"{system:>34}" for system in SYSTEMS))
    for category in sorted({key[0] for key in results.shares}):
        cells = (" ".join(f"{results.recall(s, k, category):5.1f}" for k in DEPTHS) for s in SYSTEMS)
        count = len(results.shares[category, SYSTEMS[0], 1])
        print(f"{category:17}{count:5}" + "".join(f"{cell:>34}" for cell in cells))
    for kind, refused in (("real", results.real_refused), ("off-topic", results.off_topic_refused)):
        print(
            f'"Nothing known" for {sum(refused)} of {len(refused)} {kind} questions ({fmean(refused):.1%})',
            flush=True,
        )


def plot(measured: dict[str, Results], embedder: str, path: Path) -> None:
    from matplotlib.figure import Figure

    shown = [name for name in TITLES if name in measured]
    figure = Figure(figsize=(3.7 * len(shown), 3.6), layout="constrained")
    panels = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
    for panel, name in zip(panels, shown, strict=True):
        for system, colour, marker in zip(SYSTEMS, ("#0072b2", "#d55e00", "#777777"), "os^", strict=True):
            recalls = [measured[name].recall(system, k) for k in DEPTHS]
            panel.plot(DEPTHS, recalls, color=colour, marker=marker, markersize=4, label=system)
        panel.set(xlabel="Memories returned (k)", xticks=DEPTHS, ylim=(0, 102))
        panel.set_title(f"{TITLES[name]}\n{len(measured[name].real_refused)} questions", fontsize=10)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="y", alpha=0.25)
    panels[0].set_ylabel(f"Evidence recall (%), {embedder}, no LLM")
    panels[-1].legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=130)


@contextmanager
def clock_set_to(moment: datetime) -> Iterator[None]:
    """Questions such as "last week" have their answer only on the day that they were written for."""
    real, shift = time.time_ns, int((moment.timestamp() - time.time()) * 1e9)
    with mock.patch.multiple(time, time_ns=lambda: real() + shift, time=lambda: (real() + shift) / 1e9):
        yield


@contextmanager
def embedder(name: str, queries: set[str]) -> Iterator[Embed]:
    """Sets the client's embedder, and yields the same model for the plain vector search."""
    if name == "minilm":
        with mock.patch.dict(os.environ, MEMCROFT_EMBEDDER="local"):
            yield cached_embedder("local")
        return
    from benchmarks.recall_e5 import E5, served

    model = E5(Path(".bench_cache/e5.npz"))
    prefixes = {"document": "passage", "query": "query"}
    with (
        served(model, queries) as url,
        mock.patch.dict(os.environ, MEMCROFT_EMBEDDER="openai:e5-small-v2", MEMCROFT_OPENAI_BASE_URL=url),
    ):
        yield lambda texts, purpose: model.embed([f"{prefixes[purpose]}: {text}" for text in texts])
    model.save()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path, help="LoCoMo's JSON file, or part of it")
    parser.add_argument("--embedder", choices=("minilm", "e5"), default="minilm")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--chats", type=Path, default=recall_data.DATA / "assistant-chats.txt")
    parser.add_argument("--plot", type=Path, help="where to save a plot of recall against k")
    arguments = parser.parse_args()

    locomo = recall_data.locomo(arguments.locomo)
    sets = {
        "locomo": locomo,
        "merged": [recall_data.merged(locomo)],
        "chats": recall_data.assistant_chats(arguments.chats),
        "identifiers": [recall_data.look_alikes()],
    }
    queries = {q.text for each in sets.values() for c in each for q in c.questions} | {
        *recall_data.off_topic()
    }
    measured = {name: Results() for name in arguments.sets}
    with embedder(arguments.embedder, queries) as embed, tempfile.TemporaryDirectory() as folder:
        for name, results in measured.items():
            for number, conversation in enumerate(sets[name]):
                with (
                    clock_set_to(conversation.asked_on) if conversation.asked_on else nullcontext(),
                    Memcroft(f"sqlite:///{folder}/{name}-{number}.db") as client,
                ):
                    measure(client.space(conversation.name), conversation, embed, results)
            report(name, results)
    if arguments.plot:
        plot(measured, {"minilm": "MiniLM", "e5": "e5-small-v2"}[arguments.embedder], arguments.plot)


if __name__ == "__main__":
    main()
