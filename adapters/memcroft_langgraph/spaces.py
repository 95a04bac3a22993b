"""Which of Memcroft's spaces hold a namespace."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from operator import itemgetter
from typing import Any

from langgraph.store.base import InvalidNamespaceError

from memcroft import InvalidRequestError, Limits, Memcroft
from memcroft_agents.binding import Binding, Connect, checked_count
from memcroft_agents.blocking import request
from memcroft_langgraph.items import SURFACE, Namespace

SpaceLabel = int | Callable[[Namespace], str | None]


class Spaces:
    def __init__(self, label: SpaceLabel | None, cross: bool, connect: Connect) -> None:
        if (label is None) == (connect.get("space") is None and connect.get("user_id") is None):
            raise InvalidRequestError(
                "Give either space='app', to keep everything in one space, or space_label=1, to take the "
                "space from that label of each namespace."
            )
        if connect.get("also"):
            raise InvalidRequestError(
                "A store takes no also. Search the shared namespace itself.", field="also"
            )
        if label is not None and not callable(label):
            label = itemgetter(checked_count("space_label", label, most=Limits.SCOPE_DEPTH - 1))
        self._label, self._cross = label, cross
        self._has_timeout = connect.get("timeout") is not None
        self._binding = Binding(SURFACE, **(connect if label is None else {**connect, "user_id": "-"}))
        self.root = self._binding.scope

    def name(self, namespace: Namespace) -> str | None:
        """None if the namespace is too short to tell."""
        try:
            return self._label(namespace) if self._label else self._binding.user_id
        except IndexError:
            return None

    def holding(self, namespace: Namespace) -> Binding:
        if (name := self.name(namespace)) is None:
            raise InvalidNamespaceError("The namespace is too short to name a space. See space_label.")
        return self._bound(name)

    async def under(self, prefix: Namespace, *, wildcards: bool = False) -> list[Binding]:
        name = self.name(prefix)
        if name is not None and not (self._label and wildcards and "*" in prefix and "*" in name):
            return [self._bound(name)]
        if not self._cross:
            raise InvalidNamespaceError(
                "The prefix stops short of the label that names the space, so it would read every user's "
                "items. Give that label, or make the store with cross_spaces=True."
            )
        return [self._bound(name) for name in await request(self._binding.client, _names)]

    def _bound(self, name: str) -> Binding:
        binding = self._binding.for_user(name)
        # A store's failure is raised, so it is worth the client's longer wait and further retries.
        return binding if self._has_timeout else binding.with_client_limits()


def _names(client: Any) -> Any:
    return list(client.spaces()) if isinstance(client, Memcroft) else _collected(client.spaces())


async def _collected(names: AsyncIterator[str]) -> list[str]:
    return [name async for name in names]
