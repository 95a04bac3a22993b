"""One space's memory, as a caller sees it."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence  # noqa: F401 (see `iterating`)
from datetime import datetime
from typing import Any, Literal

from typing_extensions import Unpack

from memcroft import limits
from memcroft.api import operations as ops
from memcroft.api import requests
from memcroft.api.ids import hashed
from memcroft.api.operations import Operation, Reply, Request
from memcroft.backup.format import Restored
from memcroft.errors import (
    DeadlineError,
    InvalidRequestError,
    NotFoundError,
    UnavailableError,
    VectorLengthError,
)
from memcroft.inputs import NewMessage, NewNote
from memcroft.model import (
    Extraction,
    ForgetPreview,
    Job,
    Memory,
    MemoryPage,
    Merged,
    Message,
    Persisted,
    Recalled,
    Redacted,
    RetentionReport,
    Saved,
    ScopeSummary,
    Session,
    Transcript,
)
from memcroft.options import (
    BriefingOptions,
    Filters,
    MemoryFields,
    NoteFields,
    ProfileOptions,
    ViewOptions,
    When,
)
from memcroft.transport import export_order, restore_checks
from memcroft.transport.connection import Connection, batches, checked, given, listed, new_key, now
from memcroft.transport.steps import Steps, Stream, blocking, either, iterating, sleep

Embed = Literal["now", "later", "never"]


class Space:
    """One end user's memory, or one team's. Made by `Memcroft.space`; safe to share between threads.

    Any method may raise InvalidRequestError for a malformed argument, TooLargeError for one past a limit,
    AuthenticationError or AccessDeniedError for the credential, and UnavailableError after its retries. Only
    after the last may a write have happened, and sending it again with the same `key` is safe.

    The methods that take filters share these. They intersect, and an empty list matches nothing.

    Filters:
        ids: Only these memories.
        scope: This path, and all under it.
        categories: Any one of these.
        metadata: Every one of these pairs.
        kinds: Any of "turn", "note", "fact", "action" and "summary".
        session: Said in this session, or derived from what was.
        surface: Written through this integration: api, cli, mcp, end-user, or an adapter's name. LangGraph's
            middleware is "langchain", and its store "langgraph".
        owner: With this owner.
        since: Said at or after this time: a datetime or ISO 8601 text, in UTC if it has no offset.
        until: Said before this time.
        as_of: What had been said, and was still current, at this time. Not for forgetting.
        include_superseded: Earlier versions too. Forgetting always takes them.

    Example:
        >>> ann = client.space("ann")
        >>> ann.count(kinds=["note"], since="2025-01-01")
    """

    def __init__(self, connection: Connection, name: str, surface: str) -> None:
        ops.validated(requests.Writing, {"space": name, "surface": surface})
        self._connection = connection
        self.name = name
        self.surface = surface

    def __repr__(self) -> str:
        return f"Space({self.name!r})"

    @blocking
    def persist(
        self,
        messages: Iterable[NewMessage | Mapping[str, Any]],
        session: str = "default",
        *,
        scope: str = "/",
        mode: Literal["append", "new_window", "replace"] = "append",
        if_version: int | None = None,
        extract: bool = True,
        actions: bool | Sequence[str] = True,
        expires_at: When | None = None,
        key: str | None = None,
        lasting_keys: bool = False,
        made_at: When | None = None,
    ) -> Steps[Persisted]:
        """Add messages to a session. What the user and the assistant said can be recalled at once.

        Reasoning and media are kept but not recalled, apart from a recording's transcript. Bytes in a part
        come back as base64, and an SDK's other members in `Message.extra`.

        Args:
            messages: As OpenAI, Anthropic or Bedrock Converse give them, or with the fields of `NewMessage`.
            session: The conversation's name.
            scope: The path that their turns are filed under.
            mode: "new_window" first archives the earlier messages, and "replace" forgets them once
                all the new ones are stored.
            if_version: Write only if the session is still at this version.
            extract: False keeps these messages from the fact extractor.
            actions: Which tools' calls are remembered as actions: all, none, or those with these names.
            expires_at: When the messages and their turns are deleted.
            key: An idempotency key for the call, so that it is stored once even if your process restarts.
            lasting_keys: Recognise the keys until the space is erased, and not only for 30 days.
            made_at: When you first made this write, if it has waited in a queue of yours. If the session has
                been erased or forgotten since, nothing is stored.

        Raises:
            ConflictError: The session has another version, or a key was used before with other content.

        Example:
            >>> ann.persist([{"role": "user", "content": "I fly aisle."}], session="trip").receipts[0].turn
        """
        shared = {"session": session, "scope": scope, "extract": extract, "expires_at": expires_at}
        shared["actions"] = actions
        parts: list[Persisted] = []
        made_at = made_at or now()
        to_save = yield from self._connection.to_save(checked(NewMessage, "messages", messages))
        writes = list(self._writes(to_save, key, lasting_keys, made_at))
        for group, writing in writes:
            batch = _persist_batch(group, mode, if_version, parts) | {"more": len(parts) < len(writes) - 1}
            parts.append((yield from self._call(ops.PERSIST, **batch, **writing, **shared)))
        return Persisted(
            session=parts[-1].session,
            receipts=[receipt for part in parts for receipt in part.receipts],
            redacted=sorted({kind for part in parts for kind in part.redacted}),
            warnings=list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        )

    @blocking
    def briefing(
        self,
        messages: Iterable[NewMessage | Mapping[str, Any]],
        session: str = "default",
        **options: Unpack[BriefingOptions],
    ) -> Steps[Recalled]:
        """All that the model should be told before it replies: who the user is, and what is relevant.

        Put the reply's `context` in the prompt. Its `fields`, `hits` and `sections` are the same as data.

        Args:
            messages: The conversation, ending in the user's new message, as for `persist`. None is stored.
            session: The conversation's name. Its turns that are in `messages` are not recalled again.
            **options: `limit`, `budget`, `scope`, `kinds`, `since`, `also`, `min_similarity`, `window`,
                `window_start`, `viewer` and `include_private`, as for `recall`. One budget covers all.

        Example:
            >>> ann.briefing([{"role": "user", "content": "Plan a weekend menu"}], session="today").context
        """
        return self._call(ops.BRIEFING, **listed({"messages": messages}), session=session, **options)

    @blocking
    def recall(
        self,
        query: str | None = None,
        *,
        limit: int = 10,
        vector: Sequence[float] | None = None,
        vector_from: Literal["own", "store"] = "own",
        min_similarity: float | None = None,
        conversation: Sequence[NewMessage | Mapping[str, Any]] | None = None,
        also: Sequence[str] | None = None,
        distinct: bool = True,
        asked_at: datetime | str | None = None,
        **options: Unpack[ProfileOptions],
    ) -> Steps[Recalled]:
        """Find the memories that bear on a query, or those nearest to a vector.

        The reply's `context` is ready for a prompt. It is empty if the query needs no memory, as a greeting
        does not, and says that nothing is known if a real question has no answer.

        Args:
            query: A question, or whatever the user just typed.
            limit: The most hits to return.
            vector: In place of `query`, rank by the cosine to this alone.
            vector_from: Whose embedder made `vector`: yours, or the store's through `embed`.
            min_similarity: Keep the hits with at least this cosine, in place of the store's own judgement.
            conversation: The messages before the query, oldest first and in the form that `persist` takes,
                so that a follow-up finds its subject. The last six with words are used, and none is stored.
            also: Up to four further spaces to search with the same filters. Each hit names its `space`.
            distinct: False gives the plain ranking: memories that say the same are not folded into one hit,
                and no later remark is placed beside a hit.
            asked_at: When the query was asked, with the user's offset: what "yesterday" is counted from.
                By default now, at the offset of their latest message.
            **options: Filters, the context's `budget`, a `window` to leave out, and a `viewer`.

        Raises:
            AccessDeniedError: The credential may not read one of the spaces.

        Example:
            >>> ann.recall("the second option then", conversation=messages, also=["handbook"]).context
        """
        asked = given(query=query, vector=vector, vector_from=vector_from, min_similarity=min_similarity)
        wider = given(conversation=conversation, also=also, distinct=distinct, asked_at=asked_at)
        return self._call(ops.RECALL, limit=limit, **asked, **wider, **options)

    @blocking
    def profile(
        self, *, limit: int = 10, speaker: str | None = None, **options: Unpack[ProfileOptions]
    ) -> Steps[Recalled]:
        """Who the user is: the profile's `fields`, then as hits their notes, facts and own statements.

        Args:
            limit: The most hits to return.
            speaker: Whose profile, if several named people speak in this space.
            **options: As for `recall`. Of the filters, only `scope` and `as_of` apply to the fields.

        Example:
            >>> [one.value for one in ann.profile().fields.get("allergies", [])]
        """
        return self._call(ops.PROFILE, limit=limit, **given(speaker=speaker), **options)

    @blocking
    def set_profile(self, /, **fields: Any) -> Steps[None]:
        """Set the named fields of the profile, and leave the others. No model overrides these values.

        Args:
            **fields: Each field's value, or its whole list of values. None clears it.

        Raises:
            InvalidRequestError: The store has no such field, or the field has another type.

        Example:
            >>> ann.set_profile(name="Ann", allergies=["peanuts"], location=None)
        """
        request = yield from self._kept(ops.SET_PROFILE.build({"space": self.name, "fields": fields}))
        yield from self._call(ops.SET_PROFILE, fields=request.fields, surface=self.surface)

    @blocking
    def propose_profile(
        self,
        field: str,
        value: str,
        *,
        quote: str | None = None,
        session: str | None = None,
        remove: bool = False,
        scope: str = "/",
    ) -> Steps[Memory | None]:
        """Give a field one value as a model's tool would: with the user's words, and never over your own.

        It gives the value's memory, or None if its message has been forgotten meanwhile.

        Args:
            field: The field's name.
            value: One value, as text. It replaces a single one, or is added to a list.
            quote: The user's words that state it. A recent turn must hold them, and the value goes with it.
            session: The conversation. If you name one, the quote must be in it, so persist the message first.
            remove: The user says that this value holds no longer. The quote must name it.
            scope: Where to look for the turn, and to file a value that has none.

        Raises:
            InvalidRequestError: The value is refused. The message says why, in words meant for the model.

        Example:
            >>> ann.propose_profile("location", "Oslo")
        """
        asked = given(field=field, value=value, quote=quote, session=session, remove=remove, scope=scope)
        request = yield from self._kept(ops.PROPOSE_PROFILE.build({"space": self.name, **asked}))
        kept = {name: getattr(request, name) for name in asked}
        return (yield from self._call(ops.PROPOSE_PROFILE, **kept, surface=self.surface)).memory

    @blocking
    def remember(
        self, text: str, *, embed: Embed = "now", made_at: When | None = None, **fields: Unpack[NoteFields]
    ) -> Steps[Memory]:
        """Save a note or, with `sources`, a fact.

        Args:
            text: What to remember.
            embed: "later" leaves the embedding to a job. With "never", only recall by `vector` finds it.
            made_at: As for `persist`.
            **fields: Those of `NewNote`, such as `id`, `scope`, `categories`, `sources` and `supersedes`.

        Raises:
            NotFoundError: A source does not exist, or the note with this `key` has been forgotten.
            ConflictError: The `key` was used before with other content.

        Example:
            >>> ann.remember("Prefers email", scope="/contact", categories=["preference"]).id
        """
        note, made_at = ops.validated(NewNote, {"text": text, **given(**fields)}), made_at or now()
        saved = (yield from self._save([(yield from self._kept(note))], embed, None, False, made_at))[0]
        if saved.memory is None:
            raise NotFoundError("This note was saved, and has been forgotten since.", status=saved.status)
        return saved.memory

    @blocking
    def remember_many(
        self,
        notes: Iterable[NewNote | Mapping[str, Any]],
        *,
        embed: Embed = "now",
        key: str | None = None,
        lasting_keys: bool = False,
        made_at: When | None = None,
    ) -> Steps[list[Saved]]:
        """Save notes in order. One that `before_save` drops is not sent, and has the status "forgotten".

        Args:
            notes: Each has `text`, and any other field of `NewNote`.
            embed: As for `remember`.
            key: An idempotency key for the whole list.
            lasting_keys: Recognise the keys until the space is erased, and not only for 30 days.
            made_at: As for `persist`.

        Raises:
            ConflictError: A key was used before with other content.
            VectorLengthError: A `vector` is not as long as the space's others.

        Example:
            >>> ann.remember_many([{"text": "Keeps bees"}, {"text": "Lives in Oslo", "importance": 0.9}])
        """
        made_at = made_at or now()
        to_save = yield from self._connection.to_save(checked(NewNote, "notes", notes))
        saved = iter((yield from self._save(list(filter(None, to_save)), embed, key, lasting_keys, made_at)))
        return [next(saved) if note else Saved(status="forgotten") for note in to_save]

    @blocking
    def get(self, id: str, *, detailed: bool = False) -> Steps[Memory | None]:
        """One memory, or None if it does not exist.

        Args:
            id: The memory's id.
            detailed: Also read the `vector` that you gave it, and the time of its last `touch`.

        Example:
            >>> ann.get(note.id).text
        """
        return (yield from self._call(ops.GET, id=id, detailed=detailed)).memory

    @blocking
    def update(
        self,
        id: str,
        *,
        text: str | None = None,
        if_version: int | None = None,
        **changes: Unpack[MemoryFields],
    ) -> Steps[Memory]:
        """Change a memory in place. A new text deletes the facts that were derived from the old one.

        A turn's new text also replaces the words of its message, and both are marked as edited.

        Args:
            id: The memory's id.
            text: Its new text.
            if_version: Change it only if it is still at this version.
            **changes: New values for `scope`, `categories`, `metadata`, `payload`, `importance`, `at`,
                `expires_at`, `read_at`, `owner`, `private`, `show_secrets` or `vector`.

        Raises:
            NotFoundError: There is no such memory.
            ConflictError: It has another version.

        Example:
            >>> ann.update(note.id, text="Prefers phone", if_version=note.version)
        """
        fields = {"space": self.name, "id": id, "text": text, "if_version": if_version, **changes}
        request = yield from self._kept(ops.UPDATE.build(fields))
        memory = (
            yield from self._call(ops.UPDATE, **{name: getattr(request, name) for name in fields})
        ).memory
        assert memory is not None
        return memory

    @blocking
    def touch(self, ids: Sequence[str]) -> Steps[int]:
        """Record that memories were just read. It changes nothing else, and returns how many exist.

        Args:
            ids: The memories' ids. Unknown ones are ignored.

        Example:
            >>> ann.touch([note.id])
        """
        return self._total(ops.TOUCH, *_in_parts(listed({"ids": ids}), limits.BATCH))

    @blocking
    def versions(self, id: str) -> Steps[list[Memory]]:
        """A fact or a note, with all that it superseded and that superseded it, oldest first.

        Args:
            id: The id of any of the versions.

        Example:
            >>> [memory.text for memory in ann.versions(note.id)]
        """
        return (yield from self._call(ops.VERSIONS, id=id)).memories

    @iterating
    def memories(self, *, oldest_first: bool = False, **filters: Unpack[ViewOptions]) -> Stream[Memory]:
        """Every matching memory, newest first, read a page at a time.

        Args:
            oldest_first: Reverse the order.
            **filters: The filters that `Space` describes.

        Example:
            >>> [memory.text for memory in ann.memories(kinds=["note", "fact"])]
        """
        fields = {**listed(filters), "space": self.name, "oldest_first": oldest_first}
        ops.LIST.build(fields)
        return self._connection.stream(ops.LIST, fields, lambda page: page.memories)

    @blocking
    def page(
        self,
        *,
        limit: int = 100,
        cursor: str | None = None,
        oldest_first: bool = False,
        **filters: Unpack[ViewOptions],
    ) -> Steps[MemoryPage]:
        """One page of `memories`. Go on while a page has a cursor, even if it is short or empty.

        Args:
            limit: The most memories in the page, up to 1,000.
            cursor: From the last page.
            oldest_first: Reverse the order.
            **filters: The filters that `Space` describes, the same for every page.

        Example:
            >>> first = ann.page(limit=20)
            >>> second = first.cursor and ann.page(limit=20, cursor=first.cursor)
        """
        return self._call(ops.LIST, limit=limit, cursor=cursor, oldest_first=oldest_first, **filters)

    @blocking
    def count(self, **filters: Unpack[ViewOptions]) -> Steps[int]:
        """How many memories match.

        Args:
            **filters: The filters that `Space` describes.

        Example:
            >>> ann.count(session="trip")
        """
        return self._total(ops.COUNT, filters)

    @blocking
    def scopes(self, scope: str = "/", *, surface: str | None = None) -> Steps[list[ScopeSummary]]:
        """The scopes that hold memories themselves, by name, each with its counts.

        Args:
            scope: List this one and those under it.
            surface: Count only what this integration wrote.

        Example:
            >>> [(summary.scope, summary.count) for summary in ann.scopes()]
        """
        counts: Counter[str] = Counter()
        categories: dict[str, Counter[str]] = {}
        for page in (yield from self._pages(ops.SCOPES, scope=scope, surface=surface)):
            for part in page.scopes:
                counts[part.scope] += part.count
                categories.setdefault(part.scope, Counter()).update(part.categories)
        return [
            ScopeSummary(scope=name, count=counts[name], categories=dict(categories[name]))
            for name in sorted(counts)
        ]

    @blocking
    def forget(self, **filters: Unpack[Filters]) -> Steps[int]:
        """Delete the matching memories, their messages and the facts derived from them. Returns how many.

        The replies to a user's turn leave recall, and if they match too, the tool traffic between goes. A
        filter by session, surface, scope, time or metadata also deletes the messages that have no turn.

        Args:
            **filters: The filters that `Space` describes. `preview_forget` shows what they match.

        Raises:
            InvalidRequestError: There is no filter, or one is None. To delete everything, use `erase`.

        Example:
            >>> ann.forget(session="trip")
        """
        parts = _in_parts(listed(filters), limits.PAGE)
        for part in parts:
            ops.FORGET.build({"space": self.name, **part})
        return self._total(ops.FORGET, *parts)

    @blocking
    def preview_forget(
        self,
        *,
        about: str | None = None,
        include_private: bool = True,
        viewer: str | None = None,
        **filters: Unpack[Filters],
    ) -> Steps[ForgetPreview]:
        """Show what forgetting a topic, or the matches of `forget`'s filters, would do. It changes nothing.

        Args:
            about: A topic. Its memories are found by words and meaning, with the related turns near them.
            include_private: False leaves out private memories, as for showing the result to a model.
            viewer: With `include_private=False`, include the private memories of this owner.
            **filters: Those of `forget`. With `about`, they narrow the search.

        Raises:
            InvalidRequestError: There is neither a topic nor a filter.

        Example:
            >>> found = ann.preview_forget(about="my divorce")
            >>> ann.forget(ids=[memory.id for memory in found.memories + found.replies])
        """
        privacy = {"include_private": include_private, "viewer": viewer}
        return self._call(ops.PREVIEW_FORGET, about=about, **privacy, **listed(filters))

    @blocking
    def redact(self, text: str, *, replacement: str = "[redacted]") -> Steps[Redacted]:
        """Replace a text in every memory, message, tool result, payload and metadata value of the space.

        It reads the whole space. If it is interrupted, call it again to finish. A text of under 8 characters,
        or one lowercase word, stays where it is part of a message's roles, types and ids.

        Args:
            text: The exact text, of 3 to 10,000 characters. Case matters. Its escaped forms are found too.
            replacement: What stands in its place.

        Raises:
            InvalidRequestError: The text is too short or too long, or the replacement holds it.

        Example:
            >>> ann.redact("Tr0ub4dor&3").unreadable
            []
        """
        pages = yield from self._pages(ops.REDACT, text=text, replacement=replacement)
        return Redacted(
            memories=sum(page.memories for page in pages),
            messages=sum(page.messages for page in pages),
            unreadable=[payload for page in pages for payload in page.unreadable],
            warnings=list(dict.fromkeys(warning for page in pages for warning in page.warnings)),
        )

    @blocking
    def preview_retention(self) -> Steps[RetentionReport]:
        """Count what `apply_retention` would change, by kind. It reads the whole space, and changes nothing.

        Example:
            >>> ann.preview_retention().going
            {}
        """
        return _added((yield from self._pages(ops.PREVIEW_RETENTION)))

    @blocking
    def apply_retention(self) -> Steps[RetentionReport]:
        """Give all that the space holds the store's present retention, and remove what is past it for good.

        That is invisible at once, and a job deletes it. If this is interrupted, call it again to finish.

        Example:
            >>> ann.apply_retention().going
            {}
        """
        return _added((yield from self._pages(ops.APPLY_RETENTION)))

    @blocking
    def merge_from(self, source: str) -> Steps[Merged]:
        """Move all of another space into this one, as when a visitor signs in, and then erase it.

        A session name or an id that is taken here gets a suffix, as in "default-2". The source cannot be
        written to until the merge ends. If it is interrupted, call it again to finish. Idempotency keys move
        too, except those of a renamed session's messages.

        Args:
            source: The name of a space of the same tenant. One that is empty is no error.

        Raises:
            AccessDeniedError: The credential is read-only, or for one space.
            ConflictError: One of the spaces is part-way through being merged into a third.
            VectorLengthError: The two spaces hold callers' vectors of different lengths.

        Example:
            >>> account.merge_from("visitor-81").renamed_sessions
            {'default': 'default-2'}
        """
        pages = yield from self._pages(ops.MERGE, source=source)
        return Merged(
            messages=sum(page.messages for page in pages),
            memories=sum(page.memories for page in pages),
            renamed_sessions={old: new for page in pages for old, new in page.renamed_sessions.items()},
            renamed_ids={old: new for page in pages for old, new in page.renamed_ids.items()},
        )

    @blocking
    def erase(self) -> Steps[int]:
        """Delete the whole space, and stop the writes that are under way. Returns how many memories it held.

        Nothing of it can be read once this returns. A job then removes the items; `wait` waits for that.

        Example:
            >>> ann.erase()
            >>> ann.wait()
        """
        return (yield from self._call(ops.ERASE)).count

    @blocking
    def history(
        self,
        session: str = "default",
        *,
        active: bool = False,
        after: int = 0,
        last: int | None = None,
        masked: bool = False,
    ) -> Steps[list[Message]]:
        """A session's messages, oldest first.

        Args:
            session: The session's name. One that does not exist has no messages.
            active: Leave out the archived messages.
            after: Start after this message number.
            last: Only this many of the newest, at most 1,000. The earlier ones are not read.
            masked: Mask the secrets, whatever the store's setting, for showing the messages on a screen.

        Example:
            >>> [message.content for message in ann.history("trip", last=20)]
        """
        return (
            yield from self._transcript(session, active=active, after=after, last=last, masked=masked)
        ).messages

    @blocking
    def transcript(
        self, session: str = "default", *, active: bool = False, after: int = 0, last: int | None = None
    ) -> Steps[Transcript]:
        """`history`, with the session's version and counts as they were when the reading began.

        Args:
            session: The session's name.
            active: Leave out the archived messages.
            after: Start after this message number.
            last: Only this many of the newest.

        Example:
            >>> ann.persist([], "trip", mode="new_window", if_version=ann.transcript("trip").session.version)
        """
        return self._transcript(session, active=active, after=after, last=last)

    @blocking
    def sessions(self) -> Steps[list[Session]]:
        """The sessions that have messages, the most recently changed first.

        Example:
            >>> [(session.name, session.count) for session in ann.sessions()]
        """
        pages = yield from self._pages(ops.SESSIONS)
        found = (session for page in pages for session in page.sessions)
        return sorted(found, key=lambda session: -session.version)

    @blocking
    def archive(
        self,
        session: str = "default",
        *,
        through: int | None = None,
        if_version: int | None = None,
        made_at: When | None = None,
    ) -> Steps[Session]:
        """Move messages out of a session's active window. They stay in its history, and can be recalled.

        Args:
            session: The session's name.
            through: The number of the last message to archive. By default, all are.
            if_version: Archive only if the session is still at this version.
            made_at: As for `persist`.

        Raises:
            ConflictError: The session has another version.

        Example:
            >>> ann.archive("trip", through=1)
        """
        return self._call(
            ops.ARCHIVE, session=session, through=through, if_version=if_version, made_at=made_at
        )

    @blocking
    def remove_messages(
        self,
        session: str,
        seqs: Sequence[int],
        *,
        if_version: int | None = None,
        keep_replies: bool = False,
        made_at: When | None = None,
    ) -> Steps[Session]:
        """Delete messages in one write, with their turns and the facts derived from those.

        Args:
            session: The session's name.
            seqs: The messages' numbers, up to 1,000.
            if_version: Remove them only if the session is still at this version.
            keep_replies: Leave the assistant's replies to them recallable, as when you only move a message.
                If the session has a later copy of one, the facts and values that came of it rest on that.
            made_at: As for `persist`.

        Raises:
            ConflictError: The session has another version.

        Example:
            >>> ann.remove_messages("trip", [1])
        """
        return self._call(
            ops.REMOVE_MESSAGES,
            session=session,
            seqs=seqs,
            if_version=if_version,
            keep_replies=keep_replies,
            made_at=made_at,
        )

    @iterating
    def export(self) -> Stream[dict[str, Any]]:
        """Everything in the space, private memories too, as entries that are ready for JSON and `restore`.

        Example:
            >>> entries = list(ann.export())
        """
        return export_order.export(self._connection, self.name)

    @blocking
    def restore(self, entries: Iterable[Mapping[str, Any]], *, dry_run: bool = False) -> Steps[Restored]:
        """Add an export's entries. What is already there is counted and skipped, and nothing is replaced.

        Args:
            entries: From `export`. A list is checked whole before any write, and an iterator as it goes.
            dry_run: Only check and count.

        Raises:
            ConflictError: The space has a different memory or message under the same id or number.

        Example:
            >>> client.space("ann-copy").restore(ann.export()).stored
        """
        return restore_checks.restore(self._connection, self.name, entries, dry_run=dry_run)

    @blocking
    def extract(
        self, *, limit: int = 100, cursor: str | None = None, estimate: bool = False
    ) -> Steps[Extraction]:
        """Queue for the extractor one page of the turns that were stored before the store had one.

        Args:
            limit: How many turns to look at, oldest first. Those that were queued before are skipped.
            cursor: From the last page. Go on while a page has one.
            estimate: Only count the turns and their tokens.

        Raises:
            ConfigurationError: The store has no extractor.

        Example:
            >>> page = ann.extract()
            >>> while page.cursor:
            ...     page = ann.extract(cursor=page.cursor)
            >>> ann.wait()
        """
        return self._call(ops.EXTRACT, limit=limit, cursor=cursor, estimate=estimate)

    @blocking
    def jobs(self) -> Steps[list[Job]]:
        """The space's background work that is not done yet. Asking ends an extraction's wait for a pause.

        Example:
            >>> [(job.kind, job.state, job.error) for job in ann.jobs()]
        """
        return self._jobs()

    @blocking
    def retry_jobs(self, ids: Sequence[str] | None = None) -> Steps[int]:
        """Make the space's failed jobs due now, parked ones too. Returns how many.

        Args:
            ids: Only these jobs.

        Example:
            >>> ann.retry_jobs()
        """
        return self._total(ops.RETRY_JOBS, {"ids": ids})

    @blocking
    def wait(self, timeout: float = 120.0) -> Steps[None]:
        """Return once all that has been written so far is embedded, extracted, summarised or removed.

        Args:
            timeout: The most seconds to wait.

        Raises:
            UnavailableError: A job is parked: it failed too often, and will not run again by itself.
            DeadlineError: The time is up. The jobs go on.

        Example:
            >>> ann.wait(timeout=60)
        """
        if not (isinstance(timeout, int | float) and timeout >= 0):
            raise InvalidRequestError("'timeout' must be a number of seconds, zero or more.", field="timeout")
        ends, pause, transport = time.monotonic() + timeout, 0.01, self._connection.transport
        pending = {job.id for job in (yield from self._jobs()) if job.state != "scheduled"}
        while pending:
            yield from either(transport.hurry, transport.ahurry, self.name)
            # The others may leave a summary to be written.
            left = [job for job in (yield from self._jobs()) if job.id in pending or job.kind == "summarise"]
            pending = {job.id for job in left}
            if parked := next((job for job in left if job.state == "parked"), None):
                raise UnavailableError(
                    f"Job {parked.id} is parked after repeated failures: {parked.error} "
                    f"Fix the cause, then run `memcroft jobs retry {parked.id}`."
                )
            if left and time.monotonic() >= ends:
                cause = next((f" The last failure: {job.error}" for job in left if job.error), "")
                raise DeadlineError(f"{len(left)} jobs are still pending after {timeout:g} s.{cause}")
            yield from sleep(max(0.0, min(pause, ends - time.monotonic())) if left else 0)
            pause = min(2.0, pause * 1.5)

    def _call(self, operation: Operation[Request, Reply], /, **fields: Any) -> Steps[Reply]:
        return self._connection.call(operation, {**fields, "space": self.name})

    def _pages(self, operation: Operation[Request, Reply], /, **fields: Any) -> Steps[list[Reply]]:
        return self._connection.pages(operation, {**fields, "space": self.name})

    def _kept(self, entry: Request) -> Steps[Request]:
        (kept,) = yield from self._connection.to_save([entry])
        if kept is None:
            raise InvalidRequestError("before_save dropped the text, so nothing was saved.", field="text")
        return kept

    def _total(self, operation: Operation[Any, requests.CountReply], *parts: Mapping[str, Any]) -> Steps[int]:
        pages = []
        for fields in parts:
            pages += yield from self._pages(operation, **fields)
        return sum(page.count for page in pages)

    def _jobs(self) -> Steps[list[Job]]:
        pages = yield from self._pages(ops.JOBS)
        return [job for page in pages for job in page.jobs]

    def _transcript(self, session: str, **fields: Any) -> Steps[Transcript]:
        pages = yield from self._pages(ops.HISTORY, session=session, **given(**fields))
        state = pages[0].session
        messages = [message for page in pages for message in page.messages if message.seq <= state.last_seq]
        return Transcript(session=state, messages=messages)

    def _save(
        self, notes: list[NewNote], embed: Embed, key: str | None, lasting: bool, made_at: When
    ) -> Steps[list[Saved]]:
        writes, saved = list(self._writes(notes, key, lasting, made_at)), []
        if len(writes) > 1:
            _check_lengths(notes)
        for group, writing in writes:
            saved += (yield from self._call(ops.REMEMBER, notes=group, embed=embed, **writing)).saved
        return saved

    def _writes(
        self, entries: list[Any], key: str | None, lasting: bool, made_at: When
    ) -> Iterator[tuple[list[Any], dict[str, Any]]]:
        """At least one batch, each with a key that is the same whenever the same call is sent."""
        key = new_key() if key is None else key
        for number, group in enumerate(list(batches(entries)) or [[]]):
            part = f"{hashed(key)}/{number}" if number else key
            yield group, {"key": part, "surface": self.surface, "lasting_keys": lasting, "made_at": made_at}


def _persist_batch(
    messages: list[NewMessage], mode: str, if_version: int | None, earlier: Sequence[Persisted]
) -> dict[str, Any]:
    """The fields that differ among one persist's requests. `earlier` has the replies so far."""
    if mode == "replace":
        messages = [message.model_copy(update={"key": None}) for message in messages]
    if earlier:
        return {"messages": messages, "continuation": earlier[-1].continuation}
    return {"messages": messages, "mode": mode, "if_version": if_version}


def _check_lengths(notes: Sequence[NewNote]) -> None:
    """The store sees one batch at a time, and would refuse a later one after keeping the first."""
    lengths = [(index, len(note.vector)) for index, note in enumerate(notes) if note.vector]
    for index, length in lengths:
        if length != lengths[0][1]:
            raise VectorLengthError(
                f"The call's first vector has {lengths[0][1]} dimensions, but that of notes[{index}] has "
                f"{length}. Use one embedder for a space.",
                expected=lengths[0][1],
                given=length,
            )


def _in_parts(fields: dict[str, Any], most: int) -> list[dict[str, Any]]:
    """The same fields for each `most` of their ids."""
    ids = fields.get("ids")
    if not isinstance(ids, list | tuple) or len(ids) <= most:
        return [fields]
    return [{**fields, "ids": ids[n : n + most]} for n in range(0, len(ids), most)]


def _added(pages: Sequence[RetentionReport]) -> RetentionReport:
    def total(part: str) -> dict[str, int]:
        return dict(sum((Counter(getattr(page, part)) for page in pages), Counter[str]()))

    return RetentionReport(going=total("going"), sooner=total("sooner"), later=total("later"))
