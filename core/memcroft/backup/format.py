"""The entries of an export, format version 1, and the requests that carry them.

The format is frozen: a later release may add optional fields, but renames none and changes no default.
"""

from typing import Annotated, Any, Literal

from pydantic import Field, field_serializer, model_validator
from typing_extensions import Self

from memcroft import limits
from memcroft.api import kinds
from memcroft.api.fields import (
    Categories,
    Cursor,
    Dated,
    Flag,
    Importance,
    Input,
    LongText,
    Members,
    Metadata,
    Name,
    NotePayload,
    Output,
    Parts,
    Payload,
    Role,
    Scope,
    Text,
    Time,
    Vector,
)
from memcroft.api.ids import is_turn_id, turn_id
from memcroft.api.profile_fields import NAME, SetBy
from memcroft.api.requests import InSpace
from memcroft.errors import TooLargeError
from memcroft.inputs import NewMessage

FORMAT, VERSION = "memcroft-export", 1
MOST_LINKS = 32
MOST_ORIGINS = MOST_LABELS = 500
# The fields that a memory's entry and its record have under the same name and in the same form.
AS_STORED = (
    "id",
    "version",
    "scope",
    "categories",
    "metadata",
    "importance",
    "owner",
    "private",
    "embed",
    "show_secrets",
)
# And those that no turn has.
OF_NOTES = (
    "extracted",
    "through",
    "quote",
    "field_name",
    "set_by",
    "typed",
    "ends",
    "outcome",
    "places",
    "repeated",
    "name",
)

# Far enough below the largest number that a request takes for counting to go on.
Count = Annotated[int, Field(strict=True, ge=0, lt=10**11)]
Ordinal = Annotated[int, Field(strict=True, ge=1, lt=10**11)]
Offset = Annotated[int, Field(strict=True, gt=-1440, lt=1440, description="The speaker's, in minutes.")]
Linked = Annotated[list[Name], Field(max_length=MOST_LINKS)]
Fingerprints = Annotated[
    list[Annotated[str, Field(strict=True, pattern=r"^[a-z_]{1,20}:[1-9]\d{0,2}:[0-9a-f]{6}$")]],
    Field(max_length=4 * limits.KNOWN_SECRETS, description="Of the secrets in it that patterns would miss."),
]
Outcome = Literal["stored", "present", "forgotten", "expired"]


class Retained(Input):
    """The retention that it was stored under. If that ends at `expires_at`, it binds nothing else."""

    since: Time
    until: Time | None = Field(default=None, description="By default, it is kept for ever.")
    expires_at: Time | None = Field(default=None, description="A later expiry, which its writer asked for.")


class Origin(Input):
    """What a filter could ask of sources whose retention has ended. It has none of their words."""

    ids: list[Name]
    kind: kinds.Kind
    role: Role | None = None
    session: Name | None = None
    surface: Name
    scope: Scope = "/"
    owner: Name | None = None
    private: Flag = False
    first_at: Time
    last_at: Time
    labels: list[Annotated[str, Field(strict=True, pattern=r"^[0-9a-f]{16}$")]] = Field(
        default_factory=list, max_length=MOST_LABELS, description="Hashes of their categories and metadata."
    )
    expires_at: Time | None = None


class Outlasted(Input):
    """One of a fact's `basis` that it can do without from the time `until`."""

    id: Name
    until: Time
    name: Name | None = Field(default=None, description="Who spoke.")
    origins: Annotated[list[Origin], Field(min_length=1, max_length=MOST_ORIGINS)]


class SessionEntry(Input):
    """Comes before its messages, and reserves their numbers."""

    type: Literal["session"]
    name: Name
    thread: Annotated[str, Field(strict=True, pattern=r"^[0-9a-f]{16}$")] = Field(
        description="Its turns' ids are `turn-THREAD-N`."
    )
    last_seq: Count
    last_turn: Count
    archived_through: Count = 0
    updated_at: Time

    @model_validator(mode="after")
    def _within_session(self) -> Self:
        if self.archived_through > self.last_seq:
            raise ValueError("has 'archived_through' past 'last_seq'")
        return self

    def position(self, memory_id: str) -> int | None:
        return turn_position(memory_id, self.thread, self.last_turn)


class Remembered(Input):
    """What turns, notes and facts have in common."""

    id: Name
    version: Ordinal = 1
    updated_at: Time
    read_at: Time | None = None
    scope: Scope = "/"
    categories: Categories = Field(default_factory=list)
    metadata: Metadata = Field(default_factory=dict)
    importance: Importance = 0.5
    owner: Name | None = None
    private: Flag = False
    show_secrets: Flag = False
    vector: Vector | None = Field(default=None, description="The caller's own.")
    embed: Flag = Field(default=True, description="False keeps the store's embedder away from it.")
    extract: Flag = Field(default=True, description="False keeps the fact extractor away from it.")


