from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

import pytest

from memcroft import (
    AsyncMemcroft,
    ConflictError,
    InvalidRequestError,
    MemcroftError,
    UnavailableError,
    VectorLengthError,
)
from memcroft.engine import settings
from memcroft.engine.dispatch import Engine
from memcroft.storage.commits import apply
from memcroft.transport.connection import now
from memcroft.worker.runner import Worker
from tests.support import scheduler
from tests.support.command import memcroft_json
from tests.support.extraction import extractor
from tests.support.faults import Time, send, space_of
from tests.support.talk import assistant, contents, texts, user


def test_it_moves_everything_renames_what_clashes_and_keeps_the_links(store, ann, models):
    visitor = store.client.space("visitor")
    ann.persist([user("I am Ann")])
    ann.remember("Ann's own", id="home")
    said = [user("I live in Oslo"), assistant("Noted", payload=b"x" * 70_000), user("Still in Oslo")]
    first, _, again = (one.turn for one in visitor.persist(said).receipts)
    visitor.archive(through=1)
    visitor.persist([user("Another chat")], "other")
    visitor.remember("Lives in Oslo", id="home", sources=[first], vector=[1, 2])
    visitor.remember("Needs a coat", id="coat", sources=["home"], private=True, owner="visitor")
    visitor.remember("Lives in Lima", id="home-2", supersedes="home", payload=b"p")
    twice = [visitor.remember("Is Norwegian", sources=[source]) for source in (first, again)][-1]
    models.requests.clear()

    done = ann.merge_from("visitor")
    assert (done.messages, done.memories, models.requests) == (4, 8, [])
    assert (done.renamed_sessions, done.renamed_ids) == ({"default": "default-2"}, {"home": "home-3"})
    assert (visitor.count(), visitor.sessions(), list(store.client.spaces())) == (0, [], ["ann"])
    visitor.wait()
    moved, home = ann.history("default-2"), ann.get("home-3", detailed=True)
    assert [(one.turn, one.archived) for one in moved[::2]] == [(first, True), (again, False)]
    assert moved[1].payload == b"x" * 70_000 and contents(ann.history()) == ["I am Ann"]
    assert (home.source.session, home.superseded_by, home.vector) == ("default-2", "home-2", [1, 2])
    assert (ann.get("coat").source.memories, ann.get("coat").owner) == (["home-3"], "ann")
    assert "Another chat" in texts(ann.recall("another chat")) and not store.faults()
    assert ann.persist([user("More")], "default-2").receipts[0].seq == 4
    assert ann.forget(ids=[first]) == 3 and ann.get(twice.id).source.memories == [again]
    assert ann.get("home").text == "Ann's own" and ann.merge_from("visitor").memories == 0


def test_a_merged_space_exports_as_its_source_did(local_store):
    ann, visitor = map(local_store.client.space, ("ann", "visitor"))
    said = [user("I keep bees", metadata={"a": 1}, at="2024-01-01T10:00+02:00"), assistant("Hi", trace=7)]
    turn = visitor.persist(said, scope="/farm").receipts[0].turn
    visitor.update(turn, text="I keep wasps", importance=0.9, vector=[1, 2], show_secrets=True)
    visitor.remember("Keeps wasps", id="old", sources=[turn], categories=["pets"], payload=b"p")
    visitor.remember("Keeps none", id="new", supersedes="old", embed="never", expires_at="2999-01-01")
    visitor.touch(["new"])
    before = list(visitor.export())
    ann.merge_from("visitor")
    assert list(ann.export()) == before and ann.get(turn).show_secrets


def test_a_fact_keeps_its_own_limits_and_a_retention_period_shortens_nothing(local_store):
    visitor = local_store.client.space("visitor")
    visitor.remember("Has herpes", id="root", private=True, owner="doctor")
    visitor.remember("Takes pills", id="fact", sources=["root"])
    settings.amend(local_store.table, lambda old: replace(old, retention_days=1))
    (ann := space_of(Engine(local_store.table))).merge_from("visitor")
    assert [(one.private, one.expires_at) for one in map(ann.get, ("root", "fact"))] == [(True, None)] * 2
    ann.update("root", private=False)
    assert not ann.get("fact").private


