"""Deleting memories and messages, with everything that was derived from them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from memcroft.api.ids import hashed
from memcroft.engine.facts import exchanges, extraction_queue, outlasting, provenance, supersession, values
from memcroft.storage import memories
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.reads import SpaceStore
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage
from memcroft.table.port import ContendedError, Item, Key

# Part of a deletion that leaves the space sound by itself. Returns True if it deleted a memory.
Step = Callable[[], bool | None]
# Whether a memory is still to be deleted, which it may not be if it changed after it was listed.
Matches = Callable[[Record], bool]
# How much of its exchange a message takes with it. With "replies", the replies to a user's message leave
# recall, as do its actions. With "all", a call's results also go, and the whole exchange does unless a
# reply stays.
Reach = Literal["none", "replies", "all"]

GROUP = 25


def remove_all(
    store: SpaceStore,
    targets: Sequence[Key],
    matches: Matches = lambda record: True,
    *,
    singled_out: bool = False,
    reach: Reach = "none",
    expiring: bool = False,
) -> int:
    """Delete the memories and messages under these keys, and return how many memories that was.

    `singled_out` says that a matching fact is meant for itself, even if its sources are deleted too.
    A fact is deleted before its sources, so that stopping anywhere leaves none without them.
    """
    cascade = _Cascade(matches, singled_out, reach)

    def group(change: Change) -> tuple[list[bool | None], bool]:
        change.expiring = expiring
        mine = [key for key in targets if key.pk == change.partition.pk]
        change.prefetch(mine)
        steps = (
            step for item in filter(None, map(change.item, mine)) for step in cascade.steps(change, item)
        )
        change.stay_unlisted()
        return change.take(steps, lambda step: step()), change.full

    removed, more = 0, bool(targets)
    while more:
        deleted, more = apply(store, group)
        removed += deleted.count(True)
    return removed


def remove_in(
    change: Change, targets: Sequence[Key], matches: Matches, *, singled_out: bool, reach: Reach
) -> None:
    """Do all of `remove_all` in one change, which may grow too large to commit."""
    cascade = _Cascade(matches, singled_out, reach)
    for item in filter(None, map(change.item, targets)):
        for step in cascade.steps(change, item):
            step()


def remove_one(change: Change, record: Record) -> None:
    """Delete a note or a fact for itself, and what derives from it, in this change."""
    target = change.partition.memory(record.ref)
    remove_in(change, [target], lambda one: one.id == record.id, singled_out=True, reach="none")


def remove_derived(change: Change, record: Record) -> None:
    """The record's words are about to change, so nothing may go on depending on or citing the old ones."""
    for step in _Cascade(lambda other: False, singled_out=True).below(change, [record.id]):
        step()
    provenance.uncite(change, record.id)


def withdraw(change: Change, message: StoredMessage) -> None:
    """Delete a message's turn and what derives from it, and leave the message in the transcript."""
    for step in _Cascade(lambda other: False, singled_out=False).withdrawal(change, message):
        step()


