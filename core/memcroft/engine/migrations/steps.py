"""The steps, in order, each with the format that it leads to. Add new ones at the end.

A step of a space is given each item under a prefix. It may also see some that today's code wrote.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from memcroft import limits
from memcroft.api.ids import hashed
from memcroft.engine import screening, turns
from memcroft.engine.facts import inheritance
from memcroft.engine.facts.inheritance import Limits
from memcroft.engine.settings import Settings
from memcroft.inputs import NewMessage
from memcroft.prompt.quoting import without_recalled
from memcroft.runtime import clock
from memcroft.secrets import conversation
from memcroft.storage import cutoffs, keys, layout, memories
from memcroft.storage.change import Change
from memcroft.storage.codec import from_item
from memcroft.storage.keys import Partition
from memcroft.storage.reads import Head, walk
from memcroft.storage.record import Record
from memcroft.storage.sessions import SessionHead, StoredMessage, fields_of
from memcroft.table.port import Item, Key, Table
from memcroft.text import words

Notes = dict[str, Any]

_SAMPLE = 1000


class Step(NamedTuple):
    format: int
    over: Callable[[Partition], Key]
    apply: Callable[[Change, Item, Notes], None]


def hide_secrets(table: Table, tenants: Sequence[str], settings: Settings) -> Settings:
    """Format 1 stored "keep" as no setting at all, which is also what 1.0 left. Only the spaces can tell."""
    lists = (islice(walk(table, keys.listed_space(tenant)), _SAMPLE) for tenant in tenants)
    heads = table.get([keys.head(listed["sk"]) for spaces in lists for listed in spaces])
    chosen = heads and not any(_is_by_1_0(Head.of(key.pk, item)) for key, item in heads.items())
    return replace(settings, secrets="hide") if settings.secrets == "keep" and not chosen else settings


def note_own_limits(change: Change, item: Item, notes: Notes) -> None:
    """1.0 gave a fact its sources' expiry, and kept no note that it was not the fact's own."""
    fact = Record.of(item)
    if fact.basis and fact.own_limits is None and fact.deadline is not None:
        inherited = fact.deadline == inheritance.expiry_of(change.records(fact.basis))
        fact.own_limits = [None if inherited else fact.deadline, fact.private, fact.owner]
        memories.save(change, fact)


def make_facts_as_private_as_their_sources(change: Change, item: Item, notes: Notes) -> None:
    """1.0 left a fact public when its source became private."""
    before = Record.of(item)
    exposed = not before.private and any(source.private for source in change.records(before.basis))
    if exposed and (fact := inheritance.follow(change, before.id)):
        inheritance.pass_on(change, fact, Limits.of(before))


def list_owners_and_mark_read_turns(change: Change, item: Item, notes: Notes) -> None:
    """1.0 had no lists by owner. Nor did it mark the turns that it queued, but one with facts was read."""
    record = Record.of(item)
    right = replace(record, queued=record.queued or (record.kind == "turn" and bool(record.facts)))
    if record.owner is not None:
        layout.lay_out(right)
    if right != record:
        memories.save(change, right)


def renew_stems(change: Change, item: Item, notes: Notes) -> None:
    """Beside snowballstemmer 3.0, release 1.0 gave these words other stems."""
    record = Record.of(item)
    if any(
        word.startswith("inter") or word == "skis" for word in words.words(f"{record.name} {record.text}")
    ):
        for passage in layout.passage_items(change.partition, record):
            change.put(passage)


def mark_repeated_secrets(change: Change, item: Item, notes: Notes) -> None:
    """Format 1 knew a secret by its pattern alone, and not where the session went on to repeat it."""
    message = StoredMessage.of(item)
    if notes.get("session") != message.session:
        notes.update(session=message.session, marks=[], asked=None)
    if not (change.store.masks and (said := _said(change, message))):
        return
    found, notes["asked"] = conversation.read(said, notes["asked"])
    learnt = conversation.fingerprints(found)
    screening.keep(change.head, message.session, learnt, by_user=False)
    notes["marks"] = list(dict.fromkeys([*notes["marks"], *learnt]))[-limits.KNOWN_SECRETS :]
    known = [*notes["marks"], *screening.known(change.head)]
    if not (marks := known and screening.marks_among(dict(said), known)):
        return
    message.secrets = list(dict.fromkeys([*message.secrets, *marks]))
    message.save(change)
    spoken = change.records(message.turns)
    for record in [*spoken, *change.records(fact for turn in spoken for fact in turn.facts)]:
        screening.mark(change, record.ref, marks)


def give_turns_to_converse_messages(change: Change, item: Item, notes: Notes) -> None:
    """1.0 read no words in a part that has no `type`. A later release left out only what it was told to."""
    message = StoredMessage.of(item)
    if (
        not _is_by_1_0(change.head)
        or message.withdrawn
        or message.unindexed
        or notes.get("read") == message.session
    ):
        return
    said = _said(change, message)
    if not (said and said.spoken_text().strip()) or turns.digested(said).strip():
        return
    if message.turn:
        # From here on, the session was written by a later release.
        notes["read"] = message.session
        return
    session = SessionHead.read(change, message.session)
    if message.expired(change.now) or not session.holds(message.seq):
        return
    likely = notes.get(message.session, "/")
    # A redaction takes away the digest, which alone can rule out the scope of the message before.
    scope = (found := _scope(change, message, said, likely)) or ("/" if message.digest else likely)
    notes.clear()
    notes[message.session] = scope
    # A scope that was forgotten during the migration may be this one: that call could not tell.
    place = {"session": str(session.name), "surface": message.surface, "scope": scope}
    if change.head.cutoffs and (not found or cutoffs.forgotten(change, clock.to_datetime(0), **place)):
        return
    turn = Record("", "turn", "", message.at, message.surface, change.now, scope=scope, seq=message.seq)
    turn.session, turn.role, turn.name, turn.metadata = session.name, said.role, said.name, said.metadata
    turn.deadline, turn.retained, turn.secrets = message.deadline, message.retained, message.secrets
    texts = turns.texts(without_recalled(said.spoken_text()))
    made = [turns.placed(change, session, replace(turn, text=text)) for text in texts]
    for one in made:
        memories.save(change, one)
    if made:
        if message.expires is not None:
            change.delete(change.partition.expiry(message.expires, item["sk"]))
        message.turn, *message.more_turns = (one.id for one in made)
        message.save(change)
        session.write(change)


def drop_digests_of_quotes(change: Change, item: Item, notes: Notes) -> None:
    """1.1 took other text out of a message than is taken out now, so a retry would look like a reused key."""
    message = StoredMessage.of(item)
    if message.digest and (message.quoted or b"no longer shown]" in message.body):
        replace(message, digest=None).save(change)


def count_speakers(change: Change, item: Item, notes: Notes) -> None:
    if (record := Record.of(item)).name or record.role == "user":
        memories.count_speaker(change.head, record, 1)
        change.advance()


def date_sessions(change: Change, item: Item, notes: Notes) -> None:
    session = SessionHead.read(change, from_item(SessionHead, item).ref)
    for descending in (False, True) if session.count else ():
        messages = walk(
            change.store.table, change.partition.messages(session.ref), descending=descending, page=1
        )
        for message in islice(messages, 1):
            session.note_time(StoredMessage.of(message).at)
            session.write(change)


OF_SETTINGS = [(2, hide_secrets)]
OF_SPACES = [
    Step(2, Partition.memories, note_own_limits),
    Step(2, Partition.memories, make_facts_as_private_as_their_sources),
    Step(2, Partition.messages, mark_repeated_secrets),
    Step(2, Partition.memories, list_owners_and_mark_read_turns),
    Step(2, Partition.memories, renew_stems),
    Step(2, Partition.messages, give_turns_to_converse_messages),
    Step(2, Partition.messages, drop_digests_of_quotes),
    Step(2, Partition.memories, count_speakers),
    Step(2, Partition.session, date_sessions),
]


def _is_by_1_0(head: Head) -> bool:
    """Whether 1.0 wrote to the space, and 1.1 has not repaired it since."""
    return head.owner_lists != "complete"


def _said(change: Change, message: StoredMessage) -> NewMessage | None:
    body = message.whole_body(change.store, change.head)
    return NewMessage.model_construct(**fields_of(body)) if body else None


def _scope(change: Change, message: StoredMessage, said: NewMessage, likely: str) -> str | None:
    """It was not stored, but it went into the digest, so the space's scopes can be tried against that."""

    def scopes() -> Iterator[str]:
        yield from (likely, "/")
        for item in islice(walk(change.store.table, change.partition.summaries("/")), _SAMPLE):
            yield from_item(memories.Summary, item).scope

    body, text, times = said.body(), turns.digested(said), ("None", str(clock.to_datetime(message.at)))
    fitting = (
        one for one in scopes() for at in times if hashed(body, at, one, text, size=12) == message.digest
    )
    return next(fitting, None)
