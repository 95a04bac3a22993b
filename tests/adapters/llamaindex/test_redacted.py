"""An application's own copy of a conversation still has what the store has redacted."""

from llama_index.core.base.llms.types import ChatMessage

from memcroft_llamaindex import MemcroftMemory, save_turn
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
