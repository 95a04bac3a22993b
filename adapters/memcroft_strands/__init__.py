"""Memcroft for Strands Agents. The names listed here are public; every submodule is private."""

from importlib.util import find_spec

from memcroft import MissingExtraError

if find_spec("strands") is None:
    raise MissingExtraError.naming("strands", "memcroft_strands")

from memcroft_strands.plugin import MemcroftMemory
from memcroft_strands.store import MemcroftMemoryStore

__all__ = ["MemcroftMemory", "MemcroftMemoryStore"]
