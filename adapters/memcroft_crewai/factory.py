"""The way in for memories that CrewAI builds by itself: a crew's, an agent's, a flow's, a checkpoint's."""

from __future__ import annotations

from typing import Any

from memcroft import ConfigurationError
from memcroft_crewai.storage import MemcroftStorage, SpaceName

# What CrewAI asks for when the user has named no storage.
_DEFAULT = "lancedb"
_NAME = "memcroft"
_SCHEMES = ("dynamodb://", "sqlite://", "http://", "https://")


class StorageFactory:
    """Answers CrewAI's `storage` strings. Made by `storage_factory`."""

    def __init__(self, storage: MemcroftStorage) -> None:
        # Every Memory closes its backend, and here they all share one connection, which closes at exit.
        self.storage = storage.for_space(storage.space)

    def __repr__(self) -> str:
        return f"StorageFactory({self.storage!r})"

    def __call__(self, spec: str) -> MemcroftStorage | None:
        if spec in (_DEFAULT, _NAME, self.storage.client.url):
            return self.storage
        if spec.startswith(f"{_NAME}:"):
            return self.storage.for_space(spec.removeprefix(f"{_NAME}:"))
        if spec.lower().startswith(_SCHEMES):
            raise ConfigurationError(
                "This memory names another store than the factory's. Write storage='memcroft', "
                "or give it a MemcroftStorage of its own."
            )
        return None

    @property
    def embedder(self) -> dict[str, Any]:
        """The store's embedder, for the `embedder=` of a `Crew`, an `Agent` or a `Memory`."""
        return self.storage.embedder

    def close(self) -> None:
        """Finish the background work now, rather than at exit."""
        self.storage.client.close()


def storage_factory(url: str | None = None, *, space: SpaceName, **options: Any) -> StorageFactory:
    """A factory for CrewAI's `set_memory_storage_factory`.

    It serves CrewAI's default storage, `storage="memcroft"`, and `storage="memcroft:SPACE"` for another
    space. A path or `"qdrant-edge"` is left to CrewAI.

    Args:
        url: The store, by default MEMCROFT_URL.
        space: A name, or a function such as `current_space` that gives one at each call.
        **options: Those of `MemcroftStorage`.

    Raises:
        MemcroftError: The store cannot be opened with these arguments.

    Example:
        >>> set_memory_storage_factory(storage_factory("sqlite:///memory.db", space="support"))
    """
    return StorageFactory(MemcroftStorage(url, space=space, **options))
