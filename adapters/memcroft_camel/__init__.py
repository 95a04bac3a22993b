"""Memcroft for CAMEL. The names listed here are public; every submodule is private."""

from importlib.util import find_spec

from memcroft import MissingExtraError

if find_spec("camel") is None:
    raise MissingExtraError.naming("camel", "memcroft_camel")

from memcroft_camel.clones import keep_memory_in_clones
from memcroft_camel.memory import MemcroftMemory
from memcroft_camel.storage import MemcroftStorage
from memcroft_camel.tools import memcroft_tools

__all__ = ["MemcroftMemory", "MemcroftStorage", "keep_memory_in_clones", "memcroft_tools"]
