import json

import pytest

from memcroft import ConfigurationError, create_store
from tests.support.command import memcroft, memcroft_json
from tests.support.extraction import fact
from tests.support.stores import TRANSPORTS
from tests.support.talk import assistant, contents, texts, user

SECRET = "Tr0ub4dor&3"
SAID, MASKED = f"My router password is {SECRET}", "My router password is [redacted password]"


def sent(models, *kinds):
    return repr([request.texts for request in models.requests if request.kind in kinds])


def test_a_new_store_keeps_a_secret_exactly_and_masks_it_in_every_rendering(store, ann):
    turn = ann.persist([user(SAID), assistant("The router is ready")]).receipts[0].turn
    for found in (ann.recall("router password"), ann.profile()):
        assert MASKED in found.context and SECRET not in found.context + str([h.line for h in found.hits])
    assert contents(ann.history())[0] == SAID and contents(ann.history(masked=True))[0] == MASKED
    hit = ann.recall("router password", ids=[turn]).hits[0].memory
    for memory in (ann.get(turn), hit, next(ann.memories(ids=[turn])), ann.update(turn, importance=1.0)):
        assert (memory.text, memory.masked_text, memory.shown_text) == (SAID, MASKED, MASKED)
    assert next(ann.memories()).masked_text is None and store.client.info().secrets == "hide"


def test_a_note_is_masked_unless_it_is_meant_to_be_shown(local_store):
    ann = local_store.client.space("ann")
    note = ann.remember(SAID)
    ann.remember(f"The wifi password is {SECRET}", sources=[note.id])
    assert SECRET not in ann.recall("router wifi password").context and note.text == SAID
    guest = ann.remember("The guest wifi password is Welcome2026", show_secrets=True)
    assert "Welcome2026" in ann.recall("guest wifi password").context
    ann.update(guest.id, show_secrets=False)
    assert "Welcome2026" not in ann.recall("guest wifi password").context


def test_an_excerpt_of_a_long_turn_does_not_start_inside_a_private_key(local_store):
    body = "\n".join(f"{n:04d}zebra" + "Ab9" * 18 for n in range(60))
    ann = local_store.client.space("ann")
    ann.persist([user(f"-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----\nmy deploy key")])
    context = ann.recall("my deploy key", budget=400).context
    assert "[redacted private key] my deploy key" in context and "Ab9" not in context


def test_neither_the_extractor_nor_the_reranker_is_shown_a_secret(open_store, models):
    def chat(system, asked):
        return {"facts": [fact(turn["text"], turn["n"]) for turn in json.loads(asked)["turns"]]}

    models.chat = chat
    store = open_store("sqlite", secrets="keep", extractor="openai:small", reranker="bedrock")
    ann = store.client.space("ann")
    ann.persist([user(SAID)])
    ann.wait()
    assert SECRET in ann.recall("router", kinds=["fact"]).context

    create_store(store.url, secrets="hide")
    store.client.close()
    models.requests.clear()
    ann.persist([user(f"The router in my office has the password {SECRET}")], "later")
    ann.wait()
    context = ann.recall("router password").context
    assert "| fact |" in context and SECRET not in context + sent(models, "chat", "rerank")
    assert (
        "office" in sent(models, "chat")
        and MASKED in sent(models, "chat")
        and MASKED in sent(models, "rerank")
    )


@pytest.mark.parametrize("kind", TRANSPORTS)
def test_redact_replaces_before_anything_is_stored_or_embedded_and_says_what(open_store, models, kind):
    store = open_store(kind, secrets="redact")
    ann, card = store.client.space("ann"), "4111 1111 1111 1111"
    call = {"id": "c1", "function": {"name": "login", "arguments": json.dumps({"password": SECRET})}}
    said = [
        user(SAID, payload=b"app/1\n" + json.dumps({"text": SAID}).encode(), metadata={"card": card}),
        assistant(None, tool_calls=[call]),
        {"role": "tool", "tool_call_id": "c1", "content": [{"type": "text", "text": SAID}]},
    ]
    assert ann.persist(said, key="k").redacted == ["card_number", "password"]
    assert {one.status for one in ann.persist(said, key="k").receipts} == {"replayed"}
    saved = ann.remember_many([{"text": "plain", "id": "n"}, {"text": SAID}])
    assert [one.memory.redacted for one in saved] == [[], ["password"]]
    assert ann.update("n", text=f"Pays with {card}").redacted == ["card_number"]
    entry = {"type": "note", "id": "r", "text": SAID, "surface": "api"}
    ann.restore([{**entry, "at": "2024-01-01", "updated_at": "2024-01-01"}])
    assert MASKED in texts(ann.recall(SAID, conversation=[user(SAID)])) and store.client.embed([SAID])

    assert not any(secret in store.raw() + sent(models, "embed") for secret in (SECRET, card))
    first, second, _ = ann.history()
    assert first.payload == b'app/1\n{"text":"%s"}' % MASKED.encode() and ann.get("r").text == MASKED
    assert json.loads(second.tool_calls[0]["function"]["arguments"]) == {"password": "[redacted password]"}


def test_keep_changes_nothing_and_doctor_suggests_hide_until_it_is_set(open_store):
    store = open_store("sqlite", secrets="keep")
    ann = store.client.space("ann")
    assert ann.persist([user(SAID)]).redacted == [] and SECRET in ann.recall("router password").context

    (check,) = (one for one in memcroft_json("--url", store.url, "doctor") if one["check"] == "secrets")
    assert check["state"] == "warning" and "--secrets hide" in check["detail"]
    memcroft("--url", store.url, "init", "--secrets", "hide")
    assert store.client.info().secrets == "hide" and SECRET not in ann.recall("router password").context
    with pytest.raises(ConfigurationError, match="hide, redact or keep"):
        create_store(store.url, secrets=None)
