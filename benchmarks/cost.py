"""A month's bill, modelled: counted requests, bytes and tokens, times list prices. Nothing ran on AWS.

A hundredth of the default month runs through the engine, and each item that it reads and writes is billed by
DynamoDB's rules. Messages are a short user turn and an assistant's paragraph. A conversation gets a summary
of 40 words, and every third fact is a value of the profile. A tool call is saved before and after it runs.

Assumed: four characters to a token; 480 tokens for the extractor's tool, four bytes to an indexed dimension
and 61 KB examined by a search, all as third parties report; 10 ms to a table request, 100 ms to an embedding
and 800 ms to an extraction. AgentCore's events are billed at their least size of 12 KB and $1 a GB.
"""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.cost_usage import EXCHANGES, measure, tool_calls
from tests import conftest  # noqa: F401 (keeps boto3 off the network)
from tests.support.models import ModelServer

GB, MILLION, MINUTES = 1024**3, 1e6, 30 * 24 * 60

# US dollars, us-east-1.
WRITE_UNIT, READ_UNIT = 0.625 / MILLION, 0.125 / MILLION
VECTOR_WRITE_GB, SEARCH_GB, STORED_GB, BACKUP_GB = 0.52, 0.002, 0.25, 0.20
API_CALL, INVOCATION, GB_SECOND = 1 / MILLION, 0.20 / MILLION, 0.0000133334
TITAN_TOKEN, NOVA_IN, NOVA_OUT, RERANK = 0.02 / MILLION, 0.035 / MILLION, 0.14 / MILLION, 2 / 1000
LOG_GB = 0.53
# AgentCore Memory: an event of the least billed size, a record kept for a month, and a retrieval.
EVENT, RECORD, OWN_MODEL_RECORD, RETRIEVAL = 12_000 / 1e9, 0.75 / 1000, 0.25 / 1000, 0.50 / 1000

# Assumed, since none can be measured here.
REQUEST_SECONDS, CPU_SECONDS, EMBED_SECONDS, CHAT_SECONDS = 0.01, 0.04, 0.1, 0.8
API_GB, WORKER_GB, LOG_BYTES = 1.0, 0.25, 1000
PEAK_TO_MEAN = 5


def seconds_of(counts, gigabytes):
    waiting = counts["requests"] * REQUEST_SECONDS + counts["embed"] * EMBED_SECONDS
    return waiting + counts["chat"] * CHAT_SECONDS + counts["invocations"] * CPU_SECONDS / gigabytes


def compute(counts, gigabytes):
    return counts["invocations"] * INVOCATION + seconds_of(counts, gigabytes) * gigabytes * GB_SECOND


def bill(usage, scale):
    api, worker, sizes, idle = usage.api, usage.worker, usage.stored_bytes, usage.idle
    both = api + worker
    vectors = both["vector_write_bytes"] * VECTOR_WRITE_GB + both["search_bytes"] * SEARCH_GB
    lines = {
        "Table writes": both["write_units"] * WRITE_UNIT,
        # Each request also reads its key.
        "Table reads": (both["read_units"] + api["invocations"]) * READ_UNIT,
        "Vector writes and searches": vectors / GB,
        "Storage and backup, at the month's end": (sizes.total() * STORED_GB + sizes["table"] * BACKUP_GB)
        / GB,
        "Embedding (Titan V2)": both["embedding_tokens"] * TITAN_TOKEN,
        "Extraction (Nova Micro)": worker["input_tokens"] * NOVA_IN + worker["output_tokens"] * NOVA_OUT,
        "API Gateway and Lambda": api["invocations"] * API_CALL
        + compute(api, API_GB)
        + compute(worker, WORKER_GB),
        "Logs": both["invocations"] * LOG_BYTES / GB * LOG_GB,
    }
    sweep = compute(idle, WORKER_GB) + idle["read_units"] * READ_UNIT + LOG_BYTES / GB * LOG_GB
    fixed = {"Idle stack": MINUTES * sweep}
    return {name: scale * amount for name, amount in lines.items()} | fixed


