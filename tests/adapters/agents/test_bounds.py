import os
import threading
import time

import pytest

from memcroft import DeadlineError
from memcroft_agents.binding import Binding
from memcroft_agents.blocking import blocking
from memcroft_agents.buffer import MOST_WRITES
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry
from memcroft_agents.recall import FAILED, Ask, Recaller, Search
from memcroft_agents.reporting import Reporter
from memcroft_agents.writes import Append
from tests.support.agents import run_python


def test_hundred_timeouts_leave_no_thread_or_socket(api):
    def held():
        # An event loop's own pool has a bound, and grows whenever two calls happen to meet.
        threads = [one for one in threading.enumerate() if not one.name.startswith("asyncio_")]
        return len(threads), len(os.listdir("/dev/fd"))

    binding, errors = Binding("camel", **api.options()), []
    blocking(binding.space().count())
    before, api.dripping, recaller = held(), {"recall"}, Recaller(Reporter(errors.append))
    for turn in range(100):
        assert (
            blocking(recaller.recall(Search(binding, "query", 5, 4000, 0.02), Ask("Anything?"), turn))
            is FAILED
        )
    assert [type(error) for error in errors] == [DeadlineError] * 100
    for _ in range(500):
        if all(now <= then for now, then in zip(held(), before, strict=True)):
            return
        time.sleep(0.01)
    pytest.fail(f"Threads and files went from {before} to {held()}.")


def test_long_outage_gives_up_the_oldest_writes_and_says_so(api):
    errors, api.refused = [], {"*"}
    conversation = Conversation(Binding("camel", **api.options()), "s", Reporter(errors.append))
    for number in range(MOST_WRITES + 1):
        blocking(conversation.write(Append([Entry.new("user", str(number), None)])))
    assert "1 were given up" in str(errors[-1])
    assert [entry.text for entry in conversation.known()[:2]] == ["1", "2"]
    api.refused = set()
    blocking(conversation.forget_session())


def test_local_model_is_loaded_before_the_first_recalls_clock_starts(tmp_path):
    script = """
import sys
from memcroft_agents.binding import Binding
from memcroft_agents.blocking import blocking
binding = Binding("camel", user_id="ann", url=sys.argv[1])
print("onnxruntime" in sys.modules)
blocking(binding.space(30).count())
print("onnxruntime" in sys.modules)
"""
    assert run_python("-c", script, f"sqlite:///{tmp_path}/memory.db").split() == ["False", "True"]
