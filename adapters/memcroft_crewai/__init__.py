"""Memcroft as the storage behind CrewAI's memory."""

from importlib.util import find_spec

from memcroft import MissingExtraError

if find_spec("crewai") is None:
    raise MissingExtraError.naming("crewai", "memcroft_crewai")

from memcroft_crewai.end_users import current_space, use_space
from memcroft_crewai.factory import StorageFactory, storage_factory
from memcroft_crewai.migration import Migration, migrate
from memcroft_crewai.storage import MemcroftStorage

__all__ = [
    "MemcroftStorage",
    "Migration",
    "StorageFactory",
    "current_space",
    "migrate",
    "storage_factory",
    "use_space",
]
