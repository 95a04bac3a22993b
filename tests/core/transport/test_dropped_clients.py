"""A client for each request, never closed, leaves nothing behind."""

import gc
import os
import threading
import time
from contextlib import suppress

import pytest

from memcroft import Memcroft
from tests.support.held_server import HeldServer

pytestmark = pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")


@pytest.fixture(autouse=True)
def without_the_cycle_collector():
    gc.disable()
    yield
    gc.enable()


def open_files(path):
    links = []
    for name in os.listdir("/proc/self/fd"):
        # Another thread may close it meanwhile.
        with suppress(FileNotFoundError):
            links.append(os.readlink(f"/proc/self/fd/{name}"))
    return [link for link in links if link.startswith(str(path))]


@pytest.mark.parametrize("timeout", [None, 60])
def test_due_jobs_are_done_and_no_thread_or_file_is_left(open_store, timeout):
    store, before = open_store("sqlite", retention_days=30), set(threading.enumerate())
    store.table.close()
    for n in range(10):
        Memcroft(store.url, timeout=timeout).space("ann").remember(f"note {n}", embed="later")

    def left():
        threads = [thread for thread in set(threading.enumerate()) - before if "memcroft" in thread.name]
        return threads + open_files(store.table.path)

    ends = time.monotonic() + 20
    while left() and time.monotonic() < ends:
        time.sleep(0.01)
    assert left() == []
    assert "j#embed" not in store.raw()
    assert [job.state for job in store.client.jobs()] == ["scheduled"]


def test_each_http_connection_is_closed():
    with HeldServer(delay=0) as server:
        for _ in range(5):
            Memcroft(server.url).space("ann").recall("tea")
        assert all(server.dropped.acquire(timeout=20) for _ in range(5))
