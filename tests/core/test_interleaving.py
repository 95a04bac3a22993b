"""Two or three operations at once, switched at each table request. `make test-schedules` runs 100,000.

Where all are atomic, their results and the space must be what some serial order gives. The others work a
memory at a time, as docs/consistency.md says, so then each memory, transcript and result must be.
"""

import itertools
import json
import os
import random
import secrets
import time
from collections import Counter
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from functools import cache

import pytest

from memcroft import MemcroftError
from memcroft.api.ids import hashed
from memcroft.api.operations import OPERATIONS
from memcroft.engine import settings
from memcroft.engine.access import Caller
from memcroft.engine.dispatch import Engine
from memcroft.engine.upkeep import rebuild, verify
from memcroft.storage import memories
from memcroft.storage.commits import apply
from memcroft.storage.job import jobs_in
from memcroft.storage.record import Record
from memcroft.storage.sessions import StoredMessage
from memcroft.worker.handlers import HANDLERS
from memcroft.worker.runner import Worker
from tests.support import scheduler
from tests.support.extraction import extractor
from tests.support.faults import FaultyTable, reply_lost, space_of, throttled
from tests.support.talk import assistant, call, calling, result, user

SCHEDULES = int(os.environ.get("SCHEDULES", 400))
FIRST_SEED = int(os.environ.get("FIRST_SEED", 0))
NOW = datetime(2025, 6, 1, tzinfo=timezone.utc)
SCRIPT = {
    "I live in Oslo": ("User lives in Oslo", "home"),
    "I live in Lima": ("User lives in Lima", "home"),
    "I keep bees": "User keeps bees",
}


def month(number):
    return datetime(2024, number, 1, tzinfo=timezone.utc)


def said(writer, count):
    return [assistant(f"{writer} {number}") for number in range(count)]


def work(kind):
    def run(ann, engine):
        store = engine.context.space("default", "ann")
        Worker(engine).run([job.key for job in jobs_in(engine.table, store.space) if job.kind == kind])

    return run


def raw(operation, **fields):
    def run(ann, engine):
        engine.call(OPERATIONS[operation], OPERATIONS[operation].build(fields), Caller())

    return run


def each(found):
    return {
        memory.text: memory.id for memory in found if not memory.id.startswith(("fact-", "turn-", "value-"))
    }


def exported(ann, engine):
    return {entry["text"]: entry["id"] for entry in ann.export() if entry["type"] == "note"}


def replacing(writer, **options):
    return lambda ann, engine: ann.persist(said(writer, 6), "s", mode="replace", **options) and None


def saving(text, **fields):
    return lambda ann: ann.remember_many([{"text": text, **fields}])


def retried(fault, call):
    """The client's first transaction meets the fault. A write that it never stored was made a second ago."""

    def run(ann, engine):
        def strike(transact, arguments):
            Clock.behind.set(0)
            return fault(transact, arguments)

        Clock.behind.set(10**9 if fault is throttled else 0)
        call(space_of(engine_on(FaultyTable(engine.table, strike, ("transact",)))))

    return run


def late(name, call):
    """A write that was made before any other act began, and reaches the store only after a wait."""
    of = "remember" if "note" in name else "persist"
    if name.startswith("throttled"):
        return Act(of, name, retried(throttled, lambda ann: call(ann, None)))
    return write(of, name, lambda ann: call(ann, NOW - timedelta(seconds=30)))


def late_acts(how):
    exchange = [user(f"{how} question", at=month(5)), assistant(f"{how} reply", at=month(5))]
    note = {"text": f"{how} note", "id": how, "scope": "/x", "at": month(5)}
    yield late(f"{how} exchange", lambda ann, made: ann.persist(exchange, "s", made_at=made))
    yield late(f"{how} note", lambda ann, made: ann.remember_many([note], made_at=made))


# The acts after which nothing of a late exchange, or of a late note, may be left, whichever came first.
ENDED_BY = {"exchange": {"erase", "forget session"}, "note": {"erase", "forget scope"}}


