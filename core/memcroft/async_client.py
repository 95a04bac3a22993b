"""The client for asyncio. It drives the sync client's steps, and belongs to no event loop."""

from __future__ import annotations

from typing import Any

from typing_extensions import Self

from memcroft.client import Memcroft
from memcroft.options import BeforeSave
from memcroft.space import Space
from memcroft.transport.steps import awaited, iterated


class AsyncSpace:
    """`Space`, to be awaited. `memories` and `export` are async iterators.

    Example:
        >>> found = await AsyncMemcroft(client).space("ann").recall("which seat?")
    """

    def __init__(self, space: Space) -> None:
        self._sync = space
        self.name = space.name
        self.surface = space.surface

    def __repr__(self) -> str:
        return f"AsyncSpace({self.name!r})"

    persist = awaited(Space.persist)
    recall = awaited(Space.recall)
    briefing = awaited(Space.briefing)
    profile = awaited(Space.profile)
    set_profile = awaited(Space.set_profile)
    propose_profile = awaited(Space.propose_profile)
    remember = awaited(Space.remember)
    remember_many = awaited(Space.remember_many)
    get = awaited(Space.get)
    update = awaited(Space.update)
    touch = awaited(Space.touch)
    versions = awaited(Space.versions)
    memories = iterated(Space.memories)
    page = awaited(Space.page)
    count = awaited(Space.count)
    scopes = awaited(Space.scopes)
    forget = awaited(Space.forget)
    preview_forget = awaited(Space.preview_forget)
    redact = awaited(Space.redact)
    preview_retention = awaited(Space.preview_retention)
    apply_retention = awaited(Space.apply_retention)
    merge_from = awaited(Space.merge_from)
    erase = awaited(Space.erase)
    history = awaited(Space.history)
    transcript = awaited(Space.transcript)
    sessions = awaited(Space.sessions)
    archive = awaited(Space.archive)
    remove_messages = awaited(Space.remove_messages)
    export = iterated(Space.export)
    restore = awaited(Space.restore)
    extract = awaited(Space.extract)
    jobs = awaited(Space.jobs)
    retry_jobs = awaited(Space.retry_jobs)
    wait = awaited(Space.wait)


class AsyncMemcroft:
    """`Memcroft`, to be awaited. One client serves any number of event loops.

    Over HTTPS a waiting call holds one of 256 connections, and otherwise one of 64 threads. Time in their
    queue counts towards `timeout`. A write whose task is cancelled may still happen.

    Args:
        url: As for `Memcroft`, or a `Memcroft` whose connection it then shares.
        **options: Those of `Memcroft`.

    Example:
        >>> async with AsyncMemcroft("sqlite:///memory.db") as local:
        ...     await local.space("ann").remember("Prefers email")
    """

    def __init__(self, url: str | Memcroft | None = None, **options: Any) -> None:
        if isinstance(url, Memcroft) and options:
            raise TypeError("Give either a Memcroft or the arguments for one.")
        self._sync = url if isinstance(url, Memcroft) else Memcroft(url, **options)
        self.url = self._sync.url

    def __repr__(self) -> str:
        return f"AsyncMemcroft({self.url!r})"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    @property
    def sync(self) -> Memcroft:
        """The sync client on the same connection."""
        return self._sync

    @property
    def before_save(self) -> BeforeSave | None:
        """The function that this client passes texts through before it stores them, if it has one."""
        return self._sync.before_save

    def space(self, name: str, *, surface: str = "api") -> AsyncSpace:
        """One end user's memory, or one crew's."""
        return AsyncSpace(self._sync.space(name, surface=surface))

    def with_options(
        self,
        *,
        timeout: float | None = None,
        retries: int | None = None,
        before_save: BeforeSave | None = None,
    ) -> Self:
        """A client on the same connection with another timeout, number of retries or `before_save`."""
        return type(self)(self._sync.with_options(timeout=timeout, retries=retries, before_save=before_save))

    info = awaited(Memcroft.info)
    spaces = iterated(Memcroft.spaces)
    locate = awaited(Memcroft.locate)
    embed = awaited(Memcroft.embed)
    jobs = awaited(Memcroft.jobs)
    retry_jobs = awaited(Memcroft.retry_jobs)
    close = awaited(Memcroft.close)
