"""The six promises, each tried where it is most likely to break."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from memcroft import ConflictError, InvalidRequestError, Memcroft, NotFoundError
from memcroft.engine.access import Keys
from tests.support.talk import assistant, contents, texts, user


class TestAcknowledgedMeansKept:
    def test_all_are_kept_when_the_second_of_three_embeddings_fails(self, ann, models):
        models.fail = lambda text: "hens" in text
        said = ["I keep bees", "I keep hens", "I keep goats"]
        assert ann.persist(map(user, said)).warnings
        assert contents(ann.history()) == said
        by_words = ann.recall("hen")
        assert texts(by_words)[0] == "I keep hens" and not by_words.complete
        models.fail = None
        ann.retry_jobs()
        ann.wait()
        for text in said:
            found = ann.recall(text)
            assert found.complete and (texts(found)[0], round(found.hits[0].similarity, 3)) == (text, 1)

    def test_a_call_with_one_bad_entry_writes_nothing(self, store, ann):
        before = store.raw()
        with pytest.raises(InvalidRequestError, match=r"messages\[120\]"):
            ann.persist([*(user(f"line {n}") for n in range(120)), user("x", name="\ud800")])
        with pytest.raises(NotFoundError):
            ann.remember_many(
                [*({"text": f"note {n}"} for n in range(60)), {"text": "x", "sources": ["none"]}]
            )
        assert store.raw() == before

    def test_writers_in_parallel_lose_nothing(self, store):
        def write(writer):
            with Memcroft(store.url, api_key=store.api_key) as client:
                for number in range(4):
                    client.space("ann").persist(
                        [user(f"{writer} asks {number}"), assistant(f"{writer} told {number}")]
                    )

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write, "wxyz"))
        history = store.client.space("ann").history()
        assert [message.seq for message in history] == list(range(1, 33)) and len(
            set(contents(history))
        ) == 32
        assert [text.replace("asks", "told") for text in contents(history[::2])] == contents(history[1::2])


class TestARetryNeverDuplicates:
    def test_the_same_words_again_are_another_event(self, ann):
        for city in ("Oslo", "Rome", "Oslo"):
            ann.persist([user(city)])
        assert contents(ann.history()) == ["Oslo", "Rome", "Oslo"] and ann.count() == 3

    def test_the_same_keyed_message_twice_in_parallel_is_one(self, store, ann):
        start = threading.Barrier(2)

        def send(_):
            with Memcroft(store.url, api_key=store.api_key) as client:
                start.wait()
                return client.space("ann").persist([user("once", key="k")]).receipts[0].status

        with ThreadPoolExecutor(2) as pool:
            assert sorted(pool.map(send, range(2))) == ["replayed", "stored"]
        assert len(ann.history()) == ann.count() == 1

    def test_a_key_with_other_content_is_a_conflict(self, ann):
        ann.persist([user("first", key="k")])
        ann.remember("first", key="k")
        with pytest.raises(ConflictError, match="key"):
            ann.persist([user("new"), user("second", key="k")])
        with pytest.raises(ConflictError, match="key"):
            ann.remember("second", key="k")
        assert texts(ann.memories()) == ["first", "first"]

    def test_a_late_replay_does_not_undo_an_edit(self, ann):
        note = ann.remember("first", id="n", key="k")
        ann.update(note.id, text="second")
        assert ann.remember("first", id="n", key="k").text == "second"


class TestYouReadYourOwnWrites:
    def test_the_next_recall_sees_a_write_an_edit_and_a_forget(self, store, ann):
        note = ann.remember("drives a red van")
        assert texts(ann.recall("red van")) == ["drives a red van"]
        store.catch_up()
        ann.update(note.id, text="rides a blue bike")
        assert (
            texts(ann.recall("blue bike")) == ["rides a blue bike"]
            and "red van" not in ann.recall("red van").context
        )
        ann.forget(ids=[note.id])
        assert not ann.recall("red van blue bike").hits

    def test_what_stale_entries_hide_is_still_found(self, store, ann):
        ann.remember("a tea of another kind entirely", id="kept", vector=[1, 1], scope="/kept")
        ann.remember_many({"text": "tea", "scope": "/old", "vector": [1, 0]} for _ in range(150))
        store.catch_up()
        assert ann.forget(scope="/old") == 150
        for found in (ann.recall("tea"), ann.recall(vector=[1, 0])):
            assert [hit.memory.id for hit in found.hits] == ["kept"] and found.complete


class TestRecallSaysWhatItKnows:
    def test_nothing_known_is_told_apart_from_not_having_looked(self, ann, models):
        empty = ann.recall("anything")
        assert empty.complete and not empty.hits and empty.context
        ann.remember("keeps bees")
        models.denied = True
        blind = ann.recall("which hobby?")
        assert not blind.complete and not blind.hits and blind.context != empty.context and blind.warnings
        assert texts(ann.recall("bees")) == ["keeps bees"]


class TestForgottenStaysForgotten:
    def test_work_in_flight_does_not_bring_it_back(self, store, ann, models):
        models.denied = True
        turn = ann.persist([user("marker zanzibar")]).receipts[0].turn
        assert ann.forget(ids=[turn]) == 1
        models.denied = False
        ann.retry_jobs()
        ann.wait()
        assert (
            not ann.recall("marker zanzibar").hits and ann.history() == [] and "zanzibar" not in store.raw()
        )

    @pytest.mark.parametrize("how", [lambda space: space.forget(scope="/"), lambda space: space.erase()])
    def test_a_replay_reports_forgotten_and_nothing_is_left(self, store, ann, how):
        message, note = user("zanzibar said", key="k"), {"text": "zanzibar noted ZX-48213", "key": "k"}
        ann.persist([message], "zanzibar talk")
        ann.remember_many([{**note, "scope": "/zanzibar", "categories": ["zanzibar"]}])
        assert how(ann) == 2
        assert ann.persist([message], "zanzibar talk").receipts[0].status == "forgotten"
        assert ann.remember_many([note])[0].status == "forgotten"
        ann.wait()
        assert (ann.count(), ann.sessions(), ann.scopes()) == (0, [], []) and "zanzibar" not in store.raw()
        if store.direct_url.startswith("sqlite"):
            file = Path(store.direct_url.removeprefix("sqlite:///"))
            assert all(b"zanzibar" not in part.read_bytes() for part in file.parent.glob(f"{file.name}*"))

    def test_a_write_that_an_erase_overtakes_stays_out(self, store, ann, models):
        ann.remember("earlier")
        embed = models.embed
        models.embed = lambda text, size: (store.client.space("ann").erase(), embed(text, size))[1]
        assert ann.persist([user("zanzibar")]).receipts[0].status == "forgotten"
        ann.wait()
        assert "zanzibar" not in store.raw() and list(store.client.spaces()) == []

    def test_forgetting_a_surface_takes_its_tool_messages_and_spares_the_rest(self, store, ann):
        store.client.space("ann", surface="camel").persist(
            [user("a zanzibar"), {"role": "tool", "content": "zanzibar"}]
        )
        ann.persist([user("kept")])
        assert ann.forget(surface="camel") == 1
        assert contents(ann.history()) == ["kept"] and "zanzibar" not in store.raw()


class TestOneSpaceNeverReachesAnother:
    def test_names_that_look_alike_share_nothing(self, store):
        names = ["a", "A", "a ", "a#0", "a/b", "a\0", "é", "e\u0301"]
        for name in names:
            store.client.space(name).remember(f"tea for {name!a}", id="same", key="same")
            store.client.space(name).persist([user(ascii(name), key="same")], "same")
        assert store.client.space("a").erase() == 2
        for name in names[1:]:
            space = store.client.space(name)
            assert texts(space.recall("tea", kinds=["note"])) == [f"tea for {name!a}"]
            assert contents(space.history("same")) == [ascii(name)]

    def test_another_spaces_ids_and_cursors_lead_nowhere(self, store, ann):
        notes = [ann.remember(f"tea {number}") for number in range(3)]
        bo = store.client.space("bo")
        assert bo.get(notes[0].id) is None and bo.forget(ids=[notes[0].id]) == 0
        assert bo.page(cursor=ann.page(limit=1).cursor).memories == []
        with pytest.raises(NotFoundError):
            bo.remember("stolen", supersedes=notes[0].id)
        assert ann.count() == 3

    def test_tenants_share_nothing(self, store, ann):
        note = ann.remember("tea")
        store.catch_up()
        keyed = store.api_key and Keys(store.table)
        other = (
            Memcroft(store.url, api_key=keyed.create(tenant="b"))
            if keyed
            else Memcroft(f"{store.url}?tenant=b")
        )
        with other:
            assert not other.space("ann").recall("tea").hits and other.locate(note.id) == []
            assert list(other.spaces()) == [] and other.space("ann").erase() == 0
        assert ann.count() == 1
