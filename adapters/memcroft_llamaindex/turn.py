"""Where a memory is in a run, which LlamaIndex never says. It decides when the store is asked again."""

from __future__ import annotations

import time
from dataclasses import dataclass

# A call that the framework makes straight after another comes within this time.
_AT_ONCE_SECONDS = 1.0


@dataclass
class Turn:
    # None once it has been answered.
    question: str | None = None
    flush_is_due: bool = False
    _expects_until: float = 0.0
    _looked: bool = False

    @classmethod
    def after_answer(cls) -> Turn:
        """An agent reads the memory once more as soon as it has answered, and needs nothing new."""
        return cls(_expects_until=time.monotonic() + _AT_ONCE_SECONDS)

    @classmethod
    def after_set(cls, question: str) -> Turn:
        """Setting the history reads it, and the question that is put next is part of the same run."""
        return cls(question, _expects_until=time.monotonic() + _AT_ONCE_SECONDS)

    def follows_set(self) -> bool:
        return self.question is not None and time.monotonic() < self._expects_until

    def covers_read(self, question: str | None) -> bool:
        expected, self._expects_until = time.monotonic() < self._expects_until, 0.0
        if self.question is None:
            return expected and question is None
        return question in (None, self.question)

    def is_second_look(self, question: str | None) -> bool:
        """Tool rounds name the question. Another read without it is the application's, and wants news."""
        again, self._looked = self._looked and question is None, True
        return again
