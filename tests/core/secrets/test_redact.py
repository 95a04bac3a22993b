import base64
import html
import json
import pickle
from pathlib import Path
from unicodedata import normalize
from urllib.parse import quote

import pytest

from memcroft import AsyncMemcroft, InvalidRequestError, Unreadable, limits
from memcroft.engine.dispatch import Engine
from memcroft.storage import facets
from tests.support.command import memcroft
from tests.support.faults import space_of
from tests.support.talk import assistant, contents, texts, user

SECRET = "Tr0ub4dor&3"


def test_it_leaves_no_trace_in_the_table_and_all_else_as_it_was(store, ann):
    call = {"id": "c1", "function": {"name": "login", "arguments": json.dumps({"with": SECRET})}}
    said = [
        user(f"My login is {SECRET}", key="k", metadata={"echo": [SECRET]}, payload=SECRET.encode()),
        assistant(None, tool_calls=[call], reasoning_content=f"Try {SECRET}"),
        {"role": "tool", "tool_call_id": "c1", "content": f"{'x ' * 200_000}?p={quote(SECRET)}"},
        assistant("Done"),
    ]
    persisted = ann.persist(said)
    ann.remember(f"Logs in with {SECRET}", id="f", sources=[persisted.receipts[0].turn], categories=[SECRET])
    ann.remember("Settings", id="n", metadata={SECRET: 1}, payload=json.dumps([SECRET]).encode())
    store.client.space("bob").remember("Troubadour")
    assert facets.identifier("tr0ub4dor").hex() in store.raw()

    done = ann.redact(SECRET)
    assert (done.memories, done.messages, done.unreadable, done.warnings) == (3, 3, [], [])
    assert "Tr0ub4dor" not in store.raw() and facets.identifier("tr0ub4dor").hex() not in store.raw()
    first, second, third, _ = ann.history()
    assert (first.content, first.payload) == ("My login is [redacted]", b"[redacted]")
    assert json.loads(second.tool_calls[0]["function"]["arguments"]) == {"with": "[redacted]"}
    assert (third.tool_call_id, third.content) == ("c1", f"{'x ' * 200_000}?p=[redacted]")
    assert ann.get("f").source.memories == [first.turn] and ann.get("n").payload == b'["[redacted]"]'
    found = ann.recall("my login")
    assert found.complete and "My login is [redacted]" in texts(found) and not store.faults()
    assert ann.transcript().session.version > persisted.session.version
    # A late retry of the first write must not bring it back.
    assert ann.persist(said[:1]).receipts[0].status == "replayed" and ann.redact(SECRET).messages == 0


def test_the_local_file_itself_holds_no_trace(local_store):
    ann, path = local_store.client.space("ann"), Path(local_store.table.path)
    ann.persist([user(f"Use {SECRET}"), user(f"{'x ' * 50_000}{SECRET}", index=False)])
    ann.redact(SECRET)
    assert not any(SECRET.encode() in file.read_bytes() for file in path.parent.glob(f"{path.name}*"))


@pytest.mark.parametrize("text", [SECRET, 'qu"o\\te <é😀>', "two\nlines"])
def test_escaped_and_encoded_forms_are_replaced_too(local_store, text):
    ann = local_store.client.space("ann")
    forms = [lambda t: t, json.dumps, lambda t: json.dumps(json.dumps(t)), ascii, html.escape, quote]
    encoded = base64.b64encode(f"a file with {text}".encode()).decode()
    ann.persist(
        {"role": "tool", "content": one} for one in [*(f"got {form(text)}" for form in forms), encoded]
    )
    ann.redact(text, replacement="gone")
    *plain, file = contents(ann.history())
    assert (
        plain == [f"got {form('gone')}" for form in forms] and base64.b64decode(file) == b"a file with gone"
    )


@pytest.mark.parametrize("text", ['{"user": "bob", "pw": "x"}', '"pw": "x"', "4111, 1111", '"bob smith"'])
def test_a_text_that_lies_across_the_values_of_pasted_json_is_replaced(local_store, text):
    ann = local_store.client.space("ann")
    pasted = '[{"user": "bob", "pw": "x"}, [4111, 1111], "bob smith"]'
    call = {"id": "1", "function": {"name": "f", "arguments": pasted}}
    ann.persist(
        [
            user(pasted, payload=json.dumps({"content": pasted}).encode()),
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "content": "done", "payload": pasted.encode()},
        ]
    )
    done, clean = ann.redact(text, replacement="gone"), pasted.replace(text, "gone")
    said, asked, _ = ann.history()
    assert said.content == json.loads(said.payload)["content"] == ann.get(said.turn).text == clean
    assert json.loads(asked.tool_calls[0]["function"]["arguments"]) == {"text": clean}
    assert [one.seq for one in done.unreadable] == [3]


