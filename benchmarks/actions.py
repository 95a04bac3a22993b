"""Whether the briefing has the action that a question is about, and the last conversation. And its length.

python -m benchmarks.actions [--held-out]

Each history has 200 tool calls, and is model-written and model-labelled. Tune only on `shop`.
Two bursts of 20 searches are among the calls. The embedder is MiniLM, and there is no extractor.
"""

import argparse
import json
import tempfile
from collections import Counter
from datetime import datetime, timedelta, timezone
from pathlib import Path
from statistics import median

from benchmarks.briefing import Remembering, engine_in
from benchmarks.cost_usage import CHARS_A_TOKEN
from tests.support.faults import space_of
from tests.support.talk import assistant, call, calling, result, user

DATA = Path(__file__).parent / "data/actions"
EXCHANGES_A_SESSION = 3
OPENINGS = """hi | hello again | Where did we leave off? | so, where were we | back again, let's continue
| any news? | it's me | did that get sorted | carry on | what was I asking about last time? | ok
| thanks | Wo waren wir? | on reprend ? | ¿En qué quedamos? | 我们上次说到哪了 | 前回の続きを | привет"""


def converse(space, exchanges):
    """Gives each question with the place of its call, and the name of the last session."""
    questions, start = [], datetime.now(timezone.utc) - timedelta(days=len(exchanges) + 30)
    for number, exchange in enumerate(exchanges):
        session, place = f"visit {number // EXCHANGES_A_SESSION}", number % EXCHANGES_A_SESSION
        messages = [user(exchange["user"])]
        for index, (tool, arguments, given, failed) in enumerate(exchange["calls"]):
            messages.append(calling(call(f"{number}-{index}", tool, **arguments)))
            if given is not None:
                messages.append(result(f"{number}-{index}", given, is_error=failed))
        if exchange.get("reply"):
            messages.append(assistant(exchange["reply"]))
        at = start + timedelta(days=number - place, minutes=place)
        receipts = space.persist([{**one, "at": at} for one in messages], session).receipts
        seqs = [receipt.seq for one, receipt in zip(messages, receipts, strict=True) if "tool_calls" in one]
        questions += [(one, (session, seqs[one["call"]])) for one in exchange.get("questions", ())]
    return questions, session


def lines(told, *sections):
    return [line for one in told.sections if one.name in sections for line in one.lines]


def measure(space, rows, verbose):
    questions, last = converse(space, [row for row in rows if "user" in row])
    space.set_profile(name="Sam", language="English", location="Leeds")
    ids = {(one.source.session, one.source.seq): one.id for one in space.memories(kinds=["action"])}
    counts, lengths = Counter(), []
    for question, place in questions:
        told = space.briefing([user(question["ask"])], "today")
        found = ids[place] in {line.id for line in lines(told, "actions", "recalled")}
        counts.update({f"questions by {question['by']}": 1, f"found by {question['by']}": found})
        lengths.append(len(told.context))
        if verbose and not found:
            print("Missed:", question["ask"], "|", space.get(ids[place]).text, "\n", told.context, "\n")
    for text in (row["unrelated"] for row in rows if "unrelated" in row):
        recalled = lines(space.briefing([user(text)], "today"), "recalled")
        counts["unrelated messages"] += 1
        counts["unrelated, with an action recalled"] += any(line.id in ids.values() for line in recalled)
        counts["unrelated, with anything recalled"] += bool(recalled)
    openings = [space.briefing([user(text.strip())], "today") for text in OPENINGS.split("|")]
    for told in openings:
        shown = {line.session for line in lines(told, "last_conversation")}
        counts.update({"openings": 1, "openings with the last conversation": shown == {last}})
    counts["median tokens, a question"] = median(lengths) // CHARS_A_TOKEN
    counts["tokens, a greeting"] = len(openings[0].context) // CHARS_A_TOKEN
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true", help="all three histories, and no list of misses")
    held_out, figures = parser.parse_args().held_out, {}
    with tempfile.TemporaryDirectory() as folder:
        engine = engine_in(folder, "actions", Remembering())
        for name in ("shop", "assistant", "ops") if held_out else ("shop",):
            rows = list(map(json.loads, (DATA / f"{name}.jsonl").read_text("utf-8").splitlines()))
            figures[name] = measure(space_of(engine, name), rows, verbose=not held_out)
    print(" " * 40 + "".join(f"{name:>12}" for name in figures))
    for row in sorted(figures["shop"]):
        print(f"{row:<40}" + "".join(f"{one[row]:>12.0f}" for one in figures.values()))


if __name__ == "__main__":
    main()
