"""Actions and summaries in an export. Each is restored only with the messages that it was worded from."""

from __future__ import annotations

from dataclasses import replace

from memcroft.api.ids import hashed
from memcroft.backup.format import MemoryEntry, Outcome
from memcroft.engine import actions
from memcroft.storage import memories, sessions
from memcroft.storage.change import Change
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage, fields_of


def messages_of(change: Change, record: Record) -> list[StoredMessage]:
    """Those that are in the transcript."""
    session, first = SessionHead.read(change, hashed(record.session or "")), record.seq or 0
    last = record.through or first
    seqs = sorted({first, last}) if record.outcome else range(first, last + 1)
    held = [change.partition.message(session.ref, seq) for seq in seqs if session.holds(seq)]
    change.prefetch(held)
    found = (StoredMessage.of(item) for key in held if (item := change.item(key)))
    return [message for message in found if not message.expired(change.now)]


def restore(change: Change, record: Record, entry: MemoryEntry) -> Outcome:
    session, messages = SessionHead.read(change, hashed(entry.session or "")), messages_of(change, record)
    record.thread = session.thread
    if record.kind == "summary" and memories.summaries_over(change, session.ref, *record.range):
        return "present"
    # An export is no snapshot, so the record may be of messages that came after its session was read.
    if len(messages) + max(0, record.range[1] - session.last) < entry.messages:
        if record.kind == "summary":
            memories.queue_summary(change, record)
        return "forgotten"
    if record.kind == "summary":
        sessions.save_summary(change, record)
        return "stored"
    memories.save(change, record, entry.vector)
    for message in messages:
        replace(message, actions=[*message.actions, record.id]).save(change)
        if record.outcome == "unknown" and (body := message.whole_body(change.store, change.head)):
            call = actions.read(fields_of(body), record, True, [], masks=False).calls[record.places[0] :][:1]
            session.open_calls += [[one.id, one.tool, record.id] for one in call]
            session.write(change)
    return "stored"