@pytest.mark.parametrize("moved", ["merge", "restore"])
@pytest.mark.parametrize("seconds_before", [0, 120])
def test_a_copied_fact_lasts_as_long_as_any_of_its_bases(local_store, monkeypatch, moved, seconds_before):
    clock = local_store.clock = Time(monkeypatch)
    ann, visitor = (space_of(Engine(local_store.table), name) for name in ("ann", "visitor"))
    visitor.remember("I like tea", id="brief")
    fact = visitor.remember("Likes tea", sources=["brief"])
    visitor.remember("Tea, please", id="lasting")
    assert visitor.remember("Likes tea", sources=["lasting"]).id == fact.id
    visitor.update("brief", expires_at=now() + timedelta(seconds=100))
    clock.skip(seconds_before)
    ann.merge_from("visitor") if moved == "merge" else ann.restore(visitor.export())
    clock.skip(120)
    later(local_store)
    assert ann.get(fact.id).source.memories == ["lasting"] and not local_store.faults()


def test_a_version_whose_successor_is_forgotten_meanwhile_passes_to_the_next(local_store, monkeypatch):
    ann, visitor = (space_of(Engine(local_store.table), name) for name in ("ann", "visitor"))
    for earlier, city in pairwise([None, "Oslo", "Lima", "Pune"]):
        visitor.remember(f"Lives in {city}", id=city, supersedes=earlier)
    with monkeypatch.context() as hurried:
        hurried.setattr("memcroft.runtime.deadline.running_out", lambda: True)
        assert send(ann, "merge", space="ann", source="visitor").cursor
    assert ann.forget(ids=["Lima"]) == 1
    ann.merge_from("visitor")
    assert [one.id for one in ann.versions("Pune")] == ["Oslo", "Pune"]


@pytest.fixture
def halfway(local_store, monkeypatch):
    """Both spaces, after a merge that has copied the messages and then stopped."""
    local_store.clock = Time(monkeypatch)
    ann, visitor = (space_of(Engine(local_store.table), name) for name in ("ann", "visitor"))
    turns = [one.turn for one in visitor.persist([user("I keep bees"), user("I like tea")]).receipts]
    visitor.remember("Keeps bees", sources=turns[:1])
    with monkeypatch.context() as hurried:
        hurried.setattr("memcroft.runtime.deadline.running_out", lambda: True)
        cursor = send(ann, "merge", space="ann", source="visitor").cursor
        assert send(ann, "merge", space="ann", source="visitor", cursor=cursor).cursor
    assert (ann.count(), visitor.count()) == (2, 3)
    return ann, visitor


def test_a_rerun_completes_it_and_brings_back_nothing_that_was_forgotten_between(halfway):
    ann, visitor = halfway
    ann.forget(ids=[ann.history()[0].turn])
    assert ann.merge_from("visitor").renamed_sessions == {}
    assert (texts(ann.memories()), contents(ann.history()), visitor.count()) == (
        ["I like tea"],
        ["I like tea"],
        0,
    )


def test_a_merge_that_keeps_running_out_of_time_goes_on_from_its_cursor(local_store, monkeypatch):
    ann, visitor = (space_of(Engine(local_store.table), name) for name in ("ann", "visitor"))
    visitor.persist(said := [user(f"line {number}") for number in range(60)])
    monkeypatch.setattr("memcroft.runtime.deadline.running_out", lambda: True)
    monkeypatch.setattr("memcroft.storage.change._MOST_WRITES", 26)
    done = ann.merge_from("visitor")
    assert (done.messages, done.memories, contents(ann.history())) == (
        60,
        60,
        [one["content"] for one in said],
    )


