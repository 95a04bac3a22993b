"""What callers get back."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from memcroft.api import sdk_forms
from memcroft.api.fields import Output, Payload, Role, Vector
from memcroft.api.kinds import Kind, Outcome
from memcroft.api.profile_fields import ProfileField, SetBy, Value
from memcroft.prompt.lines import Section, with_quote

Status = Literal["stored", "replayed", "forgotten"]
JobState = Literal["pending", "scheduled", "running", "retrying", "parked"]


class Source(Output):
    """Where a memory came from."""

    surface: str
    session: str | None = None
    seq: int | None = Field(default=None, description="The number of the message in its session.")
    through: int | None = Field(
        default=None, description="That of an action's result, or of the last message that a summary covers."
    )
    role: Role | None = None
    name: str | None = None
    memories: list[str] = Field(default_factory=list, description="The ids that a fact is derived from.")


class Action(Output):
    """A tool's call and its result, cut short and masked."""

    tool: str
    arguments: str
    result: str | None = None
    outcome: Outcome = Field(
        description="`failed` if the result was marked as an error, and `unknown` if none was recorded."
    )


class Memory(Output):
    """A turn, a note, a fact, an action or a summary."""

    id: str
    kind: Kind
    text: str
    scope: str
    at: datetime
    source: Source
    version: int = Field(description="For `if_version`. It rises with each edit, and when an id is reused.")
    updated_at: datetime
    categories: list[str] = Field(default_factory=list)
    metadata: dict[str, Any] = Field(default_factory=dict)
    payload: Payload | None = Field(
        default=None, repr=False, description="A note's or a fact's opaque bytes."
    )
    importance: float = 0.5
    owner: str | None = None
    private: bool = False
    expires_at: datetime | None = None
    read_at: datetime | None = Field(
        default=None, description="The last touch. Current only from a detailed `get`."
    )
    facts: list[str] = Field(default_factory=list, description="The ids of the facts that cite it.")
    quote: str | None = Field(default=None, description="The words that a fact rests on, masked.")
    field: str | None = Field(default=None, description="The profile's field that it is a value of.")
    set_by: SetBy | None = Field(default=None, description="Who gave the field that value.")
    action: Action | None = None
    edited: bool = Field(default=False, description="A turn whose words are no longer as they were said.")
    show_secrets: bool = Field(default=False, description="It was saved to be shown with its secrets.")
    outdated: bool = Field(
        default=False, description="A fact that cites it has been superseded, perhaps by a model's mistake."
    )
    supersedes: list[str] = Field(default_factory=list)
    superseded_by: str | None = None
    superseded_at: datetime | None = None
    vector: Vector | None = Field(
        default=None, repr=False, description="The caller's own, from a detailed `get`."
    )
    masked_text: str | None = Field(
        default=None,
        description="The text less what is hidden, if anything is: its secrets, and in a hit, "
        "words that the application has superseded.",
    )
    masked_metadata: dict[str, Any] | None = Field(
        default=None, description="The metadata with its secrets masked, if it has any that the store hides."
    )
    redacted: list[str] = Field(
        default_factory=list, description="In the reply to a write: the kinds of secret that were replaced."
    )

    @property
    def shown_metadata(self) -> dict[str, Any]:
        """The metadata to give a model or to put on a screen: `masked_metadata`, or else `metadata`."""
        return self.metadata if self.masked_metadata is None else self.masked_metadata

    @property
    def shown_text(self) -> str:
        """The text to give a model or to put on a screen: `masked_text` if there is one, or else `text`."""
        return self.text if self.masked_text is None else self.masked_text

    @property
    def prompt_text(self) -> str:
        """`shown_text`, then the `quote` if that differs, so that a model can see a wrong paraphrase."""
        return with_quote(self.shown_text, self.quote)


