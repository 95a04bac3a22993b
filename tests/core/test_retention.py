"""A retention for each kind, and what may outlast its message's."""

import json
from contextlib import suppress
from datetime import datetime, timedelta, timezone

import pytest

from memcroft import ConfigurationError, Memcroft, create_store
from memcroft.engine.dispatch import Engine
from memcroft.worker.runner import Worker
from tests.support.command import memcroft, memcroft_json
from tests.support.extraction import fact
from tests.support.faults import FaultyTable, Killed, Time, killed_after, killed_before, space_of
from tests.support.stores import HOSTILE, TRANSPORTS
from tests.support.talk import assistant, call, calling, result, texts, user

DAY = 86_400
SAID = "does it have peanuts? im allergic"
CUSTOMER = {"retention_days": 90, "retention": {"profile": "forever"}}
KEEPS_ALL = {"retention": {"messages": 90}}
MARCH = datetime(2020, 3, 2, 9, tzinfo=timezone.utc)


@pytest.fixture
def clock(monkeypatch):
    return Time(monkeypatch)


@pytest.fixture
def shop(open_store, models, clock):
    """Opens a store whose model finds an allergy, a fact and a summary. `later` skips days."""

    def chat(system, prompt):
        turns = {turn["text"]: turn["n"] for turn in json.loads(prompt)["turns"]}
        found = {
            SAID: fact("User is allergic to peanuts", turns.get(SAID), field="allergies", value="peanuts"),
            "I keep bees on the roof": fact("User keeps bees", turns.get("I keep bees on the roof")),
        }
        facts = [one for text, one in found.items() if text in turns]
        return {"facts": facts, "summary": "The user has an allergy, and bees."}

    def opened(kind="sqlite", **settings):
        models.chat = chat
        store = open_store(kind, extractor="openai:small", **settings)
        store.ann = store.client.space("ann", surface="web")

        def later(days, *, work=True):
            clock.skip(days * DAY)
            for _ in range(3 * work):
                store.catch_up()
                Worker(Engine(store.table)).sweep()
                store.ann.wait()
                clock.skip(5)

        store.later = later
        return store

    return opened


def visit(space, session="visit", name=None, **options):
    said = [
        user(SAID, metadata={"ticket": 7}, at=MARCH, name=name),
        calling(call("1", "issue_refund", order="A-1042")) | {"at": MARCH + timedelta(minutes=1)},
        result("1", "R-77", at=MARCH + timedelta(minutes=1)),
        assistant("Refunded, and noted.", at=MARCH + timedelta(minutes=2)),
        user("I keep bees on the roof", at=MARCH + timedelta(minutes=30), name=name),
    ]
    receipts = space.persist(said, session, scope="/shop", **options).receipts
    space.wait()
    return receipts[0].turn


def kinds(space):
    return {"profile" if one.field else one.kind for one in space.memories(include_superseded=True)}


def allergies(space, **options):
    return [(one.value, one.quote) for one in space.profile(**options).fields.get("allergies", [])]


DERIVED = {"profile", "fact", "action", "summary"}


@pytest.mark.parametrize("kind", [*TRANSPORTS, HOSTILE])
def test_the_profile_outlasts_the_chat_and_loses_its_quote(shop, kind):
    store = shop(kind, **CUSTOMER)
    visit(ann := store.ann)
    assert kinds(ann) == {"turn", *DERIVED} and allergies(ann) == [("peanuts", SAID)]
    store.later(91)
    assert kinds(ann) == {"profile"} and allergies(ann) == [("peanuts", None)] and not ann.history("visit")
    assert "im allergic" not in store.raw() and "bees" not in store.raw() and store.faults() == 0
    assert ann.forget(session="visit") == 1 and "peanuts" not in store.raw()


@pytest.mark.parametrize(
    ("kind", "gone"),
    [
        ("actions", "action"),
        ("summaries", "summary"),
        ("facts", "fact"),
        ("profile", "profile"),
        ("notes", "note"),
    ],
)
def test_each_kind_has_its_own_and_does_not_come_back(shop, kind, gone):
    store = shop(retention={kind: 10})
    visit(ann := store.ann)
    ann.remember("Prefers email")
    store.later(11)
    store.later(1)
    assert kinds(ann) == {"turn", "note", *DERIVED} - {gone} and len(ann.history("visit")) == 5
    assert store.faults() == 0


def test_with_retention_days_alone_nothing_outlasts_its_source(shop):
    store = shop(retention_days=30)
    turn = visit(ann := store.ann)
    store.later(20)
    assert ann.remember("Asks about nuts", sources=[turn]).expires_at == ann.get(turn).expires_at
    store.later(11)
    assert kinds(ann) == set()


def test_nothing_outlasts_a_messages_own_expiry(shop):
    store = shop(**KEEPS_ALL)
    visit(ann := store.ann, expires_at=datetime.now(timezone.utc) + timedelta(days=200))
    store.later(91)
    assert kinds(ann) == DERIVED
    ann.update(ann.profile().fields["allergies"][0].id, expires_at=None)
    (copy := store.client.space("copy")).restore(list(ann.export()))
    store.later(110)
    assert kinds(ann) == kinds(copy) == set() and "peanuts" not in store.raw()


