"""Knowing a conversation that its file does not name, whatever the file was called when it was imported.

Each of its messages leaves a mark in the space, and the last one a second mark. Two conversations that only
begin alike are different. They are the same if one holds the other's end, or if they share a long stretch.
"""

from __future__ import annotations

from datetime import datetime
from typing import Any

from memcroft import AccessDeniedError, Memcroft, limits
from memcroft.api import operations as ops
from memcroft.backup.format import Marked
from memcroft.transport import steps
from memcroft.transport.ledger import Ledger

_LONG_STRETCH = 20

# A space, and the session that the file's name gives.
Talk = tuple[str, str]


class Earlier:
    """The first pass over a file tells it each message's key. It then answers the second."""

    def __init__(self, client: Memcroft, ledger: Ledger, began: datetime, *, asks: bool) -> None:
        self._client, self._ledger, self._began, self._asks = client, ledger, began, asks
        self._unasked: list[tuple[Talk, str]] = []

    def meet(self, talk: Talk, key: str) -> None:
        self._ledger.put("last", *talk, value=key)
        if self._asks:
            self._unasked.append((talk, key))
        if len(self._unasked) == 10 * limits.BATCH:
            self.ask()

    def ask(self) -> None:
        for space in {talk[0] for talk, _ in self._unasked}:
            asked = [(talk, key) for talk, key in self._unasked if talk[0] == space]
            found = self._send(space, [{"key": key} for _, key in asked])
            known = [(talk, key, mark) for (talk, key), mark in zip(asked, found, strict=True) if mark]
            ends = self._send(space, [{"key": f"{key}-end"} for _, key, _ in known])
            for (talk, key, mark), is_end in zip(known, ends, strict=True):
                self._ledger.put("outcome", space, key, value=mark.outcome)
                self._ledger.put("session", *talk, value=mark.session or "")
                if is_end or self._ledger.count("shared", *talk) >= _LONG_STRETCH:
                    self._ledger.put("same", *talk, value="yes")
        self._unasked = []

    def outcome(self, talk: Talk, key: str) -> str | None:
        """What has become of the message, if it was imported before."""
        return self._ledger.get("outcome", talk[0], key) if self._is_known(talk) else None

    def session(self, talk: Talk) -> str:
        """Where its new messages go: after the earlier ones, if any are left."""
        return (self._is_known(talk) and self._ledger.get("session", *talk)) or talk[1]

    def mark(self, talk: Talk, seqs: dict[str, int]) -> None:
        if (last := self._ledger.get("last", *talk)) in seqs:
            seqs = {**seqs, f"{last}-end": seqs[last]}
        session = self.session(talk)
        self._send(talk[0], [{"key": key, "session": session, "seq": seq} for key, seq in seqs.items()])

    def _is_known(self, talk: Talk) -> bool:
        last = self._ledger.get("last", *talk) or ""
        return bool(self._ledger.get("same", *talk) or self._ledger.get("outcome", talk[0], last))

    def _send(self, space: str, marks: list[dict[str, Any]]) -> list[Marked | None]:
        found: list[Marked | None] = []
        for start in range(0, len(marks), limits.BATCH):
            batch = marks[start : start + limits.BATCH]
            fields = {"space": space, "entries": [], "marks": batch, "made_at": self._began}
            try:
                found += steps.blocking(self._client._connection.call)(ops.RESTORE, fields).marks
            except AccessDeniedError:
                # An end user may store messages, but no marks.
                return [None] * len(marks)
        return found
