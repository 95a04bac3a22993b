"""Actions and summaries in an export. Each is restored only with the messages that it was worded from."""

from __future__ import annotations

from dataclasses import replace

from memcroft.api.ids import hashed
from memcroft.backup.format import MemoryEntry, Outcome
from memcroft.engine import actions
from memcroft.engine.facts import outlasting
from memcroft.storage import expiring, memories, sessions
from memcroft.storage.change import Change
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage, fields_of
from memcroft.text import calls


def for_export(change: Change, record: Record) -> int:
    """Ready the record to do without the messages that it outlasts. Gives how many others it needs."""
    held = _messages_of(change, record)
    if record.kind == "summary":
        turns = change.records(turn for message in held if record.outlasts(message) for turn in message.turns)
        outlasting.add_origins(record, map(outlasting.origin_of, turns))
    alive = [message for message in held if not message.expired(change.now)]
    if record.retained and not alive:
        # Its session may not be in the export, and elsewhere its numbers may be other messages'.
        record.seq = record.through = None
    return sum(not record.outlasts(message) for message in alive)


def _messages_of(change: Change, record: Record) -> list[StoredMessage]:
    """Those that are in the transcript, or have only just expired."""
    session, first = SessionHead.read(change, record.session_ref), record.seq or 0
    last = record.through or first
    seqs = sorted({first, last}) if record.outcome else range(first, last + 1)
    held = [change.partition.message(session.ref, seq) for seq in seqs if session.holds(seq)]
    change.prefetch(held)
    return [StoredMessage.of(item) for key in held if (item := change.item(key))]


def restore(change: Change, record: Record, entry: MemoryEntry) -> Outcome:
    session = SessionHead.read(change, hashed(entry.session or ""))
    messages = [one for one in _messages_of(change, record) if not one.expired(change.now)]
    record.thread, record.retained = session.thread, expiring.within(record.retained, messages)
    record.position = entry.after_turn
    if change.record(record.id) and all(one.seq != record.through for one in messages):
        return "present"
    if record.seq is None:
        memories.save(change, record, entry.vector)
        return "stored"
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
    if held := change.record(record.id):
        # An earlier export had only the call, which may have been changed here since.
        actions.finish(
            change, held, messages[-1], record.places[-1], calls.split(record.text)[1], record.outcome
        )
        session.open_calls = [one for one in session.open_calls if record.id not in one]
        session.write(change)
    else:
        memories.save(change, record, entry.vector)
    for message in (one for one in messages if record.id not in one.actions):
        replace(message, actions=[*message.actions, record.id]).save(change)
        if record.outcome == "unknown" and (body := message.whole_body(change.store, change.head)):
            call = actions.read(fields_of(body), record, True, [], masks=False).calls[record.places[0] :][:1]
            session.open_calls += [[one.id, one.tool, record.id] for one in call]
            session.write(change)
    return "stored"
