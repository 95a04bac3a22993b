"""Nine cases of LangGraph's store contract, for Memcroft and for AWS's store, on the DynamoDB emulator."""

import os
import secrets
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from langgraph.store.base import BaseStore
from langgraph_checkpoint_aws import DynamoDBStore

from memcroft import Memcroft, create_store
from memcroft_langgraph import MemcroftStore

ROOT = Path(__file__).parents[1]


def parent(store: BaseStore) -> Any:
    store.put(("users", "ann"), "k", {"n": 1})
    return len(store.search(("users",)))


def everything(store: BaseStore) -> Any:
    store.put(("all",), "wanted", {"n": 1})
    return [item.key for item in store.search((), limit=100)].count("wanted")


def both_ends(store: BaseStore) -> Any:
    for n in range(15):
        store.put(("many",), f"{n:02}", {"name": f"item {n}"})
    # The first and the last, so that neither order of reading is favoured.
    return sum(len(store.search(("many",), filter={"name": f"item {n}"})) for n in (0, 14))


def greater(store: BaseStore) -> Any:
    store.put(("numbers",), "k", {"n": 2})
    return len(store.search(("numbers",), filter={"n": {"$gt": 1}}))


def round_trip(value: float) -> Callable[[BaseStore], Any]:
    def case(store: BaseStore) -> Any:
        store.put(("values",), "k", {"n": value})
        return store.get(("values",), "k").value["n"]

    return case


def colons(store: BaseStore) -> Any:
    store.put(("a:b", "c"), "k", {"n": 1})
    return len(store.search(("a", "b:c")))


def wildcard(store: BaseStore) -> Any:
    store.put(("teams", "red", "notes"), "k", {"n": 1})
    return len(store.list_namespaces(prefix=("teams", "*", "notes")))


def expired(store: BaseStore) -> Any:
    store.put(("brief",), "k", {"n": 1}, ttl=1 / 60)
    time.sleep(2)
    return int(store.get(("brief",), "k") is not None)


CASES = [
    ("Hits in a parent namespace", parent, 1),
    ("Hits under the prefix `()`", everything, 1),
    ("Hits of filters for the first and the last of 15 items", both_ends, 2),
    ('Hits of `{"n": {"$gt": 1}}`', greater, 1),
    ("`0.5`, put and read back", round_trip(0.5), 0.5),
    ("`1`, put and read back", round_trip(1), 1),
    ('Items of `("a:b", "c")` seen in `("a", "b:c")`', colons, 0),
    ("Namespaces listed with `*`", wildcard, 1),
    ("Items got a second after their TTL", expired, 0),
]


def outcome(case: Callable[[BaseStore], Any], store: BaseStore, right: Any) -> str:
    try:
        got = case(store)
    except Exception as error:
        return f"raises `{type(error).__name__}`"
    return "right" if repr(got) == repr(right) else f"`{got!r}`, not `{right!r}`"


def table(endpoint: str, embedder: str) -> str:
    name = f"stores-{secrets.token_hex(4)}"
    create_store(f"dynamodb://{name}", embedder=embedder, endpoint_url=endpoint)
    theirs = DynamoDBStore(f"{name}-aws", endpoint_url=endpoint, ttl={"refresh_on_read": False})
    theirs.setup()
    rows = [
        f"| Case | `MemcroftStore` | `DynamoDBStore` {version('langgraph-checkpoint-aws')} |",
        "|---|---|---|",
    ]
    with Memcroft(f"dynamodb://{name}", endpoint_url=endpoint) as client:
        ours = MemcroftStore(client=client, space="app")
        for title, case, right in CASES:
            rows.append(f"| {title} | {outcome(case, ours, right)} | {outcome(case, theirs, right)} |")
    return "\n".join(rows)


if __name__ == "__main__":
    import tests.conftest  # noqa: F401 (keeps boto3 off the network)
    from tests.support.emulator import Emulator
    from tests.support.models import ModelServer

    with Emulator() as emulator, ModelServer() as models:
        os.environ.update(models.env)
        print(table(emulator.url, "openai:bag@64"))