def guarded_replace(ann, engine):
    ann.persist(said("guarded", 6), "s", mode="replace", if_version=PREPARED["version"])


# The ids of the prepared turns by their messages' numbers, and their session's version.
PREPARED = {}


@dataclass(frozen=True)
class Act:
    # The operation or the kind of job.
    of: str
    name: str
    run: object = field(compare=False)
    atomic: bool = True

    def __repr__(self):
        return f"{self.of} {self.name}".strip()


def simple(of, name, call, atomic=True):
    return Act(of, name, lambda ann, engine: call(ann), atomic)


def write(of, name, call, atomic=True):
    def run(ann, engine):
        call(ann)

    return Act(of, name, run, atomic)


NOTE = {
    "type": "note",
    "id": "r",
    "text": "restored",
    "at": month(2),
    "updated_at": month(2),
    "surface": "api",
}
ACTS = [
    write("persist", "one", lambda ann: ann.persist([user("I keep bees")], "s")),
    write("persist", "long", lambda ann: ann.persist(said("long", 6), "s"), atomic=False),
    write("persist", "new window", lambda ann: ann.persist(said("window", 1), "s", mode="new_window")),
    Act("persist", "replace", replacing("first"), atomic=False),
    Act("persist", "replace again", replacing("second"), atomic=False),
    Act("persist", "guarded replace", guarded_replace, atomic=False),
    *late_acts("held"),
    *late_acts("throttled"),
    Act("persist", "reply lost", retried(reply_lost, lambda ann: ann.persist([user("Sent twice")], "s"))),
    write("persist", "call", lambda ann: ann.persist([calling(call("1", "pay"))], "s")),
    write("persist", "tool", lambda ann: ann.persist([result("1", "result")], "s")),
    write("remember", "note", saving("likes tea", id="tea", scope="/x")),
    write("remember", "same id", saving("root again", id="root", scope="/x", at=month(12))),
    write("remember", "fact", lambda ann: saving("drawn", id="drawn", sources=["leaf", PREPARED[1]])(ann)),
    write("remember", "repeat", saving("twice", sources=["n0"])),
    write("remember", "turn around", saving("n0", id="n0", scope="/x", sources=["leaf"])),
    write("remember", "supersede", saving("cedar", id="c", at=month(8), supersedes="a")),
    write("remember", "supersede early", saving("ash", id="d", at=month(1), supersedes="b")),
    write("update", "reorder", lambda ann: ann.update("a", at=month(9))),
    write("update", "reorder back", lambda ann: ann.update("b", at=month(1))),
    write("update", "move later", lambda ann: ann.update("n0", at=month(12))),
    write("update", "move earlier", lambda ann: ann.update("n5", at=month(1))),
    write("update", "reword", lambda ann: ann.update("root", text="reworded")),
    write("update", "reword turn", lambda ann: ann.update(PREPARED[1], text="I was in Oslo")),
    write("update", "guarded", lambda ann: ann.update("root", categories=["c"], if_version=1)),
    write("update", "private note", lambda ann: ann.update("root", private=True, owner="ann")),
    write("update", "private turn", lambda ann: ann.update(PREPARED[3], private=True, owner="ann")),
    write("update", "expire", lambda ann: ann.update("root", expires_at=NOW + timedelta(days=30))),
    write("touch", "", lambda ann: ann.touch(["root", "n0", "a"]), atomic=False),
    write("forget", "root", lambda ann: ann.forget(ids=["root"]), atomic=False),
    write("forget", "version", lambda ann: ann.forget(ids=["b"])),
    write("forget", "turn", lambda ann: ann.forget(ids=[PREPARED[3]])),
    write("forget", "question", lambda ann: ann.forget(ids=[PREPARED[1]]), atomic=False),
    write("forget", "session", lambda ann: ann.forget(session="s"), atomic=False),
    write("forget", "scope", lambda ann: ann.forget(scope="/x"), atomic=False),
    write("redact", "turn", lambda ann: ann.redact("live in"), atomic=False),
    write("redact", "note", lambda ann: ann.redact("root"), atomic=False),
    write("preview-retention", "", lambda ann: ann.preview_retention()),
    write("apply-retention", "", lambda ann: ann.apply_retention(), atomic=False),
    write("merge", "", lambda ann: ann.merge_from("visitor"), atomic=False),
    write("preview-forget", "", lambda ann: ann.preview_forget(ids=["root", "b", PREPARED[1]])),
    write("erase", "", lambda ann: ann.erase()),
    write("extract", "", lambda ann: ann.extract()),
    write("archive", "", lambda ann: ann.archive("s", through=2)),
    write("remove-messages", "", lambda ann: ann.remove_messages("s", [1, 3]), atomic=False),
    write(
        "remove-messages",
        "moved",
        lambda ann: (
            ann.persist([user("I live in Oslo", at=month(1))], "s"),
            ann.remove_messages("s", [1], keep_replies=True),
        ),
        atomic=False,
    ),
    write("restore", "", lambda ann: ann.restore(iter([NOTE]))),
    Act("dump", "", exported, atomic=False),
    simple("get", "", lambda ann: (note := ann.get("root")) and (note.text, note.private)),
    simple("count", "", lambda ann: ann.count(), atomic=False),
    simple(
        "recall",
        "",
        lambda ann: each(
            hit.memory for hit in ann.recall("stem leaf", ids=["stem", "leaf"], min_similarity=-1).hits
        ),
        atomic=False,
    ),
    write("set-profile", "", lambda ann: ann.set_profile(location="Rome", allergies=["nuts"])),
    write("set-profile", "again", lambda ann: ann.set_profile(location="Bern", allergies=None)),
    write(
        "propose-profile",
        "",
        lambda ann: ann.propose_profile("location", "Lima", quote="Lima", session="s"),
        atomic=False,
    ),
    write("briefing", "", lambda ann: ann.briefing([user("acme")], "s")),
    write("profile", "", lambda ann: ann.profile()),
    write("list", "", lambda ann: list(ann.memories())),
    write("versions", "", lambda ann: ann.versions("a")),
    write("scopes", "", lambda ann: ann.scopes()),
    write("history", "", lambda ann: ann.history("s")),
    write("sessions", "", lambda ann: ann.sessions()),
    write("jobs", "", lambda ann: ann.jobs()),
    write("retry-jobs", "", lambda ann: ann.retry_jobs()),
    Act("embed", "", raw("embed", texts=["x"])),
    Act("spaces", "", raw("spaces")),
    Act("locate", "", raw("locate", id="root")),
    Act("info", "", raw("info")),
    *(
        Act(f"{kind} job", "", work(kind), atomic=False)
        for kind in ("extract", "summarise", "expire", "embed", "rebuild")
    ),
]
# It has work to do only in a space of an earlier format, where it takes part in every schedule.
MIGRATE = Act("migrate job", "", work("migrate"), atomic=False)
# The call that adds one of these jobs does its work at once, so the acts above run their code.
DONE_BY_THEIR_CALLS = {"trim", "mend", "inherit", "merge"}
# `purge` touches only an erased generation, and `reembed` is `rebuild` followed by `embed`.
COVERED_BY_OTHERS = {"purge", "reembed"}
READS = {name for name, operation in OPERATIONS.items() if not operation.writes} - {"dump"}


