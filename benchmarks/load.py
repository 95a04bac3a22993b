"""Many writers at once on loopback, with a SIGKILL midway. Is any acknowledged write lost or doubled?"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from memcroft import Memcroft, UnavailableError, create_store
from memcroft.engine.opening import Address
from memcroft.engine.upkeep import verify
from tests.support.command import free_port, serving
from tests.support.models import ModelServer
from tests.support.talk import assistant, user

CLIENTS, PROCESSES, MOST_WRITES = 32, 4, 20_000


def write(url, writer, space, ends, acknowledge):
    """Each exchange is sent, with one key, until it is acknowledged. Returns the latencies."""
    waits = []
    with Memcroft(url) as client:
        memory = client.space(space)
        for number in range(MOST_WRITES):
            label, started = f"{writer} {number}", time.monotonic()
            if time.time() >= ends:
                break
            for _ in range(20):
                try:
                    memory.persist([user(f"ask {label}"), assistant(f"tell {label}")], writer, key=label)
                except UnavailableError:
                    continue
                waits.append(time.monotonic() - started)
                acknowledge(space, label)
                break
            if number % 5 == 0:
                try:
                    memory.recall(f"ask {label}")
                except UnavailableError:
                    continue
    return waits


def audit(name, url, acknowledged, seconds, waits=()):
    stored, turns, faults = Counter(), 0, 0
    engine = Address.parse(url).engine(None)
    with Memcroft(url) as client, closing(engine.table):
        for space in map(client.space, list(client.spaces())):
            stored.update(
                (space.name, one.content)
                for session in space.sessions()
                for one in space.history(session.name)
            )
            turns += space.count()
            faults += verify.verify(engine.context.space("default", space.name)).faults
    wanted = [(space, f"{verb} {label}") for space, label in acknowledged for verb in ("ask", "tell")]
    lost, doubled = sum(key not in stored for key in wanted), sum(count > 1 for count in stored.values())
    faults += turns != stored.total()
    median = f", median wait {statistics.median(waits) * 1000:.0f} ms" if waits else ""
    print(
        f"{name}: {len(acknowledged):,} exchanges acknowledged "
        f"({len(acknowledged) / seconds:.0f} a second{median}); "
        f"lost {lost}, doubled {doubled}, other faults {faults}"
    )
    return bool(acknowledged) and not (lost or doubled or faults)


def through_a_server(name, url, spaces, seconds):
    port, ends, acknowledged = free_port(), time.time() + seconds, []
    with ThreadPoolExecutor(CLIENTS) as pool:
        with serving(url, "--no-require-key", port=port) as server:
            writers = [
                pool.submit(
                    write,
                    server.url,
                    f"w{n}",
                    f"space {n % spaces}",
                    ends,
                    lambda *ack: acknowledged.append(ack),
                )
                for n in range(CLIENTS)
            ]
            time.sleep(seconds / 2)
            server.kill()
        with serving(url, "--no-require-key", port=port):
            waits = [wait for writer in writers for wait in writer.result()]
    return audit(name, url, acknowledged, seconds, waits)


def write_and_log(url, writer, ends, log):
    with open(log, "a", buffering=1) as file:
        write(url, writer, "shared", ends, lambda space, label: print(label, file=file))


def on_one_file(url, folder, seconds):
    ends, log = time.time() + seconds, f"{folder}/acknowledged.txt"
    start = multiprocessing.get_context("spawn").Process
    processes = [start(target=write_and_log, args=(url, f"p{n}", ends, log)) for n in range(PROCESSES)]
    for process in processes:
        process.start()
    time.sleep(seconds / 2)
    processes[0].kill()
    for process in processes:
        process.join()
    with open(log) as file:
        acknowledged = [("shared", line.strip()) for line in file]
    survived = all(process.exitcode == 0 for process in processes[1:])
    return audit(f"{PROCESSES} processes, one file, one space", url, acknowledged, seconds) and survived


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    seconds = parser.parse_args().seconds
    with ModelServer() as models, tempfile.TemporaryDirectory() as folder:
        os.environ.update(models.env, POWERTOOLS_LOG_LEVEL="ERROR")
        urls = [f"sqlite:///{folder}/{name}.db" for name in ("many", "one", "file")]
        for url in urls:
            create_store(url, embedder="openai:bag@64")
        sound = [
            through_a_server(f"{CLIENTS} clients, {CLIENTS} spaces", urls[0], CLIENTS, seconds),
            through_a_server(f"{CLIENTS} clients, one space", urls[1], 1, seconds),
            on_one_file(urls[2], folder, seconds),
        ]
    sys.exit(0 if all(sound) else 1)


if __name__ == "__main__":
    main()