class Turn(Remembered):
    text: Text | None = Field(default=None, description="By default, the message's content.")
    at: Time | None = Field(default=None, description="By default, the message's time.")


class MessageEntry(Input):
    type: Literal["message"]
    session: Name
    seq: Ordinal
    role: Role
    content: LongText | Parts | None = None
    name: Name | None = None
    tool_calls: Parts | None = None
    tool_call_id: Name | None = None
    metadata: Metadata = Field(default_factory=dict)
    payload: Payload | None = None
    extra: Members = Field(default_factory=dict)
    utc_offset: Offset = 0
    at: Time
    surface: Name
    expires_at: Time | None = None
    retained: Retained | None = None
    turn: Turn | None = None
    more_turns: Annotated[list[Turn], Field(max_length=limits.MESSAGE_TURNS - 1)] = Field(
        default_factory=list, description="Of a message that is too long for one."
    )
    scope: Scope | None = Field(default=None, description="Of a message with no turn; by default, `/`.")
    edited: Flag = False
    withdrawn: Flag = Field(default=False, description="It left recall with the message that it answers.")
    secrets: Fingerprints = Field(default_factory=list)

    @model_validator(mode="after")
    def _as_persist_would(self) -> Self:
        if len(self.body()) > limits.MESSAGE_BYTES + limits.KB:
            raise TooLargeError(f"is larger than the limit of {limits.MESSAGE_BYTES:,} bytes")
        if self.turns and self.role not in ("user", "assistant"):
            raise ValueError("has a turn, which only a user's or an assistant's message can")
        serves = isinstance(self.content, str) and len(self.content.encode()) <= limits.TEXT_BYTES
        if any(turn.text is None for turn in self.turns) and not serves:
            raise ValueError("needs 'turn.text', since its content is too long for a memory or not text")
        return self

    @property
    def turns(self) -> list[Turn]:
        return [*filter(None, [self.turn]), *self.more_turns]

    def body(self) -> bytes:
        names = ("role", "content", "name", "tool_calls", "tool_call_id", "metadata", "payload", "extra")
        return NewMessage.model_construct(**{name: getattr(self, name) for name in names}).body()


class Cited(Input):
    id: Name
    at: Time
    span: Annotated[list[Count], Field(min_length=2, max_length=2)] | None = Field(
        default=None, description="The start and the end of the part of its text that is quoted."
    )


class MemoryEntry(Remembered):
    """Any memory but a turn. It comes after all that it cites or depends on."""

    type: Literal["note", "fact", "action", "summary"]
    text: Text
    at: Time
    surface: Name
    expires_at: Time | None = None
    retained: Retained | None = None
    origins: list[Origin] = Field(default_factory=list, description="Of the sources that it has outlasted.")
    outlasts: Annotated[list[Outlasted], Field(max_length=MOST_LINKS)] = Field(default_factory=list)
    name: Text | None = Field(default=None, description="Who said the turns that it has outlasted.")
    session: Name | None = Field(default=None, description="Where a fact's first source was said.")
    seq: Ordinal | None = None
    through: Ordinal | None = Field(default=None, description="An action's result, or the end of a summary.")
    messages: Count = Field(default=0, description="How many of its messages it needs, to be restored.")
    outcome: kinds.Outcome | None = None
    places: Annotated[list[Count], Field(max_length=2)] = Field(
        default_factory=list, description="Which of its messages' calls and results an action is of."
    )
    after_turn: Count | None = Field(default=None, description="The number of the turn before an action.")
    repeated: Flag = Field(default=False, description="An action that is found by its words alone.")
    sources: Annotated[list[Cited], Field(max_length=MOST_LINKS)] = Field(default_factory=list)
    basis: Linked = Field(default_factory=list, description="A fact goes when any of these goes.")
    extracted: Flag = False
    quote: Text | None = Field(default=None, description="The words of its first source that it rests on.")
    field_name: Annotated[str, Field(strict=True, pattern=f"^{NAME}$")] | None = Field(
        default=None, description="The profile's field that it is a value of. Its text is `FIELD: VALUE`."
    )
    set_by: SetBy | None = None
    typed: Flag = Field(default=False, description="The value is JSON, and not text.")
    ends: Flag = Field(default=False, description="It says that the value holds no longer.")
    payload: NotePayload | None = None
    secrets: Fingerprints = Field(default_factory=list)
    utc_offset: Offset = 0
    other_bases: Annotated[list[Linked], Field(max_length=limits.SOURCES)] = Field(
        default_factory=list, description="Each of these lists of sources can take the place of `basis`."
    )

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if (self.field_name is None) != (self.set_by is None):
            raise ValueError("needs both 'field_name' and 'set_by', or neither")
        if is_turn_id(self.id):
            raise ValueError("has a turn's id, but is no turn")
        if self.id in (*self.basis, *(source.id for source in self.sources)):
            raise ValueError("cites or depends on itself")
        if self.type == "fact" and not (self.basis or self.origins):
            raise ValueError("is a fact with no 'basis'; give it one, or make it a note")
        if (self.type == "action") != bool(self.outcome) or bool(self.outcome) != bool(self.places):
            raise ValueError("needs 'outcome' and 'places' if it is an action, and neither if it is not")
        if kinds.KINDS[self.type].recorded:
            length = (self.through or self.seq or 0) - (self.seq or 0)
            # One that has outlasted all its messages has no numbers.
            is_placed = self.seq or (self.retained and not self.through)
            if not (self.session and is_placed) or self.basis or self.sources or length < 0:
                raise ValueError("needs a 'session' and a 'seq' up to 'through', and no 'basis' or 'sources'")
            if self.type == "summary" and length > limits.EXACT_ROWS:
                raise TooLargeError(f"covers more than {limits.EXACT_ROWS:,} messages")
        if (self.outlasts and self.type != "fact") or (self.origins and self.type in ("note", "action")):
            raise ValueError("has no sources to outlast; leave 'outlasts' and 'origins' out")
        if self.type == "note" and (self.basis or self.sources or self.session or self.seq or self.extracted):
            raise ValueError("is a note, which has no 'basis', 'sources', 'session', 'seq' or 'extracted'")
        return self


