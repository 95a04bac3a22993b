"""Migrating one space that release 1.0 wrote: its CPU time, memory and requests at two sizes.

Release 1.0 comes from git's history, and fills a local file. Requests and units are counted on a copy that
passes for DynamoDB.
One message in twenty is in Bedrock's form, and is given a turn; a job embeds those afterwards.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import closing
from pathlib import Path

from benchmarks.metering import MeteredTable
from memcroft.engine.dispatch import Engine
from memcroft.engine.migrations import store as migrations
from memcroft.table.sqlite.driver import SqliteTable
from tests import conftest  # noqa: F401 (keeps boto3 off the network)
from tests.support.earlier import checked_out
from tests.support.models import ModelServer

SIZES = (10_000, 100_000)
# One session in twenty is in Bedrock's form. Each has a note that was made private after a fact was drawn.
FILL = """
import sys
from memcroft import Memcroft
with Memcroft(sys.argv[1], embedder="openai:bag@16") as client:
    ann = client.space("ann")
    for session in range(int(sys.argv[2]) // 100):
        texts = [f"In conversation {session} I was asked question {n} about my garden" for n in range(100)]
        said = [text if session % 20 else [{"text": text}] for text in texts]
        messages = [{"role": ("user", "assistant")[n % 2], "content": said[n]} for n in range(100)]
        ann.persist(messages, f"{session}")
        note = ann.remember(f"Note {session}")
        ann.remember(f"Fact {session}", sources=[note.id])
        ann.update(note.id, private=True, owner="ann")
"""


def migrate(table):
    engine = Engine(table)
    engine.check_format("default")
    migrations.finish(engine.context, "default")
    assert engine.context.space("default", "ann").head().migrated


def measure(size, folder, release, models):
    path, copy = folder / f"{size}.db", folder / f"{size}-copy.db"
    subprocess.run([sys.executable, "-c", FILL, f"sqlite:///{path}", str(size)], env=release, check=True)
    shutil.copy(path, copy)
    models.requests.clear()
    started = time.process_time()
    with closing(SqliteTable(path)) as table:
        migrate(table)
    seconds = time.process_time() - started
    tracemalloc.start()
    with closing(MeteredTable(SqliteTable(copy))) as table:
        migrate(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    counted = {name: table.counts[name] for name in ("requests", "read_units", "write_units")}
    return {"CPU seconds": seconds, "peak MB": peak / 1e6, **counted, "model calls": len(models.requests)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="messages in the space")
    sizes = parser.parse_args().sizes
    with ModelServer() as models, tempfile.TemporaryDirectory() as folder:
        os.environ.update(models.env)
        release = {**os.environ, **checked_out("1.0", Path(folder))}
        runs = [measure(size, Path(folder), release, models) for size in sizes]
    print(f"{'Messages':<14}" + "".join(f"{size:>12,}" for size in sizes))
    for name in runs[0]:
        print(f"{name:<14}" + "".join(f"{run[name]:>12,.1f}" for run in runs))


if __name__ == "__main__":
    main()