@pytest.mark.parametrize("asked", ["José O'Núñez", normalize("NFD", "José\xa0O'Núñez")])
def test_every_way_to_spell_the_text_goes(local_store, asked):
    ann, name = local_store.client.space("ann"), "José O'Núñez"
    forms = [normalize("NFD", name), *(name.replace(" ", space) for space in ("\xa0", "\u202f", "  ", "\n"))]
    forms += [json.dumps(forms[0])[1:-1], "Ｊｏｓé O’Nú\xadñez", name]
    ann.persist([user(f"Ask {form}.") for form in [*forms, "josé o'núñez", "Jose O'Nunez"]])
    ann.redact(asked)
    assert contents(ann.history()) == ["Ask [redacted]."] * len(forms) + [
        "Ask josé o'núñez.",
        "Ask Jose O'Nunez.",
    ]


def test_a_text_with_many_escaped_quotes_is_ruled_out_without_trying_every_way(local_store):
    ann, text = local_store.client.space("ann"), '\\"' * 40 + "a"
    near_miss = "got " + json.dumps(json.dumps(text[:-1]))
    ann.persist([user(near_miss), user(f"got {json.dumps(text)}")])
    ann.redact(text, replacement="gone")
    assert contents(ann.history()) == [near_miss, 'got "gone"']


def test_it_reports_the_payloads_and_names_that_it_could_not_change(local_store):
    ann, opaque = local_store.client.space("ann"), pickle.dumps(SECRET)
    ann.persist([user("Hi"), user(SECRET, payload=opaque)], "s")
    ann.remember("x", id="n", scope=f"/{SECRET}", payload=opaque)
    done = ann.redact(SECRET)
    assert done.unreadable == [Unreadable(id="n"), Unreadable(session="s", seq=2)]
    assert len(done.warnings) == 2 and SECRET not in str(done)
    assert (ann.history("s")[1].content, ann.history("s")[1].payload) == ("[redacted]", opaque)


def test_a_common_word_is_not_taken_out_of_a_messages_frame(local_store):
    ann, frame = local_store.client.space("ann"), {"role": "user", "type": "text", "user_id": 1}
    ann.persist([user("a user", payload=json.dumps({**frame, "text": "a user"}).encode())])
    ann.redact("user")
    assert json.loads(ann.history()[0].payload) == {**frame, "text": "a [redacted]"}


async def test_where_the_replacement_would_not_fit_a_shorter_one_is_used(local_store):
    ann, padding = AsyncMemcroft(local_store.client).space("ann"), "x" * (limits.TEXT_BYTES - 4)
    await ann.remember(f"{padding}4711", id="n", embed="never")
    await ann.redact("4711")
    assert (await ann.get("n")).text == f"{padding}…"


def test_out_of_time_it_goes_on_from_its_cursor(local_store, monkeypatch):
    ann = space_of(Engine(local_store.table))
    ann.persist([user(f"{SECRET} {number}") for number in range(3)])
    monkeypatch.setattr("memcroft.runtime.deadline.running_out", lambda: True)
    done = ann.redact(SECRET)
    assert (done.memories, done.messages) == (3, 3) and SECRET not in local_store.raw()


@pytest.mark.parametrize("text", ["ab", "    ", "redact", "x" * 10_001])
def test_a_text_that_cannot_be_redacted_is_refused(local_store, text):
    with pytest.raises(InvalidRequestError):
        local_store.client.space("ann").redact(text)


def test_the_command_takes_the_text_from_standard_input(local_store):
    local_store.client.space("ann").persist([user(SECRET)])
    done = memcroft("--url", local_store.url, "redact", "-", "--space", "ann", "--yes", stdin=f"{SECRET}\n")
    assert (
        "Messages changed: 1" in done.stdout and SECRET not in done.stdout + done.stderr + local_store.raw()
    )
