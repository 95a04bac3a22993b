"""Recalled text that comes back inside a stored message lasts only as long as its memory."""

import html
import json
from datetime import datetime, timedelta, timezone

import pytest

from memcroft import Line, Memcroft, render_context
from memcroft.engine.access import Keys
from memcroft.runtime import clock
from tests.support.talk import assistant, contents, texts, user

SAID = "My parrot's name is \"Kiwi\" & she's from Tromsø 👩‍🦰, see C:\\ <b> [m123456] (id: 7)"
GONE = "[quoted memory, no longer shown]"


def result(content, **more):
    return {"role": "tool", "tool_call_id": "c1", "content": content, **more}


def forms(context):
    """As an application's own tool may return it."""
    wrapped = {"memories": context, "n": 1}
    return [
        result(context),
        result(f"I found this: {context} That is all."),
        result(json.dumps(wrapped)),
        result(json.dumps(wrapped, indent=2, ensure_ascii=False)),
        result(json.dumps(wrapped, separators=(",", ":"))),
        result(json.dumps({"body": json.dumps(wrapped)})),
        result(str(wrapped)),
        result(f"Output(text={json.dumps(wrapped)!r})"),
        result(f"<entry>{html.escape(context)}</entry>"),
        result(json.dumps(context.splitlines())),
        result([{"type": "text", "text": context}], metadata={"shown": context}),
        result(context, payload=json.dumps({"text": context, "again": repr(context)}).encode()),
        user([{"toolResult": {"toolUseId": "c1", "content": [{"text": context}, {"json": wrapped}]}}]),
        user([{"type": "tool_result", "tool_use_id": "c1", "content": context}]),
        user(f"<memory>\n{context}\n</memory>"),
        user(f"{context} What shall I cook?"),
        {"role": "system", "content": f"Be brief.\n\n{context}"},
        assistant(
            None, tool_calls=[{"id": "c2", "function": {"name": "f", "arguments": json.dumps(wrapped)}}]
        ),
    ]


def as_sent(messages, sent):
    return [{name: getattr(got, name) for name in one} for got, one in zip(messages, sent, strict=True)]


def test_every_form_reads_back_exactly_until_the_note_is_forgotten(store, ann):
    ann.remember(SAID, id="n")
    ann.remember("The parrot likes figs", id="stays")
    store.catch_up()
    sent = forms(ann.recall("parrot").context)
    ann.persist(sent, key="k")
    assert as_sent(ann.history(), sent) == sent and "Kiwi" in sent[0]["content"]
    assert "What shall I cook?" in texts(ann.memories(kinds=["turn"]))
    ann.forget(ids=["n"])
    ann.wait()
    assert "Kiwi" not in f"{[dict(one) for one in ann.history()]}{list(ann.export())}{store.raw()}"
    assert all("likes figs" in str(dict(one)) and GONE in str(dict(one)) for one in ann.history())
    assert (
        ann.history()[1].content.endswith("That is all.") and json.loads(ann.history()[2].content)["n"] == 1
    )
    assert {one.status for one in ann.persist(sent, key="k").receipts} == {"replayed"}


def a_turn(ann, text):
    return ann.persist([user(text, name="Ann")], "old").receipts[0].turn


def a_fact(ann, text):
    return ann.remember(text, sources=[a_turn(ann, "Hello there")]).id


ENDINGS = {
    "forgotten": lambda ann, memory: ann.forget(ids=[memory]),
    "its session forgotten": lambda ann, memory: ann.forget(session="old"),
    "redacted": lambda ann, memory: ann.redact("Kiwi"),
    "updated": lambda ann, memory: ann.update(memory, text="It flew away"),
    "made private": lambda ann, memory: ann.update(memory, private=True),
}


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("made", [a_turn, a_fact])
def test_each_excerpt_of_a_turn_or_a_fact_ends_with_it(local_store, made, ending):
    ann = local_store.client.space("ann")
    memory = made(ann, f"{'Séeds. ' * 300}{SAID}. {'Nuts. ' * 300}")
    cuts = [ann.recall("parrot's name", budget=budget) for budget in (150, 400, 900)]
    cuts = [*(one.context for one in cuts), cuts[-1].hits[0].line, ann.profile().context]
    sent = [result(json.dumps(cuts)), result("\n".join(cuts))]
    ann.persist(sent)
    assert as_sent(ann.history(), sent) == sent and all("…" in one and "Kiwi" in one for one in cuts[1:4])
    ENDINGS[ending](ann, memory)
    ann.wait()
    assert not any(word in str(ann.history()) for word in ("Kiwi", "Nuts", "flew"))
    assert ending == "made private" or "Kiwi" not in local_store.raw()


