import subprocess
import sys

import pytest

from memcroft import (
    ConfigurationError,
    InvalidRequestError,
    Memcroft,
    MemcroftError,
    TooLargeError,
    UnavailableError,
    VectorLengthError,
)
from tests.support.talk import user


def nested(depth):
    value = {}
    for _ in range(depth):
        value = {"a": value}
    return value


REFUSED = [
    (lambda ann: ann.persist("hello"), InvalidRequestError, "must be a list"),
    (lambda ann: ann.persist([{"content": "x"}]), InvalidRequestError, r"messages\[0\].role' is required"),
    (lambda ann: ann.forget(owner=None, scope="/"), InvalidRequestError, "'owner' has no value"),
    (lambda ann: ann.forget(metadata={}, kinds=["note"]), InvalidRequestError, "'metadata' has no value"),
    (lambda ann: ann.preview_forget(about="x", session=None), InvalidRequestError, "'session' has no value"),
    (
        lambda ann: ann.persist([{"role": "tool", "content": "x", "index": True}]),
        InvalidRequestError,
        "recalled",
    ),
    (
        lambda ann: ann.persist([{"role": "system", "content": "x", "index_text": "y"}]),
        InvalidRequestError,
        "recalled",
    ),
    (lambda ann: ann.persist([user([{"toolResult": {}}], index=True)]), InvalidRequestError, "recalled"),
    (lambda ann: ann.persist([user(5)]), InvalidRequestError, "content' must be text"),
    (lambda ann: ann.persist([user("x", contnet="y")]), InvalidRequestError, "not a known field"),
    (lambda ann: ann.persist([user("x")], " "), InvalidRequestError, "'session' is blank"),
    (lambda ann: ann.persist([user("x" * 3_200_000)]), TooLargeError, "3,145,728 bytes"),
    (lambda ann: ann.persist([user("x", payload=bytes(3_200_000))]), TooLargeError, "3,145,728 bytes"),
    (lambda ann: ann.remember("x" * 102_401), TooLargeError, "102,400 bytes"),
    (lambda ann: ann.remember("\ud800"), InvalidRequestError, "surrogate"),
    (lambda ann: ann.remember(b"x"), InvalidRequestError, "'text'"),
    (lambda ann: ann.remember("x", scope="/a" * 33), TooLargeError, "32 levels"),
    (lambda ann: ann.remember("x", categories="abc"), InvalidRequestError, "'categories'"),
    (lambda ann: ann.remember("x", importance=float("nan")), InvalidRequestError, "'importance'"),
    (lambda ann: ann.remember("x", metadata={"a": float("nan")}), InvalidRequestError, "NaN"),
    (lambda ann: ann.remember("x", metadata={"a": {1}}), InvalidRequestError, "holds a set"),
    (lambda ann: ann.remember("x", metadata=nested(100)), TooLargeError, "nested"),
    (lambda ann: ann.remember("x", metadata=nested(3000)), TooLargeError, "nested"),
    (lambda ann: ann.remember("x", at="soon"), InvalidRequestError, "'at' is not a time; write"),
    (lambda ann: ann.remember("x", vector=[float("nan"), 1]), InvalidRequestError, "NaN"),
    (lambda ann: ann.remember("x", vector=[1e39, 1]), InvalidRequestError, "float32|infinity"),
    (lambda ann: ann.remember("x", id="a1", vector=[1, 2, 3]), VectorLengthError, "holds 2-dim.*'a1' has 3"),
    (lambda ann: ann.remember("x", id=f"turn-{'0' * 16}-1"), InvalidRequestError, "turn's id"),
    (lambda ann: ann.recall(), InvalidRequestError, "either a query or a vector"),
    (lambda ann: ann.recall(" "), InvalidRequestError, "'query' is blank"),
    (lambda ann: ann.recall("x", limit=-1), InvalidRequestError, "'limit'"),
    (lambda ann: ann.recall("x", limit="5"), InvalidRequestError, "'limit'"),
    (lambda ann: ann.recall(vector=[0, 0]), InvalidRequestError, "all zeros"),
    (lambda ann: ann.recall(vector=[1]), VectorLengthError, "the query has 1"),
    (lambda ann: ann.page(cursor="abc"), InvalidRequestError, "cursor"),
    (lambda ann: ann.forget(), InvalidRequestError, "needs a filter"),
    (lambda ann: ann.forget(ids=None, metadata={}), InvalidRequestError, "needs a filter"),
    (lambda ann: ann.forget(scope=""), InvalidRequestError, "blank"),
    (lambda ann: ann.forget(scope="/", sesion="a"), InvalidRequestError, "not a known field"),
]


def test_bad_input_gets_its_cause_and_writes_nothing(store, ann):
    ann.remember("there first", vector=[1, 2])
    before = store.raw()
    for call, error, cause in REFUSED:
        with pytest.raises(error, match=cause):
            call(ann)
    for name in ("", " \n", None, 5):
        with pytest.raises(InvalidRequestError, match="'space'"):
            store.client.space(name)
    assert store.raw() == before


@pytest.mark.parametrize(
    "url",
    ["", "memory.db", "s3://x", "sqlite://memory.db", "dynamodb://a", "dynamodb://abc?tenat=x", "https://"],
)
def test_a_wrong_url_is_refused_at_once(url):
    with pytest.raises(ConfigurationError):
        Memcroft(url)


def test_a_missing_table_says_how_to_make_one(emulator):
    with pytest.raises(ConfigurationError, match=r"memcroft.*init"):
        Memcroft("dynamodb://missing", endpoint_url=emulator.url).space("ann").count()


def test_another_embedder_than_the_stores_is_refused_with_the_reason(local_store):
    with pytest.raises(ConfigurationError, match="embedded by 'openai:bag@64'"):
        Memcroft(local_store.url, embedder="local").space("ann").remember("x")


def test_a_server_that_is_no_memcroft_is_named_as_such(models):
    with pytest.raises((ConfigurationError, UnavailableError), match=models.url):
        Memcroft(models.url, retries=0).info()


def test_the_default_file_is_refused_where_it_would_vanish(monkeypatch):
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "agent")
    with pytest.raises(ConfigurationError, match="MEMCROFT_URL"):
        Memcroft()


def test_no_error_is_a_runtime_error():
    kinds = [MemcroftError]
    for kind in kinds:
        assert not issubclass(kind, RuntimeError)
        kinds += kind.__subclasses__()


def test_importing_loads_nothing_heavy():
    heavy = ["boto3", "botocore", "numpy", "httpx", "onnxruntime", "crewai", "aws_lambda_powertools"]
    code = f"import sys, memcroft; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
