"""Memcroft for LlamaIndex. The names listed here are public; every submodule is private."""

from importlib.util import find_spec

from memcroft import MissingExtraError

if find_spec("llama_index") is None:
    raise MissingExtraError.naming("llamaindex", "memcroft_llamaindex")

from memcroft_llamaindex import actions
from memcroft_llamaindex.block import MemcroftMemoryBlock
from memcroft_llamaindex.chat_store import MemcroftChatStore
from memcroft_llamaindex.functions import get_memory_context, save_turn, search_memories
from memcroft_llamaindex.memory import MemcroftMemory
from memcroft_llamaindex.retriever import MemcroftRetriever
from memcroft_llamaindex.tools import memcroft_tools

__all__ = [
    "MemcroftChatStore",
    "MemcroftMemory",
    "MemcroftMemoryBlock",
    "MemcroftRetriever",
    "get_memory_context",
    "memcroft_tools",
    "save_turn",
    "search_memories",
]

actions.watch_agents()
