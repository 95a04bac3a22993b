import json
import threading

import pytest

from memcroft import AsyncMemcroft, ConfigurationError, InvalidRequestError, UnavailableError
from tests.support.talk import assistant, contents, texts, user


def anonymous(text):
    return None if "diagnosis" in text else text.replace("Annabel", "[name]")


def test_every_write_is_changed_before_it_leaves_the_process(store, models):
    ann = store.client.with_options(before_save=anonymous).with_options(retries=9).space("ann")
    call = {"id": "c1", "function": {"arguments": json.dumps({"who": "Annabel"})}}
    ann.persist([user("I am Annabel", payload=b'{"text": "Annabel"}'), assistant(None, tool_calls=[call])])
    ann.remember("Annabel likes tea", id="n", metadata={"who": "Annabel"})
    ann.update("n", text="Annabel likes coffee")
    entry = {"type": "note", "id": "r", "text": "Annabel restored", "surface": "api"}
    ann.restore([{**entry, "at": "2024-01-01", "updated_at": "2024-01-01"}])
    assert texts(ann.memories()) == [
        "[name] likes coffee",
        'tool(who="[name]")',
        "I am [name]",
        "[name] restored",
    ]
    assert "Annabel" not in store.raw() + repr(models.requests)


def test_a_dropped_message_keeps_its_place_and_a_dropped_note_is_not_saved(local_store):
    ann = local_store.client.with_options(before_save=anonymous).space("ann")
    receipts = ann.persist([user("My diagnosis is flu"), assistant("Get well")]).receipts
    assert contents(ann.history()) == ["[removed]", "Get well"] and receipts[0].turn is None
    saved = ann.remember_many([{"text": "a diagnosis"}, {"text": "Likes tea", "id": "n"}])
    assert [one.status for one in saved] == ["forgotten", "stored"]
    for call in (lambda: ann.remember("a diagnosis"), lambda: ann.update("n", text="a diagnosis")):
        with pytest.raises(InvalidRequestError, match="dropped"):
            call()
    assert texts(ann.memories()) == ["Likes tea", "Get well"] and "diagnosis" not in local_store.raw()


async def test_it_gets_each_text_once_and_no_part_of_the_frame_off_the_event_loop(local_store):
    seen = []

    def noting(text):
        seen.append((text, threading.current_thread() is threading.main_thread()))
        return text

    payload = json.dumps({"role": "user", "id": "m1", "n": 4, "blocks": [{"type": "text", "text": "Hi"}]})
    ann = AsyncMemcroft(local_store.client).with_options(before_save=noting).space("ann")
    await ann.persist([user([{"type": "text", "text": "Hi"}], name="Ann", payload=payload.encode())])
    assert seen == [("Hi", False)] and (await ann.history())[0].payload == payload.encode()


def test_when_it_fails_nothing_of_a_long_call_is_stored_and_the_error_has_no_text(local_store):
    def failing(text):
        return text if text != "line 150" else int(text)

    client = local_store.client
    with pytest.raises(
        UnavailableError, match=r"^before_save raised ValueError, so the text was not saved\.$"
    ):
        client.with_options(before_save=failing).space("ann").persist(user(f"line {n}") for n in range(151))
    with pytest.raises(ConfigurationError, match="returned a bool"):
        client.with_options(before_save=bool).space("ann").remember("x")
    with pytest.raises(ConfigurationError, match="plain function"):
        client.with_options(before_save=AsyncMemcroft.__aenter__)
    assert client.space("ann").count() == 0
