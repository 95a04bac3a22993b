"""What a release stored opens, whole, in every later one. The folders beside this file never change."""

import gzip
import json
import secrets
from pathlib import Path

import httpx
import pytest

from memcroft import Memcroft
from memcroft.engine.access import Keys
from memcroft.engine.opening import Address
from memcroft.engine.upkeep import verify
from tests.support.command import memcroft
from tests.support.tables import dump
from tests.support.talk import contents, texts, user

BY_1_0, BY_1_1 = (Path(__file__).parent / name for name in ("format-1", "format-1-by-1.1"))


def unzipped(frozen, name):
    return gzip.decompress((frozen / name).read_bytes())


def local_file(frozen, folder, request):
    (folder / "memory.db").write_bytes(unzipped(frozen, "memory.db.gz"))
    return f"sqlite:///{folder}/memory.db"


def table(frozen, folder, request):
    name = f"format1-{secrets.token_hex(4)}"
    emulator = request.getfixturevalue("emulator")
    request.getfixturevalue("monkeypatch").setenv("AWS_ENDPOINT_URL", emulator.url)
    signed = "AWS4-HMAC-SHA256 Credential=testing/20260101/us-east-1/dynamodb/aws4_request"

    def call(operation, **members):
        headers = {"X-Amz-Target": f"DynamoDB_20120810.{operation}", "Authorization": signed}
        httpx.post(emulator.url, headers=headers, json={"TableName": name, **members}).raise_for_status()

    call(
        "CreateTable",
        BillingMode="PAY_PER_REQUEST",
        **json.loads((frozen / "table-shape.json").read_text()),
    )
    for item in json.loads(unzipped(frozen, "table.json.gz")):
        call("PutItem", Item=item)
    return f"dynamodb://{name}"


def export(frozen, folder, request):
    (folder / "export.jsonl").write_bytes(unzipped(frozen, "export.jsonl.gz"))
    memcroft("--url", f"sqlite:///{folder}/new.db", "import", folder / "export.jsonl")
    return f"sqlite:///{folder}/new.db"


@pytest.mark.parametrize("frozen", [BY_1_0, BY_1_1], ids=lambda path: path.name)
@pytest.mark.parametrize("opened", [local_file, table, export])
def test_format_1_opens_whole_and_goes_on_working(opened, frozen, tmp_path, request):
    url = opened(frozen, tmp_path, request)
    with Memcroft(url) as client:
        ann = client.space("ann")
        ann.wait()
        assert client.info().secrets == "hide"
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


@pytest.mark.parametrize("opened", [local_file, table, export])
def test_what_1_1_added_opens_whole(opened, tmp_path, request):
    url = opened(BY_1_1, tmp_path, request)
    with Memcroft(url) as client:
        bo = client.space("bo")
        said, reply, result = bo.history("chat")
        assert reply.extra == {"reasoning_content": "Hm."}
        # An export holds the placeholder of a tool's quote, and not its text.
        assert ("no longer shown" if opened is export else "Kiwi (id: parrot)") in result.content
        if opened is not export:
            (stored,) = (item for item in dump(Address.parse(url).open()) if "quoted" in item.get("data", ""))
            assert "digest" not in stored["data"]
        assert contents(bo.history("chat-2")) == ["I fly aisle."]
        assert bo.get("parrot").payload == b"\x00kiwi" and len(list(bo.memories(owner="crm"))) == 1
        line = bo.recall("my password", viewer="bo", kinds=["turn"]).hits[0].line
        assert "[2025-03-01 | user" in line and "is [redacted password] [" in line
        assert bo.get("fact").private
        bo.update(said.turn, private=False)
        # In an export, the privacy that a fact inherited becomes its own.
        assert bo.get("fact").private == (opened is export)
        bo.forget(ids=["parrot"])
        assert "Kiwi" not in bo.history("chat")[-1].content

        engine = Address.parse(url).engine(None)
        assert not verify.verify(engine.context.space("default", "bo")).faults
        if opened is not export:
            (key,) = Keys(engine.table).list("app")
            assert (key.space, key.also, key.end_user) == ("bo", ["handbook"], True)
        engine.table.close()
