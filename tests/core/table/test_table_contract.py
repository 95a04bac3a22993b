import uuid

import pytest
from moto.server import ThreadedMotoServer

from memcroft.errors import ConfigurationError, InvalidRequestError, TooLargeError, VectorLengthError
from memcroft.table.dynamodb.driver import DynamoTable
from memcroft.table.dynamodb.provision import create_table
from memcroft.table.port import ContendedError, Delete, Expect, Key, Put
from memcroft.table.schema import DUE, MEANING, table_definition
from memcroft.table.sqlite.driver import SqliteTable
from tests.support.tables import LaggingTable, dump

with_vectors = pytest.mark.parametrize("table", ["sqlite", "ministack"], indirect=True)


@pytest.fixture(scope="module")
def moto_url():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture(params=["sqlite", "ministack", "moto"])
def table(request, tmp_path):
    if request.param == "sqlite":
        return SqliteTable(tmp_path / "memory.db")
    if request.param == "ministack":
        table = DynamoTable(uuid.uuid4().hex, endpoint_url=request.getfixturevalue("emulator").url)
        assert create_table(table, 4, 8)
        return table
    table = DynamoTable(uuid.uuid4().hex, endpoint_url=request.getfixturevalue("moto_url"))
    definition = table_definition(4)
    del definition["VectorIndexes"], definition["AttributeDefinitions"][5:]
    table.client.create_table(TableName=table.name, **definition)
    return table


def put(sk, expect=None, **values):
    return Put({"pk": "p", "sk": sk, **values}, expect)


def sks(items):
    return [item["sk"] for item in items]


def test_any_number_of_items_come_back_unchanged_until_discarded(table):
    puts = [put(f"{n:03}", text='é"\0😀', blank="", blob=b"\0\xff", big=-(10**30)) for n in range(130)]
    for write in puts:
        table.transact([write])
    keys = [Key.of(write.item) for write in puts]
    assert table.get([*keys, keys[0], Key("p", "no")]) == {Key.of(w.item): w.item for w in puts}
    table.discard([*keys[1:], keys[1]])
    assert dump(table) == [puts[0].item]


def test_failed_condition_writes_nothing(table):
    table.transact([put("a", Expect("pk", None), n=1)])
    for writes in ([put("a", Expect("pk", None))], [put("b"), Delete(Key("p", "a"), Expect("n", "1"))]):
        with pytest.raises(ContendedError):
            table.transact(writes)
    table.transact([put("c"), Delete(Key("p", "a"), Expect("n", 1))])
    assert sks(dump(table)) == ["c"]


def test_ranges_are_inclusive_and_ordered(table):
    table.transact([put(sk, due_shard="0", due_at=at) for sk, at in zip("abcd", "4321", strict=True)])
    assert sks(table.query("p", "b", "c", limit=9).items) == ["b", "c"]
    page = table.query("p", "", "z", limit=1, descending=True)
    assert (sks(page.items), page.more) == (["d"], True)
    assert table.query("p", "z", "a", limit=1) == ([], False)
    table.transact([put("d")])
    assert sks(table.query_index(DUE, "0", high="3", limit=9).items) == ["c", "b"]


def test_stamp_never_creates(table):
    table.transact([put("a")])
    for sk in "ab":
        table.stamp(Key("p", sk), "read", 5)
    assert dump(table) == [put("a", read=5).item]


@with_vectors
def test_limits_are_refused_alike(table):
    for writes, error in [
        ([put("a", blob=bytes(409_600))], TooLargeError),
        ([put("é" * 513)], TooLargeError),
        ([put(str(n)) for n in range(101)], TooLargeError),
        ([put(str(n), blob=bytes(400_000)) for n in range(11)], TooLargeError),
        ([put("a"), Delete(Key("p", "a"))], InvalidRequestError),
        ([put("a", by_id="")], InvalidRequestError),
        ([put("a", kind="")], InvalidRequestError),
        ([put("a", v_meaning=[1e39])], InvalidRequestError),
        ([put("a", v_meaning=[1.0] * 4097)], VectorLengthError),
    ]:
        with pytest.raises(error):
            table.transact(writes)
    assert dump(table) == []


@with_vectors
def test_search_pads_filters_and_follows_changes(table):
    table.transact(
        [
            put("a", v_meaning=[2.0], kind="x", card=b"c", hidden="h"),
            put("b", v_meaning=[3.0, 0.0, 4.0], kind="y"),
            put("c", pk="other", v_meaning=[1.0]),
        ]
    )
    found = table.search(MEANING, "p", [1.0, 0.0], {}, 9)
    assert [match.cosine for match in found] == pytest.approx([1, 0.6])
    assert found[0].item == {"pk": "p", "sk": "a", "card": b"c"}
    assert sks(m.item for m in table.search(MEANING, "p", [1.0], {"kind": "y"}, 1)) == ["b"]
    lagging = LaggingTable(table)
    lagging.transact([Delete(Key("p", "a")), put("d", v_meaning=[-1.0])])
    assert sks(m.item for m in lagging.search(MEANING, "p", [1.0], {}, 9)) == ["a", "b"]
    lagging.catch_up()
    for either in (table, lagging):
        assert sks(m.item for m in either.search(MEANING, "p", [1.0], {}, 9)) == ["b", "d"]


def test_table_is_created_once_and_others_are_refused(emulator):
    table = DynamoTable(uuid.uuid4().hex, endpoint_url=emulator.url)
    with pytest.raises(ConfigurationError, match="memcroft init"):
        table.get([Key("p", "a")])
    assert [create_table(table, 4, 8), create_table(table, 5, 8)] == [True, False]
    assert table.describe() == {"meaning": 4, "words": 256, "own": 8}
    other = DynamoTable(uuid.uuid4().hex, endpoint_url=emulator.url)
    other.client.create_table(
        TableName=other.name,
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
    )
    for call in (lambda: create_table(other, 4, 8), lambda: other.transact([put("a")])):
        with pytest.raises(ConfigurationError, match="not a Memcroft table"):
            call()
