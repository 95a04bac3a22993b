"""The one registry of what a fork must wait for, and of what the child must not inherit.

A child has only the thread that forked. A lock that another thread held is never released there, and a
socket or a file lock is shared with the parent or lost. So every lock, thread pool and connection pool that
a child can reach is a `PerProcess`, and work that cannot be left half done holds `no_fork`.
"""

from __future__ import annotations

# These two lock themselves before a fork. Hooks run last to first, so ours waits before they do.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# A fork waits for this lock. Hold it briefly, and around lazy imports: a child would wait for ever for a
# module that another thread had begun to import. It is reentrant, since a signal handler may fork.
no_fork = threading.RLock()
# Each is called twice before a fork: with False to give up what this thread holds, and then, once no other
# thread can take `no_fork`, with True to wait for the rest.
before_fork: list[Callable[[bool], None]] = []

_registry: weakref.WeakSet[PerProcess[Any]] = weakref.WeakSet()
# Never freed: their finalizers would close what the parent is still using.
_inherited: list[object] = []


class PerProcess(Generic[T]):
    """Holds `make()` as `value`, and a new one in each forked child. `make` must be quick."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self.value = make()
        _registry.add(self)


def _prepare() -> None:
    import ctypes

    # Keeps the list even through the child's exit, where freeing a model would wait for its missing threads.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(_inherited))
    for action in before_fork:
        action(False)
    no_fork.acquire()
    for action in before_fork:
        action(True)


def _reset() -> None:
    no_fork.release()
    for holder in list(_registry):
        _inherited.append(holder.value)
        holder.value = holder._make()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_prepare, after_in_parent=no_fork.release, after_in_child=_reset)