class Clock:
    now = 0
    # By how much the clock of one act is behind.
    behind = ContextVar("behind", default=0)

    def set(self, moment):
        self.now = int(moment.timestamp()) * 10**9


def chat(system, prompt):
    asked = json.loads(prompt)
    told = [*filter(None, [asked.get("summary")]), *(turn["text"] for turn in asked["turns"])]
    return {**extractor(SCRIPT)(system, prompt), "summary": " / ".join(told)}


def engine_on(table):
    engine = Engine(table)
    engine.context.embedder = lambda spec: scheduler.WordEmbedder()
    engine.context.chat_model = lambda spec: scheduler.ScriptedChat(chat)
    return engine


def prepared(clock):
    """A space with versions, a chain of facts, a transcript, and a job of several kinds waiting."""
    table = scheduler.MemoryTable()
    scheduler.seed_tokens("prepare")
    clock.set(NOW - timedelta(hours=1))
    settings.configure(table, embedder="openai:words@8", extractor="openai:script")
    engine = engine_on(table)
    ann, store = space_of(engine), engine.context.space("default", "ann")
    ann.persist([user("I live in Oslo", at=month(1)), assistant("Nice", at=month(1))], "s")
    ann.persist([user("I was away", at=month(1)), user("Back", at=month(1))], "other")
    Worker(engine).finish(store.space)
    ann.persist([user("I live in Lima", at=month(2))], "s")
    ann.remove_messages("other", [2])
    PREPARED.update({message.seq: message.turn for message in ann.history("s")})
    PREPARED["version"] = ann.transcript("s").session.version
    ann.remember("acme", id="a", at=month(3))
    ann.remember("birch", id="b", at=month(6), supersedes="a")
    ann.remember("brief", id="brief", at=month(7), supersedes="b", expires_at=NOW - timedelta(minutes=1))
    ann.remember("root", id="root", scope="/x", at=month(4))
    ann.remember("stem", id="stem", sources=["root"])
    ann.remember("leaf", id="leaf", sources=["stem"])
    ann.remember("twice", sources=["root"])
    for number in range(6):
        embed = "now" if number else "later"
        ann.remember(f"n{number}", id=f"n{number}", scope="/x", at=month(number + 3), embed=embed)
    settings.configure(table, embedder="openai:words@8", retention={"messages": 0.01, "notes": 30})
    engine.context.reload()
    lapsed = ann.persist([user("Long ago", at=month(1))], "old", scope="/x", extract=False).receipts[0].turn
    ann.remember("outlasting", sources=[lapsed], quote="long ago")
    ann.remember("for a month", at=month(1))
    settings.configure(table, embedder="openai:words@8", retention=None)
    engine.context.reload()
    # A store's first recall records its embedder's calibration.
    ann.recall("acme")
    visitor = space_of(engine, "visitor")
    visitor.remember("guest", id="a", at=month(2))
    visitor.remember("member", id="tea", at=month(3), sources=["a"])
    rebuild.begin(store, "rebuild")
    return table.items