def moved(store, how):
    """A space whose messages have gone by their retention, and what has outlasted them."""
    ann, new = store.ann, store.client.space("new")
    early = list(ann.export())
    store.later(91, work=how != "exported before the job ran")
    if how == "in place":
        return ann
    if how == "merged":
        new.persist([user("hello")], "other")
        new.merge_from("ann")
        new.forget(session="other")
    elif how == "exported before the job ran":
        new.restore(list(space_of(Engine(store.table)).export()))
    else:
        new.restore(early if how == "exported earlier" else list(ann.export()))
    return new


FORGETS = {
    "session": {"session": "visit"},
    "scope": {"scope": "/shop"},
    "surface": {"surface": "web"},
    "time": {"since": MARCH, "until": MARCH + timedelta(seconds=1)},
    "metadata": {"metadata": {"ticket": 7}},
    "turns": {"kinds": ["turn"], "session": "visit"},
}


@pytest.mark.parametrize(
    "how", ["in place", "exported", "exported earlier", "exported before the job ran", "merged"]
)
@pytest.mark.parametrize("by", [*FORGETS, "id"])
def test_a_forget_takes_what_it_would_have_taken_with_the_message(shop, how, by):
    store = shop(**KEEPS_ALL)
    turn = visit(store.ann)
    cited = store.client.space("ann", surface="crm").remember("Wary of nuts", sources=[turn], at="2024-01-01")
    space, criteria = moved(store, how), FORGETS.get(by, {"ids": [turn]})
    assert kinds(space) == DERIVED and allergies(space) == [("peanuts", None)]
    assert (
        space.forget(session="elsewhere")
        == space.forget(until=MARCH)
        == space.forget(metadata={"ticket": 8})
        == 0
    )
    assert cited.id in [one.id for one in space.preview_forget(**criteria).memories]
    backup = list(space.export())
    space.forget(**criteria)
    space.restore(backup)
    store.later(1)
    assert not {"profile", "summary"} & kinds(space) and space.get(cited.id) is None
    assert store.faults(space.name) == 0


def test_a_topic_a_redaction_and_an_erase_reach_it(shop):
    store = shop(**KEEPS_ALL)
    visit(ann := store.ann, name="Ilse")
    store.later(91)
    assert "Ilse" in ann.recall("Who keeps bees?", kinds=["fact"]).context
    assert allergies(ann, speaker="Ilse") == [("peanuts", None)]
    assert "allergies: peanuts" in texts(ann.preview_forget(about="allergies peanuts").memories)
    ann.redact("peanuts")
    ann.redact("Ilse", replacement="Ann")
    assert "peanuts" not in store.raw() and "Ilse" not in store.raw()
    assert allergies(ann, speaker="Ann") == [("[redacted]", None)]
    ann.erase()
    store.later(1)
    assert "A-1042" not in store.raw() and "visit" not in store.raw()


def test_the_quote_is_gone_before_the_job_has_run(shop):
    store = shop(**CUSTOMER)
    visit(store.ann)
    store.client.close()
    store.later(91, work=False)
    ann = space_of(Engine(store.table))
    assert "im allergic" in store.raw() and allergies(ann) == [("peanuts", None)]
    assert "im allergic" not in repr(list(ann.export()))
    ann.forget(session="visit")
    assert "peanuts" not in store.raw()


def test_what_was_private_stays_so(shop):
    store = shop(**KEEPS_ALL)
    store.ann.update(visit(store.ann), private=True, owner="ann")
    store.later(91)
    store.ann.update(store.ann.profile(viewer="ann").fields["allergies"][0].id, private=False)
    assert allergies(store.ann) == [] and allergies(store.ann, viewer="ann") == [("peanuts", None)]


def test_a_fact_that_outlasts_another_goes_with_that_ones_message(shop):
    store = shop(retention={"facts": 10})
    turn = visit(ann := store.ann)
    first = ann.remember("Asks about nuts", sources=[turn])
    create_store(store.direct_url, retention={"facts": 100})
    with Memcroft(store.direct_url) as client:
        second = client.space("ann").remember("Needs a nut-free menu", sources=[first.id])
    store.later(11)
    assert ann.get(first.id) is None and ann.get(second.id)
    ann.remove_messages("visit", [1])
    assert ann.get(second.id) is None and store.faults() == 0


def test_what_was_superseded_does_not_return_when_its_successors_retention_ends(shop):
    store = shop(retention={"facts": 10})
    turn = visit(ann := store.ann)
    old = ann.remember("Eats peanuts", at="2019-01-01")
    ann.remember("Avoids peanuts", sources=[turn], supersedes=old.id)
    backup = list(ann.export())
    store.later(11)
    store.client.space("copy").restore(backup)
    assert "Eats" not in store.raw()


