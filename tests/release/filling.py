"""Fills a store through the names that every release has, and reads all of it back.

Run by an earlier release, as `python filling.py URL [KEY]`, it prints what that release reads. The folder
`to-migrate` holds the file and the reading that 1.0 and 1.1 each gave, with the tests' embedder. They never
change.
"""

import json
import sys
from datetime import datetime, timezone

from memcroft import Memcroft, limits

FAR = datetime(2999, 1, 1, tzinfo=timezone.utc)
CHAT = [
    {"role": "user", "content": "I keep bees", "name": "Ann", "metadata": {"channel": "web"}},
    {"role": "assistant", "content": "How many hives?"},
    {"role": "tool", "content": "looked up", "tool_call_id": "c1", "payload": b"\x00\xff" * 40_000},
    {"role": "user", "content": "A slip of the tongue"},
    {"role": "user", "content": "Off the record", "index": False},
]
LASTING = [
    {"role": "user", "content": "My password is Tr0ub4dor&3", "key": "m1", "at": "2024-01-10T09:00Z"},
    {"role": "assistant", "content": "Tr0ub4dor&3 is a weak choice", "key": "m2"},
    {"role": "user", "content": "Another slip", "key": "m3"},
]
CONVERSE = [
    {"role": "user", "content": [{"text": "My violin needs strings"}], "at": "2024-02-10T09:00Z"},
    {"role": "assistant", "content": [{"toolUse": {"toolUseId": "t", "name": "find", "input": {}}}]},
    {"role": "assistant", "content": [{"text": "Gut or steel?"}]},
]
NOTES = [{"text": "Likes tea", "key": "n1"}, {"text": "A passing whim", "id": "whim", "key": "n2"}]


def keyed_writes(client):
    """Their statuses. Sent again at any later time, none of them may be stored."""
    ann = client.space("ann")
    written = [
        *ann.persist(CHAT, "chat", key="k1").receipts,
        *ann.persist(LASTING, "login", lasting_keys=True).receipts,
        *ann.persist(CONVERSE, "converse", key="k2", scope="/shop", expires_at=FAR).receipts,
        *ann.remember_many(NOTES),
        *client.space("gone").persist(CHAT[:1], key="k3").receipts,
    ]
    return [one.status for one in written]


def fill(client):
    ann = client.space("ann")
    keyed_writes(client)
    client.space("gone").erase()
    chat, login = ann.history("chat"), ann.history("login")
    ann.forget(ids=[chat[3].turn, login[2].turn, "whim"])
    ann.archive("chat", through=1)
    ann.remember("Keeps bees", id="bees", sources=[chat[0].turn])
    ann.remember("Keeps wasps", id="wasps", supersedes="bees")
    ann.remember("Has diabetes", id="source")
    ann.remember("Is ill", id="ill", sources=["source"])
    ann.remember("Needs care", id="care", sources=["ill"])
    ann.update("source", private=True, owner="ann")
    filed = {"scope": "/shop", "categories": ["order"], "metadata": {"n": 1}, "owner": "crm"}
    ann.remember("Order ZX-48213 is late", id="order", vector=[0.1, -0.7], expires_at=FAR, **filed)
    ann.remember("Is waiting for an order", id="waiting", sources=["order"])
    ann.remember("Nothing happened. " * 100 + "The key is in the teapot.", id="long")
    ann.touch(["long"])
    client.space("bo").remember("Books international flights")
    ann.wait()


def reading(client):
    found = {}
    for name in client.spaces():
        space = client.space(name)
        listed = space.memories(include_superseded=True)
        things = {
            **{f"memory {one.id}": space.get(one.id, detailed=True) for one in listed},
            **{f"session {one.name}": one for one in space.sessions()},
            **{f"message {s.name} {one.seq}": one for s in space.sessions() for one in space.history(s.name)},
        }
        found |= {f"{name} {what}": json.loads(one.model_dump_json()) for what, one in things.items()}
    return found


if __name__ == "__main__":
    # So that a frozen store still has its receipts when it is tested.
    limits.RECEIPT_DAYS = 365_000
    with Memcroft(sys.argv[1], api_key=next(iter(sys.argv[2:]), None)) as opened:
        fill(opened)
        print(json.dumps(reading(opened)))
