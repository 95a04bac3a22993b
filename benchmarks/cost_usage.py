"""What a sample of a month's traffic asks of AWS, counted as it runs through the engine on a local file.

The clock is skipped ahead, and the worker is woken as a stack wakes it: for each new job, and once a minute.
"""

import itertools
import json
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field

import pytest

from benchmarks.metering import VECTORS, MeteredTable, billed_size, index_entry_size, sentences
from benchmarks.recall_data import assistant_chats
from memcroft import create_store
from memcroft.engine.dispatch import Engine
from memcroft.runtime import clock
from memcroft.storage import keys
from memcroft.storage.job import jobs_in
from memcroft.table import schema
from memcroft.table.sqlite.driver import SqliteTable
from memcroft.worker.runner import Worker
from tests.support.extraction import fact
from tests.support.faults import Time, space_of
from tests.support.tables import dump
from tests.support.talk import assistant, call, calling, result, user

EXCHANGES, USERS, DAY = 500, 10, 86_400
# Nova Micro is reported to bill about this for a tool of the extractor's size.
CHARS_A_TOKEN, TOOL_TOKENS = 4, 480
SUMMARY_WORDS = 40


@dataclass
class Usage:
    """Counts for EXCHANGES exchanges, by who spent them."""

    api: Counter = field(default_factory=Counter)
    worker: Counter = field(default_factory=Counter)
    # One sweep that finds nothing.
    idle: Counter = field(default_factory=Counter)
    stored_bytes: Counter = field(default_factory=Counter)


def _share(number, rate):
    """How many of something that comes `rate` times an exchange fall to this exchange."""
    return int((number + 1) * rate + 1e-9) - int(number * rate + 1e-9)


def measure(path, models, *, length, facts, recalls, dimensions, retention_days=None):
    """`length` is a conversation's exchanges. `facts` and `recalls` are for each exchange."""
    options = {"embedder": f"bedrock@{dimensions}", "extractor": "bedrock", "retention_days": retention_days}
    create_store(f"sqlite:///{path}", **options)
    with pytest.MonkeyPatch.context() as patch, closing(MeteredTable(SqliteTable(path))) as table:
        patch.setitem(VECTORS, schema.MEANING.attribute, dimensions)
        month = _Month(table, models, Time(patch), facts)
        for start in range(0, EXCHANGES, length):
            month.converse(range(start, min(start + length, EXCHANGES)), recalls)
        month.weigh()
        for _ in range(3 if retention_days else 0):
            month.sweep_after(retention_days * DAY)
    return month.usage


def tool_calls(path, models, counts):
    """By count, what an exchange with so many searches takes. Each is saved before and after it runs."""
    create_store(f"sqlite:///{path}", embedder="bedrock@1024")
    with pytest.MonkeyPatch.context() as patch, closing(MeteredTable(SqliteTable(path))) as table:
        patch.setitem(VECTORS, schema.MEANING.attribute, 1024)
        month = _Month(table, models, Time(patch), 0)
        return {count: month.search(count) for count in counts}


class _Month:
    def __init__(self, table, models, time, facts):
        self.usage, self._table, self._models, self._time = Usage(), table, models, time
        self._engine, self._announced = Engine(table), set()
        self._worker = Worker(self._engine, in_stack=True)
        entries = (entry for chat in assistant_chats() for entry in chat.entries)
        self._replies = itertools.cycle(entry.text for entry in entries if entry.role == "assistant")
        self._said = list(sentences(EXCHANGES))
        self._facts = {text: _share(number, facts) for number, text in enumerate(self._said)}
        # Every third fact is a value of the profile.
        models.chat, self._found = self._extract, itertools.count()
        # A store's first recall calibrates its embedder, once.
        warm = space_of(self._engine, "warm-up")
        warm.remember("A first note")
        warm.recall("note")
        self._note(Counter(), 0)
        self._worker.sweep()
        self._note(self.usage.idle, 1)

    def converse(self, numbers, recalls):
        name, messages = f"user {numbers[0] * USERS // EXCHANGES}", []
        space = space_of(self._engine, name)
        for number in numbers:
            # Shifted for each conversation, so that every place in one is as likely to have a recall.
            asks = _share(number + numbers[0] // len(numbers), recalls)
            for _ in range(asks):
                space.briefing([*messages[-6:], user(self._said[number])], f"session {numbers[0]}")
            messages += [user(self._said[number]), assistant(next(self._replies))]
            space.persist(messages[-2:], f"session {numbers[0]}")
            self._note(self.usage.api, 1 + asks)
            self._stream(name)
            self.sweep_after(60)
        self.sweep_after(60)

    def search(self, count):
        space, usage = space_of(self._engine, f"searcher {count}"), Usage()
        space.persist([user("Hello")])
        self._note(Counter(), 0)
        before = self._stored_bytes()
        writes = [[user(self._said[0]), assistant(next(self._replies))]]
        for n in range(count):
            found = {
                "sku": f"SKU-{7000 + n}",
                "name": "Leather walking boots",
                "price": 129,
                "in_stock": True,
            }
            writes += [[calling(call(f"call_{n:024}", "search_products", query=f"boots size {n}"))]]
            writes += [[result(f"call_{n:024}", json.dumps(found))]]
        for messages in writes:
            space.persist(messages)
        self._note(usage.api, len(writes))
        usage.stored_bytes = self._stored_bytes() - before
        return usage

    def sweep_after(self, seconds):
        self._time.skip(seconds)
        self._worker.sweep()
        self._note(self.usage.worker, 1)
        # The sweep itself is part of the idle stack's bill.
        self.usage.worker.subtract(self.usage.idle)

    def weigh(self):
        self.usage.stored_bytes = self._stored_bytes()

    def _stored_bytes(self):
        tomorrow = clock.now() / clock.SECOND + DAY
        items = [item for item in dump(self._table.inner) if item.get("ttl", 1e18) > tomorrow]
        sizes = Counter()
        sizes["table"] = sum(billed_size(item) + 100 for item in items)
        sizes["indexes"] = sum(
            index_entry_size(one, index) for one in items for index in schema.VECTOR_INDEXES
        )
        return sizes

    def _stream(self, name):
        new = {job.key for job in jobs_in(self._table.inner, keys.space("default", name))} - self._announced
        self._announced |= new
        self._worker.run(sorted(new))
        self._note(self.usage.worker, bool(new))

    def _extract(self, system, prompt):
        found = [
            fact(f"User: {turn['text']}" + f" ({copy})" * bool(copy), turn["n"], quote=turn["text"])
            for turn in json.loads(prompt)["turns"]
            for copy in range(self._facts.get(turn["text"], 0))
        ]
        for one in found:
            if next(self._found) % 3 == 0:
                one.update(field="answer_style", value=one["quote"][:40])
        said = " ".join(turn["text"] for turn in json.loads(prompt)["turns"])
        reply = {"facts": found, "summary": " ".join(said.split()[:SUMMARY_WORDS])}
        self.usage.worker["input_tokens"] += len(system + prompt) / CHARS_A_TOKEN + TOOL_TOKENS
        self.usage.worker["output_tokens"] += len(json.dumps(reply)) / CHARS_A_TOKEN + 10
        return reply

    def _note(self, counts, invocations):
        requests = self._models.requests
        counts.update(self._table.take(), invocations=invocations)
        counts.update(request.kind for request in requests)
        embedded = (text for request in requests if request.kind == "embed" for text in request.texts)
        counts["embedding_tokens"] += sum(map(len, embedded)) / CHARS_A_TOKEN
        requests.clear()
