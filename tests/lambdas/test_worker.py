import json
import logging
import secrets
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from memcroft.engine import settings
from memcroft.table.dynamodb.provision import create_table


@pytest.fixture
def deploy(emulator, monkeypatch):
    """The functions' table, not yet made, and a call that sends the worker CloudFormation's event."""
    # The import takes over the library's logger, which other tests listen to.
    library = logging.getLogger("memcroft")
    monkeypatch.setattr(library, "handlers", list(library.handlers))
    monkeypatch.setattr(library, "propagate", library.propagate)
    from memcroft_lambdas import environment, worker

    monkeypatch.setenv("AWS_ENDPOINT_URL", emulator.url)
    monkeypatch.setenv("MEMCROFT_TABLE", f"deployed-{secrets.token_hex(4)}")
    monkeypatch.setenv("MEMCROFT_INDEXES", json.dumps({"meaning": 256, "words": 256, "own": 8}))
    answers = []

    class CloudFormation(BaseHTTPRequestHandler):
        def do_PUT(self):
            answers.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    def send(ownership="adopted", old=None, **more):
        asked = {"embedder": "bedrock@256", "dimensions": 256, "own_dimensions": 8, **more}
        with HTTPServer(("127.0.0.1", 0), CloudFormation) as server:
            threading.Thread(target=server.handle_request, daemon=True).start()
            event = {
                "RequestType": "Update" if old else "Create",
                **({"OldResourceProperties": old} if old else {}),
                "ResponseURL": f"http://127.0.0.1:{server.server_port}/",
                "ResourceProperties": {"Settings": json.dumps(asked), "Ownership": ownership},
                **dict.fromkeys(("StackId", "RequestId", "LogicalResourceId"), "id"),
            }
            worker.handler(event, SimpleNamespace(get_remaining_time_in_millis=lambda: 180_000))
        return answers.pop()

    environment.table.cache_clear()
    yield environment.table(), send
    environment.table.cache_clear()


def test_a_deploy_records_its_settings(deploy):
    table, send = deploy
    create_table(table, 256, 8)
    assert send()["Status"] == "SUCCESS"
    assert settings.load(table).stack


@pytest.mark.parametrize(
    ("old", "asked", "then"),
    [({}, {}, "hide"), ({}, {"secrets": "keep"}, "keep"), ({"Format": "2"}, {}, "keep")],
)
def test_an_upgrade_hides_secrets_unless_the_stack_asks_to_keep_them(deploy, old, asked, then):
    table, send = deploy
    create_table(table, 256, 8)
    send("own", secrets="keep")
    assert send("own", {"Ownership": "own", **old}, **asked)["Status"] == "SUCCESS"
    assert settings.load(table).secrets == then


@pytest.mark.parametrize(("dimensions", "advice"), [(None, "does not exist"), (4, "dimensions=4")])
def test_a_missing_or_unlike_table_fails_the_deploy_with_advice(deploy, dimensions, advice):
    table, send = deploy
    if dimensions:
        create_table(table, dimensions, 8)
    answer = send()
    assert answer["Status"] == "FAILED" and advice in answer["Reason"]


def test_a_stacks_own_table_does_not_fail_the_deploy_while_it_shows_no_vector_index(deploy):
    table, send = deploy
    keys = [{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}]
    types = [{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")]
    table.call(
        "create_table",
        TableName=table.name,
        KeySchema=keys,
        AttributeDefinitions=types,
        BillingMode="PAY_PER_REQUEST",
    )
    assert send("adopted")["Status"] == "FAILED"
    assert send("own")["Status"] == "SUCCESS" and settings.load(table).stack


def test_a_change_of_a_key_is_logged_by_a_function_that_cannot_open_the_table(deploy, monkeypatch, log):
    from memcroft_lambdas import environment, worker

    monkeypatch.delenv("MEMCROFT_TABLE")
    environment.table.cache_clear()
    change = {"Keys": {"pk": {"S": "keys"}, "sk": {"S": "0123456789ab"}}, "ApproximateCreationDateTime": 7}
    records = [{"eventName": name, "dynamodb": change} for name in ("INSERT", "MODIFY")]
    worker.handler({"Records": records}, SimpleNamespace(get_remaining_time_in_millis=lambda: 60_000))
    lines = list(map(json.loads, log.getvalue().splitlines()))
    assert [(line["audit"], line["changed_at"]) for line in lines] == [("create-key", 7), ("revoke-key", 7)]
