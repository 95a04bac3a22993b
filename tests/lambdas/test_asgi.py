"""The local server, over real sockets where that matters."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from memcroft import Memcroft
from memcroft.engine.access import Keys
from memcroft.errors import ConfigurationError
from memcroft.limits import REQUEST_BYTES
from memcroft_lambdas.asgi import asgi_app, serve
from tests.support.command import serving
from tests.support.server import Server

ANN = {"space": "ann"}


@pytest.fixture
def http(engine):
    with Server(engine, hosts=["Memory.test"]) as server, httpx.Client(base_url=server.url) as client:
        yield client


def in_process(app, client="127.0.0.1"):
    return httpx.AsyncClient(
        transport=httpx.ASGITransport(app, client=(client, 1)), base_url="http://localhost"
    )


def test_calls_overlap_and_each_keeps_its_own_request_and_rights(engine, http, models):
    keys = {f"space{n}": Keys(engine.table).create(space=f"space{n}") for n in range(12)}
    # Every call must be inside the embedder at once for any of them to go on.
    together, embed = threading.Barrier(len(keys), timeout=4), models.embed
    models.embed = lambda text, dimensions: (together.wait(), embed(text, dimensions))[1]

    def remember(space):
        body = {"space": space, "notes": [{"text": f"Note of {space}"}]}
        reply = http.post("/v1/remember", json=body, headers={"Authorization": f"Bearer {keys[space]}"})
        return reply.json()["saved"][0]["memory"]["text"]

    with ThreadPoolExecutor(len(keys)) as pool:
        assert list(pool.map(remember, keys)) == [f"Note of {space}" for space in keys]
    assert not together.broken


def test_pages_of_other_sites_are_refused(http):
    here = str(http.base_url).rstrip("/")
    for headers, status in [
        ({}, 200),
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "memory.test"}, 200),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 200),
        ({"Origin": here, "Content-Type": "application/json; charset=utf-8"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": here, "Content-Type": "text/plain"}, 415),
        ({"Sec-Fetch-Site": "cross-site", "Content-Type": "text/plain"}, 415),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Authorization": b"Bearer \xff"}, 401),
    ]:
        assert http.post("/v1/count", json=ANN, headers=headers).status_code == status, headers


async def test_a_key_is_needed_when_required_or_from_beyond_loopback(engine):
    keyed = {"Authorization": f"Bearer {Keys(engine.table).create()}"}
    for require_key, address in ((True, "127.0.0.1"), (False, "192.0.2.1")):
        async with in_process(asgi_app(engine, require_key=require_key), address) as client:
            assert (await client.post("/v1/count", json=ANN)).status_code == 401
            assert (await client.post("/v1/count", json=ANN, headers=keyed)).status_code == 200


def test_serving_beyond_loopback_without_keys_is_refused(engine):
    with pytest.raises(ConfigurationError, match="Require keys"):
        serve(engine, "192.0.2.1", 0, False)


async def test_an_endless_body_is_cut_off_at_the_limit(engine):
    sent = 0

    async def endless():
        nonlocal sent
        while True:
            sent += 65_536
            yield b" " * 65_536

    async with in_process(asgi_app(engine, require_key=False)) as client:
        assert (await client.post("/v1/count", content=endless())).status_code == 413
        assert REQUEST_BYTES < sent <= REQUEST_BYTES + 65_536
        sent = 0
        declared = await client.post("/v1/count", content=endless(), headers={"Content-Length": "9" * 30})
        assert (declared.status_code, sent) == (413, 0)


def test_an_oversized_body_gets_its_answer_over_a_socket(http):
    reply = http.post("/v1/count", content=b" " * (3 * REQUEST_BYTES))
    assert (reply.status_code, reply.json()["type"]) == (413, "urn:memcroft:too-large")


async def test_once_a_key_has_been_made_loopback_needs_one_too(engine):
    keys = Keys(engine.table)
    async with in_process(asgi_app(engine, require_key=False)) as client:
        assert (await client.post("/v1/count", json=ANN)).status_code == 200
        key = keys.create(read_only=True)
        assert (await client.post("/v1/erase", json=ANN)).status_code == 401
        assert keys.revoke(key) and not keys.revoke(key) and keys.list() == []
        assert (await client.post("/v1/erase", json=ANN)).status_code == 401


def test_asking_for_extraction_with_no_extractor_is_the_callers_mistake(http):
    reply = http.post("/v1/extract", json=ANN)
    assert reply.status_code == 409 and "--extractor" in reply.json()["detail"]
    with Memcroft(str(http.base_url)) as client, pytest.raises(ConfigurationError, match="no extractor"):
        client.space("ann").extract()


@pytest.mark.parametrize("options", [(), ("--no-require-key",)])
def test_the_command_needs_a_key_and_says_how_to_make_one_unless_told_not_to(local_store, capfd, options):
    with serving(local_store.url, *options) as server:
        assert httpx.post(f"{server.url}/v1/count", json=ANN).status_code == (200 if options else 401)
    assert (f"{local_store.url} keys create" in capfd.readouterr().err.replace("\n", "")) == (not options)
