"""The items that one turn of an adapter reads from the table, as its session grows.

The space also holds 200 notes. What is not the window is mostly the shortlists of a recall with its
conversation.
"""

import os
import tempfile
from collections import Counter

import pytest
from camel.memories import MemoryRecord
from camel.messages import BaseMessage
from camel.types import OpenAIBackendRole
from llama_index.core.llms import ChatMessage

import memcroft_camel
import memcroft_llamaindex
from benchmarks.metering import sentences
from memcroft import Memcroft, create_store
from memcroft.table.sqlite.driver import SqliteTable
from tests import conftest  # noqa: F401 (keeps the frameworks off the network)
from tests.support.models import ModelServer

SAID = sentences(100_000)


def camel_record(role):
    make = BaseMessage.make_user_message if role == "user" else BaseMessage.make_assistant_message
    return MemoryRecord(message=make(role, next(SAID)), role_at_backend=OpenAIBackendRole(role))


def llamaindex_message(role):
    return ChatMessage(role=role, content=next(SAID))


def adapters(url):
    """For each: how to make its memory and a message, how to write messages, and how to get its window."""
    camel = camel_record, lambda memory, new: memory.write_records(new), lambda one: one.get_context()[0]
    llamaindex = llamaindex_message, lambda memory, new: memory.put_messages(new), lambda one: one.get()
    options = {"url": url, "recall_timeout": 60, "timeout": 120}
    return {
        "LlamaIndex": (lambda name: memcroft_llamaindex.MemcroftMemory(user_id=name, **options), *llamaindex),
        "CAMEL, window_size=20": (
            lambda name: memcroft_camel.MemcroftMemory(user_id=name, window_size=20, **options),
            *camel,
        ),
    }


def count_reads(patch, counts):
    for name, size in (("get", len), ("query", lambda page: len(page.items))):

        def counted(*arguments, read=getattr(SqliteTable, name), size=size, **options):  # noqa: B008
            counts["items"] += size(found := read(*arguments, **options))
            return found

        patch.setattr(SqliteTable, name, counted)


def main():
    counts = Counter()
    with (
        ModelServer() as models,
        tempfile.TemporaryDirectory() as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        os.environ.update(models.env)
        create_store(url := f"sqlite:///{folder}/memory.db", embedder="openai:bag@64")
        count_reads(patch, counts)
        for name, (memory_for, message, write, window) in adapters(url).items():
            for length in (20, 200, 2000):
                user = f"{name} {length}"
                with Memcroft(url) as client:
                    client.space(user).remember_many({"text": next(SAID)} for _ in range(200))
                for _ in range(length // 20):
                    write(memory_for(user), [message(role) for role in ("user", "assistant") * 10])
                for turn in ("first", "second"):
                    memory = memory_for(user)
                    counts.clear()
                    write(memory, [message("user")])
                    held = len(window(memory))
                    write(memory, [message("assistant")])
                    print(f"{name}, {length:,} messages, {turn} turn: {counts['items']:,} items for {held:,}")


if __name__ == "__main__":
    main()
