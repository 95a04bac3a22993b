"""Requests and rounds of each operation on the DynamoDB emulator, in a small space and a large one."""

import os
import tempfile
import time
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from benchmarks.metering import sentences
from memcroft import Memcroft, create_store
from memcroft.engine.dispatch import Engine
from memcroft.table.dynamodb.driver import DynamoTable
from memcroft.table.port import Put
from memcroft.table.sqlite.driver import SqliteTable
from tests import conftest  # noqa: F401 (keeps boto3 off the network)
from tests.support.emulator import Emulator
from tests.support.faults import space_of
from tests.support.models import ModelServer
from tests.support.tables import dump
from tests.support.talk import assistant, user

SIZES = (200, 20_000)
EMBEDDER = "openai:bag@16"
# Each request is held this long, so that those of one round are seen to overlap.
HOLD = 0.3
LAG = 60


class Meter:
    def __init__(self, table):
        self.calls = []
        table.client.meta.events.register("before-send", self._sent)

    def _sent(self, request, event_name, **_):
        self.calls.append((time.monotonic(), event_name.rpartition(".")[2]))
        time.sleep(HOLD)

    def report(self, label, act):
        self.calls.clear()
        act()
        starts, names = zip(*sorted(self.calls), strict=True)
        rounds = 1 + sum(later - earlier > HOLD * 0.9 for earlier, later in pairwise(starts))
        searches, transactions = names.count("SearchVectors"), names.count("TransactWriteItems")
        other = len(names) - searches - transactions
        print(f"  {label:<34}{searches:>9}{transactions:>14}{other:>7}{rounds:>8}")


def fill(table, size, folder):
    """Through a local file, whose items are the same, because the emulator is slow at transactions."""
    path = Path(folder) / f"{size}.db"
    with Memcroft(f"sqlite:///{path}", embedder=EMBEDDER) as client:
        said = list(sentences(size))
        for start in range(0, size, 100):
            client.space("ann").persist(map(user, said[start : start + 100]), f"session {start}")
    with closing(SqliteTable(path)) as local:
        items = [item for item in dump(local) if item["pk"] != "settings" and "ttl" not in item]
    for start in range(0, len(items), 100):
        table.transact([Put(item) for item in items[start : start + 100]])


def measure(size, folder):
    create_store(f"dynamodb://memory{size}", embedder=EMBEDDER, own_dimensions=8, index_lag_seconds=LAG)
    table = DynamoTable(f"memory{size}")
    fill(table, size, folder)
    ann = space_of(Engine(table))
    ann.recall("a first call, which also reads the settings")
    meter = Meter(table)
    print(f"{size:,} memories{'':<22}{'searches':>9}{'transactions':>14}{'other':>7}{'rounds':>8}")
    meter.report("recall", lambda: ann.recall("what do I like to eat?"))
    meter.report("recall, naming an identifier", lambda: ann.recall("where is order ZX-48213?"))
    meter.report(
        "persist an exchange", lambda: ann.persist([user("I fly aisle."), assistant("Noted.")], "trip")
    )
    meter.report("recall, just after that", lambda: ann.recall("which seat do I fly?"))


def main():
    with Emulator() as emulator, ModelServer() as models, tempfile.TemporaryDirectory() as folder:
        os.environ.update(emulator.env | models.env)
        for size in SIZES:
            measure(size, folder)


if __name__ == "__main__":
    main()
