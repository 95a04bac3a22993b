"""The CrewAI backend beside crewai-memory-dynamodb on an emulator, and beside LanceDB on a local file.

Run it as `python -m benchmarks.crewai`: as a script, its name would hide the crewai package.

- The records are in 50 scopes under one crew, with random unit vectors, one category and one metadata pair
  each. `share=False` saves the writes of a second embedding.
- The table is at rest: 11 seconds have passed since the last write. Sooner, a search also reads the journal
  and the records written since.
- Requests and reply bytes are counted at botocore. Recall is against an exact ranking, over ten queries. The
  emulator searches exactly, so an approximate index's loss is not in it.
- Write units are computed from the items sent, doubled in transactions, with secondary indexes. "By digits"
  sizes every number as DynamoDB documents. "4 bytes" sizes an indexed vector at four bytes a dimension, as
  third parties report that AWS bills it. The vector index's own charge by the byte is left out for both.
- A local time is the median of 50 searches of the whole tree, taken in turns.
"""

import argparse
import os
import statistics
import tempfile
import time

import tests.conftest  # noqa: F401  Sets dummy credentials and switches telemetry off, before CrewAI loads.

# isort: split
import numpy as np
from crewai.events.utils.console_formatter import set_suppress_console_output
from crewai.memory import Memory
from crewai.memory.storage.lancedb_storage import LanceDBStorage
from crewai.memory.types import MemoryRecord
from crewai_memory_dynamodb import DynamoDBMemoryBackend

from benchmarks.crewai_meter import Meter
from memcroft_crewai import MemcroftStorage
from tests.support.crews import ScriptedLLM
from tests.support.emulator import Emulator

ROOT, SCOPES, RARE_EVERY, QUERIES = "/crew/support", 50, 50, 10


def vectors(count, dimensions, seed):
    drawn = np.random.default_rng(seed).standard_normal((count, dimensions))
    return drawn / np.linalg.norm(drawn, axis=1, keepdims=True)


def records(count, dimensions, seed=0, scope=None):
    """One in fifty is rare, by its category and by its metadata alike, whatever its scope."""
    rare = np.random.default_rng(seed).permutation(count) % RARE_EVERY == 0
    return [
        MemoryRecord(
            content=f"Customer {n} asked about the delivery date of an order, and would like to be told by "
            "email rather than phone.",
            scope=scope or f"{ROOT}/agent/helper/topic-{n % SCOPES}",
            categories=["rare" if rare[n] else "common"],
            metadata={"tier": "rare" if rare[n] else "common"},
            embedding=vector.tolist(),
        )
        for n, vector in enumerate(vectors(count, dimensions, seed))
    ]


def peer(meter, table, dimensions):
    return DynamoDBMemoryBackend(f"peer-{table}", dimensions=dimensions, boto_session=meter.session)


def memcroft(meter, table, dimensions):
    return MemcroftStorage(
        table_name=f"memcroft-{table}",
        dimensions=dimensions,
        boto_session=meter.session,
        space="crew",
        share=False,
    )


def fill(backend, saved):
    for start in range(0, len(saved), 100):
        backend.save(saved[start : start + 100])


def rest(backend):
    if isinstance(backend, MemcroftStorage):
        time.sleep(backend.client.info().index_lag_seconds + 1)


def filtered_recall(backend, saved, queries, **narrow):
    rare = [one for one in saved if one.categories == ["rare"]]
    matrix, shares = np.array([one.embedding for one in rare]), []
    for query in queries:
        exact = {rare[n].id for n in np.argsort(-(matrix @ query))[:10]}
        found = {one.id for one, _ in backend.search(query.tolist(), ROOT, limit=10, **narrow)}
        shares.append(len(exact & found) / len(exact))
    return statistics.mean(shares)


