"""The changes to a session that can be held. Sending one again changes nothing.

Each keeps the moment at which it was made, so that the store refuses it after a later erase.
"""

from __future__ import annotations

import secrets
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from memcroft import Limits
from memcroft_agents import projects
from memcroft_agents.binding import Binding
from memcroft_agents.entries import Entry, now
from memcroft_agents.sharing import warn_if_shared


@dataclass
class Append:
    entries: list[Entry]
    new_window: bool = False
    key: str = field(default_factory=lambda: secrets.token_hex(16))
    made_at: datetime = field(default_factory=now)

    def applied(self, window: list[Entry]) -> list[Entry]:
        entries = [entry for entry in self.entries if not entry.forgotten]
        if self.new_window:
            return entries
        # A write whose reply was lost may be in a window that was read since.
        there = {(entry.at, entry.payload) for entry in window if not entry.key}
        return window + [entry for entry in entries if (entry.at, entry.payload) not in there]

    def parts(self) -> list[Append]:
        singles = [Append([entry]) for entry in self.entries]
        return [Append([], new_window=True, made_at=self.made_at), *singles] if self.new_window else singles

    async def send(self, binding: Binding, session: str) -> None:
        receipts = await binding.space().persist(
            [entry.fields() for entry in self.entries],
            session,
            scope=binding.scope,
            mode="new_window" if self.new_window else "append",
            key=self.key if self.new_window else None,
            made_at=self.made_at,
        )
        for entry, receipt in zip(self.entries, receipts.receipts, strict=True):
            entry.seq, entry.forgotten = receipt.seq, receipt.status == "forgotten"
            entry.repeated = receipt.status == "replayed"
            projects.note_turn(binding, receipt.turn, entry.at)
        warn_if_shared(binding, receipts.session)


@dataclass
class Remove:
    """Takes messages out of the transcript together, and forgets what they said."""

    entries: list[Entry]
    made_at: datetime = field(default_factory=now)
    keep_replies: bool = False

    def applied(self, window: list[Entry]) -> list[Entry]:
        pending, seqs = set(self.entries), set(self._seqs())
        return [entry for entry in window if entry not in pending and entry.seq not in seqs]

    async def send(self, binding: Binding, session: str) -> None:
        seqs = self._seqs()
        for start in range(0, len(seqs), Limits.IDS):
            await binding.space_for_deleting().remove_messages(
                session,
                seqs[start : start + Limits.IDS],
                keep_replies=self.keep_replies,
                made_at=self.made_at,
            )
        if any(entry.indexed for entry in self.entries):
            binding.edited()

    def _seqs(self) -> list[int]:
        return [entry.seq for entry in self.entries if entry.seq is not None]


@dataclass
class Archive:
    through: int
    made_at: datetime = field(default_factory=now)

    def applied(self, window: list[Entry]) -> list[Entry]:
        return [entry for entry in window if entry.seq is None or entry.seq > self.through]

    async def send(self, binding: Binding, session: str) -> None:
        await binding.space().archive(session, through=self.through, made_at=self.made_at)


@dataclass
class Rewrite:
    """Makes `entries` the window. How is planned only once the transcript has been read."""

    entries: list[Entry]
    plan: Callable[[list[Entry], list[Entry]], Sequence[Append | Remove | Archive]]
    made_at: datetime = field(default_factory=now)

    def applied(self, window: list[Entry]) -> list[Entry]:
        return list(self.entries)

    def steps(self, transcript: list[Entry]) -> list[Append | Remove | Archive]:
        steps = [replace(step, made_at=self.made_at) for step in self.plan(transcript, self.entries)]
        for entry in (entry for step in steps if isinstance(step, Append) for entry in step.entries):
            entry.made_at = min(entry.made_at, self.made_at)
        return steps


def moving(
    entries: list[Entry], originals: list[Entry], *, new_window: bool = False
) -> list[Append | Remove]:
    """Append copies, then remove the originals, since a copy would outlive the forgetting of its original."""
    writes = (Append(entries, new_window), Remove(originals, keep_replies=True))
    return [write for write in writes if write.entries]


def taking_back(going: list[Entry], among: list[Entry]) -> Remove:
    """For an edit. It takes the replies to a question too, and leaves its actions, which were done anyway."""
    return Remove([*going, *parted_replies(going, among)], keep_replies=True)


def parted_replies(going: Collection[Entry], among: list[Entry]) -> list[Entry]:
    """The recallable replies that would stay while their question goes."""
    replies, is_parted, gone = [], False, set(going)
    for before, entry in zip([None, *among], among, strict=False):
        if entry.role == "user":
            is_parted = entry in gone or (is_parted and before is not None and before.role == "user")
        elif is_parted and entry.indexed and entry not in gone:
            replies.append(entry)
    return replies


Write = Append | Remove | Archive | Rewrite
