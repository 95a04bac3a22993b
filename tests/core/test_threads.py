import subprocess
import sys

FIRST_USE = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
from pydantic import create_model
from memcroft.inputs import NewMessage
from memcroft.api.operations import validated

sys.setswitchinterval(1e-5)
start = threading.Barrier(8)

def use(kind):
    start.wait()
    return validated(kind, {"role": "user", "content": "x"}).added

with ThreadPoolExecutor(8) as pool:
    for _ in range(40):
        unbuilt = create_model("Unbuilt", __base__=NewMessage, added=(int, 1))
        assert list(pool.map(use, [unbuilt] * 8)) == [1] * 8 and type(unbuilt(role="user")) is unbuilt
        assert validated(unbuilt, {"role": "user", "added": 2}).added == 2
"""


def test_threads_that_use_a_model_for_the_first_time_together_all_get_it_whole():
    subprocess.run([sys.executable, "-c", FIRST_USE], check=True)
