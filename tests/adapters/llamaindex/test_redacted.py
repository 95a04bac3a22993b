"""An application's own copy of a conversation still has what the store has redacted."""

import secrets

import pytest
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import Memory

from memcroft_llamaindex import MemcroftMemory, MemcroftMemoryBlock, save_turn
from tests.support.llamaindex_llm import assistant, user
from tests.support.talk import texts


def test_an_exchange_that_was_redacted_on_its_way_in_is_saved_once(open_store):
    client = open_store("sqlite", secrets="redact").client
    for said in ["my password is Tr0ub4dor&3, ok?"] * 2 + ["my password is Tr0ub4dor&3, yes?"]:
        save_turn(said, "Noted", user_id="ann", client=client, timeout=60)
    assert client.space("ann").count() == 4


def test_setting_a_longer_history_adds_only_its_new_message(open_store):
    client = open_store("sqlite", secrets="redact").client
    memory = MemcroftMemory.from_defaults("s", user_id="ann", client=client, timeout=60)
    history = [ChatMessage(role="user", content=text) for text in ("PIN: 4711", "PIN: 4712", "two", "three")]
    memory.set(history[:3])
    memory.set(history)
    assert texts(client.space("ann").memories()) == ["three", "two", *["PIN: [redacted password]"] * 2]


CHANGES = {
    "redact": lambda space: space.redact("Núñez"),
    "redact with other words": lambda space: space.redact("Núñez", replacement="Doe"),
    "update": lambda space: space.update(next(space.memories(oldest_first=True)).id, text="Call me Jo."),
    "before_save": lambda space: None,
}


@pytest.mark.parametrize("way", ["set", "set after a new opening", "save", "save_turn"])
@pytest.mark.parametrize("change", CHANGES)
async def test_original_is_not_stored_again_by_any_process(local_store, ann, change, way):
    history = [user("I am José Núñez, card 4111 1111 1111 1111."), assistant("Hello.")]
    hook = (lambda text: text.replace("Núñez", secrets.token_hex(4))) if change == "before_save" else None

    async def store(opening=()):
        options = {
            "user_id": "ann",
            "client": local_store.client.with_options(),
            "before_save": hook,
            "timeout": 60,
        }
        if way == "save_turn":
            save_turn(*history, **options)
        elif way == "save":
            await (memory := Memory.from_defaults("default")).aset(history)
            await MemcroftMemoryBlock(**options).save(memory)
        else:
            await MemcroftMemory(**options).aset([*(opening if way != "set" else ()), *history])

    await store()
    CHANGES[change](ann)
    before = set(texts(ann.memories()))
    await store([user("Hi")])
    assert sorted(set(texts(ann.memories())) - {"Hi"}) == sorted(before) and ann.count() <= 2 + (
        "opening" in way
    )
    assert "4111 1111" not in local_store.raw()
    assert "Núñez" not in str([(one.content, (one.payload or b"").decode()) for one in ann.history()])


def test_redacted_tool_traffic_and_prompt_are_not_stored_again(local_store, ann):
    result = ChatMessage(role="tool", content="Núñez is in", additional_kwargs={"tool_call_id": "1"})
    lookup = ChatMessage(
        role="assistant", additional_kwargs={"tool_calls": [{"id": "1", "arguments": "Núñez"}]}
    )
    history = [ChatMessage(role="system", content="Serve Núñez"), user("Who is in?"), lookup, result]
    MemcroftMemory(**ann.options).set(history)
    ann.redact("Núñez")
    MemcroftMemory(**ann.options).set([*history, assistant("One person.")])
    assert len(ann.history()) == 5 and "Núñez" not in local_store.raw()


def test_message_of_an_earlier_release_is_known_by_what_redaction_left(local_store, ann):
    ann.persist([{"role": "user", "content": "I am José Núñez."}, {"role": "assistant", "content": "Hello."}])
    ann.redact("Núñez")
    MemcroftMemory(**ann.options).set([user("I am José Núñez."), assistant("Hello."), user("I am hungry.")])
    assert texts(ann.memories()) == ["I am hungry.", "Hello.", "I am José [redacted]."]
