"""What DynamoDB does and the emulator never does, played by a relay between the driver and the emulator."""

import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from memcroft import ConfigurationError, Memcroft, ThrottledError, UnavailableError, create_store
from memcroft.table.dynamodb.driver import DynamoTable
from memcroft.table.dynamodb.provision import wait_until_usable
from memcroft.table.port import Key, Put
from tests.support.command import free_port
from tests.support.stores import EMBEDDER
from tests.support.talk import contents, texts, user


def failure(code, message="", status=400, **members):
    return status, {"__type": f"com.amazonaws.dynamodb.v20120810#{code}", "message": message, **members}


def cancelled(*codes):
    return failure("TransactionCanceledException", CancellationReasons=[{"Code": code} for code in codes])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        kept = {name: self.headers[name] for name in ("X-Amz-Target", "Content-Type", "Authorization")}

        def forward(request):
            reply = self.server.upstream.post("/", content=json.dumps(request), headers=kept)
            return reply.status_code, reply.json()

        script = self.server.scripts.get(
            kept["X-Amz-Target"].rpartition(".")[2], lambda body, forward: forward(body)
        )
        status, reply = script(body, forward)
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def relay(emulator, models, monkeypatch):
    """A table's name, the relay's address, and its scripts by operation."""
    name = f"relayed-{secrets.token_hex(4)}"
    create_store(f"dynamodb://{name}", embedder=EMBEDDER, own_dimensions=8, endpoint_url=emulator.url)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as relay,
        httpx.Client(base_url=emulator.url) as upstream,
    ):
        relay.scripts, relay.upstream = {}, upstream
        threading.Thread(target=relay.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setattr("memcroft.runtime.clock.sleep", lambda seconds: time.sleep(seconds / 100))
        yield name, f"http://127.0.0.1:{relay.server_port}", relay.scripts
        relay.shutdown()


@pytest.fixture
def relayed(relay):
    name, endpoint, scripts = relay
    with Memcroft(f"dynamodb://{name}", endpoint_url=endpoint) as client:
        yield client.space("ann"), scripts


def test_a_deploy_waits_for_its_policy_and_for_every_index(relay):
    name, endpoint, scripts = relay
    denials = [failure("AccessDeniedException")] * 2
    starting = [
        failure("ValidationException", "The table does not have the specified index: own"),
        failure("ValidationException", "Worded some other way"),
        failure("ResourceNotFoundException"),
    ]
    scripts["DescribeTable"] = lambda body, forward: denials.pop() if denials else forward(body)
    scripts["SearchVectors"] = lambda body, forward: (
        starting.pop() if starting and body["IndexName"] == "own" else forward(body)
    )
    table = DynamoTable(name, endpoint_url=endpoint)
    assert wait_until_usable(table, 30) and not denials and not starting
    scripts["SearchVectors"] = lambda body, forward: failure("ValidationException")
    assert not wait_until_usable(table, 0.3)


def test_batches_that_are_processed_in_part_are_completed(relayed):
    ann, scripts = relayed
    deleted = []

    def get_some(body, forward):
        [(table, asked)] = body["RequestItems"].items()
        status, reply = forward({"RequestItems": {table: {**asked, "Keys": asked["Keys"][:3]}}})
        return status, {
            **reply,
            "UnprocessedKeys": {table: {"Keys": asked["Keys"][3:]}} if asked["Keys"][3:] else {},
        }

    def delete_some(body, forward):
        [(table, asked)] = body["RequestItems"].items()
        deleted.extend(one["DeleteRequest"]["Key"]["sk"]["S"] for one in asked[:7])
        return forward({"RequestItems": {table: asked[:7]}})[0], {"UnprocessedItems": {table: asked[7:]}}

    scripts.update(BatchGetItem=get_some, BatchWriteItem=delete_some)
    said = [f"line {number}" for number in range(10)]
    ann.persist(map(user, said), key="k")
    assert {one.status for one in ann.persist(map(user, said), key="k").receipts} == {"replayed"}
    assert sorted(texts(ann.recall("line"))) == texts(ann.memories(oldest_first=True)) == said
    ann.erase()
    ann.wait()
    assert sum(key.startswith("m#") for key in deleted) == 10


@pytest.mark.parametrize(
    "reply",
    [
        cancelled("TransactionConflict", "None"),
        cancelled("None", "ThrottlingError"),
        failure("ThrottlingException"),
        failure("TransactionInProgressException"),
        failure("InternalServerError", status=500),
    ],
)
def test_a_transaction_that_fails_for_a_while_is_applied_once(relayed, reply):
    ann, scripts = relayed
    tries = []

    def script(body, forward):
        tries.append(body)
        if reply[0] == 500:
            # It was applied, and only the reply is lost.
            forward(body)
        return reply if len(tries) <= 5 else forward(body)

    scripts["TransactWriteItems"] = script
    ann.persist([user("once")])
    assert contents(ann.history()) == ["once"] and len(tries) >= 4


@pytest.mark.parametrize("reply", [failure("ThrottlingException"), cancelled("None", "ThrottlingError")])
def test_a_write_outwaits_a_partition_that_has_used_up_its_second(relay, monkeypatch, reply):
    name, endpoint, scripts = relay
    waits = []
    monkeypatch.setattr("memcroft.runtime.clock.sleep", waits.append)
    scripts["TransactWriteItems"] = lambda body, forward: reply if sum(waits) < 1 else forward(body)
    table, keys = DynamoTable(name, endpoint_url=endpoint), [Key("p", "a"), Key("p", "b")]
    table.transact([Put(key._asdict()) for key in keys])
    assert set(table.get(keys)) == set(keys)


@pytest.mark.parametrize(
    ("reply", "error", "advice"),
    [
        (failure("ThrottlingException"), ThrottledError, "throttling"),
        (failure("AccessDeniedException", "bees"), ConfigurationError, "Allow dynamodb:SearchVectors"),
        (failure("AccessDeniedException", "KMS key access denied error"), ConfigurationError, "kms:Decrypt"),
        (failure("ExpiredTokenException"), ConfigurationError, "Renew"),
        (
            failure("ValidationException", "Cannot search backfilling vector index"),
            UnavailableError,
            "starting",
        ),
    ],
)
def test_a_lasting_failure_says_what_to_do_and_is_never_an_empty_answer(relayed, reply, error, advice):
    ann, scripts = relayed
    ann.remember("keeps bees")
    scripts["SearchVectors"] = lambda body, forward: reply
    with pytest.raises(error, match=advice) as raised:
        ann.recall("bees")
    assert "bees" not in str(raised.value)


@pytest.mark.parametrize(
    ("unset", "advice"),
    [
        (("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "aws configure"),
        (("AWS_REGION", "AWS_DEFAULT_REGION"), "AWS_REGION"),
    ],
)
def test_missing_credentials_or_region_say_what_to_do(emulator, monkeypatch, unset, advice):
    for name in unset:
        monkeypatch.delenv(name)
    with pytest.raises(ConfigurationError, match=advice):
        Memcroft("dynamodb://memory", endpoint_url=emulator.url).info()


def test_an_endpoint_that_is_down_is_named():
    endpoint = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(UnavailableError, match=endpoint):
        Memcroft("dynamodb://memory", endpoint_url=endpoint, retries=0).info()


@pytest.mark.parametrize(("setting", "seconds"), [("", 5), ("45", 45)])
def test_the_read_timeout_follows_its_setting_and_not_the_endpoint(monkeypatch, setting, seconds):
    monkeypatch.setenv("MEMCROFT_DYNAMODB_READ_SECONDS", setting)
    # Making a client sends nothing.
    table = DynamoTable("unused", endpoint_url="http://127.0.0.1:4566")
    assert table.client.meta.config.read_timeout == seconds
    monkeypatch.setenv("MEMCROFT_DYNAMODB_READ_SECONDS", "soon")
    with pytest.raises(ConfigurationError, match="whole number"):
        DynamoTable("unused")
