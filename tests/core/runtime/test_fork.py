"""A process may fork whatever its threads are doing. Each program runs in an interpreter of its own."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

PRELUDE = """
import faulthandler, logging, multiprocessing, os, signal, sqlite3, sys, threading
from memcroft import Memcroft

faulthandler.dump_traceback_later(50, exit=True)
logging.disable(logging.WARNING)
url, mode = sys.argv[1:]
client = Memcroft(url)
ann = client.space("ann")
context = multiprocessing.get_context("fork")

def start(target, *arguments):
    def limited():
        signal.alarm(30)
        target(*arguments)
    child = context.Process(target=limited)
    child.start()
    return child

def finish(child):
    child.join()
    assert child.exitcode == 0, child.exitcode
"""

# The parent forks while one of its connections is in the middle of a statement and a transaction. Then
# another client opens and closes the file, which deletes the log unless the child's locks are real.
MID_TRANSACTION = """
from memcroft.table.sqlite import slots

ann.remember_many([{"text": f"note {n}"} for n in range(5)])
work = {
    "read": lambda: list(ann.memories()),
    "write": lambda: ann.remember("during the fork", embed="never"),
    "search": lambda: ann.recall("note"),
}[mode.split()[0]]
inside = {"read": "_page", "write": "_put", "search": "search"}[mode.split()[0]]
turns, children = context.Barrier(2), []

def child():
    for n in range(2):
        turns.wait()
        client.space("bob").remember(f"the child's {n}")
        assert client.space("bob").recall("child").hits
        turns.wait()

def interrupt_once(action):
    def trace(frame, event, _):
        if frame.f_globals is vars(slots) and frame.f_back.f_code.co_name == inside:
            sys.settrace(None)
            action()
    sys.settrace(trace)
    work()

if mode.endswith("signal"):
    signal.signal(signal.SIGUSR1, lambda *_: children.append(start(child)))
    interrupt_once(lambda: signal.raise_signal(signal.SIGUSR1))
else:
    paused, forked = threading.Event(), threading.Event()
    # The thread goes on after a moment, since the fork rightly waits for it.
    thread = threading.Thread(target=interrupt_once, args=[lambda: (paused.set(), forked.wait(0.3))])
    thread.start()
    paused.wait()
    children.append(start(child))
    forked.set()
    thread.join()
client.close()
for _ in range(2):
    turns.wait(30)
    turns.wait(30)
    with Memcroft(url) as other:
        other.space("ann").count()
finish(*children)
assert (client.space("bob").count(), ann.count()) == (2, 5 + mode.startswith("write"))
file = sqlite3.connect(url.removeprefix("sqlite:///"))
assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
"""

# Nothing has been imported, opened or built before the threads start.
WHILE_BUSY = """
stop, written = threading.Event(), []

def write():
    while not stop.is_set():
        written.append(ann.remember("the parent's", embed="later"))

def reopen():
    while not stop.is_set():
        with Memcroft(url) as other:
            other.space("ann").recall("parent")

def child(n):
    client.space("bob").remember(f"the child's {n}")
    assert client.space("bob").recall("child").hits

threads = [threading.Thread(target=target) for target in (write, reopen)]
for thread in threads:
    thread.start()
for n in range(6):
    finish(start(child, n))
stop.set()
for thread in threads:
    thread.join()
assert (client.space("bob").count(), ann.count()) == (6, len(written))
"""

# The worker's thread is inside its request to the embedder at the fork. The child leaves by a normal exit.
DURING_A_JOB = """
ann.remember("loads the model's client")
working, forked, parent = threading.Event(), threading.Event(), os.getpid()

def pause_in_a_request(frame, event, _):
    if frame.f_code.co_name == "urlopen" and os.getpid() == parent:
        working.set()
        forked.wait()

threading.settrace(pause_in_a_request)
ann.remember("the parent's", embed="later")
working.wait()
faulthandler.cancel_dump_traceback_later()
if not (child := os.fork()):
    signal.alarm(30)
    client.space("bob").remember("the child's", embed="later")
    client.space("bob").wait(20)
    sys.exit(0)
assert os.waitpid(child, 0)[1] == 0
forked.set()
ann.wait()
"""

WITH_THE_LOCAL_MODEL = """
ann.remember("loads the model")
faulthandler.cancel_dump_traceback_later()
if not (child := os.fork()):
    signal.alarm(30)
    client.space("bob").remember("my cat")
    sys.exit(not client.space("bob").recall("a kitten").hits)
assert os.waitpid(child, 0)[1] == 0
"""


def run(program, store, mode=""):
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + program, store.url, mode]
    # The test's own connection would keep the log from being deleted.
    store.table.close()
    environment = {**os.environ, "MEMCROFT_API_KEY": store.api_key or ""}
    done = subprocess.run(command, capture_output=True, text=True, timeout=90, check=False, env=environment)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("mode", ["read", "write", "search", "read signal", "write signal"])
def test_no_write_is_lost_after_a_fork_in_mid_transaction(local_store, mode):
    run(MID_TRANSACTION, local_store, mode)


@pytest.mark.parametrize("kind", ["sqlite", "http"])
def test_children_work_when_forked_while_threads_open_write_and_search(open_store, kind):
    run(WHILE_BUSY, open_store(kind))


def test_a_child_forked_during_a_job_has_a_worker_of_its_own_and_can_exit(local_store):
    run(DURING_A_JOB, local_store)


def test_a_child_embeds_with_the_local_model_and_can_exit(open_store):
    run(WITH_THE_LOCAL_MODEL, open_store("sqlite", embedder="local"))