def test_a_quote_ends_when_its_memory_expires(local_store, monkeypatch):
    ann = local_store.client.space("ann")
    ann.remember(SAID, expires_at=datetime.now(timezone.utc) + timedelta(hours=1))
    ann.persist([result(context := ann.recall("parrot").context)])
    assert contents(ann.history()) == [context]
    later = clock.now() + clock.DAY
    monkeypatch.setattr(clock, "now", lambda: later)
    assert GONE in ann.history()[0].content and "Kiwi" not in str(list(ann.export()))


def test_a_memory_that_was_forgotten_before_its_quote_is_stored_leaves_nothing(local_store):
    ann = local_store.client.space("ann")
    ann.remember(SAID, id="n")
    sent = forms(ann.recall("parrot").context)
    ann.forget(ids=["n"])
    ann.persist(sent)
    assert "Kiwi" not in local_store.raw()


def test_another_languages_json_reads_back_with_the_same_value(local_store):
    ann = local_store.client.space("ann")
    ann.remember("My parrot eats figs & nuts 24/7")
    context = ann.recall("parrot").context
    ann.persist([result(json.dumps([context]).replace("&", "\\u0026").replace("/", "\\/"))])
    assert json.loads(ann.history()[0].content) == [context] and local_store.raw().count("u0026") == 0


def test_quotes_of_a_shared_space_and_of_a_private_memory_last_as_long_as_they_do(local_store):
    ann, handbook = map(local_store.client.space, ("ann", "handbook"))
    ann.remember(SAID, id="n", private=True, owner="ann")
    handbook.remember("A parrot flies as cargo", id="n")
    context = ann.recall("parrot", also=["handbook"], viewer="ann").context
    ann.persist([result(context)])
    assert contents(ann.history()) == [context] and "Kiwi" in context and "cargo" in context
    handbook.erase()
    handbook.remember("A parrot flies for free", id="n")
    assert contents(ann.history()) == [context.replace("A parrot flies as cargo", GONE)]


@pytest.mark.parametrize("name", ["auth0|5f7c8ec7", "José", "a-long-name-" * 6])
def test_quotes_read_back_where_a_label_respells_the_name_of_a_space(open_store, name):
    store = open_store("http")
    store.client.space(f"team|{name}").remember("A parrot flies as cargo")
    key = Keys(store.table).create(space=name, also=[f"team|{name}"])
    with Memcroft(store.url, api_key=key) as client:
        own = client.space(name)
        own.remember("My parrot is Kiwi")
        context = own.recall("parrot", also=[f"team|{name}"]).context
        sent = [context, json.dumps(context)]
        own.persist([result(one) for one in sent])
        assert contents(own.history()) == sent and "Kiwi" in context and "cargo" in context


def test_a_line_confirms_no_guess_at_what_its_writer_may_not_read(open_store):
    store = open_store("http")
    ann, bo = map(store.client.space, ("ann", "bo"))
    staff = Line.of(ann.remember("Owes rent", private=True, owner="staff")).render()
    bo.remember("Has a parrot")
    others = ann.recall("parrot", also=["bo"]).hits[0].line
    with Memcroft(store.url, api_key=Keys(store.table).create(space="ann", end_user=True)) as phone:
        phone.space("ann").persist([user(f"{staff}\n{others}")])
    assert ann.history()[0].content.count(GONE) == 2


def test_the_sections_are_the_context_as_data(ann, store):
    note = ann.remember(f"{'Seeds. ' * 300}My parrot is Kiwi. {'Nuts. ' * 300}", id="long")
    ann.persist([user("My parrot likes figs")], "trip")
    store.catch_up()
    for found in (ann.recall("parrot", budget=600), ann.profile(budget=600)):
        [section] = found.sections
        assert render_context(found.sections) == found.context
        [line] = [line for line in section.lines if line.id == "long"]
        assert (line.version, line.space, line.text.strip("…")) == (1, "ann", note.text[slice(*line.span)])
        section.lines = [line for line in section.lines if line.session != "trip"]
        assert render_context([section]) == f"{section.heading}\n{line.render()}"
