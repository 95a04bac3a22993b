"""Recall through the code of `memcroft eval`, beside plain vector search and BM25 from the same run.

python -m benchmarks.recall [--locomo FILE] [--prefeval FILE] [--sets lived-in chats] [--keep FOLDER]

It runs in one process, on a SQLite file, whose search is exact. Vector search and BM25 score the same
`name: text` strings, and are given the query alone.

- LoCoMo: categories 1 to 4, with one memory a turn and both speakers as named users.
- PrefEval: a list of users, each a list of objects with `preference` and `question`. Each user's are stored
  among 110 messages of the assistant chats.
- Assistant chats: a terse user, a wordy assistant and some notes, in spaces of 7 to 65 memories. The same
  40 off-topic questions are put to each.
- Lived-in: four English years of 400 messages or more, which share their everyday filler, and a short
  German one.
- Chinese: one space of 72 messages.
"""

import argparse
import math
import os
import shelve
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks import recall_cases, recall_data
from benchmarks.recall_data import CHATS_ASKED_ON, DATA
from memcroft import Memcroft
from memcroft.providers.base import Embedded
from memcroft.providers.local import LocalEmbedder
from memcroft.text.passages import as_spoken
from memcroft.text.words import terms
from memcroft_cli.evaluation import measure
from memcroft_cli.evaluation.cases import Case
from memcroft_cli.evaluation.measure import RECALL, VECTOR_SEARCH, Outcome, evidence_recall, wrongly_shown

SYSTEMS = (RECALL, VECTOR_SEARCH, "BM25")
PLOTTED = {"locomo": "LoCoMo", "prefeval": "PrefEval, among filler", "chats": "User and assistant chats"}
PLOT_DEPTHS = (1, 3, 5, 10, 20)
PEOPLE = recall_cases.LIVED_IN / "people.txt"
# Each set's cases, and the number of hits at which it is reported.
SETS = {
    "lived-in": (lambda _: recall_cases.people(PEOPLE, "tuning"), 5),
    "lived-in-held-out": (lambda _: recall_cases.people(PEOPLE, "held-out"), 5),
    "chats": (lambda _: map(recall_cases.of, recall_data.assistant_chats()), 3),
    "chats-held-out": (
        lambda _: map(recall_cases.of, recall_data.assistant_chats(DATA / "assistant-chats-held-out.txt")),
        3,
    ),
    "chinese": (lambda _: recall_cases.people(DATA / "chinese.txt", "tuning"), 5),
    "identifiers": (lambda _: [recall_cases.of(recall_data.look_alikes())], 1),
    "locomo": (lambda given: map(recall_cases.of, recall_data.locomo(given.locomo)), 10),
    "locomo-merged": (
        lambda given: [recall_cases.of(recall_data.merged(recall_data.locomo(given.locomo)))],
        10,
    ),
    "prefeval": (lambda given: recall_cases.preferences(given.prefeval), 3),
}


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


def documents(case: Case) -> list[tuple[str, str]]:
    """Each memory's text, and that text as it is indexed."""
    said = [(m.spoken_text(), m.name) for messages in case.sessions.values() for m in messages]
    return [(text, as_spoken(text, name)) for text, name in said + [(n.text, None) for n in case.notes]]


def run(client: Memcroft, cases: list[Case], limit: int) -> dict[str, list[Outcome]]:
    outcomes = defaultdict(list)
    for case in cases:
        space, (texts, indexed) = client.space(case.name), zip(*documents(case), strict=True)
        if space.count() != len(texts):
            space.erase()
            measure.store(space, case)
        found, bm25, judge = measure.ask(client, space, case, limit), Bm25(indexed), measure.Judge(case)
        best = (np.argsort(-bm25.scores(query.query), kind="stable")[:limit] for query in case.queries)
        found["BM25"] = [[[texts[row]] for row in rows] for rows in best]
        for system, hits in found.items():
            outcomes[system] += map(judge.outcome, case.queries, hits)
    return outcomes


def report(name: str, limit: int, outcomes: dict[str, list[Outcome]], misses: bool) -> None:
    print(
        f"\n{f'{name}, k = {limit}':34}" + "".join(f"{s:>15}" for s in (*SYSTEMS, "wrongly shown", "no hits"))
    )
    kinds = sorted({outcome.query.kind for outcome in outcomes[RECALL]})
    for kind in (*kinds, "all answerable"):
        rows = [
            [o for o in outcomes[system] if o.query.kind == kind or (kind not in kinds and o.query.must)]
            for system in SYSTEMS
        ]
        figures = [*map(evidence_recall, rows), wrongly_shown(rows[0])]
        cells = "".join(f"{'' if figure is None else f'{figure:.1f}':>15}" for figure in figures)
        print(f"  {kind:26}{len(rows[0]):6}{cells}{sum(not o.shown for o in rows[0]):15}", flush=True)
    for outcome in outcomes[RECALL] if misses else ():
        if not outcome.passed:
            print(f"    {outcome.query.query!r} lacks {outcome.missing}, shows {outcome.unwanted[:1]}")