class CitationEntry(Input):
    """A fact was said again in a memory that comes after it."""

    type: Literal["citation"]
    id: Name
    source: Cited

    @model_validator(mode="after")
    def _not_itself(self) -> Self:
        if self.id == self.source.id:
            raise ValueError("cites itself")
        return self


class SupersessionEntry(Input):
    type: Literal["supersession"]
    id: Name
    by: Name
    at: Time
    then: Linked = Field(default_factory=list, description="Who takes over in turn, if `by` has expired.")

    @model_validator(mode="after")
    def _between_notes_or_facts(self) -> Self:
        if self.id in (self.by, *self.then):
            raise ValueError("supersedes itself")
        if any(map(is_turn_id, (self.id, self.by, *self.then))):
            raise ValueError("names a turn, which neither supersedes nor is superseded")
        return self


Entry = SessionEntry | MessageEntry | MemoryEntry | CitationEntry | SupersessionEntry
ENTRY_TYPES: dict[str, type[Entry]] = {
    "session": SessionEntry,
    "message": MessageEntry,
    "note": MemoryEntry,
    "fact": MemoryEntry,
    "action": MemoryEntry,
    "summary": MemoryEntry,
    "citation": CitationEntry,
    "supersession": SupersessionEntry,
}
_Tagged = Annotated[Entry, Field(discriminator="type")]


class DumpRequest(InSpace):
    session: Name | None = Field(
        default=None, description="This session and its messages. Without it: notes, facts and their history."
    )
    cursor: Cursor | None = None


class DumpReply(Output):
    """Notes and facts come by time, so a fact may come before what it depends on."""

    entries: list[_Tagged]
    cursor: str | None = None

    @field_serializer("entries")
    def _as_in_a_file(self, entries: list[Entry]):  # type: ignore[no-untyped-def]
        # With no return type, the reply's schema stays that of the field.
        return list(map(plain, entries))


class Mark(Input):
    """Where an import put a message. Unlike an idempotency key, it is found without the session's name."""

    key: Name
    session: Name | None = Field(default=None, description="Without it, the mark is only looked up.")
    seq: Count = Field(default=0, description="0 if the message has been forgotten.")


class Marked(Output):
    outcome: Literal["present", "forgotten"]
    session: str | None = Field(default=None, description="Its session's name now, if that has messages.")


class RestoreRequest(InSpace, Dated):
    entries: Annotated[list[_Tagged], Field(max_length=limits.BATCH, fail_fast=True)]
    dry_run: Flag = Field(default=False, description="Look for conflicts, and write nothing.")
    marks: Annotated[list[Mark], Field(max_length=limits.BATCH, fail_fast=True)] = Field(default_factory=list)


class RestoreReply(Output):
    outcomes: list[Outcome]
    marks: list[Marked | None] = Field(default_factory=list, description="What each mark's key had before.")
    warnings: list[str] = Field(default_factory=list)


class Restored(Output):
    """What became of the messages, notes and facts of a restore."""

    stored: int = 0
    present: int = Field(default=0, description="They were there already.")
    forgotten: int = Field(default=0, description="They, or what they depend on, have been forgotten here.")
    expired: int = 0


def plain(entry: Entry) -> dict[str, Any]:
    """The entry as an export has it, without the fields that hold their defaults."""
    return {"type": entry.type, **entry.model_dump(mode="json", exclude_defaults=True)}


def turn_position(memory_id: str, thread: str, last_turn: int) -> int | None:
    """None if the id is not one that the session has given out."""
    position = int(memory_id.rpartition("-")[2]) if is_turn_id(memory_id) else 0
    return position if 0 < position <= last_turn and memory_id == turn_id(thread, position) else None