class Hit(Output):
    """A recalled memory.

    Parts:
        meaning: Its cosine to the query.
        words: Its BM25 score among the candidates.
        identifier: It holds an identifier of the query, such as an order number, which puts it first.
        session: The best match in its session.
        neighbours: The turns around it hold words of the query that it lacks.
        reply: It follows a turn that asks what the query asks.
        requested: The user's request that led to this action matches.
        echoed: The reply to it matches better than it does.
        speaker: The query names its speaker.
        date: It falls in a period that the query names.
        summary: It is a summary from that period, and the query names only a time.
        when: It mentions a time, and the query asks when.
        substance: Its length, up to 25 words.
        telling: It tells of its speaker's own life.
        standalone: Its own match again, since only turns have neighbours.
        assistant: The assistant said it, and the query is about the user.
        outdated: Part of it has been superseded.
        importance: Its importance, in proportion to the match.
        recency: Newer wins a near tie.
        reranker: The reranker's score, which counts half.
        placed: It was lowered to fit its place, such as beside a correction.
    """

    memory: Memory
    space: str | None = Field(default=None, description="The space that holds it.")
    score: float = Field(description="Orders the hits of one recall. Not comparable between recalls.")
    similarity: float | None = Field(
        default=None, description="The cosine to the query, when both have a vector."
    )
    explanation: dict[str, float] = Field(
        default_factory=dict, description="The parts above, which sum to the score."
    )
    line: str = Field(default="", description="The memory as one line that is safe to put in a prompt.")
    excerpt: str = Field(default="", description="The text of `line`, without its label and its tag.")
    updated_by: list[str] = Field(
        default_factory=list,
        description="The ids of later hits that are shown with it. They may or may not change it.",
    )


class ProfileValue(Output):
    """One value of a profile's field."""

    value: Value = Field(description="With its secrets masked, if the store hides them.")
    at: datetime
    set_by: SetBy
    quote: str | None = Field(default=None, description="The user's words, if it came from them.")
    id: str = Field(description="Of its memory.")


class Written(Output):
    warnings: list[str] = Field(default_factory=list)


class Recalled(Output):
    """The answer to a briefing, a recall or a profile."""

    hits: list[Hit]
    context: str = Field(
        description="Lines for a prompt, or a sentence that says why there are none. Empty if none is needed."
    )
    sections: list[Section] = Field(
        default_factory=list, description="The lines of `context` as data, for `render_context`."
    )
    fields: dict[str, list[ProfileValue]] = Field(
        default_factory=dict, description="Of a briefing or a profile: the values of each field that has any."
    )
    complete: bool = Field(description="False when recall could not look everywhere; see `warnings`.")
    warnings: list[str] = Field(default_factory=list)


class Message(Output):
    """A message of a transcript."""

    seq: int
    role: Role
    content: str | list[dict[str, Any]] | None = None
    at: datetime
    surface: str
    name: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    payload: Payload | None = Field(default=None, repr=False)
    extra: dict[str, Any] = Field(default_factory=dict, description="The model SDK's other members.")
    archived: bool = False
    edited: bool = Field(default=False, description="Its words were changed by an update of its turn.")
    turn: str | None = Field(default=None, description="The id of the memory made from it.")
    expires_at: datetime | None = None

    def to_openai(self) -> dict[str, Any]:
        """The message for OpenAI's Chat Completions, if it was persisted in that form or as plain text.

        Example:
            >>> messages = [message.to_openai() for message in ann.history("trip")]
        """
        names = ("role", "content", "name", "tool_calls", "tool_call_id")
        return sdk_forms.openai({name: getattr(self, name) for name in names}, self.extra)

    def to_responses(self) -> dict[str, Any]:
        """The item for OpenAI's Responses API, if it was persisted in that form or as plain text.

        Example:
            >>> items = [message.to_responses() for message in ann.history("trip")]
        """
        return sdk_forms.responses(self.role, self.content, self.extra)

    def to_converse(self, *, reasoning: bool = True) -> dict[str, Any]:
        """The message for Bedrock's Converse, if it was persisted in that form or as plain text.

        Images, documents and redacted reasoning are bytes again.

        Args:
            reasoning: False leaves the model's reasoning out. Claude signs it over all that came before, and
                refuses it once recalled text has gone from an earlier message.

        Example:
            >>> messages = [message.to_converse() for message in ann.history("trip")]
        """
        return sdk_forms.converse(self.role, self.content, reasoning=reasoning)


class Session(Output):
    """A conversation. One that was never written to has version 0."""

    name: str
    version: int = 0
    count: int = 0
    last_seq: int = 0
    archived_through: int = 0
    surfaces: list[str] = Field(default_factory=list)
    updated_at: datetime | None = None
    first_at: datetime | None = Field(default=None, description="When its earliest message was said.")
    last_at: datetime | None = Field(default=None, description="When its latest message was said.")
    summary: str | None = Field(
        default=None, description="In a list of sessions: that of its latest conversation, masked."
    )


class Transcript(Output):
    session: Session
    messages: list[Message]
    cursor: str | None = None


class Receipt(Output):
    """What became of one message."""

    status: Status
    seq: int | None = None
    turn: str | None = None