def loads(usage, scale):
    """For each default quota, the share of it that the busiest minute takes."""
    api, worker, both = usage.api, usage.worker, usage.api + usage.worker
    a_minute = {
        "Titan V2's 6,000 requests a minute": both["embed"] / 6000,
        "Titan V2's 300,000 tokens a minute": both["embedding_tokens"] / 300_000,
        "The stack's throttle_rate of 200 a second": api["invocations"] / (200 * 60),
        "Lambda's 1,000 at once": (seconds_of(api, API_GB) + seconds_of(worker, WORKER_GB)) / (1000 * 60),
        "The table's 40,000 write units a second": both["write_units"] / (40_000 * 60),
    }
    return {name: share * scale / MINUTES * PEAK_TO_MEAN for name, share in a_minute.items()}


def row(name, *cells):
    print(
        f"{name:<46}"
        + "".join(f"{cell:>18,.2f}" if isinstance(cell, float) else f"{cell:>18}" for cell in cells)
    )


def volumes():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default, meaning in (
        ("users", 1000, "who share the month's traffic"),
        ("messages", 100_000, "in a month, the user's and the assistant's"),
        ("facts", 10_000, "extracted in a month"),
        ("recalls", 20_000, "in a month"),
        ("length", 5, "exchanges in a conversation, a minute apart"),
    ):
        parser.add_argument(f"--{name}", type=int, default=default, help=f"{meaning} (default {default:,})")
    given = parser.parse_args()
    if min(given.users, given.messages, given.length) < 1 or min(given.facts, given.recalls) < 0:
        parser.error("--users, --messages and --length must be at least 1, and no number may be negative.")
    if max(given.facts, given.recalls) > 5 * given.messages:
        parser.error("--facts and --recalls may be at most five times --messages.")
    return given


def main():
    given = volumes()
    exchanges = given.messages / 2
    scale, rates = (
        exchanges / EXCHANGES,
        {"facts": given.facts / exchanges, "recalls": given.recalls / exchanges},
    )
    with ModelServer() as models, tempfile.TemporaryDirectory() as folder:
        os.environ.update(models.env)
        run = partial(measure, models=models, length=given.length, dimensions=1024, **rates)
        runs = {
            "by default": run(Path(folder, "usual")),
            "lone exchanges": run(Path(folder, "lone"), length=1),
            "512 dimensions": run(Path(folder, "short"), dimensions=512),
            "with retention": run(Path(folder, "expiring"), retention_days=30),
        }
        searches = tool_calls(Path(folder, "tools"), models, (0, 1, 20))
    usual, bills = runs["by default"], [bill(one, scale) for one in runs.values()]
    totals = [sum(one.values()) for one in bills]
    events, retrievals = exchanges * EVENT, given.recalls * RETRIEVAL
    agentcore = events + given.facts * RECORD + retrievals

    row("Modelled, US dollars a month", *runs)
    for name in bills[0]:
        row(name, *(one[name] for one in bills))
    row("Total", *totals)
    row("Share of AgentCore Memory", *(f"{total / agentcore:.0%}" for total in totals))
    for name, of in (("Write units an exchange", "write_units"), ("Model calls an exchange", "chat")):
        row(name, *((one.api + one.worker)[of] / EXCHANGES for one in runs.values()))
    row("Write units of the persist alone", *(one.api["write_units"] / EXCHANGES for one in runs.values()))

    print(
        f"\nAgentCore Memory: {events:,.2f} of events + {given.facts * RECORD:,.2f} of records + "
        f"{retrievals:,.2f} of retrievals = {agentcore:,.2f}. With your own model, "
        f"{events + given.facts * OWN_MODEL_RECORD + retrievals:,.2f} and the model.\n"
    )
    row("Each 10% of writes lost to contention adds", 0.1 * usual.api["write_units"] * WRITE_UNIT * scale)
    row("The reranker adds at most", given.recalls * RERANK)

    print()
    for count, usage in searches.items():
        cost = sum(amount for name, amount in bill(usage, 10_000).items() if name != "Idle stack")
        row(
            f"10,000 exchanges with {count} tool calls",
            cost,
            f"{usage.api['write_units']:.0f} write units",
        )

    print()
    for step in (1, 10, 100, 1000, 10_000):
        shares = sorted(loads(usual, scale * step).items(), key=lambda entry: -entry[1])
        tightest = [entry for entry in shares if entry[1] >= 1] or shares[:1]
        row(f"{given.users * step:,} users", sum(bill(usual, scale * step).values()))
        print("".join(f"    {share:.1%} of: {name}\n" for name, share in tightest), end="")


if __name__ == "__main__":
    main()
