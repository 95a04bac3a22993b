"""Reading and editing a session's messages."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from memcroft import limits
from memcroft.api.ids import hashed
from memcroft.api.requests import (
    ArchiveRequest,
    HistoryRequest,
    RemoveMessagesRequest,
    SessionEdit,
    SessionsReply,
    SessionsRequest,
)
from memcroft.engine import quotes, screening
from memcroft.engine.facts import trimming
from memcroft.model import Message, Session, Transcript
from memcroft.runtime import clock
from memcroft.runtime.process import no_fork
from memcroft.secrets.fields import changes
from memcroft.secrets.masking import Masker
from memcroft.storage import cutoffs, keys
from memcroft.storage.change import Change
from memcroft.storage.commits import apply
from memcroft.storage.reads import SpaceStore, walk
from memcroft.storage.receipts import Event
from memcroft.storage.sessions import SessionHead, StoredMessage, read_session


def history(store: SpaceStore, request: HistoryRequest) -> Transcript:
    head, now = store.head(), clock.now()
    session = read_session(store, head, hashed(request.session))
    resumed = int(keys.from_cursor(request.cursor, r"\d{1,12}")) if request.cursor else 0
    after = max(request.after, resumed, session.floor, session.archived if request.active else 0)
    prefix = head.partition.messages(session.ref)
    # Ending at the session's own last number keeps the page in step with the version it reports.
    low, high = (
        head.partition.message(session.ref, seq).sk.removeprefix(prefix.sk)
        for seq in (after + 1, session.last)
    )

    def is_live(stored: StoredMessage) -> bool:
        return session.holds(stored.seq) and not stored.expired(now)

    if request.last and not request.cursor:
        backwards = walk(store.table, prefix, low=low, high=high, descending=True, page=request.last)
        found: Iterable[StoredMessage] = _tail(
            filter(is_live, map(StoredMessage.of, backwards)), request.last
        )
    else:
        found = map(StoredMessage.of, walk(store.table, prefix, low=low, high=high, page=request.limit))
    messages: list[Message] = []
    size, cursor = 0, None
    for scanned, stored in enumerate(found):
        size += stored.size + quotes.size_of(stored.quoted) + 300
        if scanned and (scanned == request.limit or size > limits.PAGE_BYTES):
            cursor = keys.to_cursor(str(stored.seq - 1))
            break
        if is_live(stored) and (body := stored.whole_body(store, head)):
            message = quotes.put_back(store, head, stored.public(body, session), stored.quoted)
            messages.append(_shown(message, request, [*stored.secrets, *screening.known(head, session.ref)]))
    return Transcript(session=session.public(request.session), messages=messages, cursor=cursor)


def _shown(message: Message, request: HistoryRequest, secrets: list[str]) -> Message:
    """The message in the form that the request asks for."""
    if request.masked:
        message = message.model_copy(update=changes(dict(message), Masker(secrets)))
    if request.readable:
        with no_fork:
            from memcroft.api.readable import readable

        message = readable(message)
    return message


def _tail(newest_first: Iterator[StoredMessage], count: int) -> deque[StoredMessage]:
    """The last `count`, oldest first. Of those that overflow a page only one is kept, to give the cursor."""
    tail: deque[StoredMessage] = deque()
    size = 0
    for stored in islice(newest_first, count):
        tail.appendleft(stored)
        size += stored.size
        while len(tail) > 2 and size - tail[-1].size > limits.PAGE_BYTES:
            size -= tail.pop().size
    return tail


def list_sessions(store: SpaceStore, request: SessionsRequest) -> SessionsReply:
    head = store.head()
    after = keys.from_cursor(request.cursor, "[0-9a-f]{32}") if request.cursor else None
    items = islice(
        walk(store.table, head.partition.session(), after=after, page=request.limit), request.limit
    )
    found = [SessionHead.of(head, "", item) for item in items]
    summaries, listed = store.records(head, (ref for session in found for ref in session.summary)), []
    for session in found:
        if session.name is not None:
            listed.append(session.public(session.name))
            for summary in filter(None, map(summaries.get, session.summary)):
                if not (summary.private or summary.expired(clock.now())):
                    listed[-1].summary = store.public(summary).shown_text
    cursor = keys.to_cursor(found[-1].ref) if len(found) == request.limit else None
    return SessionsReply(sessions=listed, version=head.seq, cursor=cursor)


def archive(store: SpaceStore, request: ArchiveRequest) -> Session:
    def edit(change: Change, session: SessionHead) -> None:
        through = session.last if request.through is None else min(request.through, session.last)
        if through > session.archived:
            session.archived = through
            session.save(change)

    return _edit(store, request, "archive", edit).public(request.session)


def remove_messages(store: SpaceStore, request: RemoveMessagesRequest) -> Session:
    """They leave the transcript together, in one write; deleting them and their turns may take several."""

    def edit(change: Change, session: SessionHead) -> None:
        held = {seq: change.partition.message(session.ref, seq) for seq in request.seqs if session.holds(seq)}
        change.prefetch(held.values())
        if going := [seq for seq, key in held.items() if change.item(key)]:
            (session.dropped if request.keep_replies else session.removed).extend(going)
            session.count -= len(going)
            session.save(change)
            trimming.queue_trim(change, session)

    session = _edit(store, request, "remove", edit)
    trimming.trim(store, session.ref)
    return session.public(request.session)


def _edit(
    store: SpaceStore, request: SessionEdit, what: str, edit: Callable[[Change, SessionHead], None]
) -> SessionHead:
    event = Event((what, request.session, request.key)) if request.key else None
    session_ref = hashed(request.session)

    def plan(change: Change) -> SessionHead:
        change.prefetch([change.partition.session(session_ref), *([event.key(change)] if event else [])])
        session = SessionHead.read(change, session_ref)
        # After an erase, the same numbers are those of other messages.
        gone = (change.head.erased_at, session.forgotten_at)
        too_late = any(cutoffs.came_after(change, cutoff, request.made_at) for cutoff in gone)
        if not (too_late or (event and event.receipt(change))):
            session.check(request.if_version)
            edit(change, session)
            if event and session.version == change.head.seq:
                event.record(change)
        return session

    return apply(store, plan)
