"""`memcroft eval`, and the reading and scoring behind it."""

import json

import pytest

from memcroft import InvalidRequestError
from memcroft.engine.access import Keys
from memcroft_cli.evaluation import cases, measure
from tests.support.command import memcroft, memcroft_json
from tests.support.talk import user

SAID = [
    user("I live in Porto"),
    user("My dog is Biscuit"),
    user("yes"),
    user("yes, the \x1b[2J boiler broke"),
]
DOG = {"query": "my dog", "must": ["biscuit"]}


def written(folder, *queries, said=SAID):
    path = folder / "cases.json"
    path.write_text(json.dumps({"spaces": [{"name": "ann", "sessions": {"one": said}, "queries": queries}]}))
    return path


def test_the_sample_passes_and_beats_vector_search(tmp_path):
    (path := tmp_path / "sample.json").write_text(memcroft("eval", "--sample").stdout, encoding="utf-8")
    report = memcroft_json("--url", f"sqlite:///{tmp_path}/memory.db", "eval", path, "--limit", 3)
    assert (report["memcroft"]["recall"], report["memcroft"]["misses"]) == (100, [])
    assert report["vector_search"]["wrongly_shown"] > 0


@pytest.mark.parametrize("kind", ["dynamodb", "http"])
def test_misses_are_printed_and_nothing_is_left_in_the_store(open_store, kind, tmp_path):
    store = open_store(kind, index_lag_seconds=0)
    store.client.space("ann").remember("Her own memory")
    path = written(tmp_path, DOG, {"query": "Porto", "must": ["\x1b[2J boiler"], "must_not": ["Porto"]})
    shown = memcroft("--url", store.url, "--api-key", store.api_key or "", "eval", path, "--limit", 1).stdout
    assert ["all", "2", "50.0%", "50.0%", "100.0%", "100.0%"] in [line.split() for line in shown.splitlines()]
    assert "not shown: \\x1b[2J boiler\n    wrongly shown: Porto" in shown
    assert list(store.client.spaces()) == ["ann"]
    assert store.client.space("ann").count() == 1


def test_the_scratch_space_is_erased_when_the_run_fails(local_store, models, tmp_path):
    models.refuse = lambda body: "Refused." if "my dog" in body["input"] else None
    failed = memcroft("--url", local_store.url, "eval", written(tmp_path, DOG), status=1)
    assert "Storing 4 memories" in failed.stderr
    assert list(local_store.client.spaces()) == []
    assert "Biscuit" not in local_store.raw()


def test_a_key_for_one_space_is_told_what_is_needed(open_store, tmp_path):
    store = open_store("http")
    key = Keys(store.table).create(space="ann")
    failed = memcroft("--url", store.url, "--api-key", key, "eval", written(tmp_path, DOG), status=1)
    assert "may write to any space" in failed.stderr


@pytest.mark.parametrize(
    ("query", "fault"),
    [
        ({"query": "dog", "must": ["Bisquit"]}, "check its spelling"),
        ({"query": "dog"}, "expects nothing"),
        ({"query": "dog", "must": "Biscuit"}, r"queries\[0\].must"),
        ({"query": "dog", "musts": ["Biscuit"]}, "musts"),
        ({"query": " ", "no_hits": True}, "blank"),
        ({**DOG, "no_hits": True}, "keep one"),
        ({"query": "dog", "outdated": ["Porto"]}, "no 'must'"),
    ],
)
def test_a_bad_query_is_named(tmp_path, query, fault):
    with pytest.raises(InvalidRequestError, match=fault):
        cases.load(written(tmp_path, query))


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (b"", "not JSON"),
        (b'{"spaces": [', "line 1"),
        (b"[]", "one object"),
        (b"{}", "spaces"),
        (b"\xe9", "UTF-8"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, content, fault):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(InvalidRequestError, match=fault):
        cases.load(tmp_path / "bad.json")


@pytest.mark.parametrize(
    ("expected", "hits", "passed"),
    [
        ({"must": ["yes"]}, [["yes, the boiler broke"]], False),
        ({"must": ["Biscuit"]}, [["Has a dog", "My dog is Biscuit"]], True),
        ({"must": ["Biscuit"], "outdated": ["Porto"]}, [["I live in Porto"], ["My dog is Biscuit"]], True),
        ({"must": ["Biscuit"], "must_not": ["Porto"]}, [["I live in Porto"], ["My dog is Biscuit"]], False),
        ({"no_hits": True}, [["yes"]], False),
    ],
)
def test_what_counts_as_shown(tmp_path, expected, hits, passed):
    (case,) = cases.load(written(tmp_path, {"query": "anything", **expected}))
    assert measure.Judge(case).outcome(case.queries[0], hits).passed is passed


def test_expected_fields_and_a_briefing_are_checked(open_store, models, tmp_path):
    def entry(text, field, value):
        return {"text": text, "quote": text, "sources": [1], "field": field, "value": value}

    said = "no nuts for me, and my sister lives in Lyon"
    models.chat = lambda system, prompt: {
        "facts": [entry("no nuts for me", "allergies", "nuts"), entry("lives in Lyon", "location", "Lyon")]
    }
    store, path = open_store("sqlite", extractor="openai:small"), tmp_path / "cases.json"
    case = {
        "name": "ann",
        "sessions": {"s": [{"role": "user", "content": said}]},
        "fields": {"allergies": [["noix", "nut"]], "name": ["Ann"]},
        "queries": [{"query": "hi", "must": ["nuts"], "briefing": briefing} for briefing in (True, False)],
    }
    path.write_text(json.dumps({"spaces": [case]}))
    report = memcroft_json("--url", store.url, "eval", path)
    assert (report["fields"]["right"], report["fields"]["stated"], report["memcroft"]["recall"]) == (1, 2, 50)
    printed = memcroft("--url", store.url, "eval", path).stdout
    assert "ann, location, wrong: Lyon" in printed and "ann, name, missing: Ann" in printed
    path.write_text(json.dumps({"spaces": [{**case, "fields": {"nmae": ["Ann"]}}]}))
    assert "no field 'nmae'" in memcroft("--url", store.url, "eval", path, status=1).stderr
