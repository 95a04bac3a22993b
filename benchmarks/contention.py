"""Many writers in one space, each with an engine of its own, as Lambda instances have.

The table is in memory and takes 10 ms to a request. A cancelled transaction is billed as if it had run.
"""

import random
import statistics
import threading
import time

from benchmarks.metering import MeteredTable
from memcroft.engine import settings
from memcroft.engine.dispatch import Engine
from memcroft.providers.base import Embedded
from tests.support.faults import space_of
from tests.support.scheduler import MemoryTable
from tests.support.tables import WrappedTable
from tests.support.talk import assistant, user

EXCHANGE = [
    user("Which seat do I like on long flights?"),
    assistant("You like the aisle, near the front. " * 10),
]
SECONDS = 6


class Distant(WrappedTable):
    def __init__(self, inner, lock):
        super().__init__(inner)
        self._lock = lock

    def __getattr__(self, name):
        if name not in ("get", "query", "transact", "discard"):
            return getattr(self.inner, name)

        def request(*arguments, **options):
            time.sleep(0.005)
            try:
                with self._lock:
                    return getattr(self.inner, name)(*arguments, **options)
            finally:
                time.sleep(0.005)

        return request


class FixedEmbedder:
    def embed(self, texts, purpose):
        return Embedded([[1 / 32] * 1024 for _ in texts], 0)


def crew(count):
    """A metered table, and the same space as `count` processes have it."""
    table, lock = MeteredTable(MemoryTable(page=1000)), threading.Lock()
    settings.configure(table, embedder="bedrock")
    engines = [Engine(Distant(table, lock)) for _ in range(count)]
    for engine in engines:
        engine.context.embedder = lambda spec: FixedEmbedder()
    return table, [space_of(engine, "crew") for engine in engines]


def write(spaces, going, rate=None):
    """Each space persists exchanges while `going()`: without a pause, or at `rate` a second in all."""
    waits = []

    def writer(number, space):
        chance = random.Random(number)
        while True:
            time.sleep(chance.expovariate(rate / len(spaces)) if rate else 0)
            if not going():
                return
            started = time.monotonic()
            space.persist(EXCHANGE, f"session {number}")
            waits.append(time.monotonic() - started)

    threads = [threading.Thread(target=writer, args=pair) for pair in enumerate(spaces)]
    for thread in threads:
        thread.start()
    return threads, waits


def writers(count):
    table, spaces = crew(count)
    started = time.monotonic()
    threads, waits = write(spaces, lambda: time.monotonic() < started + SECONDS)
    for thread in threads:
        thread.join()
    counts, elapsed = table.take(), time.monotonic() - started
    return (
        counts["write_units"] / len(waits),
        counts["read_units"] / len(waits),
        len(waits) / elapsed,
        max(waits),
    )


def forgetting(rate):
    _, (space, *others) = crew(17 if rate else 1)
    space.persist([user(f"old {number}") for number in range(200)], "old")
    done = threading.Event()
    threads, _ = write(others, lambda: not done.is_set(), rate)
    time.sleep(2 if rate else 0)
    started = time.monotonic()
    assert space.forget(session="old") == 200
    elapsed = time.monotonic() - started
    done.set()
    for thread in threads:
        thread.join()
    return elapsed


def main():
    print("Writers  Write units an exchange  Times one writer  Read units  Exchanges a second  Longest wait")
    alone = None
    for count in (1, 2, 8, 32):
        units, reads, rate, longest = writers(count)
        alone = alone or units
        print(f"{count:>7}{units:>25.0f}{units / alone:>18.2f}{reads:>12.0f}{rate:>20.1f}{longest:>12.1f} s")
    quiet = forgetting(0)
    print(f"\nForgetting 200 turns in a quiet space: {quiet:.1f} s")
    for rate in (5, 10, 30):
        busy = statistics.median(forgetting(rate) for _ in range(3))
        print(f"While others write {rate} a second: {busy / quiet:.2f} times as long")


if __name__ == "__main__":
    main()