@pytest.mark.parametrize("kind", TRANSPORTS)
def test_a_new_retention_is_applied_to_what_is_stored(shop, kind):
    store = shop(kind)
    visit(ann := store.ann)
    ann.persist([user("my boots leak"), {"role": "system", "content": "be brief"}], "today", extract=False)
    backup = list(ann.export())
    create_store(store.direct_url, **CUSTOMER)
    shown = ann.preview_retention()
    assert shown.going == {"messages": 5, "actions": 1, "summaries": 1, "facts": 1}
    assert (shown.sooner, shown.later, len(ann.history("visit"))) == ({"messages": 2}, {}, 5)
    assert ann.apply_retention() == shown
    assert texts(ann.memories(kinds=["turn"])) == ["my boots leak"] and allergies(ann) == [("peanuts", None)]
    store.later(1)
    ann.restore(backup)
    assert "bees" not in store.raw() and "im allergic" not in store.raw() and store.faults() == 0
    assert ann.preview_retention() == type(shown)()
    create_store(store.direct_url, retention={"messages": "forever"})
    assert ann.apply_retention().later == {"messages": 2}
    store.later(100)
    assert len(ann.history("today")) == 2 and allergies(ann) == [("peanuts", None)]


def test_applying_counts_from_the_write_and_spares_no_expiry_that_was_asked_for(shop):
    store = shop(retention_days=30)
    visit(ann := store.ann, expires_at=datetime.now(timezone.utc) + timedelta(days=50))
    assert not any(dict(ann.preview_retention()).values())
    create_store(store.direct_url, retention_days=None)
    ann.apply_retention()
    store.later(40)
    assert allergies(ann) == [("peanuts", SAID)]
    store.later(11)
    assert kinds(ann) == set()


@pytest.mark.parametrize("given", [{"chats": 9}, {"facts": 0}, {"facts": None}, {"facts": True}, "facts", 90])
def test_a_malformed_setting_is_refused(local_store, given):
    with pytest.raises(ConfigurationError, match="retention"):
        create_store(local_store.url, retention=given)


def test_the_command_shows_and_asks_and_doctor_tells(shop):
    store = shop("http")
    visit(store.ann)
    direct, api = ("--url", store.direct_url), ("--url", store.url, "--api-key", store.api_key)
    memcroft(*direct, "init", "--retention-days", 90, "--retention", "profile=forever")
    assert "apply-retention" in memcroft(*direct, "init", "--retention", "actions=36500").stderr
    assert store.client.info().retention.items() >= {"profile": None, "actions": 36500, "facts": 90}.items()

    def diagnosis():
        return next(one for one in memcroft_json(*direct, "doctor") if one["check"] == "retention")

    assert diagnosis()["state"] == "warning" and "Older than the setting: 7" in diagnosis()["detail"]
    assert "ann  messages (90 days): 5 would go now" in memcroft(*api, "apply-retention", "--dry-run").stdout
    assert "Nothing was changed" in memcroft(*api, "apply-retention", stdin="n\n", status=1).stderr
    assert len(store.ann.history("visit")) == 5
    assert memcroft_json(*api, "apply-retention", "--yes")["ann"]["sooner"] == {"actions": 1}
    assert kinds(store.ann) == {"profile", "action"} and diagnosis()["state"] == "ok"


def test_an_expiry_that_format_1_stored_binds_what_comes_of_it(shop):
    store, ends = shop(**KEEPS_ALL), datetime.now(timezone.utc) + timedelta(days=30)
    visit(store.ann)
    old = [
        {name: value for name, value in entry.items() if name not in ("retained", "outlasts")}
        | ({"expires_at": ends} if entry["type"] == "message" else {})
        for entry in store.ann.export()
        if entry["type"] in ("session", "message", "fact")
    ]
    (copy := store.client.space("copy")).restore(old)
    copy.apply_retention()
    assert allergies(copy) == [("peanuts", SAID)]
    store.later(31)
    assert kinds(copy) == set()


@pytest.mark.parametrize("fault", [killed_before, killed_after])
def test_applying_and_expiring_survive_a_kill_at_each_write(shop, clock, fault):
    store = shop()
    for number in range(20):
        visit(store.client.space(f"user-{number}"))
    store.client.close()
    create_store(store.direct_url, **KEEPS_ALL)
    for number in range(20):
        faulty = FaultyTable(store.table, fault, ["transact"], number)
        with suppress(Killed):
            space_of(Engine(faulty), f"user-{number}").apply_retention()
            Worker(Engine(faulty)).sweep()
        space = space_of(engine := Engine(store.table), f"user-{number}")
        space.apply_retention()
        for _ in range(3):
            clock.skip(1000)
            Worker(engine).sweep()
        assert kinds(space) == DERIVED and store.faults(space.name) == 0 and not space.history("visit")
        space.forget(metadata={"ticket": 7})
        assert kinds(space) == {"fact", "action"}
        if not faulty.struck:
            break
    assert 2 < number < 19
