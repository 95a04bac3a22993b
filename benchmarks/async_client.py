"""200 concurrent recalls against a server that takes 0.5 s, beside bare httpx: make bench-async"""

import asyncio
import statistics
import sys
import time

import httpx

from memcroft import AsyncMemcroft
from memcroft.transport.http import LIMITS
from tests.support.held_server import HeldServer

CALLS, DELAY, ROUNDS, TARGET = 200, 0.5, 5, 1.5


async def timed(call):
    await call()
    started = time.perf_counter()
    await asyncio.gather(*(call() for _ in range(CALLS)))
    return time.perf_counter() - started


async def bare(url):
    # With its default of 100 connections httpx would need two waves, and be easy to beat.
    async with httpx.AsyncClient(limits=LIMITS, timeout=None) as client:
        return await timed(lambda: client.post(f"{url}/v1/recall", json={"space": "ann", "query": "tea"}))


async def memcroft(url):
    async with AsyncMemcroft(url, timeout=30) as client:
        return await timed(lambda: client.space("ann").recall("tea"))


def main():
    with HeldServer(delay=DELAY) as server:
        rounds = [(asyncio.run(bare(server.url)), asyncio.run(memcroft(server.url))) for _ in range(ROUNDS)]
    theirs, ours = map(statistics.median, zip(*rounds, strict=True))
    print(f"{CALLS} concurrent recalls, {DELAY} s each at the server, median of {ROUNDS} rounds")
    print(f"httpx.AsyncClient {theirs:.2f} s, AsyncMemcroft {ours:.2f} s: {ours / theirs:.2f} times")
    return ours / theirs > TARGET


if __name__ == "__main__":
    sys.exit(main())