def test_until_it_ends_the_source_can_only_be_read_or_erased(halfway, local_store):
    ann, visitor = halfway
    for write in (lambda: visitor.persist([user("late")]), lambda: visitor.forget(scope="/")):
        with pytest.raises(UnavailableError, match="merge_from again"):
            write()
    for into, source in (("bob", "visitor"), ("visitor", "ann")):
        with pytest.raises(ConflictError, match="Finish that merge"):
            local_store.client.space(into).merge_from(source)
    assert visitor.erase() == 3 and visitor.remember("fresh") and ann.remember("fine")


def test_a_target_that_is_erased_halfway_gets_all_of_the_source(halfway):
    ann, _ = halfway
    ann.erase()
    assert ann.merge_from("visitor").memories == ann.count() == 3


def later(store):
    store.clock.skip(60)
    Worker(Engine(store.table)).drain()


@pytest.mark.parametrize("source_is_erased", [False, True])
def test_the_worker_finishes_a_merge_whose_caller_has_died(halfway, local_store, source_is_erased):
    ann, visitor = halfway
    ann.forget(ids=[ann.history()[1].turn])
    Worker(Engine(local_store.table)).sweep()
    assert ann.count() == 1 and [job.state for job in visitor.jobs()] == ["running"]
    if source_is_erased:
        visitor.erase()
    later(local_store)
    assert sorted(texts(ann.memories())) == ["I keep bees", "Keeps bees"]
    assert (visitor.forget(scope="/"), visitor.jobs(), local_store.faults()) == (0, [], 0)
    assert "tea" not in local_store.raw() and "visitor" not in local_store.raw()


@pytest.mark.parametrize("source_is_erased", [False, True])
def test_the_worker_never_fills_a_target_that_was_erased(halfway, local_store, source_is_erased):
    ann, visitor = halfway
    ann.erase()
    if source_is_erased:
        visitor.erase()
    later(local_store)
    assert (ann.count(), visitor.count(), visitor.jobs()) == (0, 0 if source_is_erased else 3, [])
    assert visitor.remember("no longer held")


@pytest.mark.parametrize("delete", [lambda space: space.forget(scope="/"), lambda space: space.erase()])
def test_a_deletion_in_the_source_finishes_an_abandoned_merge_first(halfway, local_store, delete):
    ann, visitor = halfway
    local_store.clock.skip(60)
    assert (delete(visitor), ann.count()) == (0, 3)


@pytest.mark.parametrize("lasting", [False, True])
def test_writes_that_are_sent_again_to_the_target_are_known_there(local_store, lasting):
    ann, visitor = map(local_store.client.space, ("ann", "visitor"))
    ann.remember("Ann's own", id="home")

    def write(space):
        said = space.persist([user("I have herpes"), user("I like tea")], "b", key="k", lasting_keys=lasting)
        notes = [{"text": "Has herpes", "key": "1"}, {"text": "Lives in Oslo", "id": "home", "key": "2"}]
        return [one.status for one in [*said.receipts, *space.remember_many(notes, lasting_keys=lasting)]]

    write(visitor)
    visitor.forget(ids=[one.id for one in visitor.memories() if "herpes" in one.text])
    ann.merge_from("visitor")
    assert write(ann) == ["forgotten", "replayed", "forgotten", "replayed"]
    assert sorted(texts(ann.memories())) == ["Ann's own", "I like tea", "Lives in Oslo"]
    with pytest.raises(ConflictError, match="used before"):
        ann.persist([user("I have herpes"), user("Other words")], "b", key="k", lasting_keys=lasting)


def test_the_keys_of_a_renamed_session_or_an_erase_swallow_no_call_of_the_target(local_store):
    ann, visitor = map(local_store.client.space, ("ann", "visitor"))
    ann.persist([user("mine")])
    for text in "abc":
        visitor.remember(text)
    send(visitor, "erase", space="visitor", key="request-7")
    visitor.persist([user("theirs", key="2")])
    ann.merge_from("visitor")
    assert ann.persist([user("more", key="2")]).receipts[0].status == "stored"
    assert send(ann, "erase", space="ann", key="request-7").count == 3 and ann.count() == 0


