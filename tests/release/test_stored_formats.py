"""What a release stored opens, whole, in every later one. The folders beside this file never change."""

import gzip
import json
from pathlib import Path

import httpx
import pytest

from memcroft import Memcroft
from memcroft.engine.access import Keys
from memcroft.engine.opening import Address
from memcroft.engine.upkeep import verify
from tests.support.command import memcroft
from tests.support.talk import contents, texts, user

FORMAT_1 = Path(__file__).parent / "format-1"


def unzipped(name):
    return gzip.decompress((FORMAT_1 / name).read_bytes())


def local_file(folder, request):
    (folder / "memory.db").write_bytes(unzipped("memory.db.gz"))
    return f"sqlite:///{folder}/memory.db"


def table(folder, request):
    emulator = request.getfixturevalue("emulator")
    request.getfixturevalue("monkeypatch").setenv("AWS_ENDPOINT_URL", emulator.url)
    signed = "AWS4-HMAC-SHA256 Credential=testing/20260101/us-east-1/dynamodb/aws4_request"

    def call(operation, **members):
        headers = {"X-Amz-Target": f"DynamoDB_20120810.{operation}", "Authorization": signed}
        httpx.post(emulator.url, headers=headers, json={"TableName": "format1", **members}).raise_for_status()

    call(
        "CreateTable",
        BillingMode="PAY_PER_REQUEST",
        **json.loads((FORMAT_1 / "table-shape.json").read_text()),
    )
    for item in json.loads(unzipped("table.json.gz")):
        call("PutItem", Item=item)
    return "dynamodb://format1"


def export(folder, request):
    (folder / "export.jsonl").write_bytes(unzipped("export.jsonl.gz"))
    memcroft("--url", f"sqlite:///{folder}/new.db", "import", folder / "export.jsonl", "--space", "ann")
    return f"sqlite:///{folder}/new.db"


@pytest.mark.parametrize("opened", [local_file, table, export])
def test_format_1_opens_whole_and_goes_on_working(opened, tmp_path, request):
    url = opened(tmp_path, request)
    with Memcroft(url) as client:
        ann = client.space("ann")
        ann.wait()
        assert client.info().secrets == ("hide" if opened is export else "keep")
        history = ann.history("work")
        assert contents(history) == [
            "I work at Acme.",
            "looked up",
            "I now work at Birch.",
            "Congratulations.",
        ]
        assert [one.archived for one in history] == [True, True, False, False]
        assert (history[0].name, history[0].at.year, history[1].payload) == (
            "Ann",
            2024,
            b"\x00\xff" * 40_000,
        )
        assert (ann.count(), [one.scope for one in ann.scopes()]) == (7, ["/", "/shop/orders"])
        assert texts(ann.versions("birch")) == ["Works at Acme", "Works at Birch"]
        order = ann.get("order", detailed=True)
        assert (order.vector, order.owner, order.expires_at.year) == ([0.25, -0.5], "crm", 2999)
        assert [one.memory for one in client.locate("order")] == list(
            ann.memories(categories=["order"], metadata={"n": 1})
        )
        for query, memory_id in (("zx48213", "order"), ("where is the key?", "long"), ("beekeeping", "bees")):
            found = ann.recall(query)
            assert found.hits[0].memory.id == memory_id and found.complete
        assert texts(ann.recall(vector=[1, -2], scope="/shop")) == [order.text]

        engine = Address.parse(url).engine(None)
        # It would fail if words, passages or hashes were now worked out in another way.
        assert not verify.verify(engine.context.space("default", "ann")).faults
        if opened is not export:
            assert [(key.space, key.read_only) for key in Keys(engine.table).list()] == [("ann", True)]
            again = user(
                "I work at Acme.", name="Ann", at="2024-01-10T09:00Z", metadata={"channel": "web"}, key="m1"
            )
            assert ann.persist([again], "work", lasting_keys=True).receipts[0].status == "replayed"
        engine.table.close()

        assert ann.persist([user("More.")], "work").receipts[0].seq == 5
        assert ann.forget(ids=[history[2].turn]) == 2 and ann.get("acme").superseded_by is None