def aged(items):
    """With what 1.0 left to mend, and a migration that has only just begun."""
    table = scheduler.MemoryTable(items)
    engine = engine_on(table)
    ann, store = space_of(engine), engine.context.space("default", "ann")
    ann.persist([user([{"text": "In Bedrock's form"}], index=False, at=month(3))], "s")
    PREPARED["version"] = ann.transcript("s").session.version
    ann.remember("secret", id="secret", owner="ann", at=month(1))
    ann.remember("exposed", id="exposed", sources=["secret"])

    def age(change):
        memories.save(change, replace(change.record("secret"), private=True))
        replace(StoredMessage.read(change, hashed("s"), 4), unindexed=False).save(change)
        change.head.format = 1

    apply(store, age)
    return table.items


class Bench:
    def __init__(self, clock, migrating):
        self._clock, self._start = clock, aged(prepared(clock)) if migrating else prepared(clock)
        self._settled = {}
        self.serial = cache(self._serial)

    def fresh(self):
        self._clock.set(NOW)
        return scheduler.MemoryTable(self._start)

    def call(self, act, table):
        scheduler.seed_tokens(f"{act.of} {act.name}")
        engine = engine_on(table)
        try:
            return act.run(space_of(engine), engine)
        except MemcroftError as error:
            return type(error).__name__

    def outcome(self, acts, results, table):
        """What a user would see once all jobs are done, by the thing that it is about."""
        mark = scheduler.fingerprint(table)
        if mark not in self._settled:
            self._settled[mark] = self._settle(table)
        seen = dict(self._settled[mark])
        for act, got in zip(acts, results, strict=True):
            parts = got.items() if isinstance(got, dict) else [(None, got)]
            seen |= {("result", act, name): value for name, value in parts}
        return seen

    def _serial(self, acts):
        table = self.fresh()
        return self.outcome(acts, [self.call(act, table) for act in acts], table)

    def _settle(self, table):
        scheduler.seed_tokens("settle")
        engine = engine_on(table)
        ann, store = space_of(engine), engine.context.space("default", "ann")
        for minutes in range(5, 30, 5):
            self._clock.set(NOW + timedelta(minutes=minutes))
            if not Worker(engine).drain().done:
                break
        assert [job for job in ann.jobs() if job.state != "scheduled"] == []
        head = store.head()
        assert head.migrated and not verify.verify(store).faults
        own = (item for key, item in table.items.items() if key.pk.startswith(store.space))
        stored = [Record.of(item) for item in own if item["sk"].startswith("m#")]
        records = {record.id: record for record in stored}
        assert len(records) == head.total()
        check_links(records)
        seen = {}
        check_recorded(stored, ann)
        # How a session is divided among summaries depends on the order, and what they may hold does not.
        for record in (one for one in stored if one.kind != "summary"):
            successor = records[record.superseded_by].text if record.superseded_by else None
            touched = bool(ann.get(record.id, detailed=True).read_at) if record.kind == "note" else None
            facets = {
                "there": True,
                "limits": (record.private, record.owner, record.expires),
                "filed": (record.scope, tuple(record.categories), record.at),
                "superseded by": successor,
                "touched": touched,
            }
            seen |= {("memory", record.text, name): value for name, value in facets.items() if value}
        history = ann.history("s")
        assert len(history) == ann.transcript("s").session.count
        assert {message.turn for message in history} - {None} == {
            one.id for one in stored if (one.kind, one.session) == ("turn", "s")
        }
        for message in history:
            text = str(message.content)
            writer = text.split()[0] if text[-1].isdigit() else text
            seen["said", writer] = (*seen.get(("said", writer), ()), text)
        seen["writers",] = frozenset(key[1] for key in seen if key[0] == "said")
        seen["order",] = tuple((message.content, message.archived) for message in history)
        return seen


