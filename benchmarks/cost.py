"""A month's bill, modelled: counted requests, bytes and tokens of a hundredth of it, times list prices.

The month has 100,000 messages, 10,000 facts and 20,000 recalls. Nothing here ran on AWS.
"""

import itertools
import json
import os
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks.metering import MeteredTable, billed_size, index_entry_size, sentences
from benchmarks.recall_data import assistant_chats
from memcroft import create_store
from memcroft.engine.dispatch import Engine
from memcroft.runtime import clock
from memcroft.storage import keys
from memcroft.storage.job import jobs_in
from memcroft.table import schema
from memcroft.table.sqlite.driver import SqliteTable
from memcroft.worker.runner import Worker
from tests import conftest  # noqa: F401 (keeps boto3 off the network)
from tests.support.extraction import fact
from tests.support.faults import space_of
from tests.support.models import ModelServer
from tests.support.tables import dump
from tests.support.talk import assistant, user

SCALE, SPACES, EXCHANGES, FACTS, RECALLS = 100, 5, 500, 100, 200
AGENTCORE = 18.70
GB, MILLION, MINUTES = 1024**3, 1e6, 30 * 24 * 60

# US dollars, us-east-1.
WRITE_UNIT, READ_UNIT = 0.625 / MILLION, 0.125 / MILLION
VECTOR_WRITE_GB, SEARCH_GB, STORED_GB, BACKUP_GB = 0.52, 0.002, 0.25, 0.20
API_CALL, INVOCATION, GB_SECOND = 1 / MILLION, 0.20 / MILLION, 0.0000133334
TITAN_TOKEN, NOVA_IN, NOVA_OUT = 0.02 / MILLION, 0.035 / MILLION, 0.14 / MILLION
LOG_GB, METRIC = 0.53, 0.30

# Assumed, since none can be measured here.
CHARS_A_TOKEN, TOOL_TOKENS = 4, 100
REQUEST_SECONDS, CPU_SECONDS, EMBED_SECONDS, CHAT_SECONDS = 0.01, 0.04, 0.1, 0.8
API_GB, WORKER_GB, LOG_BYTES, METRICS = 1.0, 0.25, 1000, 1