class _Cascade:
    def __init__(self, matches: Matches, singled_out: bool, reach: Reach = "none") -> None:
        self._matches, self._singled_out, self._reach = matches, singled_out, reach
        # From a target down to the fact being deleted, so that the next transaction can go on from there.
        self._paths: dict[str, list[str]] = {}

    def steps(self, change: Change, item: Item) -> Iterator[Step]:
        if item["sk"].startswith(change.partition.messages().sk):
            message = StoredMessage.of(item)
            record = change.record(message.turn) if message.turn else None
            if record is None:
                yield from self._exchange(change, message)
                yield from self._actions(change, message)
                yield partial(message.delete, change)
                return
        elif not self._matches(record := Record.of(item)):
            return
        elif not self._singled_out and (spare := provenance.spare_basis(change, record, self._matches)):
            # It may match only by the session or the time of its first sources.
            yield partial(provenance.change_basis, change, record.id, spare)
            if not any(map(self._matches, change.records([record.id]))):
                return
        # The profile shows a value once, however often it was said. Another copy must not take its place.
        for repeat in values.repeats_of(change, record) if self._singled_out else ():
            yield from self.below(change, self._paths.setdefault(repeat.id, [repeat.id]))
            for target in change.records([repeat.id]):
                yield from _deletion(change, target, for_itself=True)
        if said := _message_of(change, record):
            yield from self._exchange(change, said)
            yield from self._actions(change, said)
        # The turn that was asked for goes last, with the message, so that it leads to the rest after a crash.
        for other in change.records(one for one in (said.turns if said else ()) if one != record.id):
            yield from self._whole(change, other)
        yield from self._whole(change, record)

    def withdrawal(self, change: Change, message: StoredMessage) -> Iterator[Step]:
        for turn in reversed(change.records(message.turns)):
            yield from self.below(change, self._paths.setdefault(turn.id, [turn.id]))
            for target in change.records([turn.id]):
                yield from _unlinking(change, target)
            yield partial(_withdraw, change, turn.id)

    def _exchange(self, change: Change, message: StoredMessage) -> Iterator[Step]:
        """What goes with a message. It goes first, so that the message still leads to it after a crash."""
        if self._reach == "none":
            return
        if exchanges.part_of(change, message) not in ("user", "user and result"):
            for result in reversed([*exchanges.results_of(change, message)] if self._reach == "all" else []):
                yield from self._actions(change, result)
                yield partial(exchanges.delete_traffic, change, result)
            return
        rest = exchanges.rest_of(change, message)
        turns = change.records(one.turn for one in rest.messages if one.turn)
        replies = {turn.id: turn for turn in turns if turn.role == "assistant"}
        stays = any(one.withdrawn for one in rest.messages) or not all(map(self._matches, replies.values()))
        whole = self._reach == "all" and not stays
        for one in reversed(rest.messages):
            # Like a reply, an action repeats what the user said. But it is no end user's to take back.
            if not change.store.end_user:
                yield from self._actions(change, one)
            if (reply := replies.get(one.turn or "")) is None:
                if whole:
                    yield partial(exchanges.delete_traffic, change, one)
            elif self._reach == "all" and self._matches(reply):
                yield from self.steps(change, change.item(change.partition.memory(reply.ref)) or {})
            else:
                yield from self.withdrawal(change, one)
        if rest.awaited:
            yield partial(_mute, change, message.session)

    def _actions(self, change: Change, message: StoredMessage) -> Iterator[Step]:
        for action in change.records(message.actions):
            if action.expired(change.now) or not change.lapses(message):
                yield from self._whole(change, action)

    def _whole(self, change: Change, record: Record) -> Iterator[Step]:
        yield from self.below(change, self._paths.setdefault(record.id, [record.id]))
        for target in change.records([record.id]):
            alone = not any(map(self._matches, change.records(target.basis)))
            yield from _deletion(change, target, self._matches(target) if self._singled_out else alone)

    def below(self, change: Change, path: list[str]) -> Iterator[Step]:
        """Delete all that depends on the first id of the path, deepest first."""
        change.records(path[-GROUP:])
        while True:
            record = change.record(path[-1])
            if len(path) > 1 and not (record and path[-2] in record.basis):
                path.pop()
                continue
            found = change.records(record.dependents) if record else []
            fact = next((other for other in found if path[-1] in other.basis), None)
            if fact is None:
                if record is None or len(path) == 1:
                    return
                yield from _deletion(change, record, self._singled_out and self._matches(record))
            elif fact.id in path:
                # Stored links form no circle, so another writer has changed them between two reads.
                del path[1:]
                raise ContendedError
            elif spare := provenance.spare_basis(change, fact, lambda source: source.id in path):
                yield partial(provenance.change_basis, change, fact.id, spare)
            elif record and outlasting.may_outlive(change, fact, record):
                yield partial(outlasting.outlive, change, fact.id, record.id)
            else:
                path.append(fact.id)


def _deletion(change: Change, record: Record, for_itself: bool) -> Iterator[Step]:
    if change.lapses(record):
        for fact_id in record.facts:
            yield partial(outlasting.keep_place, change, fact_id, record.id)
        for earlier in () if record.superseded_by else record.supersedes:
            yield partial(outlasting.end_retention, change, earlier)
        if record.kind == "turn":
            yield partial(outlasting.note_in_summary, change, record)
    yield from _unlinking(change, record)
    yield partial(_delete, change, record.id, for_itself)


def _unlinking(change: Change, record: Record) -> Iterator[Step]:
    # Each link can reach many items, so each is undone in a step of its own.
    for fact_id in record.facts:
        yield partial(provenance.uncite, change, record.id, [fact_id])
    for earlier in record.supersedes[1:]:
        yield partial(supersession.release, change, record.id, earlier)


def _withdraw(change: Change, turn_id: str) -> None:
    for turn in change.records([turn_id]):
        memories.delete(change, turn)
        if message := _detached(change, turn):
            replace(message, turn=None, withdrawn=True, scope=turn.scope).save(change)
            SessionHead.read(change, message.session).save(change)


def _detached(change: Change, turn: Record) -> StoredMessage | None:
    """The message of a turn that has been deleted, unless it has others."""
    message = _message_of(change, turn)
    if message and (others := [one for one in message.turns if one != turn.id]):
        replace(message, turn=others[0], more_turns=others[1:]).save(change)
        return None
    return message


def _mute(change: Change, session_ref: str) -> None:
    session = SessionHead.read(change, session_ref)
    session.muted_until = change.now + exchanges.ANSWER_TIME
    session.write(change)


def _message_of(change: Change, record: Record) -> StoredMessage | None:
    if record.kind != "turn" or record.session is None or record.seq is None:
        return None
    return StoredMessage.read(change, hashed(record.session), record.seq)


def _delete(change: Change, memory_id: str, for_itself: bool) -> bool:
    supersession.withdraw(change, memory_id)
    provenance.uncite(change, memory_id)
    record = change.record(memory_id)
    if record is None:
        return False
    provenance.detach(change, record)
    memories.delete(change, record)
    # The end of a fact's retention says nothing of its sources, and it must not be extracted anew.
    for source in () if change.lapses(record) else change.records(record.sources):
        if for_itself:
            # A fact that is forgotten while its sources stay must not be extracted again.
            source.skip_extraction = True
            memories.save(change, source)
        elif record.extracted:
            # What the sources that stay say by themselves is still true.
            extraction_queue.add(change, source)
    if message := _detached(change, record):
        message.delete(change)
    return True
