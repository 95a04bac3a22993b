import json
from copy import deepcopy
from datetime import datetime, timedelta, timezone

import pytest

from memcroft import AsyncMemcroft, ConflictError, InvalidRequestError, VectorLengthError, limits
from memcroft.api import operations as ops
from memcroft.transport.steps import blocking
from tests.support.extraction import extractor
from tests.support.faults import Time

OSLO, ROME = "I live in Oslo.", "I moved to Rome."


def said(text, **more):
    return {"role": "user", "content": text, **more}


def soon(**span):
    return datetime.now(timezone.utc) + timedelta(**span)


def fill(space):
    talk = [
        {"role": "system", "content": "Be brief."},
        said(OSLO, at="2020-01-01T10:00:00.123456Z", name="Ann", metadata={"big": 2**70}),
        said("to be removed"),
        {"role": "assistant", "tool_calls": [{"id": "1"}], "payload": b"\x00\n\xff"},
        said([{"type": "text", "text": ROME}], at="2021-01-01T10:00:00Z", payload=b""),
    ]
    turns = [one.turn for one in space.persist(talk, "trip", scope="/travel", extract=False).receipts]
    space.remove_messages("trip", [3])
    space.archive("trip", through=2)
    space.persist([said("short-lived")], "other", expires_at=soon(days=1))
    space.update(turns[1], categories=["home"], at="2020-01-02T00:00:00Z")
    space.remember("Lives in Oslo", id="oslo", sources=[turns[1]])
    space.remember("Lives in Rome", id="rome", sources=[turns[4]], supersedes="oslo")
    space.remember("Is in Lazio", id="lazio", sources=["rome"], at="1999-01-01T00:00:00Z")
    space.remember("Speaks Italian", sources=["rome"])
    space.remember("Speaks Italian", sources=[space.remember("Parla italiano", id="later").id])
    space.remember("Own", id="own", vector=[0.1, -2.5e-9, 3e8], embed="never", owner="bo", private=True)
    space.update("own", importance=0.9)
    space.touch(["own"])
    return turns


def seen(space):
    memories = [space.get(one.id, detailed=True) for one in space.memories(include_superseded=True)]
    sessions = [(one.model_dump(exclude={"version"}), space.history(one.name)) for one in space.sessions()]
    return sorted(memories, key=lambda one: one.id), sessions, space.scopes(), space.count()


@pytest.fixture
def original(open_store):
    space = open_store("sqlite", embedder="openai:bag@32").client.space("original", surface="camel")
    space.turns = fill(space)
    return space


def test_a_round_trip_under_another_embedder_keeps_everything(original, store, ann):
    entries = json.loads(json.dumps(list(original.export())))
    assert ann.restore(entries).stored == 11
    assert seen(ann) == seen(original) and store.faults("ann") == 0
    assert list(ann.export()) == entries
    assert ann.recall("lives in Rome", kinds=["fact"]).hits[0].memory.id == "rome"
    assert dict(ann.restore(entries)) == {"stored": 0, "present": 11, "forgotten": 0, "expired": 0}

    assert ann.forget(ids=[original.turns[4]]) == 3
    assert "Speaks Italian" in [fact.text for fact in ann.memories()]
    assert ann.get("oslo").superseded_by is None and not ann.get(original.turns[1]).outdated
    assert ann.restore(entries).forgotten == 3 and ann.get("rome") is None
    assert ann.persist([said("next")], "trip").receipts[0].seq == 6 and store.faults("ann") == 0


@pytest.mark.parametrize("store", ["dynamodb", "http"], indirect=True)
def test_the_largest_messages_and_many_pages_travel_within_the_limits(store, ann):
    ann.persist([said("x" * limits.MESSAGE_BYTES, index=False), said("b", payload=b"\xff" * 3_100_000)])
    ann.persist([{"role": "tool", "content": str(n)} for n in range(120)], "long")
    bo = store.client.space("bo")
    assert bo.restore(ann.export()).stored == 122
    assert bo.history() == ann.history() and bo.history("long") == ann.history("long")


def test_a_space_of_many_pages_is_exported_once_and_in_order(local_store):
    ann = local_store.client.space("ann")
    ann.persist([{"role": "tool", "content": str(n)} for n in range(520)])
    ann.remember_many([{"text": str(n)} for n in range(520)], embed="never")
    assert [one.get("content", one.get("text")) for one in ann.export()][1:] == [*map(str, range(520))] * 2


@pytest.mark.parametrize("stop", [1, 3, 12])
def test_an_interrupted_restore_is_completed_by_running_it_again(original, local_store, stop):
    ann, entries = local_store.client.space("ann"), list(original.export())
    assert ann.restore(entries[:stop]).stored + ann.restore(entries).stored == 11
    assert seen(ann) == seen(original)


def test_a_later_export_adds_what_is_new_and_keeps_edits_made_since(original, local_store):
    ann = local_store.client.space("ann")
    ann.restore(original.export())
    ann.update("own", text="Edited")
    original.persist([said("one more")], "trip")
    assert ann.restore(list(original.export())).stored == 1
    assert ann.history("trip") == original.history("trip") and ann.get("own").text == "Edited"