def check_links(records):
    """Each link has its way back, and no fact is laxer than its basis."""
    for record in records.values():
        for source in map(records.__getitem__, record.basis):
            assert record.id in source.dependents and (record.private or not source.private)
            assert record.other_bases or (record.expires or 2**63) <= (source.expires or 2**63)
        assert all(record.id in records[other].basis for other in record.dependents)
        assert all(record.id in records[other].facts for other in record.sources)
        assert all(record.id in records[other].sources for other in record.facts)
        assert all(records[other].superseded_by == record.id for other in record.supersedes)
        if later := records[record.superseded_by] if record.superseded_by else None:
            assert record.id in later.supersedes and later.last_said >= record.last_said


def check_recorded(stored, ann):
    """A summary tells only of public turns that are there, and an action has its messages."""
    covered = []
    for record in stored:
        first, last = record.range
        if record.kind == "action":
            assert {first, last} <= {message.seq for message in ann.history(record.session)}
        if record.kind == "summary":
            turns = (one for one in stored if (one.kind, one.session) == ("turn", record.session))
            told = {one.text for one in turns if first <= one.seq <= last and not one.private}
            assert told >= set(record.text.split(" / "))
            covered += [(record.session, seq) for seq in range(first, last + 1)]
    assert len(covered) == len(set(covered))


def documented(key, acts):
    """Outcomes that no serial order gives, and that docs/consistency.md describes."""
    # A long list is stored in groups, so other writers' messages may come between them.
    if key == ("order",):
        return sum(act.of in ("persist", "archive") for act in acts) > 1 or any(
            act.name == "long" for act in acts
        )
    # A count may be taken part-way through another call.
    return key[0] == "result" and key[1].of == "count"


