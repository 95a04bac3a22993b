"""Sessions and their messages as they are stored."""

from __future__ import annotations

import secrets
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_core import from_json

from memcroft.api.fields import Asked
from memcroft.errors import ConflictError
from memcroft.model import Message, Session
from memcroft.runtime import clock
from memcroft.runtime.clock import to_datetime
from memcroft.storage import keys, layout, memories, tombstones
from memcroft.storage.change import Change
from memcroft.storage.codec import from_item, to_item
from memcroft.storage.commits import write_alone
from memcroft.storage.expiring import Expiring
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import Head, SpaceStore
from memcroft.storage.record import Record
from memcroft.table.port import Item, Put

INLINE_BYTES = 64_000
_CHUNK_BYTES = 256_000
_STAGING = 5 * 60 * clock.SECOND


@dataclass
class SessionHead:
    """It outlives its last message, without its name, so that no number or turn id is given out twice."""

    ref: str
    thread: str
    name: str | None = None
    version: int = 0
    updated: int | None = None
    count: int = 0
    last: int = 0
    turns: int = 0
    archived: int = 0
    surfaces: list[str] = field(default_factory=list)
    # Messages up to `floor`, and those `removed`, are out of the transcript and wait to be deleted.
    floor: int = 0
    removed: list[int] = field(default_factory=list)
    # The head's number and the time when the session was last forgotten. An older write is void.
    forgotten: int = 0
    forgotten_at: int | None = None
    # The kind of secret that the user has been asked for, and has not answered yet.
    asked: Asked | None = None
    # The user's last message was forgotten. Until this time or their next message, a reply makes no turn.
    muted_until: int = 0
    # Replacements that are part-written, by their first number: the runs of numbers that each has, hidden.
    drafts: dict[str, list[list[int]]] = field(default_factory=dict)
    # Like `removed`, but the replies to these stay in recall, as for what is left over from a replacement.
    dropped: list[int] = field(default_factory=list)
    drafted_at: int = 0
    # The last number when a replacement last took effect. A list that began at or before it is void.
    replaced: int = 0
    # The head's number when the extraction job that new turns join was added, and its turns' positions.
    gathering: int = 0
    gathered: list[int] = field(default_factory=list)
    # The calls that await a result, and the tools called in this turn: see engine/actions.py.
    open_calls: list[list[str]] = field(default_factory=list)
    called: list[str] = field(default_factory=list)
    # The ref of its latest summary, if it has had one. That may have gone since.
    summary: list[str] = field(default_factory=list)
    # The earliest and the latest time at which its messages were said, in seconds.
    said: list[int] = field(default_factory=list)

    @classmethod
    def of(cls, head: Head, ref: str, item: Item | None) -> SessionHead:
        return from_item(cls, head.newest(item)) if item else cls(ref, head.partition.thread(ref))

    @classmethod
    def read(cls, change: Change, ref: str) -> SessionHead:
        item = change.item(change.partition.session(ref))
        return from_item(cls, item) if item else cls.of(change.head, ref, None)

    def holds(self, seq: int) -> bool:
        """Whether the number is in the transcript."""
        return self.keeps(seq) and not any(_within(runs, seq) for runs in self.drafts.values())

    def keeps(self, seq: int) -> bool:
        """Whether it is in the transcript or in a draft."""
        return seq > self.floor and seq not in self.removed and seq not in self.dropped

    def note_time(self, at: int) -> None:
        times = [*self.said, at // clock.SECOND]
        self.said = [min(times), max(times)]

    def add_to_draft(self, first: int, now: int) -> None:
        """Hide the last number until its replacement is whole."""
        runs, self.drafted_at = self.drafts.setdefault(str(first), []), now
        if runs and runs[-1][1] == self.last - 1:
            runs[-1][1] = self.last
        else:
            runs.append([self.last, self.last])

    def replace_with(self, first: int) -> None:
        """Make a draft the transcript. All else goes, also what was written while it was."""
        runs = self.drafts.get(str(first), [])
        self.removed, self.dropped = (
            [],
            [seq for seq in range(first, self.last + 1) if not _within(runs, seq)],
        )
        self.count = sum(end - start + 1 for start, end in runs)
        self.floor = self.archived = first - 1
        self.drafts, self.drafted_at, self.replaced = {}, 0, self.last

    def give_up(self, first: str) -> None:
        for start, end in self.drafts.pop(first, []):
            self.dropped += range(start, end + 1)

    def check(self, if_version: int | None) -> None:
        if if_version is not None and if_version != self.version:
            raise ConflictError(
                f"The session is at version {self.version}, not {if_version}. Read it again, then retry.",
                version=self.version,
            )

    def save(self, change: Change) -> None:
        self.version, self.updated = change.head.seq, change.now
        self.write(change)

    def write(self, change: Change) -> None:
        if not self.count:
            self.name, self.surfaces, self.summary = None, [], []
        if not (self.count or any(self.drafts.values())):
            self.asked, self.open_calls, self.called, self.said = None, [], [], []
            change.head.drop_secrets(self.ref)
        found_by = keys.by_id(change.store.tenant, self.thread)
        item = {**to_item(change.partition.session(self.ref), self), "by_id": found_by}
        change.put(item, lazily=self.name is not None)

    def public(self, name: str) -> Session:
        return Session(
            name=name,
            version=self.version,
            count=self.count,
            last_seq=self.last,
            archived_through=self.archived,
            surfaces=self.surfaces,
            updated_at=to_datetime(self.updated),
            first_at=to_datetime(self.said[0] * clock.SECOND) if self.said else None,
            last_at=to_datetime(self.said[1] * clock.SECOND) if self.said else None,
        )


@dataclass
class StoredMessage(Expiring):
    session: str
    seq: int
    at: int
    surface: str
    turn: str | None = None
    deadline: int | None = field(default=None, metadata={"stored_as": "expires"})
    retained: list[int] = field(default_factory=list)
    # A hash of what was sent, by which a reused key is told from a retry.
    digest: str | None = None
    blob: str | None = None
    size: int = 0
    # By id, the memories whose quoted text was left out of the body: see engine/quotes.py.
    quoted: dict[str, list[int]] = field(default_factory=dict)
    # As a record's.
    secrets: list[str] = field(default_factory=list)
    edited: bool = False
    # The further turns of a message that is too long for one. They all go together.
    more_turns: list[str] = field(default_factory=list)
    # The actions that it calls or answers. Some may have been forgotten.
    actions: list[str] = field(default_factory=list)
    # It has no turn, because the message that it answers was forgotten or edited.
    withdrawn: bool = False
    # Its writer said that it should have no turn.
    unindexed: bool = False
    # Of a message that has no turn to hold it.
    scope: str = "/"
    body: bytes = b""

    @classmethod
    def of(cls, item: Item) -> StoredMessage:
        return from_item(cls, item, body=item.get("body", b""))

    @classmethod
    def read(cls, change: Change, session_ref: str, seq: int) -> StoredMessage | None:
        item = change.item(change.partition.message(session_ref, seq))
        return cls.of(item) if item else None

    @property
    def turns(self) -> list[str]:
        return [self.turn, *self.more_turns] if self.turn else []

    @property
    def retained_as(self) -> str:
        return "messages"

    def save(self, change: Change) -> None:
        key = change.partition.message(self.session, self.seq)
        change.put({**to_item(key, self), **({"body": self.body} if self.body else {})})
        # A turn takes its message with it when it expires.
        if self.expires is not None and self.turn is None:
            change.put(layout.expiry_item(change.partition, self.expires, key))
            memories.expect_expiry(change, self.expires)

    def delete(self, change: Change) -> None:
        """Remove the message, but not its turn."""
        key = change.partition.message(self.session, self.seq)
        change.delete(key)
        if not change.lapses(self):
            memories.drop_summary(change, self.session, self.seq)
        if not self.expired(change.now):
            tombstones.of_message(self.session, self.seq, self.at).record(change)
        if self.expires is not None and self.turn is None:
            change.delete(change.partition.expiry(self.expires, key.sk))
        if self.blob:
            change.enqueue("purge", self.blob, change.partition.chunks(self.blob))
        session = SessionHead.read(change, self.session)
        if session.holds(self.seq):
            session.count -= 1
            session.save(change)
        elif self.seq > session.floor:
            session.removed = [seq for seq in session.removed if seq != self.seq]
            session.dropped = [seq for seq in session.dropped if seq != self.seq]
            session.drafts = {first: _without(runs, self.seq) for first, runs in session.drafts.items()}
            session.write(change)

    def whole_body(self, store: SpaceStore, head: Head) -> bytes | None:
        """None when the message was deleted while it was being read."""
        if not self.blob:
            return self.body
        wanted = [head.partition.chunk(self.blob, n) for n in range(-(-self.size // _CHUNK_BYTES))]
        found = store.table.get(wanted)
        return b"".join(found[key]["body"] for key in wanted) if len(found) == len(wanted) else None

    def public(self, body: bytes, session: SessionHead) -> Message:
        return Message(
            **fields_of(body),
            seq=self.seq,
            at=to_datetime(self.at),
            surface=self.surface,
            archived=self.seq <= session.archived,
            edited=self.edited,
            turn=self.turn,
            expires_at=to_datetime(self.expires),
        )


def _within(runs: list[list[int]], seq: int) -> bool:
    return any(start <= seq <= end for start, end in runs)


def _without(runs: list[list[int]], seq: int) -> list[list[int]]:
    halves = (
        half for start, end in runs for half in ([start, min(end, seq - 1)], [max(start, seq + 1), end])
    )
    return [[start, end] for start, end in halves if start <= end]


def fields_of(body: bytes) -> dict[str, Any]:
    """The reverse of `NewMessage.body`."""
    line, has_payload, payload = body.partition(b"\n")
    return {**from_json(line), "payload": payload if has_payload else None}


def read_session(store: SpaceStore, head: Head, session_ref: str) -> SessionHead:
    key = head.partition.session(session_ref)
    return SessionHead.of(head, session_ref, key._asdict() if key.sk in head.carried else store.item(key))


def stage(store: SpaceStore, head: Head, body: bytes) -> StoredJob:
    """Write a large body in chunks, behind a job that purges them unless `adopt` is committed first."""
    blob, now = secrets.token_hex(12), clock.now()
    prefix = list(head.partition.chunks(blob))
    job = StoredJob(
        store.space, blob, "purge", store.tenant, head.generation, now, now + _STAGING, prefix, scheduled=True
    )
    write_alone(store.table, Put(job.item()))
    store.on_job(job.key, job.due)
    for number, start in enumerate(range(0, len(body), _CHUNK_BYTES)):
        key = head.partition.chunk(blob, number)
        write_alone(store.table, Put({**key._asdict(), "body": body[start : start + _CHUNK_BYTES]}))
    return job


def adopt(change: Change, message: StoredMessage, staged: StoredJob) -> None:
    message.blob, message.body = staged.name, b""
    change.write(staged.finishing())


def rewrite(change: Change, message: StoredMessage, body: bytes) -> None:
    """Give a stored message another body."""
    if message.blob:
        change.enqueue("purge", message.blob, change.partition.chunks(message.blob))
    # The hash of what was sent would let a guess at the old text be confirmed.
    new = replace(message, body=body, size=len(body), blob=None, digest=None)
    if len(body) > INLINE_BYTES:
        adopt(change, new, stage(change.store, change.head, body))
    new.save(change)
    memories.drop_summary(change, message.session, message.seq)
    SessionHead.read(change, message.session).save(change)


def save_summary(change: Change, summary: Record) -> None:
    memories.save(change, summary)
    session = SessionHead.read(change, summary.session_ref)
    if session.summary != (last := memories.summaries_over(change, session.ref, 0, session.last + 1)[-1:]):
        session.summary = last
        session.write(change)
