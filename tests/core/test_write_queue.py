"""Writers to a busy space take turns, and none is harmed by one that dies or that ignores the queue."""

import pytest

from memcroft.engine import settings
from memcroft.engine.dispatch import Engine
from memcroft.runtime import clock
from memcroft.storage import keys
from memcroft.table.port import ContendedError, Put
from tests.support import faults, scheduler
from tests.support.faults import space_of
from tests.support.tables import WrappedTable
from tests.support.talk import user

SPACE = keys.space("default", "ann")


class Remote(WrappedTable):
    remote, cancelled = True, 0

    def transact(self, writes):
        try:
            self.inner.transact(writes)
        except ContendedError:
            self.cancelled += 1
            raise


@pytest.fixture
def table(monkeypatch):
    faults.Time(monkeypatch)
    table = Remote(scheduler.MemoryTable(page=1000))
    settings.configure(table, embedder="openai:words@8")
    return table


def ann_on(table):
    engine = Engine(table)
    engine.context.embedder = lambda spec: scheduler.WordEmbedder()
    return space_of(engine)


def tickets(table):
    return [key for key in table.items if key.sk.startswith("w#")]


@pytest.mark.parametrize("seed", range(4))
def test_after_their_first_conflict_writers_lose_few_transactions(table, seed):
    def writer(number):
        def write(scheduled):
            ann = ann_on(scheduled)
            return [ann.persist([user(f"{number} {n}")]).receipts[0].seq for n in range(6)]

        return write

    results, _ = scheduler.interleave(table, [writer(number) for number in range(4)], seed, stay=0.3)
    assert sorted(seq for seqs in results for seq in seqs) == list(range(1, 25))
    assert 0 < table.cancelled <= 6 and not tickets(table)


@pytest.mark.parametrize("age", [1, 600])
def test_the_ticket_of_a_writer_that_died_is_cleared(table, age):
    dead = keys.ticket(SPACE, keys.moment(clock.now() - age * clock.SECOND), "dead")
    table.transact(
        [Put(dead._asdict()), Put({**keys.busy(SPACE)._asdict(), "until": clock.now() + 9 * clock.SECOND})]
    )
    assert ann_on(table).persist([user("hello")]).receipts[0].status == "stored" and not tickets(table)


def test_a_quiet_space_has_no_queue(table):
    ann_on(table).persist([user("hello")])
    assert not [key for key in table.items if key.sk == "busy"]
