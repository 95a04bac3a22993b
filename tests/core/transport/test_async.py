"""The async client waits without threads over HTTP, and with threads of its own in process."""

import asyncio
import inspect
import threading
import typing
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor

import boto3
import pytest

from memcroft import (
    AsyncMemcroft,
    AsyncSpace,
    DeadlineError,
    Memcroft,
    Memory,
    Recalled,
    Space,
    UnavailableError,
    limits,
)
from scripts import public_names
from tests.support.held_server import HeldServer
from tests.support.relay import Relay


class NoExecutor(ThreadPoolExecutor):
    def submit(self, *_):
        raise AssertionError("The application's executor was used.")


def run(coroutine):
    async def main():
        asyncio.get_running_loop().set_default_executor(NoExecutor())
        return await asyncio.wait_for(coroutine, 60)

    return asyncio.run(main())


async def counted(semaphore, times=1):
    for _ in range(times):
        while not semaphore.acquire(blocking=False):
            await asyncio.sleep(0.005)


def test_many_calls_are_in_flight_at_once_with_no_thread_for_each():
    async def main(server):
        before = threading.active_count()
        async with AsyncMemcroft(server.url) as client:
            calls = asyncio.gather(*(client.space("ann").recall("tea") for _ in range(120)))
            await counted(server.arrived, 120)
            assert threading.active_count() <= before + 1
            server.release()
            assert [found.hits for found in await calls] == [[]] * 120

    with HeldServer() as server:
        run(main(server))


def test_cancelling_a_task_drops_its_request():
    async def main(server):
        client = AsyncMemcroft(server.url)
        call = asyncio.ensure_future(client.space("ann").recall("tea"))
        await counted(server.arrived)
        call.cancel()
        await counted(server.dropped)
        assert call.cancelled()

    with HeldServer() as server:
        run(main(server))


def test_timeout_covers_credentials_that_are_slow_to_come_and_the_loop_goes_on():
    fetched = threading.Event()

    class SlowSession(boto3.Session):
        def get_credentials(self):
            fetched.wait(60)
            return super().get_credentials()

    with HeldServer() as server:
        client = AsyncMemcroft(server.url, auth="iam", boto_session=SlowSession(), timeout=0.1)
        with pytest.raises(DeadlineError):
            run(client.space("ann").recall("tea"))
        fetched.set()
        server.release()
        assert run(client.with_options(timeout=60).space("ann").recall("tea")).hits == []


def test_one_client_pages_batches_exports_and_waits_on_successive_loops(store):
    client, count = AsyncMemcroft(store.client), limits.BATCH + 1
    ann, bob = client.space("ann"), client.space("bob")

    async def listed(items):
        return [item async for item in items]

    assert len(run(ann.remember_many([{"text": f"note {n}"} for n in range(count)], embed="never"))) == count
    run(ann.remember("tea", embed="later"))
    run(ann.wait())
    assert run(ann.jobs()) == []
    assert len(run(listed(ann.memories()))) == count + 1
    run(bob.restore(run(listed(ann.export()))[:3]))
    assert run(bob.count()) == 3
    run(client.close())


def test_loops_in_several_threads_share_a_client():
    with HeldServer(delay=0) as server, ThreadPoolExecutor(4) as pool:
        ann = AsyncMemcroft(server.url).space("ann")
        assert [found.hits for found in pool.map(lambda _: run(ann.recall("tea")), range(12))] == [[]] * 12


def test_retries_send_the_same_key_and_never_block_the_loop(open_store, monkeypatch):
    store = open_store("http")
    monkeypatch.setattr("memcroft.runtime.clock.sleep", lambda seconds: pytest.fail("It blocked."))
    with Relay(store.url) as relay:
        relay.unanswered.add("remember")
        ann = AsyncMemcroft(relay.url, api_key=store.api_key, retries=1).space("ann")
        with pytest.raises(UnavailableError):
            run(ann.remember("tea"))
    assert relay.take() == ["remember"] * 2
    assert store.client.space("ann").count() == 1


def test_calls_that_queue_for_a_thread_time_out_and_leave_other_stores_alone(open_store):
    idle, unstuck = open_store("sqlite"), threading.Event()

    class Stuck(boto3.Session):
        def client(self, *arguments, **options):
            unstuck.wait(60)
            raise ValueError("No client.")

    async def main():
        ann = AsyncMemcroft("dynamodb://stuck", boto_session=Stuck(), timeout=0.1).space("ann")
        return await asyncio.gather(*(ann.count() for _ in range(100)), return_exceptions=True)

    try:
        assert {type(error) for error in run(main())} == {DeadlineError}
        assert idle.client.with_options(timeout=10, retries=0).space("ann").count() == 0
    finally:
        unstuck.set()


@pytest.mark.parametrize(("sync", "awaited"), [(Space, AsyncSpace), (Memcroft, AsyncMemcroft)])
def test_both_clients_have_the_same_methods_and_parameters(sync, awaited):
    for name, method in public_names.members(sync).items():
        if isinstance(method, property):
            assert isinstance(getattr(awaited, name), property)
            continue
        assert inspect.signature(getattr(awaited, name)).parameters == inspect.signature(method).parameters
        assert "Steps" not in str(inspect.signature(method))
        assert inspect.getdoc(getattr(awaited, name))


def test_methods_show_the_types_that_a_caller_gets():
    assert inspect.iscoroutinefunction(AsyncSpace.recall)
    assert not inspect.iscoroutinefunction(inspect.unwrap(Space.recall))
    assert typing.get_type_hints(Space.recall)["return"] is Recalled
    assert typing.get_type_hints(AsyncSpace.memories)["return"] == AsyncIterator[Memory]
