"""Memcroft for LangGraph and LangChain. The names listed here are public; every submodule is private.

There is no checkpointer: a turn writes a dozen checkpoints, which would queue on the user's space.
"""

from importlib.util import find_spec

from memcroft import MissingExtraError

if find_spec("langgraph") is None or find_spec("langchain") is None:
    raise MissingExtraError.naming("langgraph", "memcroft_langgraph")

from memcroft_langgraph.middleware import MemcroftMiddleware
from memcroft_langgraph.searching import IncompleteSearchWarning
from memcroft_langgraph.store import MemcroftStore

__all__ = ["IncompleteSearchWarning", "MemcroftMiddleware", "MemcroftStore"]
