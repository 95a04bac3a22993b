"""Evidence recall with and without facts, in a context of the same size.

The facts are a replay of LoCoMo's `observation` entries, which a model generated. They pass through the
extractor's own checks. A fact in the context counts for the turns that it cites.
Each quotes the sentence that shares most terms with it.
"""

import json
import os
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from benchmarks.recall_data import locomo
from memcroft import Memcroft, create_store
from memcroft.text.words import terms
from tests.support.extraction import fact
from tests.support.models import ModelServer

BUDGETS = (1000, 2000, 4000)


def observations(sample, conversation):
    """The data set's facts, by the text of the first turn that each cites."""
    texts, found = {entry.id: entry.text for entry in conversation.entries}, defaultdict(list)
    for session in sample["observation"].values():
        for text, cited in (pair for pairs in session.values() for pair in pairs):
            ids = [
                f"{conversation.name}/D{int(s)}:{int(t)}"
                for s, t in re.findall(r"D:?(\d+):(\d+)", str(cited))
            ]
            if sources := [texts[one] for one in ids if one in texts]:
                found[sources[0]].append((text, sources))
    return found


def quote(text, said):
    """The data set has no quotes, so this is the sentence that shares most terms with the fact."""
    return max(re.split(r"(?<=[.!?])\s+", said), key=lambda one: len(set(terms(one)) & set(terms(text))))


def replaying(observed):
    def chat(system, prompt):
        numbers = {turn["text"]: turn["n"] for turn in json.loads(prompt)["turns"]}
        entries = (entry for text in numbers for entry in observed.get(text, ()))
        return {
            "facts": [
                fact(text, *(numbers[one] for one in cited if one in numbers), quote=quote(text, cited[0]))
                for text, cited in entries
            ]
        }

    return chat


def load(space, conversation):
    """The data set's id of each turn."""
    ids = {}
    for session, group in groupby(conversation.entries, lambda entry: entry.session):
        entries = list(group)
        said = [{"role": "user", "name": one.name, "content": one.text, "at": one.at} for one in entries]
        ids |= {
            receipt.turn: one.id
            for receipt, one in zip(space.persist(said, session).receipts, entries, strict=True)
        }
    space.wait(600)
    return ids


def shares(space, ids, question, **filters):
    """For each budget, the share of the evidence behind the whole lines that fit in it."""
    hits = space.recall(question.text, limit=60, **filters).hits
    for budget in BUDGETS:
        room = budget
        fitting = [hit.memory for hit in hits if (room := room - len(hit.line) - 1) >= 0]
        shown = {ids[turn] for memory in fitting for turn in memory.source.memories or [memory.id]}
        yield len(shown & question.evidence) / len(question.evidence)


def main(path):
    plain, distilled, offered, kept, turns = [], [], 0, 0, 0
    with ModelServer() as models, tempfile.TemporaryDirectory() as folder:
        os.environ.update(models.env)
        create_store(f"sqlite:///{folder}/facts.db", embedder="local", extractor="openai:replay")
        with Memcroft(f"sqlite:///{folder}/facts.db") as client:
            for sample, conversation in zip(
                json.loads(path.read_text(encoding="utf-8")), locomo(path), strict=True
            ):
                observed, space = observations(sample, conversation), client.space(conversation.name)
                models.chat = replaying(observed)
                ids = load(space, conversation)
                offered, kept = offered + sum(map(len, observed.values())), kept + space.count(kinds=["fact"])
                turns += len(ids)
                plain += [list(shares(space, ids, one, kinds=["turn"])) for one in conversation.questions]
                distilled += [list(shares(space, ids, one)) for one in conversation.questions]
        prompts = [request.texts for request in models.requests]
    print(f"{len(plain)} questions. Of {offered:,} replayed facts, {kept:,} passed the checks.")
    print(f"{'Context, characters':<22}" + "".join(f"{budget:>8,}" for budget in BUDGETS))
    for name, rows in (("Turns alone", plain), ("Turns and facts", distilled)):
        print(
            f"{name:<22}"
            + "".join(f"{100 * statistics.mean(column):>8.1f}" for column in zip(*rows, strict=True))
        )
    characters = sum(len(text) for texts in prompts for text in texts)
    print(f"For 100 turns: {100 * len(prompts) / turns:.1f} calls, ~{25 * characters / turns:,.0f} tokens in")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
