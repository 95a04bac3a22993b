"""A secret that has been recognised once is known where nothing around it gives it away."""

import json

import pytest

from tests.support.talk import assistant, contents, texts, user

SECRET = "Tr0ub4dor&3"
CALL = {"id": "c1", "function": {"name": "login", "arguments": json.dumps({"user": "ann", "with": SECRET})}}


def shown(space, session="default"):
    """All that a model or a screen is given."""
    memories = [(one.shown_text, one.shown_metadata) for one in space.memories()]
    return repr([memories, space.profile().context, space.history(session, masked=True)])


def embedded(models):
    return repr([request.texts for request in models.requests if request.kind == "embed"])


def test_an_echo_a_tool_call_and_a_derived_fact_are_masked(store, ann, models):
    ann.persist([user(f"My password is {SECRET}")])
    ann.persist(
        [assistant(None, tool_calls=[CALL]), {"role": "tool", "tool_call_id": "c1", "content": SECRET}]
    )
    reply = ann.persist([assistant(f"I logged in with **{SECRET.lower()}** at /?p=Tr0ub4dor%263")]).receipts[
        0
    ]
    ann.remember(f"Logs in with {SECRET}", sources=[reply.turn])
    ann.remember(f"Try {SECRET} first", metadata={"hint": SECRET})
    ann.update(ann.remember("Blank").id, text=f"Then {SECRET} again")

    assert "I logged in with **[redacted password]**" in ann.recall("logged in", kinds=["turn"]).context
    assert "ub4dor" not in shown(ann) + embedded(models)
    assert contents(ann.history())[2] == SECRET


@pytest.mark.parametrize(
    ("question", "answer", "masked"),
    [
        ("What is your password?", "swordfish", "[redacted password]"),
        ("Please enter your password.", "sure, it's Summer2026!", "sure, it's [redacted password]"),
        ("Thanks. And the PIN?", "4821", "[redacted password]"),
        ("Your email and password?", "a@example.com and gato1234", "a@example.com and [redacted password]"),
        ("请问您的密码是多少？", "是abc12345", "是[redacted password]"),
        ("Could you give me the passphrase?", "purple otter kettle", "[redacted password]"),
        ("What is your password?", "I forgot it", None),
        ("What is your password?", "nope", None),
        ("Did you change your password?", "Yesterday", None),
        ("Never share your password. Which order is it?", "ab12345", None),
    ],
)
def test_the_answer_to_a_request_for_a_secret_is_masked(local_store, models, question, answer, masked):
    ann = local_store.client.space("ann")
    ann.persist([assistant(question)])
    ann.recall(answer, conversation=[assistant(question)])
    assert ann.get(ann.persist([user(answer)]).receipts[0].turn).masked_text == masked
    assert (answer in embedded(models)) == (masked is None)


def test_only_the_next_message_is_taken_for_the_answer(local_store):
    ann = local_store.client.space("ann")
    ann.persist([assistant("What is your password?"), user("I forgot it"), user("Anyway")])
    assert "redacted" not in shown(ann)


def test_a_secret_that_is_named_later_is_masked_in_what_came_before(local_store):
    ann = local_store.client.space("ann")
    ann.persist([user(SECRET), assistant(f"What do you mean by {SECRET}?")])
    ann.persist([user(f"Oops, my password is {SECRET}")])
    assert SECRET not in shown(ann)


@pytest.mark.parametrize("moved", ["merge", "restore"])
def test_a_secret_stays_known_in_a_copy_of_its_session(local_store, moved):
    visitor, ann = map(local_store.client.space, ("visitor", "ann"))
    visitor.persist([assistant(None, tool_calls=[CALL])])
    visitor.persist([user(f"My password is {SECRET}")])
    assert SECRET not in repr(visitor.preview_forget(session="default").messages)
    ann.merge_from("visitor") if moved == "merge" else ann.restore(visitor.export())
    ann.persist([assistant(f"I used {SECRET}")])
    assert SECRET not in shown(ann)


def test_a_secret_in_a_note_or_an_update_is_known_until_that_is_forgotten(local_store):
    ann = local_store.client.space("ann")
    note = ann.remember(f"The router password is {SECRET}")
    ann.update(ann.persist([user("Hello")]).receipts[0].turn, text="My password is Xk9!mQ2zz")
    ann.persist([assistant(f"I used {SECRET}, then Xk9!mQ2zz")])
    assert SECRET not in shown(ann) and "Xk9" not in shown(ann)
    ann.forget(ids=[note.id]), ann.forget(session="default")
    assert "password:" not in local_store.raw()


def test_a_tool_that_lists_many_secrets_does_not_push_out_the_users(local_store):
    ann = local_store.client.space("ann")
    ann.persist([user(f"My password is {SECRET}")])
    ann.persist([{"role": "tool", "content": json.dumps([{"password": f"Pa$$_{n}x&y"} for n in range(40)])}])
    ann.persist([assistant(f"I used {SECRET}")])
    assert SECRET not in shown(ann)


def test_an_ordinary_word_is_a_secret_only_in_its_session_and_in_what_derives_from_it(local_store):
    ann = local_store.client.space("ann")
    turn = ann.persist([user("My password is sunshine."), assistant("Trying sunshine now")]).receipts[0].turn
    assert ann.remember("Signs in using sunshine", sources=[turn]).masked_text
    ann.persist([user("I love sunshine")], "weather")
    assert [one.text for one in ann.memories() if one.masked_text is None] == ["I love sunshine"]


def test_a_store_that_redacts_never_stores_an_echo_or_an_answer(open_store):
    store = open_store("sqlite", secrets="redact")
    ann = store.client.space("ann")
    ann.persist([assistant("What is your password?")])
    for status in ("stored", "replayed"):
        assert ann.persist([user(SECRET)], key="answer").receipts[0].status == status
    assert ann.persist([assistant(f"Using {SECRET}", tool_calls=[CALL])]).redacted == ["password"]
    assert "ub4dor" not in store.raw()


@pytest.mark.parametrize(
    "remove", [lambda ann: ann.forget(session="default"), lambda ann: ann.redact(SECRET)]
)
def test_a_fingerprint_goes_with_its_session_or_its_secret(local_store, remove):
    ann = local_store.client.space("ann")
    ann.persist([user(f"My password is {SECRET}"), assistant(f"Got {SECRET}")])
    assert "password:11:" in local_store.raw()
    remove(ann)
    assert "password:11:" not in local_store.raw()


def test_a_key_that_spans_passages_reaches_the_embedder_in_none(local_store, models):
    body = "\n".join(f"{n:04d}" + "Ab9" * 20 for n in range(60))
    ann = local_store.client.space("ann")
    ann.persist([user(f"-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----\nmy deploy key")])
    ann.recall(f"is my password {SECRET}? My password is {SECRET}")
    local_store.client.embed([f"My password is {SECRET}"], purpose="document")
    assert "deploy key" in embedded(models) and "Ab9" not in embedded(models) and texts(ann.memories())
    assert SECRET not in embedded(models)