@pytest.fixture
def bench(request, monkeypatch, caplog):
    caplog.set_level("ERROR", "memcroft")
    clock = Clock()
    monkeypatch.setattr(time, "time_ns", lambda: clock.now - clock.behind.get())
    monkeypatch.setattr(secrets, "token_hex", scheduler.token_hex)
    monkeypatch.setattr("memcroft.runtime.clock.sleep", lambda seconds: None)
    # With smaller transactions, six messages already take several.
    monkeypatch.setattr("memcroft.storage.change._MOST_WRITES", 26)
    monkeypatch.setattr("memcroft.engine.migrations.space._PAGE", 8)
    return Bench(clock, migrating=getattr(request, "param", False))


def test_every_operation_and_kind_of_job_is_scheduled():
    jobs = {f"{kind} job" for kind in HANDLERS.keys() - DONE_BY_THEIR_CALLS - COVERED_BY_OTHERS}
    assert {act.of for act in [*ACTS, MIGRATE]} == OPERATIONS.keys() | jobs


def test_each_act_succeeds_alone_and_each_write_changes_the_table(bench):
    for act in ACTS:
        table = bench.fresh()
        before = scheduler.fingerprint(table)
        assert not isinstance(bench.call(act, table), str), act
        assert (scheduler.fingerprint(table) == before) == (
            act.of in {*READS, "dump", "retry-jobs", "extract"}
        ), act


def chosen(seed, migrating):
    """Neighbouring seeds share their acts, so that the serial orders are worked out once for them."""
    chance = random.Random(seed // (50 if SCHEDULES > 5000 else 4))
    weights = [0.2 if act.of in READS else 1 for act in ACTS]
    acts = ()
    while len(acts) < 2:
        acts = tuple(dict.fromkeys(chance.choices(ACTS, weights, k=chance.choice([2, 2, 3]))))
    return (MIGRATE, *acts[1:]) if migrating else acts


def check(bench, acts, seed):
    """Returns how the outcome was explained, and the order of requests."""
    serial = [bench.serial(order) for order in itertools.permutations(acts)]
    table = bench.fresh()
    calls = [lambda table, act=act: bench.call(act, table) for act in acts]
    results, order = scheduler.interleave(table, calls, seed)
    seen = bench.outcome(acts, results, table)
    for how, _, what in (act.name.partition(" ") for act in acts):
        if how in ("held", "throttled") and ENDED_BY[what] & set(map(repr, acts)):
            words = {f"{how} {part}" for part in (["note"] if what == "note" else ["question", "reply"])}
            assert not [key for key in seen if words.intersection(key)], "A late write came back."
    if seen in serial:
        return "as a serial order", order
    assert not all(act.atomic for act in acts), "No serial order gives this."
    odd = [
        key for key in set(seen).union(*serial) if all(seen.get(key) != other.get(key) for other in serial)
    ]
    unexplained = {
        key: (seen.get(key), [other.get(key) for other in serial]) for key in odd if not documented(key, acts)
    }
    assert not unexplained, repr(unexplained)
    return "as documented" if odd else "as serial orders, piece by piece", order


@pytest.mark.timeout(0 if SCHEDULES > 5000 else 400)
@pytest.mark.parametrize(
    ("bench", "migrating"), [(False, False), (True, True)], indirect=["bench"], ids=["current", "migrating"]
)
def test_any_interleaving_ends_and_leaves_what_some_serial_order_would(bench, migrating):
    verdicts, orders, failures = Counter(), set(), {}
    schedules = SCHEDULES // 5 if migrating else SCHEDULES
    for seed in range(FIRST_SEED, FIRST_SEED + schedules):
        acts = chosen(seed, migrating)
        try:
            verdict, order = check(bench, acts, seed)
        except Exception as error:
            names = " + ".join(map(repr, acts))
            failures.setdefault(names, f"seed {seed}: {error!r}"[:700])
            verdict, order = "wrong", ()
        verdicts[verdict] += 1
        orders.add(hash((acts, order)))
    print(f"\n{schedules:,} schedules, {len(orders):,} different: {dict(verdicts)}")
    assert not failures, "\n".join(f"{names}: {failure}" for names, failure in failures.items())
    assert len(orders) > schedules / 3
