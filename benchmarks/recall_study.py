"""What each part of ranking is worth, how its weights hold up on conversations left out, and its CPU time.

python -m benchmarks.recall_study LOCOMO.json

It runs the real ranking functions over a simulation of the engine's searches.
"""

import argparse
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from benchmarks import recall_data
from benchmarks.recall_data import Conversation, Entry, Question
from benchmarks.recall_simulation import Embed, Simulation, cached_embedder, exact, hnsw
from memcroft.ranking.score import WEIGHTS
from memcroft.text import stems

NAMES = list(WEIGHTS)
SHIPPED = np.array(list(WEIGHTS.values()))
FITTED = np.arange(len(NAMES)) <= NAMES.index("assistant")
DEPTHS = {"locomo": 10, "merged": 10, "chats": 3}


class Pool(NamedTuple):
    """One question's shortlist."""

    conversation: str
    category: str
    signals: np.ndarray
    # Each candidate's share of the question's evidence.
    credit: np.ndarray


def pools(simulations: list[Simulation]) -> list[Pool]:
    found = []
    for simulation in simulations:
        for question in simulation.conversation.questions:
            _, ranked = simulation.ranked(question.text)
            parts = np.array([[hit.parts.get(name, 0.0) for name in NAMES] for hit in ranked])
            credit = np.array([hit.candidate.id in question.evidence for hit in ranked]) / len(
                question.evidence
            )
            found.append(Pool(simulation.conversation.name, question.category, parts / SHIPPED, credit))
    return found


def recall(pool: Pool, weights: np.ndarray, k: int) -> float:
    return 100 * pool.credit[np.argsort(-pool.signals @ weights, kind="stable")[:k]].sum()


def fit(training: list[Pool]) -> np.ndarray:
    """Maximises the likelihood of the evidence under a softmax over each shortlist, by Newton's method."""
    weights = np.zeros(FITTED.sum())
    for _ in range(12):
        gradient, curvature = -0.5 * weights, 0.5 * np.eye(len(weights))
        for pool in training:
            x = pool.signals[:, FITTED]
            odds = np.exp(x @ weights)
            chance, present = odds / odds.sum(), pool.credit.sum()
            gradient += (pool.credit - present * chance) @ x
            centred = x - chance @ x
            curvature += present * (centred.T * chance) @ centred
        step = np.linalg.solve(curvature, gradient)
        weights += step / max(1.0, np.abs(step).max())
    whole = SHIPPED.copy()
    whole[FITTED] = weights * np.abs(SHIPPED[FITTED]).sum() / np.abs(weights).sum()
    return whole


def print_row(label: str, measured: dict[str, list[Pool]], weights_for) -> None:
    cells = []
    for name, each in measured.items():
        scored = [(pool.category, recall(pool, weights_for(pool), DEPTHS[name])) for pool in each]
        multi_hop = fmean(score for category, score in scored if category == "multi-hop")
        cells.append(
            f"{name}@{DEPTHS[name]} {fmean(score for _, score in scored):5.1f} (multi-hop {multi_hop:4.1f})"
        )
    print(f"{label:28}", "   ".join(cells), flush=True)


def study_weights(measured: dict[str, list[Pool]]) -> None:
    print_row("shipped weights", measured, lambda _: SHIPPED)
    for name in np.array(NAMES)[FITTED]:
        without = SHIPPED * (np.array(NAMES) != name)
        print_row(f"without {name}", measured, lambda _, weights=without: weights)
    unmerged = {name: measured[name] for name in ("locomo", "chats")}
    training = [pool for each in unmerged.values() for pool in each]
    folds = {
        left_out: fit([pool for pool in training if pool.conversation != left_out])
        for left_out in dict.fromkeys(pool.conversation for pool in training)
    }
    print_row("one conversation left out", unmerged, lambda pool: folds[pool.conversation])
    for name, across in zip(np.array(NAMES)[FITTED], np.array(list(folds.values())).T[FITTED], strict=True):
        print(
            f"  {name:12} shipped {WEIGHTS[name]:5.2f}, folds from {across.min():5.2f} to {across.max():5.2f}"
        )


def study_indexes(sets: dict[str, list[Conversation]], embed: Embed) -> None:
    for index in (exact, hnsw):
        for depth in (50, 0):
            measured = {
                name: pools([Simulation(c, embed, index, depth) for c in sets[name]])
                for name in ("locomo", "merged")
            }
            print_row(
                f"{index.__name__}, {'with' if depth else 'no'} word index", measured, lambda _: SHIPPED
            )


def long_passages(conversation: Conversation) -> Conversation:
    """Every memory at the longest that a passage gets, which is the most work for ranking."""
    text = " ".join(entry.text for entry in conversation.entries)
    at = conversation.entries[0].at
    entries = [
        Entry(str(start), text[start : start + 1000], "user", None, str(start // 10_000), at)
        for start in range(0, len(text), 1000)
    ]
    questions = [Question(q.text, frozenset("0"), q.category) for q in conversation.questions[:100]]
    return Conversation("long", entries, questions)


def print_cpu(name: str, simulations: list[Simulation]) -> None:
    warm = [1000 * seconds for simulation in simulations for seconds in simulation.cpu]
    first = simulations[0]
    stems._stem.cache_clear()
    first.ranked(first.conversation.questions[0].text)
    print(
        f"CPU, {name}: median {np.median(warm):.1f} ms, 95th percentile {np.percentile(warm, 95):.1f} ms, "
        f"with no stem cached {1000 * first.cpu[-1]:.1f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path, help="LoCoMo's JSON file, or part of it")
    locomo = recall_data.locomo(parser.parse_args().locomo)
    sets = {"locomo": locomo, "merged": [recall_data.merged(locomo)], "chats": recall_data.assistant_chats()}
    embed = cached_embedder("local")
    measured = {}
    for name, conversations in {
        **sets,
        "1,000-character passages": [long_passages(sets["merged"][0])],
    }.items():
        simulations = [Simulation(conversation, embed) for conversation in conversations]
        measured[name] = pools(simulations)
        print_cpu(name, simulations)
    study_weights({name: measured[name] for name in sets})
    study_indexes(sets, embed)


if __name__ == "__main__":
    main()