def run(folder, models, exchanges_a_wake):
    """Counts by who spent them: the API or the worker."""
    path = Path(folder) / f"{exchanges_a_wake}.db"
    create_store(f"sqlite:///{path}", embedder="bedrock", extractor="bedrock", index_lag_seconds=0)
    entries = [entry for chat in assistant_chats() for entry in chat.entries]
    replies = itertools.cycle(entry.text for entry in entries if entry.role == "assistant")
    said = list(sentences(EXCHANGES))
    stating, api, worker = set(said[:: EXCHANGES // FACTS]), Counter(), Counter()

    def chat(system, prompt):
        turns = json.loads(prompt)["turns"]
        reply = {
            "facts": [fact(f"User: {turn['text']}", turn["n"]) for turn in turns if turn["text"] in stating]
        }
        worker["input_tokens"] += len(system + prompt) / CHARS_A_TOKEN + TOOL_TOKENS
        worker["output_tokens"] += len(json.dumps(reply)) / CHARS_A_TOKEN + 10
        return reply

    def note(counts, invocations):
        counts.update(table.take(), invocations=invocations)
        counts.update(request.kind for request in models.requests)
        embedded = (text for request in models.requests if request.kind == "embed" for text in request.texts)
        counts["embedding_tokens"] += sum(map(len, embedded)) / CHARS_A_TOKEN
        models.requests.clear()

    models.chat = chat
    with closing(MeteredTable(SqliteTable(path))) as table:
        engine = Engine(table)
        for number, text in enumerate(said):
            name = f"user {number * SPACES // EXCHANGES}"
            space, asks = space_of(engine, name), number % 5 < 5 * RECALLS // EXCHANGES
            if asks:
                space.recall(text)
            space.persist([user(text), assistant(next(replies))], f"session {number // 10}")
            note(api, 1 + asks)
            if (number + 1) % exchanges_a_wake == 0:
                owed = [job.key for job in jobs_in(table.inner, keys.space("default", name))]
                Worker(engine).run(owed)
                note(worker, 1)
        stored = dump(table)
        facts = sum(space_of(engine, f"user {n}").count(kinds=["fact"]) for n in range(SPACES))
        table.take()
        Worker(engine).sweep()
        idle = table.take()
    lasting = [item for item in stored if item.get("ttl", 1e18) > clock.now() / clock.SECOND + 86_400]
    sizes = Counter(table=sum(billed_size(item) + 100 for item in lasting))
    sizes["indexes"] = sum(
        index_entry_size(item, index) for item in lasting for index in schema.VECTOR_INDEXES
    )
    return api, worker, sizes, idle, facts


def compute(counts, gigabytes):
    seconds = counts["requests"] * REQUEST_SECONDS + counts["invocations"] * CPU_SECONDS / gigabytes
    seconds += counts["embed"] * EMBED_SECONDS + counts["chat"] * CHAT_SECONDS
    return counts["invocations"] * INVOCATION + seconds * gigabytes * GB_SECOND


def bill(api, worker, sizes, idle):
    both = api + worker
    # Each request also reads its key, and each recall may read the journal.
    reads = both["read_units"] + 2 * api["invocations"]
    lines = {
        "Table writes": both["write_units"] * WRITE_UNIT,
        "Table reads": reads * READ_UNIT,
        "Vector writes and searches": (
            both["vector_write_bytes"] * VECTOR_WRITE_GB + both["search_bytes"] * SEARCH_GB
        )
        / GB,
        "Storage and backup, at the month's end": (sizes.total() * STORED_GB + sizes["table"] * BACKUP_GB)
        / GB,
        "Embedding (Titan V2)": both["embedding_tokens"] * TITAN_TOKEN,
        "Extraction (Nova Micro)": worker["input_tokens"] * NOVA_IN + worker["output_tokens"] * NOVA_OUT,
        "API Gateway and Lambda": api["invocations"] * API_CALL
        + compute(api, API_GB)
        + compute(worker, WORKER_GB),
        "Logs": both["invocations"] * LOG_BYTES / GB * LOG_GB,
    }
    return {name: SCALE * amount for name, amount in lines.items()} | {
        "Metrics": METRICS * METRIC,
        "Idle stack": fixed(idle),
    }


def fixed(idle):
    sweep = compute(idle + Counter(invocations=1), WORKER_GB) + idle["read_units"] * READ_UNIT
    return MINUTES * (sweep + LOG_BYTES / GB * LOG_GB)


def main():
    with ModelServer() as models, tempfile.TemporaryDirectory() as folder:
        os.environ.update(models.env)
        runs = [run(folder, models, exchanges) for exchanges in (1, 5)]
    bills = [bill(*counted[:4]) for counted in runs]
    print(f"{'Modelled, US dollars a month':<42}{'lone exchanges':>16}{'bursts of five':>16}")
    for name in bills[0]:
        print(f"{name:<42}" + "".join(f"{one[name]:>16.2f}" for one in bills))
    print(f"{'Total':<42}" + "".join(f"{sum(one.values()):>16.2f}" for one in bills))
    print(
        f"{f'Share of AgentCore Memory (${AGENTCORE:.2f})':<42}"
        + "".join(f"{sum(one.values()) / AGENTCORE:>16.0%}" for one in bills)
    )
    for api, worker, _, _, facts in runs:
        units = [counts["write_units"] / EXCHANGES for counts in (api, worker)]
        calls, sent, got = (
            worker[name] * 50 / EXCHANGES for name in ("chat", "input_tokens", "output_tokens")
        )
        print(f"\n{facts} facts. Write units an exchange: API {units[0]:.0f}, worker {units[1]:.0f}.")
        print(f"For 100 turns: {calls:.0f} model calls, about {sent:,.0f} tokens in and {got:,.0f} out.")


if __name__ == "__main__":
    main()
