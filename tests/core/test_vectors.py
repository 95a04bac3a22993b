import subprocess
import sys

RACE = """
import sys, threading
from memcroft.storage.vectors import Cosines, compact
print(round(Cosines([3, 4]).to(compact([4, 3])), 4))
threading.Thread(target=__import__, args=("numpy",)).start()
while "numpy" not in sys.modules:
    pass
print(round(Cosines([3, 4]).to(compact([4, 3])), 4))
"""


def test_cosines_are_the_same_without_numpy_and_while_another_thread_imports_it():
    assert subprocess.check_output([sys.executable, "-c", RACE], text=True).split() == ["0.96", "0.96"]
