import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memcroft.table.schema import table_definition
from memcroft_lambdas import guard


@pytest.fixture(scope="module")
def ask():
    """Sends the guard an event, and gives what it answered at its ResponseURL."""
    answers = []

    class CloudFormation(BaseHTTPRequestHandler):
        def do_PUT(self):
            assert self.headers["Content-Type"] == ""
            answers.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    server = HTTPServer(("127.0.0.1", 0), CloudFormation)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def ask(kind, new, old=None, physical=None):
        event = {
            "RequestType": kind,
            "ResponseURL": f"http://127.0.0.1:{server.server_port}/",
            "ResourceProperties": {"Tables": json.dumps(new)},
            "OldResourceProperties": {"Tables": json.dumps(old)},
            **({"PhysicalResourceId": physical} if physical else {}),
            **dict.fromkeys(("StackId", "RequestId", "LogicalResourceId"), "id"),
        }
        guard.handler(event, None)
        return answers.pop()

    yield ask
    server.shutdown()
    server.server_close()


def shape(dimensions=1024, own=3072, without=(), **changes):
    definition = table_definition(dimensions, own)
    indexes = {i["IndexName"]: i for i in definition["VectorIndexes"] if i["IndexName"] not in without}
    return {"LogicalId": "A", "KeySchema": definition["KeySchema"], "Indexes": indexes, **changes}


def refiltered():
    changed = shape()
    changed["Indexes"]["words"]["SearchSchema"].pop()
    return changed


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ({"T": shape()}, {"T": shape(384)}, "with dimensions=1024"),
        ({"T": shape()}, {"T": shape(own=1536)}, "own_dimensions=3072"),
        ({"T": shape()}, {"T": refiltered()}, "index 'words'"),
        ({"T": shape()}, {"T": shape(KeySchema=[])}, "KeySchema"),
        ({"T": shape()}, {"T": shape(TableName="named")}, "TableName"),
        ({"T": shape()}, {"T": shape(LogicalId="B")}, "LogicalId"),
        ({"T": shape()}, {"U": shape(LogicalId="B")}, "renamed or moved"),
        ({"T": shape()}, {"U": shape(384)}, "with dimensions=1024"),
        ({"T": {"Existing": "restored"}}, {"T": shape()}, "leave table restored"),
    ],
)
def test_a_harmful_deploy_is_refused_and_can_roll_back(ask, old, new, advice):
    physical = ask("Create", old)["PhysicalResourceId"]
    refused = ask("Update", new, old, physical)
    assert (refused["Status"], refused["PhysicalResourceId"]) == ("FAILED", physical)
    assert advice in refused["Reason"]
    rolled_back = ask("Update", old, new, physical)
    assert (rolled_back["Status"], rolled_back["PhysicalResourceId"]) == ("SUCCESS", physical)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"T": shape(without=["own"])}, {"T": shape()}),
        ({"T": shape()}, {"T": shape(), "U": shape(384, LogicalId="B")}),
        ({"T": shape()}, {"U": shape()}),
        ({"T": shape()}, {"T": {"Existing": "restored"}}),
        ({"T": {"Existing": "restored"}}, {"T": {"Existing": "restored-again"}}),
    ],
)
def test_a_harmless_deploy_goes_ahead(ask, old, new):
    assert ask("Update", new, old, ask("Create", old)["PhysicalResourceId"])["Status"] == "SUCCESS"


def test_cloudformation_is_answered_after_a_crash_and_for_a_delete(ask):
    assert ask("Update", "not a mapping", {}, "before")["Status"] == "FAILED"
    assert ask("Delete", "not a mapping", None, "before")["Status"] == "SUCCESS"
