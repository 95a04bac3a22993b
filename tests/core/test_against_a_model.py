"""Random operations, under indexes that lag and transactions that conflict, against a plain dictionary."""

import itertools
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from memcroft.engine.dispatch import Engine
from memcroft.engine.upkeep import verify
from memcroft.table.sqlite.driver import SqliteTable
from tests.support import faults
from tests.support.stores import EMBEDDER
from tests.support.tables import ConflictingTable, LaggingTable, dump
from tests.support.talk import contents, user

SCOPES = st.sampled_from(["/", "/a", "/a/b", "/ab"])
SESSIONS = st.sampled_from(["s", "t"])
DAYS = st.integers(0, 50)
START = datetime(2024, 1, 1, tzinfo=timezone.utc)
EXAMPLES, STEPS = 25, 30


@dataclass
class Entry:
    text: str
    scope: str
    at: datetime
    session: str | None = None
    turn: bool = False
    sources: list[str] = field(default_factory=list)
    # Entries of one topic are versions of each other: the last said is current.
    topic: str | None = None


def under(scope, parent):
    return parent in ("/", scope) or scope.startswith(parent + "/")


class Machine(RuleBasedStateMachine):
    def __init__(self, path, clock):
        super().__init__()
        self.table, self.clock = ConflictingTable(LaggingTable(SqliteTable(path)), share=0.15), clock
        self.engine = Engine(self.table, EMBEDDER)
        self.ann = faults.space_of(self.engine)
        self.entries: dict[str, Entry] = {}
        self.sent, self.gone, self.numbers = [], [], itertools.count()

    def fresh(self, day):
        number = next(self.numbers)
        word = "".join("bcdfghjklm"[int(digit)] * 2 for digit in f"{number:03d}")
        return f"thing {word}x", START + timedelta(days=day, seconds=number)

    def pick(self, data, wanted=lambda entry: True):
        ids = [memory_id for memory_id, entry in self.entries.items() if wanted(entry)]
        return ids[data.draw(st.integers(0, 99)) % len(ids)] if ids else None

    def drop(self, ids):
        before = len(self.entries)
        for memory_id in ids:
            if entry := self.entries.pop(memory_id, None):
                self.gone.append(entry.text)
                self.drop([other for other, fact in self.entries.items() if memory_id in fact.sources])
        return before - len(self.entries)

    def current(self, entry):
        return not any(
            entry.topic and other.topic == entry.topic and other.at > entry.at
            for other in self.entries.values()
        )

    @rule(session=SESSIONS, scope=SCOPES, day=DAYS)
    def persist(self, session, scope, day):
        text, at = self.fresh(day)
        self.sent.append(([user(text, key=text, at=at)], session, scope))
        turn = self.ann.persist(self.sent[-1][0], session, scope=scope).receipts[0].turn
        self.entries[turn] = Entry(text, scope, at, session, turn=True)

    @precondition(lambda self: self.sent)
    @rule(which=st.integers(0, 99))
    def send_again(self, which):
        messages, session, scope = self.sent[which % len(self.sent)]
        status = self.ann.persist(messages, session, scope=scope).receipts[0].status
        assert status == ("forgotten" if messages[0]["content"] in self.gone else "replayed")

    @rule(
        data=st.data(),
        scope=SCOPES,
        day=DAYS,
        cites=st.integers(0, 2),
        supersedes=st.booleans(),
        later=st.booleans(),
    )
    def remember(self, data, scope, day, cites, supersedes, later):
        text, at = self.fresh(day)
        sources = list(
            dict.fromkeys(filter(None, (self.pick(data, lambda entry: entry.at < at) for _ in range(cites))))
        )
        old = self.pick(data, lambda entry: not entry.turn) if supersedes else None
        embed = "later" if later else "now"
        note = self.ann.remember(text, scope=scope, at=at, sources=sources, supersedes=old, embed=embed)
        session = self.entries[sources[0]].session if sources else None
        self.entries[note.id] = Entry(
            text, scope, at, session, False, sources, self.entries[old].topic if old else text
        )

    @rule(data=st.data(), scope=SCOPES, reword=st.booleans())
    def update(self, data, scope, reword):
        if memory_id := self.pick(data, lambda entry: not entry.turn):
            entry = self.entries[memory_id]
            if reword:
                self.drop([other for other, fact in self.entries.items() if memory_id in fact.sources])
                self.gone.append(entry.text)
                entry.text = self.fresh(0)[0]
            entry.scope = self.ann.update(memory_id, text=entry.text, scope=scope).scope

    @rule(data=st.data())
    def forget_one(self, data):
        if memory_id := self.pick(data):
            assert self.ann.forget(ids=[memory_id]) == self.drop([memory_id])

    @precondition(lambda self: len(self.entries) > 5)
    @rule(scope=SCOPES, session=st.none() | SESSIONS)
    def forget_many(self, scope, session):
        ids = [
            id
            for id, entry in self.entries.items()
            if under(entry.scope, scope) and session in (None, entry.session)
        ]
        assert self.ann.forget(scope=scope, **({"session": session} if session else {})) == self.drop(ids)

    @precondition(lambda self: len(self.entries) > 9)
    @rule()
    def erase(self):
        assert self.ann.erase() == self.drop(list(self.entries))

    @rule()
    def let_time_pass(self):
        faults.drain(self.engine, self.clock)

    @rule(data=st.data())
    def recall(self, data):
        if memory_id := self.pick(data):
            entry = self.entries[memory_id]
            everything = self.ann.recall(entry.text, limit=50, include_superseded=True).hits
            assert all(self.entries[hit.memory.id].text == hit.memory.text for hit in everything)
            # A fact and its source are given once between them.
            stand_ins = {
                memory_id,
                *entry.sources,
                *(id for id, one in self.entries.items() if memory_id in one.sources),
            }
            assert stand_ins & {hit.memory.id for hit in everything}
            assert all(self.current(self.entries[hit.memory.id]) for hit in self.ann.recall(entry.text).hits)

    @invariant()
    def reads_agree(self):
        current = sorted(
            filter(self.current, self.entries.values()), key=lambda entry: entry.at, reverse=True
        )
        assert [(one.text, one.scope) for one in self.ann.memories()] == [
            (one.text, one.scope) for one in current
        ]
        assert self.ann.count() == len(current) and self.ann.count(include_superseded=True) == len(
            self.entries
        )
        assert self.ann.count(scope="/a") == sum(under(entry.scope, "/a") for entry in current)
        said = [entry.text for entry in self.entries.values() if entry.turn and entry.session == "s"]
        assert contents(self.ann.history("s")) == said

    def teardown(self):
        faults.drain(self.engine, self.clock)
        raw = repr(dump(self.table))
        assert [text for text in self.gone if text in raw] == []
        assert not verify.verify(self.engine.context.space("default", "ann")).faults
        self.table.close()


def test_the_engine_agrees_with_a_plain_model(tmp_path, models, monkeypatch):
    clock, numbers = faults.Time(monkeypatch), itertools.count()
    run_state_machine_as_test(
        lambda: Machine(tmp_path / f"{next(numbers)}.db", clock),
        settings=settings(
            max_examples=EXAMPLES,
            stateful_step_count=STEPS,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert next(numbers) >= EXAMPLES
