import json

import pytest

from memcroft import AccessDeniedError, ConflictError, InvalidRequestError, Memcroft, TooLargeError, limits
from memcroft.engine.access import Keys
from tests.support.talk import user

LARGEST = bytes(range(256)) * (limits.NOTE_PAYLOAD_BYTES // 256)


def test_a_payload_comes_back_exactly_survives_edits_and_an_export_and_goes_with_its_note(store, ann):
    note = ann.remember("The floor plan", id="plan", payload=LARGEST, embed="later")
    ann.wait()
    assert note.payload == ann.update("plan", text="The new floor plan").payload == LARGEST
    assert [hit.memory.payload for hit in ann.recall("floor plan").hits] == [LARGEST]
    copy = store.client.space("copy")
    copy.restore(json.loads(json.dumps(list(ann.export()))))
    assert [memory.payload for memory in copy.memories()] == [LARGEST]
    assert copy.update("plan", payload=b"blueprint").payload == b"blueprint"
    assert ann.update("plan", payload=None).payload is ann.get("plan").payload is None
    assert "blueprint" in store.raw() and copy.forget(ids=["plan"]) == 1 and "blueprint" not in store.raw()


def test_a_payload_that_cannot_be_kept_is_refused_and_nothing_is_written(open_store):
    ann = open_store("sqlite", embedder="openai:bag@1024").client.space("ann")
    with pytest.raises(TooLargeError, match="262,144"):
        ann.remember("x", payload=LARGEST + b"!")
    # It would fit until the worker added the vectors.
    with pytest.raises(TooLargeError, match="text's vectors"):
        ann.remember("word " * 20_000, payload=LARGEST, embed="later")
    assert ann.count() == 0
    with pytest.raises(InvalidRequestError, match="turn"):
        ann.update(ann.persist([user("Hello there")]).receipts[0].turn, payload=b"x")
    ann.remember("x", payload=b"one", key="k")
    with pytest.raises(ConflictError):
        ann.remember("x", payload=b"two", key="k")


def test_payloads_are_kept_from_end_users(open_store):
    store = open_store("http")
    store.client.space("ann").remember("The floor plan", id="plan", payload=b"x")
    with Memcroft(store.url, api_key=Keys(store.table).create(space="ann", end_user=True)) as client:
        ann = client.space("ann")
        assert ann.get("plan").payload is ann.recall("floor plan").hits[0].memory.payload is None
        with pytest.raises(AccessDeniedError):
            ann.remember("Mine", payload=b"x")
        with pytest.raises(AccessDeniedError):
            ann.update(ann.remember("Mine").id, payload=b"x")
