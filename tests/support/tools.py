"""Where the tests install the programs that they need."""

import fcntl
from contextlib import contextmanager
from pathlib import Path

TOOLS = Path(__file__).parents[2] / ".tools"


@contextmanager
def installing(name):
    """Keeps other workers from installing the same tool, and from using half of it."""
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