def on_a_table(make, count, dimensions):
    meter, rows = Meter(), {}
    backend, saved = make(meter, "main", dimensions), records(count, dimensions)
    queries = vectors(QUERIES, dimensions, seed=1)
    fill(backend, saved)
    rest(backend)

    with meter.counting() as used:
        hits = backend.search(queries[0].tolist(), ROOT, limit=10)
    rows["Requests for a search of the whole tree"] = used["requests"]
    for name, narrow in (
        ("category", {"categories": ["rare"]}),
        ("metadata", {"metadata_filter": {"tier": "rare"}}),
    ):
        with meter.counting() as used:
            rows[f"Recall@10 under a 2% {name} filter"] = filtered_recall(backend, saved, queries, **narrow)
    rows["Requests for a filtered search"] = used["requests"] / QUERIES
    with meter.counting() as used:
        backend.touch_records([one.id for one, _ in hits])
    rows["Write units to touch ten hits"] = used["units by digits"]

    memory = Memory(
        storage=backend, llm=ScriptedLLM(), embedder=lambda texts: [queries[1].tolist()], root_scope=ROOT
    )
    with meter.counting() as used:
        memory.remember("A new customer would like invoices on paper.")
    rows["KB read by one remember"] = used["bytes read"] / 1000
    rows["Requests for one remember"] = used["requests"]

    fill(backend, records(150, dimensions, seed=2, scope="/crowded"))
    rest(backend)
    # The peer drops negative cosines at the default min_score, which is not what this row is about.
    rows["Results for limit=150 in one scope"] = len(
        backend.search(queries[0].tolist(), "/crowded", limit=150, min_score=-1.0)
    )

    wide = make(meter, "wide", 3072)
    ten = records(10, 3072, scope=f"{ROOT}/agent/helper/topic")
    wide.save(ten[1:])
    for name, write in (
        ("a save", lambda: wide.save(ten[:1])),
        ("touching ten hits", lambda: wide.touch_records([one.id for one in ten])),
    ):
        with meter.counting() as used:
            write()
        for rule in ("by digits", "at 4 bytes an indexed dimension"):
            rows[f"Write units for {name} at 3,072 dimensions, {rule}"] = used[f"units {rule}"]
    return rows


def requests_at_scale(count):
    meter = Meter()
    backend = memcroft(meter, "large", 8)
    fill(backend, records(count, 8))
    rest(backend)
    # The settings are read again once a minute, and that is no part of a search.
    backend.client.info()
    with meter.counting() as used:
        assert len(backend.search(vectors(1, 8, seed=1)[0].tolist(), ROOT, limit=10)) == 10
    return used["requests"]


def local_milliseconds(count, dimensions):
    """The median search of LanceDB and of Memcroft, taking turns."""
    with tempfile.TemporaryDirectory() as folder:
        ours = MemcroftStorage(f"sqlite:///{folder}/memory.db", space="crew", share=False)
        backends, saved = [LanceDBStorage(f"{folder}/lance"), ours], records(count, dimensions)
        times = [[], []]
        for backend in backends:
            backend.save(saved)
        for query in vectors(55, dimensions, seed=1).tolist():
            for backend, taken in zip(backends, times, strict=True):
                began = time.perf_counter()
                assert len(backend.search(query, ROOT, limit=10)) == 10
                taken.append(1000 * (time.perf_counter() - began))
        ours.close()
    return [statistics.median(taken[5:]) for taken in times]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=2000)
    parser.add_argument("--dimensions", type=int, default=256)
    parser.add_argument("--only", choices=["table", "scale", "local"])
    asked = parser.parse_args()
    set_suppress_console_output(True)
    with Emulator() as emulator:
        os.environ.update(emulator.env)
        if asked.only in (None, "table"):
            theirs, ours = (on_a_table(make, asked.records, asked.dimensions) for make in (peer, memcroft))
            print(f"| {asked.records:,} records, {asked.dimensions} dimensions | Peer | Memcroft |")
            print("|---|---|---|")
            for name in ours:
                print(f"| {name} | {round(theirs[name], 2):,g} | {round(ours[name], 2):,g} |", flush=True)
        if asked.only in (None, "scale"):
            many = 10 * asked.records
            print(
                f"\nMemcroft's requests for a search of {many:,} records: {requests_at_scale(many)}",
                flush=True,
            )
    if asked.only in (None, "local"):
        print("\n| Median local search | LanceDB | Memcroft | Ratio |\n|---|---|---|---|")
        for dimensions in (asked.dimensions, 3072):
            theirs, ours = local_milliseconds(asked.records, dimensions)
            print(f"| {dimensions:,} dimensions | {theirs:.1f} ms | {ours:.1f} ms | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
