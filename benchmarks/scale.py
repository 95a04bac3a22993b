"""Requests and memory of each operation in a large space, beside a small one.

It runs on a local file that passes for DynamoDB; requests are counted as that driver would send them.
"""

import argparse
import os
import tempfile
import time
import tracemalloc
from contextlib import closing

from benchmarks.metering import MeteredTable, sentences
from memcroft import create_store
from memcroft.engine.dispatch import Engine
from memcroft.runtime import deadline
from memcroft.storage import keys
from memcroft.table.sqlite.driver import SqliteTable
from memcroft.worker.runner import Worker
from memcroft_lambdas.routes import CALL_SECONDS
from tests.support.faults import space_of
from tests.support.models import ModelServer
from tests.support.talk import assistant, user

SIZES = (1000, 100_000)


class TimedEngine(Engine):
    """Gives each call the time that the API function gives it, and notes the longest."""

    longest = 0.0

    def call(self, *arguments):
        started = time.monotonic()
        with deadline.within(CALL_SECONDS):
            reply = super().call(*arguments)
        self.longest = max(self.longest, time.monotonic() - started)
        return reply


def fill(ann, size):
    """A tenth is one session; twenty notes, the oldest, have a category of their own."""
    ann.remember_many({"text": f"rare thing {n}", "id": f"n{n}", "categories": ["rare"]} for n in range(20))
    said = list(sentences(size - 20))
    for start in range(0, len(said), 100):
        ann.persist(
            map(user, said[start : start + 100]), "long" if start < size // 10 else f"session {start}"
        )
    ann.archive("long", through=size // 10 - 10)


def measure(size, folder):
    create_store(f"sqlite:///{folder}/{size}.db", embedder="openai:bag@16", index_lag_seconds=0)
    with closing(MeteredTable(SqliteTable(f"{folder}/{size}.db"))) as table:
        fill(space_of(Engine(table.inner)), size)
        engine = TimedEngine(table)
        ann = space_of(engine)
        ann.recall("a first call, which loads the local indexes")
        fixed = {
            "persist to the long session": lambda: ann.persist(
                [user("I fly aisle."), assistant("Noted.")], "long"
            ),
            "recall": lambda: ann.recall("what do I like to eat?"),
            "recall in a rare category": lambda: ann.recall("what do I like to eat?", categories=["rare"]),
            "profile": ann.profile,
            "get": lambda: ann.get("n1"),
            "update": lambda: ann.update("n1", text="changed"),
            "count": ann.count,
            "scopes": ann.scopes,
            "a page of memories": ann.page,
            "a page of a rare category": lambda: ann.page(categories=["rare"]),
            "the long session's window": lambda: ann.history("long", active=True),
            "forget one": lambda: ann.forget(ids=["n2"]),
        }
        growing = {
            "page through all": lambda: sum(1 for _ in ann.memories()),
            "forget the long session": lambda: ann.forget(session="long"),
            "erase": ann.erase,
            "the worker's purge": lambda: Worker(engine).finish(keys.space("default", "ann")),
        }
        results = {}
        for name, act in (fixed | growing).items():
            table.take()
            tracemalloc.start()
            act()
            results[name] = table.take()["requests"], tracemalloc.get_traced_memory()[1] / 2**20
            tracemalloc.stop()
    return results, engine.longest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=SIZES, help="memories in the space")
    sizes = parser.parse_args().sizes
    with ModelServer() as models, tempfile.TemporaryDirectory() as folder:
        os.environ.update(models.env)
        (small, _), (large, longest) = (measure(size, folder) for size in sizes)
    print(f"{'Requests (peak MB of Python objects)':<38}{sizes[0]:>16,}{sizes[1]:>16,}")
    for name in small:
        print(f"{name:<38}" + "".join(f"{f'{n:,} ({mb:.1f})':>16}" for n, mb in (small[name], large[name])))
    print(f"The longest call took {longest:.1f} s of the {CALL_SECONDS:.0f} that it may.")


if __name__ == "__main__":
    main()
