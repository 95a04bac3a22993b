"""Recall in large spaces: read units with filters, and the speed of a local file.

    python -m benchmarks.large_space [FOLDER] [--sizes N ...]

A folder that is given keeps the files for the next run. Queries go through the local model. To fill the files
in minutes, stored vectors are random, which changes no cost; one planted memory has its real vector.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy

from benchmarks.metering import MeteredTable, sentences
from benchmarks.recall_data import assistant_chats
from memcroft import Memcroft, create_store
from memcroft.engine.dispatch import Engine
from memcroft.engine.opening import Address
from memcroft.providers import embedder_for
from memcroft.providers.base import Embedded
from tests.support.faults import space_of
from tests.support.talk import user

SIZES = (20_000, 90_000, 250_000)
START = datetime(2020, 1, 1)
PLANTED, ASKED = "My falcon sleeps in the barn.", "Where does my falcon sleep?"
FIRST_RECALL = """
import sys, time
from memcroft import Memcroft
ann = Memcroft(sys.argv[1]).space("ann")
started = time.process_time()
ann.recall("Where does my falcon sleep?")
print(time.process_time() - started)
"""


class RandomEmbedder:
    def __init__(self):
        self._random = numpy.random.default_rng(0)

    def embed(self, texts, purpose):
        return Embedded(self._random.standard_normal((len(texts), 384)).tolist(), 0)


def grow(url, size):
    """A minute apart, and every tenth hundred as notes."""
    create_store(url, embedder="local", index_lag_seconds=0)
    with Memcroft(url) as client:
        client.space("ann").remember(PLANTED, id="planted", at=START)
    engine = Address.parse(url).engine(None)
    engine.context.embedder = lambda spec, made=RandomEmbedder(): made  # noqa: B008
    ann = space_of(engine)
    for start in range(ann.count() - 1, size, 100):
        said = [(text, START + timedelta(minutes=start + n)) for n, text in enumerate(sentences(100, start))]
        if start % 1000:
            ann.persist([user(text, at=at) for text, at in said], f"session {start}")
        else:
            ann.remember_many({"text": text, "at": at} for text, at in said)
    engine.table.close()


def filtered(url, size):
    table = MeteredTable(Address.parse(url).open())
    ann, early = space_of(Engine(table)), START + timedelta(minutes=size // 20)
    ann.recall(ASKED)
    filters = {
        "no filter": {},
        "since and until, 5% of the space": {"since": START, "until": early},
        "an early as_of": {"as_of": early},
        "notes and facts": {"kinds": ["note", "fact"]},
        "an owner with no memories": {"owner": "nobody"},
    }
    for name, given in filters.items():
        table.take()
        found = ann.recall(ASKED, **given)
        best = [hit.memory.id for hit in found.hits[:1]] == ([] if "owner" in given else ["planted"])
        print(
            f"  {name}: {table.take()['read_units']} read units, complete {found.complete}, best found {best}"
        )
    table.close()


def speed(url, size):
    embedder = embedder_for("local")
    matrix = numpy.random.default_rng(0).standard_normal((size, 384), dtype=numpy.float32)

    def bare(question):
        scores = matrix @ numpy.array(embedder.embed([question], "query").vectors[0], dtype=numpy.float32)
        best = numpy.argpartition(-scores, 10)[:10]
        return best[numpy.argsort(-scores[best])]

    def timed(call, question):
        started = time.perf_counter()
        call(question)
        return time.perf_counter() - started

    questions = [question.text for chat in assistant_chats() for question in chat.questions][::4]
    with Memcroft(url) as client:
        recall = client.space("ann").recall
        recall(ASKED)
        pairs = [(timed(bare, question), timed(recall, question)) for question in questions]
    floor, ours = (statistics.median(times) for times in zip(*pairs, strict=True))
    print(
        f"  embedding and numpy {floor * 1000:.1f} ms, recall {ours * 1000:.1f} ms: {ours / floor:.2f} times"
    )
    first = subprocess.run(
        [sys.executable, "-c", FIRST_RECALL, url], capture_output=True, text=True, check=True
    )
    print(f"  a process's first recall, with loading the model: {float(first.stdout):.1f} CPU-seconds")


def main(folder, sizes):
    for number, size in enumerate(sizes):
        path = Path(folder) / f"{size}.db"
        if number and not path.exists():
            shutil.copy(path.with_stem(str(sizes[number - 1])), path)
        url = f"sqlite:///{path.absolute()}"
        grow(url, size)
        print(f"{size:,} memories", flush=True)
        filtered(url, size)
        speed(url, size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="memories in the space")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(given.folder or scratch, sorted(given.sizes))
