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
from tests.support.talk import assistant, user

EXCHANGES, USERS, DAY = 500, 10, 86_400
# Nova Micro is reported to bill about this for a tool of the extractor's size.
CHARS_A_TOKEN, TOOL_TOKENS = 4, 470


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


class _Month:
    def __init__(self, table, models, time, facts):
        self.usage, self._table, self._models, self._time = Usage(), table, models, time
        self._engine, self._announced = Engine(table), set()
        self._worker = Worker(self._engine, in_stack=True)
        entries = (entry for chat in assistant_chats() for entry in chat.entries)
        self._replies = itertools.cycle(entry.text for entry in entries if entry.role == "assistant")
        self._said = list(sentences(EXCHANGES))
        self._facts = {text: _share(number, facts) for number, text in enumerate(self._said)}
        models.chat = self._extract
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
                space.recall(self._said[number], conversation=messages[-6:] or None)
            messages += [user(self._said[number]), assistant(next(self._replies))]
            space.persist(messages[-2:], f"session {numbers[0]}")
            self._note(self.usage.api, 1 + asks)
            self._stream(name)
            self.sweep_after(60)
        self.sweep_after(60)

    def sweep_after(self, seconds):
        self._time.skip(seconds)
        self._worker.sweep()
        self._note(self.usage.worker, 1)
        # The sweep itself is part of the idle stack's bill.
        self.usage.worker.subtract(self.usage.idle)

    def weigh(self):
        tomorrow = clock.now() / clock.SECOND + DAY
        items = [item for item in dump(self._table.inner) if item.get("ttl", 1e18) > tomorrow]
        sizes = self.usage.stored_bytes
        sizes["table"] = sum(billed_size(item) + 100 for item in items)
        sizes["indexes"] = sum(
            index_entry_size(one, index) for one in items for index in schema.VECTOR_INDEXES
        )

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
        self.usage.worker["input_tokens"] += len(system + prompt) / CHARS_A_TOKEN + TOOL_TOKENS
        self.usage.worker["output_tokens"] += len(json.dumps({"facts": found})) / CHARS_A_TOKEN + 10
        return {"facts": found}

    def _note(self, counts, invocations):
        requests = self._models.requests
        counts.update(self._table.take(), invocations=invocations)
        counts.update(request.kind for request in requests)
        embedded = (text for request in requests if request.kind == "embed" for text in request.texts)
        counts["embedding_tokens"] += sum(map(len, embedded)) / CHARS_A_TOKEN
        requests.clear()
