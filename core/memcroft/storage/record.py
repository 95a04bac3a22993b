"""A memory as it is stored: the one item from which its passages, rows and counts all follow."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from memcroft.api.fields import END_USER, Role
from memcroft.api.ids import hashed
from memcroft.api.kinds import KINDS, Kind, Outcome
from memcroft.api.profile_fields import SetBy
from memcroft.backup.format import Origin
from memcroft.errors import ConfigurationError
from memcroft.model import Action, Memory, Source
from memcroft.runtime.clock import SECOND, now, to_datetime
from memcroft.secrets import masked
from memcroft.storage import keys
from memcroft.storage.codec import from_item
from memcroft.storage.expiring import Expiring
from memcroft.table.port import Item
from memcroft.text import calls, passages

# The fields that are attributes of their own, with those attributes' names.
BINARY = {"tokens": "facets", "meaning": "meaning", "own": "own", "payload": "payload"}


@dataclass(slots=True)
class Record(Expiring):
    id: str
    kind: Kind
    text: str
    at: int
    surface: str
    updated: int
    # The order of creation in its space. It also tells a memory from a later one with the same id.
    serial: int = 0
    version: int = 1
    scope: str = "/"
    categories: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    importance: float = 0.5
    owner: str | None = None
    private: bool = False
    deadline: int | None = field(default=None, metadata={"stored_as": "expires"})
    retained: list[int] = field(default_factory=list)
    read: int | None = None

    # Where it was said. A fact has those of its first source, but no position or role.
    # Nor has it a stored name while its turn is there: recall gives it its speaker's.
    # An action has the position of the turn before it.
    session: str | None = None
    thread: str | None = None
    seq: int | None = None
    position: int | None = None
    role: Role | None = None
    name: str | None = None
    # A turn that is found by way of its session, which saves index entries: see layout.py.
    via_session: bool = False
    # The speaker's offset from UTC, in minutes.
    utc_offset: int = 0

    # What it cites, with when each was said; and, in the cited, each fact with when it was superseded.
    sources: dict[str, int] = field(default_factory=dict)
    facts: dict[str, int | None] = field(default_factory=dict)
    # The span of each source's text that it quotes, as a start and an end, where it is not the whole.
    spans: dict[str, list[int]] = field(default_factory=dict)
    # The last message that a summary covers, or an action's result. The first, or the call, is `seq`.
    through: int | None = None
    # What its words came from, so that it goes when any of them goes; and the same link backwards.
    basis: list[str] = field(default_factory=list)
    dependents: list[str] = field(default_factory=list)
    # The sources of each call that saved the same fact again. Any of these lists can replace `basis`.
    other_bases: list[list[str]] = field(default_factory=list)
    # A fact's `deadline`, `private` and `owner` as its writer gave them, before its basis restricted them.
    own_limits: list[Any] | None = None
    supersedes: list[str] = field(default_factory=list)
    superseded_by: str | None = None
    superseded_at: int | None = None
    # No more facts may be extracted from it: it was opted out, or one of its facts was forgotten.
    skip_extraction: bool = field(default=False, metadata={"stored_as": "sealed"})
    # A turn that has been queued for the extractor.
    queued: bool = False
    # The extractor wrote it, and could write it again from its sources.
    extracted: bool = False
    # A turn whose words were changed by `update`.
    edited: bool = False

    # The words of its first source that it rests on, and when that goes if this outlasts it.
    quote: str | None = None
    quoted_until: int | None = None
    # What is left of the sources that it has outlasted: see engine/facts/outlasting.py.
    origins: list[dict[str, Any]] = field(default_factory=list)

    # A value of a profile: see engine/facts/values.py. It is `typed` unless it is text.
    field_name: str | None = None
    set_by: SetBy | None = None
    typed: bool = False
    ends: bool = False
    # Whose words it is from: see `memories.voice_of`.
    voice: str = ""

    # An action: see engine/actions.py. Its places are among its messages' calls and results.
    outcome: Outcome | None = None
    places: list[int] = field(default_factory=list)
    # One of many calls of its tool in a turn. It has no vector, and is found by its words.
    repeated: bool = False

    # Fingerprints of the secrets in it that patterns alone would miss: see secrets/known.py.
    secrets: list[str] = field(default_factory=list)
    show_secrets: bool = False

    # The receipt of the write that made it, and a hash of that write. They go when it goes.
    receipt: str | None = None
    digest: str | None = None

    # Whether the store's embedder reads it, and which of the store's embedders has.
    embed: bool = field(default=True, metadata={"stored_as": "shared"})
    model: int | None = None
    # What was written for it, so that it can be removed even if the layout has changed since.
    passages: int = 0
    lists: list[str] = field(default_factory=list)

    # What filters can ask about it: see facets.py.
    tokens: bytes = b""
    # The compact vectors of its passages, end to end; and of the caller's own vector.
    meaning: bytes = b""
    own: bytes = b""
    # The caller's opaque bytes. They share the item, so that whatever deletes the memory deletes them.
    payload: bytes = b""

    @classmethod
    def of(cls, item: Item) -> Record:
        record = from_item(cls, item, **{name: item.get(stored, b"") for name, stored in BINARY.items()})
        if record.kind not in KINDS:
            raise ConfigurationError(
                "This space holds a kind of memory from a later release. Upgrade Memcroft."
            )
        if record.quoted_until is not None and record.quoted_until <= now():
            # Like the source itself, it is not shown while it waits to be deleted.
            record.quote = None
        return record

    @property
    def ref(self) -> str:
        return keys.ref(self.id)

    @property
    def session_ref(self) -> str:
        return hashed(self.session or "")

    @property
    def range(self) -> tuple[int, int]:
        """The numbers of its first and its last message."""
        return self.seq or 0, self.through or self.seq or 0

    @property
    def local_at(self) -> int:
        """What the speaker's clock showed, for working out their day."""
        return self.at + self.utc_offset * 60 * SECOND

    @property
    def lacks_vector(self) -> bool:
        return self.passages > 0 and self.model is None and not self.repeated

    @property
    def last_said(self) -> int:
        """Its own time, which stands for the sources that it was worded from, or that of a later repeat."""
        return max([self.at, *(at for source, at in self.sources.items() if source not in self.basis)])

    @property
    def retained_as(self) -> str:
        return "profile" if self.field_name else KINDS[self.kind].retained_as

    @property
    def has_lost_message(self) -> bool:
        return self.session is not None and self.seq is None

    def parsed_origins(self) -> list[Origin]:
        return list(map(Origin.model_validate, self.origins))

    def superseded_facts(self, as_of: int | None) -> int:
        return sum(ends is not None and (as_of is None or ends <= as_of) for ends in self.facts.values())

    @property
    def by_end_user(self) -> bool:
        """Whether it is a note that the user wrote, and not the application."""
        return self.kind == "note" and self.surface == END_USER

    def masked_text(self) -> str:
        return self.text if self.show_secrets else masked(self.text, self.secrets)

    def pieces(self) -> list[str]:
        if not self.embed:
            return []
        return [self.text] if self.outcome else passages.split(self.text)

    def as_embedded(self) -> object:
        """Equal for two records that get the same vectors."""
        return calls.as_words(self.text) if self.outcome else self.text, self.name, self.embed

    def action(self, text: str) -> Action | None:
        """`text` is its own, as it is shown."""
        if self.outcome is None:
            return None
        tool, arguments = calls.tool_and_arguments(text)
        result = None if self.outcome == "unknown" else calls.split(text)[1]
        return Action(tool=tool, arguments=arguments, result=result, outcome=self.outcome)

    def piece_vectors(self) -> list[bytes]:
        if not self.meaning:
            return []
        size = len(self.meaning) // self.passages
        return [self.meaning[start : start + size] for start in range(0, len(self.meaning), size)]

    def public(self) -> Memory:
        return Memory(
            id=self.id,
            kind=self.kind,
            text=self.text,
            scope=self.scope,
            at=to_datetime(self.at),
            source=Source(
                surface=self.surface,
                session=self.session,
                seq=self.seq,
                through=self.through,
                role="user" if self.by_end_user else self.role,
                name=self.name,
                memories=list(self.sources),
            ),
            version=self.version,
            updated_at=to_datetime(self.updated),
            categories=self.categories,
            metadata=self.metadata,
            payload=self.payload or None,
            importance=self.importance,
            owner=self.owner,
            private=self.private,
            expires_at=to_datetime(self.expires),
            read_at=to_datetime(self.read),
            facts=list(self.facts),
            quote=self.quote,
            field=self.field_name,
            set_by=self.set_by,
            action=self.action(self.text),
            edited=self.edited,
            show_secrets=self.show_secrets,
            outdated=self.superseded_facts(None) > 0,
            supersedes=self.supersedes,
            superseded_by=self.superseded_by,
            superseded_at=to_datetime(self.superseded_at),
            vector=None,
        )