async def test_turns_that_waited_for_the_extractor_are_extracted_in_the_target(open_store, models):
    models.chat = extractor({"I keep bees": "User keeps bees"})
    store = open_store("sqlite", extractor="openai:small")
    space_of(Engine(store.table), "visitor").persist([user("I keep bees")])
    space_of(Engine(store.table)).merge_from("visitor")
    await (ann := AsyncMemcroft(store.client).space("ann")).wait()
    assert texts((await ann.page(kinds=["fact"])).memories) == ["User keeps bees"]
    assert (await ann.merge_from("nobody")).memories == 0


def test_two_spaces_from_one_export_merge_and_can_be_exported_again(local_store):
    ann, twin, third = map(local_store.client.space, ("ann", "twin", "third"))
    ann.remember("Keeps bees", sources=[ann.persist([user("I keep bees")]).receipts[0].turn])
    twin.restore(list(ann.export()))
    merged = memcroft_json("--url", local_store.url, "merge", "twin", "--space", "ann", "--yes")
    assert len(merged["renamed_ids"]) == 2 and third.restore(list(ann.export())).stored == 4
    assert ann.forget(session="default-2") == 2 == ann.count()


def test_what_cannot_be_merged_is_refused_before_anything_changes(local_store):
    ann, visitor = map(local_store.client.space, ("ann", "visitor"))
    ann.remember("a", vector=[1, 2])
    visitor.remember("b", vector=[1, 2, 3])
    before = local_store.raw()
    with pytest.raises(VectorLengthError):
        ann.merge_from("visitor")
    with pytest.raises(InvalidRequestError, match="itself"):
        ann.merge_from("ann")
    assert local_store.raw() == before


def spaces_on(table):
    engine = Engine(table)
    engine.context.embedder = lambda spec: scheduler.WordEmbedder()
    return space_of(engine), space_of(engine, "visitor")


RIVALS = {
    "a write": lambda ann, visitor: visitor.remember("late").text,
    "a forget": lambda ann, visitor: visitor.forget(ids=["guest"]) and "gone",
    "the same merge": lambda ann, visitor: ann.merge_from("visitor") and None,
    "the opposite merge": lambda ann, visitor: visitor.merge_from("ann") and None,
}


@pytest.mark.parametrize("rival", RIVALS)
def test_whatever_happens_to_the_source_meanwhile_nothing_is_lost_doubled_or_brought_back(rival, monkeypatch):
    Time(monkeypatch)
    start = scheduler.MemoryTable()
    settings.configure(start, embedder="openai:words@8")
    for space, text in zip(spaces_on(start), ("own", "guest"), strict=True):
        space.remember(text, id=text)

    def trying(act):
        def run(table):
            with suppress(MemcroftError):
                return act(*spaces_on(table))

        return run

    for seed in range(25):
        table = scheduler.MemoryTable(start.items)
        acts = [trying(RIVALS["the same merge"]), trying(RIVALS[rival])]
        (_, result), _ = scheduler.interleave(table, acts, seed)
        expected = {"late": ["guest", "late", "own"], "gone": ["own"]}.get(result, ["guest", "own"])
        assert sorted(text for space in spaces_on(table) for text in texts(space.memories())) == expected, (
            seed
        )
        assert all(space.remember("neither is left held") for space in spaces_on(table)), seed


@pytest.mark.parametrize("target_goes_on", [False, True])
def test_what_a_source_gains_after_it_was_let_go_joins_its_transcript(halfway, local_store, target_goes_on):
    ann, visitor = halfway
    # As when a merge in the opposite direction began at the same moment.
    source = Engine(local_store.table).context.space("default", "visitor")
    apply(source, lambda change: (setattr(change.head, "merging_into", None), change.advance()))
    visitor.persist([user("late"), user("later")])
    if target_goes_on:
        ann.persist([user("mine")])
    ann.merge_from("visitor")
    ann.persist([user("last")])
    said = ["I keep bees", "I like tea", *["mine"] * target_goes_on, "late", "later", "last"]
    assert contents(ann.history()) == said
    assert [ann.get(one.turn).source.seq for one in ann.history()] == list(range(1, len(said) + 1))
    assert ann.forget(session="default") == len(said) + 1 and local_store.faults() == 0
