"""Replacing one text wherever a space holds it. Each memory and message changes in a write of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from memcroft import limits
from memcroft.api.operations import validated
from memcroft.api.requests import RedactRequest
from memcroft.engine import actions, embedding, forget, screening
from memcroft.engine.context import EngineContext
from memcroft.engine.facts import provenance
from memcroft.errors import TooLargeError
from memcroft.inputs import NewMessage, NewNote
from memcroft.model import Redacted, Unreadable
from memcroft.runtime import deadline
from memcroft.secrets.fields import changes
from memcroft.secrets.known import fingerprints
from memcroft.secrets.literal import Replacer
from memcroft.storage import keys, memories, sessions
from memcroft.storage.change import Change
from memcroft.storage.commits import apply, write_derived
from memcroft.storage.job import jobs_in
from memcroft.storage.reads import SpaceStore, walk
from memcroft.storage.record import Record
from memcroft.storage.sessions import StoredMessage
from memcroft.table.port import Item

T = TypeVar("T")

# The sort key of the last memory or message that was looked at, or the end.
_CURSOR = r"m#[0-9a-f]{32}|t#[0-9a-f]{32}#\d{13}|~"
# No longer than any text, for where the replacement would not fit.
_SHORTEST = "…"
_IN_A_NAME = (
    "The text is also in an id, a scope, or the name of a session or an owner, which a redaction leaves "
    "as they are. Forget those memories, or update their scope or owner."
)


def redact(context: EngineContext, store: SpaceStore, request: RedactRequest) -> Redacted:
    redaction = _Redaction(context, store, request)
    reply = redaction.reply
    for place in redaction.run(keys.from_cursor(request.cursor, _CURSOR) if request.cursor else ""):
        if deadline.running_out() or len(reply.unreadable) >= limits.PAGE:
            reply.cursor = keys.to_cursor(place)
            break
    if reply.unreadable:
        reply.warnings.append(
            "Some payloads could not be read, and may still hold the text: see `unreadable`."
        )
    reply.warnings = list(dict.fromkeys(reply.warnings))
    store.table.scrub()
    return reply


class _Redaction:
    def __init__(self, context: EngineContext, store: SpaceStore, request: RedactRequest) -> None:
        self._context, self._store, self._request, self._head = context, store, request, store.head()
        self._head.check(None if request.cursor else request.if_version)
        self._replacer = Replacer(request.text, request.replacement)
        self._can_embed = True
        self._fingerprints = {
            mark
            for kind in ("password", "api_token", "url_credential")
            for mark in fingerprints(request.text, kind)
        }
        self.reply = Redacted()

    def run(self, after: str) -> Iterator[str]:
        """Yields each place from which it could go on."""
        partition = self._head.partition
        for prefix, visit in ((partition.memories(), self._memory), (partition.messages(), self._message)):
            if after < prefix.sk + keys.END:
                resumed = after.removeprefix(prefix.sk) if after.startswith(prefix.sk) else None
                for item in walk(self._store.table, prefix, after=resumed, page=limits.BATCH):
                    visit(item)
                    yield item["sk"]
        if self._request.dry_run:
            return
        apply(self._store, self._drop_fingerprints)
        # Old chunks and passages wait for these jobs, which may also be an earlier try's.
        for job in jobs_in(self._store.table, self._store.space):
            if job.kind == "mend":
                write_derived(self._store, job)
            while job.kind == "purge" and not job.scheduled and not forget.purge(self._store, job):
                yield keys.END

    def _drop_fingerprints(self, change: Change) -> None:
        kept = [one for one in change.head.secrets if one[0] not in self._fingerprints]
        if kept != change.head.secrets:
            change.head.secrets = kept
            change.advance()

    def _memory(self, item: Item) -> None:
        waiting = [record := Record.of(item)]
        if record.payload and self._replacer.may_miss(record.payload):
            self.reply.unreadable.append(Unreadable(id=record.id))
        self._check_names(record.id, record.scope, record.session, record.owner)
        while waiting:
            if changed := self._fitting(partial(self._rewrite_memory, waiting.pop())):
                self.reply.memories += 1
                # A fact may have been drawn from it since the walk passed that fact's place.
                later = [] if self._request.dry_run else changed.dependents
                waiting += self._store.records(self._head, map(keys.ref, later)).values()

    def _rewrite_memory(self, seen: Record, replacer: Replacer) -> Record | None:
        cut, voice = None, seen.voice
        first = seen.basis[:1] if (seen.quote or seen.field_name) and not seen.has_lost_message else []
        for source in self._store.records(self._head, map(keys.ref, first)).values():
            source = _redacted(source, replacer) or source
            cut = seen.quote if self._cuts_quote(seen, source, replacer) else None
            voice = memories.voice_of(source.name) if seen.field_name else ""
        if (ahead := _redacted(seen, replacer, cut, voice)) is None or self._request.dry_run:
            return ahead
        if ahead.model is None and self._can_embed:
            failures = embedding.embed_if_possible(self._context, [ahead])
            self.reply.warnings += failures
            self._can_embed = not failures

        def plan(change: Change) -> Record | None:
            stored = change.record(seen.id)
            if stored is None or (record := _redacted(stored, replacer, cut, voice)) is None:
                return None
            if record.as_embedded() == ahead.as_embedded():
                record.meaning, record.model = ahead.meaning, ahead.model
            record.version, record.updated = record.version + 1, change.now
            memories.save(change, record)
            return record

        return apply(self._store, plan)

    def _cuts_quote(self, fact: Record, source: Record, replacer: Replacer) -> bool:
        """Whether the quote holds only a part of the text, which replacing the whole would leave there."""
        quote = (_redacted(fact, replacer) or fact).quote or ""
        return quote not in source.text and not provenance.words_quoted(self._store, quote, source)

    def _message(self, item: Item) -> None:
        stored: StoredMessage | None = StoredMessage.of(item)
        while stored and not self._fitting(partial(self._rewrite_message, stored)):
            again = StoredMessage.read(Change(self._store), stored.session, stored.seq)
            stored = None if again == stored else again

    def _rewrite_message(self, seen: StoredMessage, replacer: Replacer) -> bool:
        """False if someone else has changed or deleted it meanwhile."""
        if (body := seen.whole_body(self._store, self._head)) is None:
            return False
        fields = sessions.fields_of(body)
        if fields["payload"] and self._replacer.may_miss(fields["payload"]):
            name = sessions.read_session(self._store, self._head, seen.session).name
            self.reply.unreadable.append(Unreadable(session=name, seq=seen.seq))
        if not (changed := changes(fields, replacer)):
            return True
        body = validated(NewMessage, fields | changed).body()

        def plan(change: Change) -> bool:
            if (
                change.partition != self._head.partition
                or StoredMessage.read(change, seen.session, seen.seq) != seen
            ):
                return False
            marks = [mark for mark in seen.secrets if mark not in self._fingerprints]
            sessions.rewrite(change, replace(seen, secrets=marks), body)
            actions.reword(change, seen, fields | changed)
            return True

        done = self._request.dry_run or apply(self._store, plan)
        self.reply.messages += done
        return done

    def _fitting(self, rewrite: Callable[[Replacer], T]) -> T:
        try:
            return rewrite(self._replacer)
        except TooLargeError:
            return rewrite(Replacer(self._request.text, _SHORTEST))

    def _check_names(self, *names: str | None) -> None:
        if any(name and self._replacer.is_in(name) for name in names):
            self.reply.warnings.append(_IN_A_NAME)


def _redacted(
    record: Record, replacer: Replacer, cut_quote: str | None = None, voice: str | None = None
) -> Record | None:
    """None if it does not hold the text. A value's `voice` follows its speaker's name."""
    names = ("text", "categories", "metadata", "payload", "name", "quote")
    changed = changes({name: getattr(record, name) or None for name in names}, replacer)
    if cut_quote and record.quote == cut_quote:
        changed["quote"] = None
    if record.field_name and "name" in changed:
        voice = memories.voice_of(changed["name"])
    if voice not in (None, record.voice):
        changed["voice"] = voice
    if not changed:
        return None
    as_note: dict[str, Any] = {
        name: value for name, value in changed.items() if name not in ("name", "quote", "voice")
    }
    checked = validated(NewNote, {"text": record.text, **as_note})
    new = replace(record, **changed | {name: getattr(checked, name) for name in as_note})
    # The hash and the vectors of the old words would let a guess at them be confirmed.
    new.receipt = new.digest = None
    if changed.keys() & {"text", "name"}:
        new.meaning, new.model = b"", None
    new.secrets = screening.marks_in(new, new.secrets)
    return new
