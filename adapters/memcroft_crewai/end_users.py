"""Which end user a crew is serving now."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from memcroft import ConfigurationError

NO_SPACE = "No space is set here. Run the kickoff inside `with use_space(user_id):`."

_space: ContextVar[str] = ContextVar("memcroft_space")


@contextmanager
def use_space(name: str) -> Iterator[None]:
    """Serve one end user until the block ends, in CrewAI's own threads too.

    It applies to a storage that was made with `space=current_space`.

    Args:
        name: The user's space.

    Raises:
        ConfigurationError: The name is blank, or is not text.

    Example:
        >>> with use_space("ann"):
        ...     crew.copy().kickoff(inputs={"question": question})
    """
    if not isinstance(name, str) or not name.strip():
        raise ConfigurationError("use_space needs the end user's space, as text that is not blank.")
    token = _space.set(name)
    try:
        yield
    finally:
        _space.reset(token)


def current_space() -> str:
    """The space of the innermost `use_space` block.

    Raises:
        ConfigurationError: It is called outside such a block.

    Example:
        >>> storage_factory("sqlite:///memory.db", space=current_space)
    """
    if (name := _space.get(None)) is None:
        raise ConfigurationError(NO_SPACE)
    return name
