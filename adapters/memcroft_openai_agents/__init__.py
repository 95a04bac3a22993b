"""Memcroft for the OpenAI Agents SDK. The names listed here are public; every submodule is private."""

from importlib.util import find_spec

from memcroft import MissingExtraError

if find_spec("agents") is None:
    raise MissingExtraError.naming("openai-agents", "memcroft_openai_agents")

from memcroft_openai_agents.session import MemcroftSession
from memcroft_openai_agents.tools import memcroft_tools

__all__ = ["MemcroftSession", "memcroft_tools"]
