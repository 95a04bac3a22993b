"""Finding a `before_save` function again after a pickle or a dump, which can hold only its name."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from types import FunctionType

from memcroft import ConfigurationError
from memcroft_agents.state import Lru

BeforeSave = Callable[[str], str | None]

_KEPT = 1000
_PROCESS = secrets.token_hex(8)
_known: Lru[str, BeforeSave] = Lru(_KEPT)


def register(function: BeforeSave) -> str:
    """Its name. Only a function at the top level of a module has the same one in another process."""
    if isinstance(function, FunctionType) and "<" not in function.__qualname__ and not function.__closure__:
        name = f"{function.__module__}.{function.__qualname__}"
    else:
        name = f"{_PROCESS}-{id(function)}"
    _known.put(name, function)
    return name


def named(name: str) -> BeforeSave:
    """Going on without it would store what it keeps out, and importing it would run code that data names."""
    if name not in _known.entries:
        raise ConfigurationError(
            "This memory was saved with a before_save function that this process does not know. Define the "
            "function at the top level of a module, and make any memory with it before restoring this one."
        )
    return _known.entries[name]