@pytest.mark.parametrize("name", ["original", "ann"])
@pytest.mark.parametrize("taken", ["session", "id"])
def test_a_name_that_is_taken_refuses_the_restore_before_any_write(original, local_store, name, taken):
    space = local_store.client.space(name)
    space.persist([said("mine")], "trip") if taken == "session" else space.remember("mine", id="own")
    before = local_store.raw()
    with pytest.raises(ConflictError, match="another space"):
        space.restore(list(original.export()))
    assert local_store.raw() == before
    space.forget(session="trip") if taken == "session" else space.forget(ids=["own"])
    assert space.restore(list(original.export())).stored == 11


def test_a_session_renamed_in_the_file_keeps_its_turns_when_the_old_name_is_used(original, local_store):
    space = local_store.client.space("original")
    space.restore(json.loads(json.dumps(list(original.export())).replace('"trip"', '"old trip"')))
    space.persist([said("new")], "trip")
    assert space.get(original.turns[1]).text == OSLO and local_store.faults("original") == 0


def test_extracted_facts_come_along_and_nothing_is_extracted_again(open_store, models):
    models.chat = extractor({OSLO: ("Lives in Oslo", "home"), ROME: ("Lives in Rome", "home")})
    client = open_store("sqlite", extractor="openai:chat").client
    ann, bo = client.space("ann"), client.space("bo")
    ann.persist([said(OSLO), said(ROME)])
    ann.wait()
    models.requests.clear()
    assert bo.restore(ann.export()).stored == 4
    bo.wait()
    assert seen(bo) == seen(ann) and {one.kind for one in models.requests} == {"embed"}


def test_what_has_expired_is_left_out_and_its_successor_takes_its_place(local_store, monkeypatch):
    ann, bo = local_store.client.space("ann"), local_store.client.space("bo")
    clock, ends = Time(monkeypatch), soon(hours=1)
    ann.remember("first", id="a")
    ann.remember("fleeting", id="b", supersedes="a", expires_at=ends)
    ann.remember("third", id="c", supersedes="b")
    turn = ann.persist([said("fleeting")], expires_at=ends).receipts[0].turn
    ann.remember("fleeting fact", sources=[turn])
    entries = list(ann.export())
    clock.skip(3600)
    assert "fleeting" not in json.dumps(list(ann.export()))
    assert bo.restore(entries).expired == 3 and bo.get("a").superseded_by == "c"


def changed(entries, which, **fields):
    entries = deepcopy(entries)
    next(one for one in entries if which in (one.get("id"), one["type"])).update(fields)
    return entries


def test_a_bad_entry_is_named_and_nothing_is_written(original, local_store):
    good, ann = list(original.export()), local_store.client.space("ann")
    circle = {"type": "supersession", "id": "rome", "by": "oslo", "at": "2020-01-01T00:00:00Z"}
    before = local_store.raw()
    for entries, cause in [
        (changed(good, "oslo", basis=["nowhere"]), "no earlier entry"),
        (changed(good, "oslo", basis=["italian"]), "no earlier entry"),
        (changed(good, "oslo", basis=[]), "no 'basis'"),
        (changed(good, "oslo", dependents=["own"]), "not a known field"),
        (changed(good, "own", id="later"), "twice"),
        (changed(good, "own", id=original.turns[1]), "turn's id"),
        (changed(good, "own", text="x" * (limits.TEXT_BYTES + 1)), "longer than"),
        (changed(good, "later", vector=[1.0]), "dimensions"),
        (changed(good, "session", thread="0" * 16), "does not fit"),
        (changed(good, "session", last_seq=2), "last_seq"),
        (changed(good, "message", role="wizard"), "role"),
        ([*good, circle], "circle"),
        ([*good, {"type": []}], "'type'"),
        (good[1:], "must follow"),
    ]:
        with pytest.raises(InvalidRequestError, match=cause) as refused:
            ann.restore(entries)
        assert "entry" in refused.value.details
    assert local_store.raw() == before


def test_the_operation_itself_trusts_no_entry(original, open_store):
    good, ann = list(original.export()), open_store("http").client.space("ann")

    def send(entries):
        return blocking(type(ann)._call)(ann, ops.RESTORE, entries=entries).outcomes

    assert send([one for one in good if one.get("id") == "rome"]) == ["forgotten"] and ann.count() == 0
    with pytest.raises(InvalidRequestError, match="must come first"):
        send(good[1:2])
    with pytest.raises(InvalidRequestError, match="does not fit"):
        send(changed(good, "session", last_turn=0))
    with pytest.raises(VectorLengthError):
        send(changed(good, "later", vector=[1.0]))
    with pytest.raises(ConflictError, match="already supersedes"):
        send([*good, {"type": "supersession", "id": "rome", "by": "oslo", "at": "2020-01-01T00:00:00Z"}])
    assert ann.count() == 0 and ann.sessions() == []


async def test_the_async_client_exports_and_restores(original, local_store):
    client = AsyncMemcroft(local_store.client)
    assert (await client.space("ann").restore(original.export())).stored == 11
    assert [entry async for entry in client.space("ann").export()] == list(original.export())


def test_a_restore_whose_space_is_erased_meanwhile_stores_no_more(local_store):
    ann = local_store.client.space("ann")

    def notes():
        for number in range(110):
            if number == 105:
                assert ann.erase() == 100
            times = dict.fromkeys(("at", "updated_at"), "2020-01-01")
            yield {"type": "note", "id": str(number), "text": "x", "surface": "api", **times}

    assert ann.restore(notes()).forgotten == 10 and ann.count() == 0
