"""The worker as a thread of the caller's process."""

import subprocess
import sys

AT_EXIT = """
import atexit, sys
from memcroft import Memcroft

ann = Memcroft(sys.argv[1]).space("ann")
ann.count()
atexit.register(lambda: print(ann.remember("last words", embed="later").text))
"""


def run(program, store):
    command = [sys.executable, "-W", "ignore", "-c", program, store.url]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_write_from_an_exit_handler_is_acknowledged_and_finished(local_store):
    assert run(AT_EXIT, local_store) == "last words\n"
    assert "j#embed" not in local_store.raw()
