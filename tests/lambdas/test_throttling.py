import httpx

from memcroft import Memcroft, ThrottledError
from memcroft.engine.dispatch import Engine
from tests.support.faults import FaultyTable
from tests.support.server import Server


def test_throttling_is_a_429_whose_retry_after_the_client_waits_out(local_store, monkeypatch):
    def throttled(call, arguments):
        raise ThrottledError("Slow down.", retry_after=7)

    def server():
        return Server(Engine(FaultyTable(local_store.table, throttled, ("transact",))))

    with server() as running:
        reply = httpx.post(f"{running.url}/v1/remember", json={"space": "ann", "notes": [{"text": "tea"}]})
    assert (reply.status_code, reply.headers["Retry-After"]) == (429, "7")
    with server() as running, Memcroft(running.url) as client:
        pauses = []
        monkeypatch.setattr("memcroft.runtime.clock.sleep", pauses.append)
        client.space("ann").remember("tea")
    assert max(pauses) >= 7 and local_store.client.space("ann").count() == 1