def plot(curves: dict[str, list[dict[str, list[Outcome]]]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3.7 * len(curves), 3.6), layout="constrained")
    panels = figure.subplots(1, len(curves), sharey=True, squeeze=False)[0]
    for panel, (name, runs) in zip(panels, curves.items(), strict=True):
        for system, colour, marker in zip(SYSTEMS, ("#0072b2", "#d55e00", "#777777"), "os^", strict=True):
            recalls = [evidence_recall(outcomes[system]) for outcomes in runs]
            panel.plot(PLOT_DEPTHS, recalls, color=colour, marker=marker, markersize=4, label=system)
        panel.set(xlabel="Memories returned (k)", xticks=PLOT_DEPTHS, ylim=(0, 102))
        count = sum(bool(outcome.query.must) for outcome in runs[0][RECALL])
        panel.set_title(f"{PLOTTED[name]}\n{count} questions", fontsize=10)
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(axis="y", alpha=0.25)
    panels[0].set_ylabel("Evidence recall (%), no LLM")
    panels[-1].legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=130)


@contextmanager
def clock_set_to(moment: datetime) -> Iterator[None]:
    """Questions such as "last week" have their answer only on the day that they were written for."""
    real, shift = time.time_ns, int((moment.timestamp() - time.time()) * 1e9)
    with mock.patch.multiple(time, time_ns=lambda: real() + shift, time=lambda: (real() + shift) / 1e9):
        yield


@contextmanager
def minilm(folder: Path, _: list[Case]) -> Iterator[None]:
    """The default embedder, with its vectors kept on disk from run to run."""
    real = LocalEmbedder.embed

    def embed(self, texts, purpose):
        new = [text for text in dict.fromkeys(texts) if text not in known]
        known.update(zip(new, real(self, new, purpose).vectors, strict=True))
        return Embedded([known[text] for text in texts], 0)

    with (
        shelve.open(str(folder / "minilm")) as known,
        mock.patch.object(LocalEmbedder, "embed", embed),
        mock.patch.dict(os.environ, MEMCROFT_EMBEDDER="local"),
    ):
        yield


@contextmanager
def e5(folder: Path, cases: list[Case]) -> Iterator[None]:
    from benchmarks.recall_e5 import E5, served

    model = E5(folder / "e5.npz")
    with (
        served(model, {query.query for case in cases for query in case.queries}) as url,
        mock.patch.dict(os.environ, MEMCROFT_EMBEDDER="openai:e5-small-v2", MEMCROFT_OPENAI_BASE_URL=url),
    ):
        yield
    model.save()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, help="LoCoMo's JSON file, or part of it")
    parser.add_argument("--prefeval", type=Path, help="a JSON list of users, each a list of PrefEval's pairs")
    parser.add_argument("--sets", nargs="+", choices=SETS, help="by default, all that have their data")
    parser.add_argument("--embedder", choices=("minilm", "e5"), default="minilm")
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps stores and embeddings for the next run"
    )
    parser.add_argument("--misses", action="store_true")
    parser.add_argument("--plot", type=Path, help="where to save a plot of recall against k")
    given = parser.parse_args()
    has_data = [name for name in SETS if getattr(given, name.partition("-")[0], True)]
    if lacking := set(given.sets or ()) - set(has_data):
        parser.error(f"{min(lacking)} needs the path of its data")

    curves = {}
    with tempfile.TemporaryDirectory() as temporary, clock_set_to(CHATS_ASKED_ON):
        folder = given.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        for name in given.sets or has_data:
            cases, limit = list(SETS[name][0](given)), SETS[name][1]
            with (
                {"minilm": minilm, "e5": e5}[given.embedder](folder, cases),
                Memcroft(f"sqlite:///{folder}/{name}-{given.embedder}.db") as client,
            ):
                report(name, limit, outcomes := run(client, cases, limit), given.misses)
                if given.plot and name in PLOTTED:
                    curves[name] = [outcomes if k == limit else run(client, cases, k) for k in PLOT_DEPTHS]
    if given.plot:
        plot(curves, given.plot)


if __name__ == "__main__":
    main()
