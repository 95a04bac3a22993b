"""Writes a small store in today's format, as a file, a table dump and an export, for tests/release to keep.

Run it once for each release that stores something new: python -m scripts.freeze_format
"""

import base64
import gzip
import json
import os
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import tests.conftest  # noqa: F401 (keeps boto3 off the network)
from memcroft import create_store
from memcroft.engine.access import Keys
from memcroft.engine.opening import Address
from memcroft.table.schema import FORMAT_VERSION
from tests.support.command import memcroft
from tests.support.emulator import Emulator
from tests.support.faults import space_of
from tests.support.talk import assistant, user

RELEASE = version("memcroft").rpartition(".")[0]
FOLDER = Path(__file__).parent.parent / f"tests/release/format-{FORMAT_VERSION}-by-{RELEASE}"


def fill(url):
    """One of every kind of item. With no worker, the last note's job stays pending."""
    create_store(url, embedder="local", own_dimensions=8)
    engine = Address.parse(url).engine(None)
    with closing(engine.table):
        ann = space_of(engine)
        said = [
            user(
                "I work at Acme.", name="Ann", at="2024-01-10T09:00Z", metadata={"channel": "web"}, key="m1"
            ),
            {"role": "tool", "content": "looked up", "tool_call_id": "c1", "payload": b"\x00\xff" * 40_000},
            user("I now work at Birch.", at="2024-06-10T09:00Z"),
            assistant("Congratulations."),
        ]
        first, _, second, _ = (one.turn for one in ann.persist(said, "work", lasting_keys=True).receipts)
        ann.archive("work", through=2)
        ann.remember("Works at Acme", id="acme", sources=[first])
        ann.remember("Works at Birch", id="birch", sources=[second], supersedes="acme")
        filed = {"scope": "/shop/orders", "categories": ["order"], "metadata": {"n": 1}, "owner": "crm"}
        ann.remember(
            "Order ZX-48213 is late", id="order", vector=[0.25, -0.5], expires_at="2999-01-01T00:00Z", **filed
        )
        ann.remember("Nothing happened. " * 100 + "The key is in the teapot.", id="long")
        ann.remember("Keeps bees", id="bees", embed="later")
        Keys(engine.table).create(space="ann", read_only=True)
        fill_since_1_0(engine)


def fill_since_1_0(engine):
    bo, visitor = space_of(engine, "bo"), space_of(engine, "visitor")
    late = user("My password is Tr0ub4dor&3", at="2025-03-01T23:30:00-08:00")
    turn = bo.persist([late, assistant("Noted.", reasoning_content="Hm.")], "chat").receipts[0].turn
    bo.remember("Has a parrot called Kiwi", id="parrot", payload=b"\x00kiwi", owner="crm")
    quote = f"{bo.recall('parrot').hits[0].line} (id: parrot)"
    bo.persist([{"role": "tool", "content": quote, "tool_call_id": "c1"}], "chat")
    bo.remember("Has a password", id="fact", sources=[turn])
    bo.update(turn, private=True, owner="bo")
    visitor.persist([user("I fly aisle.")], "chat")
    bo.merge_from("visitor")
    Keys(engine.table).create(tenant="app", space="bo", also=["handbook"], end_user=True)


def as_base64(data):
    return base64.b64encode(data).decode()


def main():
    FOLDER.mkdir()
    with tempfile.TemporaryDirectory() as scratch, Emulator() as emulator:
        os.environ["AWS_ENDPOINT_URL"] = emulator.url
        file = Path(scratch) / "memory.db"
        fill(f"sqlite:///{file}")
        (FOLDER / "memory.db.gz").write_bytes(gzip.compress(file.read_bytes()))
        exported = memcroft("--url", f"sqlite:///{file}", "export").stdout
        (FOLDER / "export.jsonl.gz").write_bytes(gzip.compress(exported.encode()))
        fill("dynamodb://frozen")
        table, routing = Address.parse("dynamodb://frozen").open(), {"TableName": "frozen"}
        items = table.client.get_paginator("scan").paginate(**routing).build_full_result()["Items"]
        (FOLDER / "table.json.gz").write_bytes(gzip.compress(json.dumps(items, default=as_base64).encode()))
        described = table.client.describe_table(**routing)["Table"]
        kept = (
            "IndexName",
            "VectorAttribute",
            "Dimensions",
            "DistanceFunction",
            "SearchSchema",
            "KeySchema",
            "Projection",
        )
        shape = {name: described[name] for name in ("KeySchema", "AttributeDefinitions")}
        for name in ("GlobalSecondaryIndexes", "VectorIndexes"):
            shape[name] = [
                {member: index[member] for member in kept if member in index} for index in described[name]
            ]
        (FOLDER / "table-shape.json").write_text(json.dumps(shape) + "\n")


if __name__ == "__main__":
    main()
