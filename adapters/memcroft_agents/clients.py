"""One client for each URL and key, found again after a pickle by a handle that holds no secret."""

from __future__ import annotations

import hashlib
import math
import os
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary, WeakValueDictionary

from memcroft import AsyncMemcroft, ConfigurationError, Memcroft, MemcroftError, StoreInfo
from memcroft_agents.blocking import request
from memcroft_agents.state import Lru, lock

_KEPT_OPEN = 64
_MODEL_LOAD_SECONDS = 120
_INFO_SECONDS = 2
_INFO_KEPT_SECONDS = 60


@dataclass
class ClientState:
    handle: str = field(default_factory=lambda: secrets.token_hex(16))
    is_warm: bool = False
    info: StoreInfo | None = None
    info_until: float = -math.inf


class EditCount:
    count = 0


class Clients:
    """The owner of what the process knows about its clients."""

    def __init__(self) -> None:
        self.states: WeakKeyDictionary[Memcroft, ClientState] = WeakKeyDictionary()
        self._by_handle: WeakValueDictionary[str, Memcroft] = WeakValueDictionary()
        # A web app makes a memory for each request, and should not open a connection for each.
        self._recent: Lru[str, Memcroft] = Lru(_KEPT_OPEN)
        self._edits: WeakValueDictionary[tuple[str, str], EditCount] = WeakValueDictionary()

    def connect(
        self, url: str | None, api_key: str | None, client: Memcroft | AsyncMemcroft | None
    ) -> Memcroft:
        """The client that these options mean."""
        if client is None:
            client = Memcroft(url, api_key=api_key)
            return self._keep(ClientState(_fingerprint(client.url, api_key)), client)
        if url is not None or api_key is not None:
            raise ConfigurationError("Give either client, or url and api_key. A client has its own.")
        client = client.sync if isinstance(client, AsyncMemcroft) else client
        if not isinstance(client, Memcroft):
            raise ConfigurationError("client must be a memcroft.Memcroft or a memcroft.AsyncMemcroft.")
        return self._keep(ClientState(), client)

    def reconnect(self, url: str, handle: str) -> Memcroft:
        """The client behind a handle. Another key is never used instead: it may be another tenant's."""
        if (client := self._by_handle.get(handle)) is not None:
            return client
        if is_api(url) and _fingerprint(url, None) != handle:
            raise ConfigurationError(
                "This memory was saved without its credential. Before restoring it, set MEMCROFT_API_KEY to "
                "the same key, or make any memory with the same url and api_key. If it was made with "
                "client=, make it anew: its history is in the store."
            )
        return self.connect(url, None, None)

    def edits(self, client: Memcroft, user_id: str) -> EditCount:
        with lock:
            return self._edits.setdefault((client.url, user_id), EditCount())

    async def warm_up(self, client: Memcroft) -> None:
        """Load a local file's embedding model outside any deadline, which the loading would outlast."""
        if self.states[client].is_warm or not client.url.lower().startswith("sqlite:"):
            return
        patient = client.with_options(timeout=_MODEL_LOAD_SECONDS, retries=0)
        # The call that follows meets the same fault, and reports it.
        with suppress(MemcroftError):
            if (await request(patient, lambda store: store.info())).embedder == "local":
                await request(patient, lambda store: store.embed(["ready"]))
        self.states[client].is_warm = True

    async def info(self, client: Memcroft) -> StoreInfo | None:
        """As the store last gave it, which is asked briefly, and once a minute. None if it never has."""
        state = self.states[client]
        if time.monotonic() >= state.info_until:
            with suppress(MemcroftError):
                hurried = client.with_options(timeout=_INFO_SECONDS, retries=0)
                state.info = await request(hurried, lambda store: store.info())
            state.info_until = time.monotonic() + _INFO_KEPT_SECONDS
        return state.info

    def _keep(self, state: ClientState, client: Memcroft) -> Memcroft:
        with lock:
            state = self.states.get(client, state)
            client = self._by_handle.setdefault(state.handle, client)
            self.states.setdefault(client, state)
            return self._recent.put(state.handle, client)


def is_api(url: str) -> bool:
    return url.lower().startswith("http")


def _fingerprint(url: str, api_key: str | None) -> str:
    key = os.environ.get("MEMCROFT_API_KEY", "") if api_key is None else api_key
    return hashlib.sha256(repr((url, key.strip() if is_api(url) else "")).encode()).hexdigest()[:32]


clients = Clients()