class Persisted(Output):
    session: Session
    receipts: list[Receipt]
    redacted: list[str] = Field(default_factory=list, description="The kinds of secret that were replaced.")
    warnings: list[str] = Field(default_factory=list)
    continuation: str | None = Field(
        default=None,
        repr=False,
        description="Over HTTP, send it with the rest of a long list. The clients do so.",
    )


class Saved(Output):
    """What became of one note. A forgotten one has no memory."""

    status: Status
    memory: Memory | None = None
    replaced: bool = Field(default=False, description="It took the place of a memory with its id.")


class MemoryPage(Output):
    """A page may be short, or empty, and still have a cursor."""

    memories: list[Memory]
    cursor: str | None = None


class ScopeSummary(Output):
    """What one exact scope holds, its children left out."""

    scope: str
    count: int
    categories: dict[str, int] = Field(default_factory=dict)


class Extraction(Output):
    """One page of the turns that no extractor had read."""

    turns: int
    tokens: int = Field(description="An estimate of the model's input for them.")
    cursor: str | None = None


class PreviewedMessage(Output):
    """A message that has no turn."""

    session: str
    seq: int
    role: Role
    at: datetime
    text: str = Field(description="Its start, with secrets masked.")


class ForgetPreview(Output):
    """What a forget would do. Each list is oldest first."""

    memories: list[Memory] = Field(description="The matches, which would go.")
    dependent_facts: list[Memory] = Field(description="Further facts, which would go with them.")
    replies: list[Memory] = Field(
        description="The assistant's replies to them, which would leave recall. "
        "Their messages stay unless they are named too."
    )
    messages: list[PreviewedMessage] = Field(
        default_factory=list,
        description="Messages that are no memories, such as tool calls and results, which would go too. "
        "For a topic, they go if the replies are named.",
    )
    current_again: list[Memory] = Field(description="Superseded notes and facts that would be current again.")
    complete: bool = Field(description="False when there may be more; see `warnings`.")
    warnings: list[str] = Field(default_factory=list)


class Unreadable(Output):
    """A payload that is neither text nor JSON: a message's, or else a memory's."""

    session: str | None = None
    seq: int | None = None
    id: str | None = None


class RetentionReport(Output):
    """How many of each kind a retention changes. With a cursor it is partial: send it again, and add."""

    going: dict[str, int] = Field(default_factory=dict, description="They are past it, and go at once.")
    sooner: dict[str, int] = Field(default_factory=dict, description="They will expire, sooner than before.")
    later: dict[str, int] = Field(default_factory=dict, description="They are kept for longer than before.")
    cursor: str | None = None


class Redacted(Output):
    """How many things a redaction changed. With a cursor it is partial: send the request again with it."""

    memories: int = 0
    messages: int = 0
    unreadable: list[Unreadable] = Field(
        default_factory=list, description="Payloads that were left as they are, and may still hold the text."
    )
    warnings: list[str] = Field(default_factory=list)
    cursor: str | None = None


class Merged(Output):
    """What a merge moved. With a cursor it is partial: send the request again with it."""

    messages: int = 0
    memories: int = 0
    renamed_sessions: dict[str, str] = Field(default_factory=dict, description="New names by old ones.")
    renamed_ids: dict[str, str] = Field(default_factory=dict, description="New ids by old ones.")
    cursor: str | None = None


class Located(Output):
    space: str
    memory: Memory


class Job(Output):
    """Background work that is not done yet. `scheduled` work, such as an expiry, is not due yet."""

    id: str
    kind: str
    space: str | None = Field(default=None, description="None once the space has been erased.")
    state: JobState
    attempts: int
    created_at: datetime
    due_at: datetime
    error: str | None = None


class StoreInfo(Output):
    """How the store is set up, and what the caller may do in it."""

    format_version: int
    migration: str | None = Field(
        default=None, description="While the store is being migrated to that format, how far this has got."
    )
    embedder: str
    dimensions: int | None
    own_dimensions: int
    extractor: str | None
    reranker: str | None
    retention_days: float | None
    retention: dict[str, float | None] = Field(
        default_factory=dict, description="The days for which each kind is kept, with null for ever."
    )
    index_lag_seconds: float
    profile_fields: list[ProfileField] = Field(default_factory=list)
    tenant: str
    space: str | None = Field(description="The only space that the caller may use, if it is bound to one.")
    read_only: bool
    also: list[str] = Field(default_factory=list, description="Further spaces that such a caller may read.")
    end_user: bool = Field(default=False, description="Whether the caller has only an end user's rights.")
    secrets: str = Field(default="keep", description="What it does with secrets: hide, redact or keep.")
