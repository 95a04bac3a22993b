"""A fresh store behind each kind of URL, embedded by the scripted model server."""

import secrets
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from memcroft import Memcroft, create_store
from memcroft.engine.access import Keys
from memcroft.engine.dispatch import Engine
from memcroft.engine.opening import Address
from memcroft.engine.upkeep.verify import verify
from memcroft.storage import keys
from memcroft.storage.reads import SpaceStore
from memcroft.worker.thread import Background
from tests.support.server import Server
from tests.support.tables import ConflictingTable, LaggingTable, dump

EMBEDDER = "openai:bag@64"
TRANSPORTS = ("sqlite", "dynamodb", "http")
# Served over HTTP, from a table whose indexes never catch up by themselves and whose transactions conflict.
HOSTILE = "hostile"


@dataclass
class Store:
    url: str
    api_key: str | None
    # The URL of the table or file itself, and the table, for looking behind the client's back.
    direct_url: str
    table: object
    client: Memcroft

    def catch_up(self):
        """Let lagging indexes show what has been written so far."""
        if hasattr(self.table, "catch_up"):
            self.table.catch_up()

    def faults(self, space="ann"):
        """How many things `doctor --verify` would find."""
        return verify(SpaceStore(self.table, "default", keys.space("default", space))).faults

    def raw(self):
        """Everything that the table holds, as text."""
        return repr(dump(self.table))


@pytest.fixture
def open_store(request, models, tmp_path, monkeypatch):
    """`open_store(kind, **settings)` makes a Store. The environment then serves subprocesses too."""
    with ExitStack() as stack:

        def opened(kind, *, embedder=EMBEDDER, own_dimensions=None, **settings):
            name = f"memory-{secrets.token_hex(4)}"
            direct = f"sqlite:///{tmp_path / name}.db"
            if kind == "dynamodb":
                monkeypatch.setenv("AWS_ENDPOINT_URL", request.getfixturevalue("emulator").url)
                direct = f"dynamodb://{name}"
            create_store(direct, embedder=embedder, own_dimensions=own_dimensions, **settings)
            table, url, key = Address.parse(direct).open(), direct, None
            if kind == HOSTILE:
                table = ConflictingTable(LaggingTable(table), share=0.2)
            stack.callback(table.close)
            if kind == "dynamodb":
                stack.callback(table.client.delete_table, TableName=name)
            if kind in ("http", HOSTILE):
                engine = Engine(table)
                background = Background(engine)
                background.start()
                stack.callback(background.close)
                url = stack.enter_context(Server(engine, require_key=True)).url
                key = Keys(table).create()
            return Store(url, key, direct, table, stack.enter_context(Memcroft(url, api_key=key)))

        yield opened


@pytest.fixture(params=TRANSPORTS)
def store(request, open_store):
    return open_store(request.param)


@pytest.fixture
def local_store(open_store):
    return open_store("sqlite")
