"""Requests and CPU time per run of the LlamaIndex and CAMEL adapters, beside each framework's stock memory.

The API runs in another process, on SQLite with a scripted embedder, so the CPU time is the client's alone.
It is the time in the memory's calls, HTTP included: the median of five conversations of 20 turns, each turn
with two tool rounds. LlamaIndex's leaves out the actions' writes, which are not made in the memory's calls.
"""

import asyncio
import multiprocessing
import os
import statistics
import tempfile
import time
from collections import Counter

from camel.memories import ChatHistoryMemory
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.memory import Memory

import memcroft_camel
import memcroft_llamaindex
from memcroft_camel.context import DefaultContextCreator
from tests.support import camel_model, llamaindex_llm
from tests.support.relay import Relay

TURNS = 20
REPEATS = 5


def serve(pipe):
    # The API logs every request to standard output.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    from memcroft import create_store
    from memcroft.engine.dispatch import Engine
    from memcroft.engine.opening import Address
    from tests.support.models import ModelServer
    from tests.support.server import Server

    with ModelServer() as models, tempfile.TemporaryDirectory() as folder:
        os.environ.update(models.env)
        create_store(url := f"sqlite:///{folder}/memory.db", embedder="openai:bag@64")
        with Server(Engine(Address.parse(url).open())) as server:
            pipe.send(server.url)
            pipe.recv()


def question(number):
    return f"How is the weather for trip number {number}, and should I pack a coat?"


def llamaindex_run(memory, number, rounds):
    calls = [llamaindex_llm.call(city=f"City {n}") for n in range(rounds)]
    asyncio.run(llamaindex_llm.ask(memory, question(number), *calls))


def camel_run(memory, number, rounds):
    calls = [camel_model.call(city=f"City {n}") for n in range(rounds)]
    camel_model.agent_on(memory, *calls)[0].step(question(number))


def llamaindex_cpu(memory):
    """The calls that a FunctionAgent makes on its memory in two tool rounds, without the agent."""

    async def turns():
        for number in range(TURNS):
            await memory.aput(llamaindex_llm.user(question(number)))
            await memory.aget()
            traffic = []
            for city in ("Oslo", "Rome"):
                traffic += [llamaindex_llm.call(city=city), ChatMessage(role="tool", content="Drizzle")]
                await memory.aget(input=question(number))
            await memory.aput_messages([*traffic, llamaindex_llm.assistant("Pack a coat.")])
            await memory.aget()

    start = time.process_time()
    asyncio.run(turns())
    return time.process_time() - start


def camel_cpu(memory):
    """The time inside the memory's own methods, during real steps with two tool rounds."""
    spent = []

    def timed(method):
        def call(*arguments):
            start = time.process_time()
            result = method(*arguments)
            spent.append(time.process_time() - start)
            return result

        return call

    script = [camel_model.call(city="Oslo"), camel_model.call(city="Rome"), "Pack a coat."] * TURNS
    agent, _ = camel_model.agent_on(memory, *script)
    memory.write_records, memory.get_context = timed(memory.write_records), timed(memory.get_context)
    for number in range(TURNS):
        agent.step(question(number))
    return sum(spent)


def report(url):
    adapters = {
        "LlamaIndex": (memcroft_llamaindex, llamaindex_run, llamaindex_cpu, Memory.from_defaults),
        "CAMEL": (memcroft_camel, camel_run, camel_cpu, lambda: ChatHistoryMemory(DefaultContextCreator())),
    }
    for name, (package, run, cpu, stock) in adapters.items():
        with Relay(url) as relay:
            for number, rounds in enumerate((2, 2, 0)):
                run(package.MemcroftMemory(user_id=name, url=relay.url), number, rounds)
                calls, who = relay.take(), "known" if number else "new"
                print(
                    f"{name}, {who} user, {rounds} tool rounds: {len(calls)} requests {dict(Counter(calls))}"
                )
        pairs = [
            (cpu(package.MemcroftMemory(user_id=f"{name} {n}", url=url)), cpu(stock()))
            for n in range(REPEATS)
        ]
        ours, theirs = (statistics.median(times) * 1000 / TURNS for times in zip(*pairs, strict=True))
        print(f"{name}, CPU a turn: Memcroft {ours:.1f} ms, stock {theirs:.1f} ms, ratio {ours / theirs:.1f}")


def main():
    context = multiprocessing.get_context("spawn")
    here, there = context.Pipe()
    server = context.Process(target=serve, args=(there,))
    server.start()
    there.close()
    try:
        report(here.recv())
    finally:
        here.send("stop")
        server.join()


if __name__ == "__main__":
    main()
