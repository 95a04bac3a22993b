"""A warm recall's CPU time, requests and rounds, with and without a conversation, beside another checkout's.

python -m benchmarks.recall_cost [--against FOLDER] [--locomo FILE] [--keep FOLDER]

CPU is on a SQLite file, and includes MiniLM. Requests are counted on the DynamoDB emulator.
"""

import argparse
import json
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen

from benchmarks import recall_cases, recall_data
from benchmarks.recall import PEOPLE
from tests import conftest  # noqa: F401 (keeps boto3 off the network)
from tests.support.emulator import Emulator

ROOT = Path(__file__).parents[1]
# It runs in either checkout, so it uses only what both have.
CHILD = """
import json, sys, time, boto3
from memcroft import Memcroft, create_store
from memcroft.providers.local import LocalEmbedder

url, spaces, calls = json.loads(input())
# Checkouts may differ in format, so each fills a store of its own.
create_store(url, embedder="local", own_dimensions=8, index_lag_seconds=0)
with Memcroft(url) as client:
    for name, sessions in spaces.items():
        for session, messages in () if client.space(name).count() else sessions.items():
            client.space(name).persist(messages, session)
sent, texts, in_model, real, session = [], [], [], LocalEmbedder.embed, boto3.Session()

def embed(self, given, purpose):
    texts.extend(given)
    began = time.process_time()
    embedded = real(self, given, purpose)
    in_model.append(time.process_time() - began)
    return embedded

def held(**_):
    sent.append(time.monotonic())
    time.sleep(hold)

LocalEmbedder.embed, hold = embed, 0
session.events.register("before-send", held)
space = Memcroft(url, boto_session=session).space(next(iter(spaces)))
for call in calls[:10]:
    space.recall(**call)
del sent[:], texts[:], in_model[:]
began, hold = time.process_time(), 1.0
for call in calls:
    print(flush=True)
    input()
    space.recall(**call)
cpu, count = time.process_time() - began, len(calls)
print(json.dumps({
    "CPU, ms": 1000 * cpu / count,
    "without the model": 1000 * (cpu - sum(in_model)) / count,
    "texts embedded": len(texts) / count,
    "table requests": len(sent) / count,
    "rounds": (1 + sum(b - a > 0.9 * hold for a, b in zip(sent, sent[1:]))) / count,
}))
"""


def compare(
    label: str, checkouts: list[Path], columns: list[str], url: str, spaces: dict, calls: list
) -> None:
    """The checkouts take turns call by call, so that both meet the same load on the machine."""
    with ExitStack() as stack:
        children = []
        for checkout in checkouts:
            environment = {**os.environ, "PYTHONPATH": str(checkout / "core")}
            child = Popen([sys.executable, "-c", CHILD], stdin=PIPE, stdout=PIPE, env=environment, text=True)
            children.append(stack.enter_context(child))
        for step in range(len(calls) + 1):
            for number, child in enumerate(children):
                line = "" if step else json.dumps([f"{url}-{number}", spaces, calls], default=as_json)
                print(line, file=child.stdin, flush=True)
                child.latest = child.stdout.readline()
    for column in columns:
        ours, *other = (json.loads(child.latest)[column] for child in children)
        against = f"{other[0]:8.1f}{ours / other[0]:7.2f}x" if other else ""
        print(f"{label:34}{column:20}{ours:8.1f}{against}", flush=True)


def as_json(message):
    return message.model_dump(mode="json", exclude_unset=True)


def call_of(query) -> dict:
    said = [{"role": message.role, "content": message.content} for message in query.conversation]
    return {"query": query.query, **({"conversation": said} if said else {})}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="another checkout, such as the last release")
    parser.add_argument("--locomo", type=Path, help="adds questions that name a speaker")
    parser.add_argument("--keep", type=Path, help="a folder in which the stores are kept for the next run")
    given = parser.parse_args()
    both = [ROOT, *([given.against] if given.against else [])]
    person = recall_cases.people(PEOPLE, "tuning")[0]
    answerable = [call_of(query) for query in person.queries if query.must]
    alone = [call for call in answerable if "conversation" not in call]
    in_conversation = [call for call in answerable if "conversation" in call]
    jobs = [
        ("no conversation", both, "lived-in", person, alone * 4),
        ("with a conversation", [ROOT], "lived-in", person, in_conversation * 4),
    ]
    if given.locomo:
        case = recall_cases.of(recall_data.locomo(given.locomo)[0])
        jobs.append(
            ("no conversation, named speakers", both, "locomo", case, list(map(call_of, case.queries[:80])))
        )

    with tempfile.TemporaryDirectory() as temporary, Emulator() as emulator:
        for label, checkouts, name, case, calls in jobs:
            url, spaces = f"sqlite:///{given.keep or temporary}/{name}", {case.name: case.sessions}
            compare(label, checkouts, ["CPU, ms", "without the model"], url, spaces, calls)

        os.environ["AWS_ENDPOINT_URL"] = emulator.url
        spaces = {
            "ann": {"default": person.sessions[min(person.sessions)]},
            "handbook": {"default": [{"role": "user", "content": "Holidays need a week's notice."}]},
        }
        for label, checkouts, call in (
            ("no conversation", both, alone[0]),
            ("with a conversation", [ROOT], in_conversation[0]),
            ("with a conversation and `also`", [ROOT], {**in_conversation[0], "also": ["handbook"]}),
        ):
            compare(
                label,
                checkouts,
                ["texts embedded", "table requests", "rounds"],
                "dynamodb://memory",
                spaces,
                [call],
            )


if __name__ == "__main__":
    main()
