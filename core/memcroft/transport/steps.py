"""One description of each call, which the sync client and the async client both drive.

A method is a generator. It yields a `Step` wherever it has to wait, and is sent the result. `blocking` makes
it a plain method, and `awaited` makes a coroutine of that. A method that streams also yields its items, and
uses `iterating` and `iterated` instead.
"""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from memcroft.runtime import clock

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Step:
    """The two ways to wait for one thing."""

    block: Callable[[], Any]
    wait: Callable[[], Awaitable[Any]]


Steps = Generator[Step, Any, T]
Stream = Generator[Step | T, Any, None]


def either(
    block: Callable[P, T], wait: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
) -> Steps[T]:
    """Call whichever of the two functions suits the client."""
    return cast(T, (yield Step(lambda: block(*args, **kwargs), lambda: wait(*args, **kwargs))))


def sleep(seconds: float) -> Steps[None]:
    return either(clock.sleep, asyncio.sleep, seconds)


def blocking(method: Callable[P, Steps[T]]) -> Callable[P, T]:
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        (result,) = _run(_as_stream(method(*args, **kwargs)))
        return result

    return _described(call, method, "{}")


def iterating(method: Callable[P, Stream[T]]) -> Callable[P, Iterator[T]]:
    """For `typing.get_type_hints`, the method's module must import Iterator and AsyncIterator."""

    def call(*args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        return _run(method(*args, **kwargs))

    return _described(call, method, "Iterator[{}]")


def awaited(
    method: Callable[Concatenate[Any, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    """The async form of a `blocking` method, for an object that keeps the sync one as `_sync`."""
    steps = inspect.unwrap(method)

    async def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        (result,) = [item async for item in _arun(_as_stream(steps(self._sync, *args, **kwargs)))]
        return cast(T, result)

    return _described(call, steps, "{}")


def iterated(
    method: Callable[Concatenate[Any, P], Iterator[T]],
) -> Callable[Concatenate[Any, P], AsyncIterator[T]]:
    """The async form of an `iterating` method."""
    steps = inspect.unwrap(method)

    async def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        async for item in _arun(steps(self._sync, *args, **kwargs)):
            yield item

    return _described(call, steps, "AsyncIterator[{}]")


def _as_stream(steps: Steps[T]) -> Stream[T]:
    yield (yield from steps)


def _run(stream: Stream[T]) -> Iterator[T]:
    resume, outcome = cast(Any, stream.send), cast(Any, None)
    with closing(stream):
        while True:
            try:
                item = resume(outcome)
            except StopIteration:
                return
            finally:
                # An error kept here would form a cycle with its traceback, and keep the client open.
                resume, outcome = stream.send, None
            if not isinstance(item, Step):
                yield item
                continue
            try:
                outcome = item.block()
            except Exception as error:
                resume, outcome = stream.throw, error


async def _arun(stream: Stream[T]) -> AsyncIterator[T]:
    resume, outcome = cast(Any, stream.send), cast(Any, None)
    with closing(stream):
        while True:
            try:
                item = resume(outcome)
            except StopIteration:
                return
            finally:
                resume, outcome = stream.send, None
            if not isinstance(item, Step):
                yield item
                continue
            try:
                outcome = await item.wait()
            except Exception as error:
                resume, outcome = stream.throw, error


def _described(call: T, method: Callable[..., Any], returns: str) -> T:
    """Give `call` the method's name, docstring and signature, with what a caller gets as its result."""
    signature = inspect.signature(method)
    returns = returns.format(signature.return_annotation.partition("[")[2].removesuffix("]"))
    described: Any = functools.update_wrapper(cast(Any, call), method)
    described.__signature__ = signature.replace(return_annotation=returns)
    described.__annotations__ = {**method.__annotations__, "return": returns}
    return call
