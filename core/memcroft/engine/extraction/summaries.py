"""A summary for each conversation of a session. The call that extracts facts keeps it up.

That call also sees facts from elsewhere, and takes turns as they were queued. Where its summary cannot be
used for either reason, and after one is dropped, the job here asks for a summary of the turns alone.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from memcroft import limits
from memcroft.engine import embedding
from memcroft.engine.context import EngineContext
from memcroft.engine.extraction import grounding, prompt
from memcroft.engine.extraction.asking import BATCH_CHARS, ask, may_state_a_fact, shown_to_model
from memcroft.engine.facts.extraction_queue import BATCH_TURNS
from memcroft.runtime import clock, deadline
from memcroft.storage import expiring, memories, sessions
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage
from memcroft.table.port import ContendedError

# Bounds the model calls that one forgotten message can cause.
_MOST_MESSAGES = 400


@dataclass
class Draft:
    """A summary of some turns, and of the `earlier` one that it goes on from."""

    turns: Sequence[Record]
    earlier: Record | None
    record: Record
    is_usable: bool

    def commit(self, change: Change) -> bool:
        """False if what it was worded from has changed, or another summary has taken its place."""
        seen = [*self.turns, *filter(None, [self.earlier])]
        now = change.records(one.id for one in seen)
        is_current = list(map(memories.as_summarised, now)) == list(map(memories.as_summarised, seen))
        others = memories.summaries_over(change, self.record.session_ref, *self.record.range)
        if self.is_usable and is_current and others == [one.ref for one in filter(None, [self.earlier])]:
            sessions.save_summary(change, replace(self.record))
            return True
        return False


def earlier_than(change: Change, turn: Record) -> Record | None:
    """The summary that the turn's conversation has so far."""
    seq = turn.seq or 0
    refs = memories.summaries_over(change, turn.session_ref, max(0, seq - _MOST_MESSAGES), seq)
    last = change.record_by_ref(refs[-1]) if refs else None
    if last and last.range[1] < seq < last.range[0] + _MOST_MESSAGES and _goes_on(last, turn):
        return None if last.expired(change.now) or last.private else last
    return None


def turns_of(change: Change, summary: Record) -> list[Record]:
    return list(_turns(change, summary.session_ref, *summary.range))


def drafted(
    context: EngineContext, text: str, turns: Sequence[Record], earlier: Record | None, also: Sequence[Record]
) -> Draft:
    """`also` is all else that the model saw."""
    first, last, now = earlier or turns[0], turns[-1], clock.now()
    own = [*turns, *filter(None, [earlier])]
    new = Record(f"summary-{secrets.token_hex(12)}", "summary", "", 0, last.surface, now, scope=last.scope)
    record = replace(earlier, version=earlier.version + 1, updated=now) if earlier else new
    record.text, record.meaning, record.model = text, b"", None
    record.session, record.thread, record.seq, record.through = last.session, last.thread, first.seq, last.seq
    record.at, record.utc_offset = max(one.at for one in own), last.utc_offset
    record.deadline = clock.earliest(*(one.deadline for one in own))
    record.retained = expiring.within(context.settings.retained("summaries", now), own)
    is_usable = all(one.scope == last.scope and not one.private for one in turns)
    if is_usable := is_usable and grounding.rests_on(text, own, also):
        embedding.embed_if_possible(context, [record])
    return Draft(turns, earlier, record, is_usable)


def work(context: EngineContext, store: SpaceStore, job: StoredJob) -> bool:
    """Summarise what no summary covers of the job's ranges. False if there is more."""
    targets = list(job.targets) if context.reload().extractor else []
    while targets:
        session_ref, first, last = targets[0].split("#")
        change = Change(store)
        if not (turns := _next_batch(change, session_ref, int(first), int(last))):
            del targets[0]
            continue
        if not _summarised(context, change, turns):
            return False
        targets[0] = f"{session_ref}#{(turns[-1].seq or 0) + 1}#{last}"
        with suppress(ContendedError):
            store.table.transact([job.noting(targets)])
        if deadline.running_out():
            return False
    return True


def _summarised(context: EngineContext, change: Change, turns: list[Record]) -> bool:
    """False if they changed meanwhile."""
    # Under a retention a conversation expires message by message, and each would be a call.
    if not any(may_state_a_fact(one) and not one.expired(change.now + clock.DAY) for one in turns):
        return True
    earlier = earlier_than(change, turns[0])
    shown, so_far = (shown_to_model(context, group) for group in (turns, [earlier] if earlier else []))
    reply = ask(context, prompt.SUMMARY_TASK, prompt.user_prompt(shown, [], *so_far), prompt.SUMMARY_SCHEMA)
    if not (text := prompt.summary_in(reply)):
        return True
    draft = drafted(context, text, turns, earlier, [])
    return not draft.is_usable or apply(change.store, draft.commit)


def _next_batch(change: Change, session_ref: str, first: int, last: int) -> list[Record]:
    batch: list[Record] = []
    for turn in _turns(change, session_ref, first, last):
        size = sum(len(prompt.shown(one)) for one in [*batch, turn])
        if batch and (len(batch) == BATCH_TURNS or size > BATCH_CHARS or not _goes_on(batch[-1], turn)):
            break
        if not memories.summaries_over(change, session_ref, (batch or [turn])[0].range[0], turn.range[0]):
            batch.append(turn)
        elif batch:
            break
    return batch


def _turns(change: Change, session_ref: str, first: int, last: int) -> Iterator[Record]:
    """Those of these messages that a model may read, and any viewer may see."""
    session, partition = SessionHead.read(change, session_ref), change.partition
    prefix = partition.messages(session_ref)
    low, high = (partition.message(session_ref, seq).sk.removeprefix(prefix.sk) for seq in (first, last))
    messages = map(StoredMessage.of, walk(change.store.table, prefix, low=low, high=high, page=limits.BATCH))
    ids = (turn for message in messages if session.holds(message.seq) for turn in message.turns)
    while group := list(islice(ids, BATCH_TURNS + 1)):
        for turn in change.records(group):
            if not (turn.private or turn.skip_extraction or turn.expired(change.now)):
                yield turn


def _goes_on(before: Record, turn: Record) -> bool:
    return before.scope == turn.scope and turn.at - before.at < limits.CONVERSATION_PAUSE_HOURS * clock.HOUR
