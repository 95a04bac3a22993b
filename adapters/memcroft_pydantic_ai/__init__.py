"""Memcroft for Pydantic AI. The names listed here are public; every submodule is private."""

import sys
from importlib.util import find_spec

from memcroft import MissingExtraError

if sys.version_info < (3, 11):
    raise MissingExtraError("Memcroft's 'pydantic-ai' extra needs Python 3.11 or later, as Pydantic AI does.")
if find_spec("pydantic_ai") is None:
    raise MissingExtraError.naming("pydantic-ai", "memcroft_pydantic_ai")

from memcroft_pydantic_ai.capability import MemcroftMemory

__all__ = ["MemcroftMemory"]
