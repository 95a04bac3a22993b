"""The request of every operation, and the replies that only carry a public model."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator
from typing_extensions import Self

from memcroft import limits
from memcroft.api import speech
from memcroft.api.fields import (
    Categories,
    Cursor,
    Dated,
    EmbeddedText,
    Flag,
    Ids,
    Importance,
    Input,
    LocalTime,
    Metadata,
    Name,
    NotePayload,
    Number,
    Output,
    PageSize,
    QueryText,
    Quote,
    Scope,
    Text,
    Time,
    Vector,
)
from memcroft.api.kinds import Kind
from memcroft.inputs import Actions, NewMessage, NewNote
from memcroft.model import Job, Located, Memory, Saved, ScopeSummary, Session

Limit = Annotated[int, Field(strict=True, ge=0, le=limits.HITS)]
Similarity = Annotated[float, Field(strict=True, ge=-1, le=1, allow_inf_nan=False)]
Budget = Annotated[int, Field(strict=True, ge=0, le=limits.TEXT_BYTES * 2)]


class InSpace(Input):
    space: Name


class Repeatable(InSpace):
    key: Name | None = Field(default=None, description="Names this call: sent twice, it is applied once.")


class Guarded(InSpace):
    if_shown: dict[Name, Number] | None = Field(
        default=None,
        description="For a change that a person has confirmed: the version of each memory that they saw, by "
        "its id. It stops with a conflict before it deletes or supersedes any other, bar a summary.",
    )


# The request of an erase. Clients that were generated from the OpenAPI file know it by this name.
class Keyed(Repeatable):
    if_version: Number | None = Field(default=None, description="The space's, from a list of its sessions.")


class Writing(Repeatable, Dated):
    surface: Name = "api"
    lasting_keys: Flag = Field(
        default=False,
        description="Keep the keys until the space is erased, and no longer, instead of for 30 days.",
    )


class PersistRequest(Writing):
    messages: Annotated[list[NewMessage], Field(max_length=limits.BATCH, fail_fast=True)]
    session: Name = "default"
    scope: Scope = "/"
    mode: Literal["append", "new_window", "replace"] = Field(
        default="append",
        description="`new_window` first archives the earlier messages; `replace` forgets them.",
    )
    if_version: Number | None = None
    extract: Flag = Field(
        default=True, description="False keeps the fact extractor away from these messages."
    )
    actions: Actions = Field(
        default=True, description="Which tools' calls become actions: all, none, or those with these names."
    )
    expires_at: Time | None = None
    continuation: Cursor | None = Field(
        default=None, description="From the last reply, when one list of messages takes several requests."
    )
    more: Flag = Field(
        default=False,
        description="More of the list follows. A replacement takes effect with its last request.",
    )

    def by_clock(self, arrived: datetime) -> Self:
        messages = [
            one.model_copy(update={"made_at": self._moved(one.made_at, arrived)}) if one.made_at else one
            for one in self.messages
        ]
        return super().by_clock(arrived).model_copy(update={"messages": messages})


class HistoryRequest(InSpace):
    session: Name = "default"
    active: Flag = Field(default=False, description="Leave out the archived messages.")
    after: Number = Field(default=0, description="Start after this message number.")
    masked: Flag = Field(default=False, description="Mask the secrets, for showing the messages on a screen.")
    readable: Flag = Field(
        default=False,
        description="For a screen: give `content` as parts of the types text, reasoning, attachment, "
        "tool_call and tool_result, each with a `text`, and leave out payloads and media.",
    )
    last: PageSize | None = Field(default=None, description="Start this many messages before the end.")
    limit: PageSize = limits.PAGE
    cursor: Cursor | None = None


class SessionEdit(Repeatable, Dated):
    session: Name = "default"
    if_version: Number | None = None


class ArchiveRequest(SessionEdit):
    through: Number | None = Field(default=None, description="The last message to archive; by default, all.")


class RemoveMessagesRequest(SessionEdit):
    seqs: Annotated[list[Number], Field(max_length=limits.PAGE)]
    keep_replies: Flag = Field(default=False, description="Leave the replies to them recallable.")


class SessionsRequest(InSpace):
    limit: PageSize = limits.PAGE
    cursor: Cursor | None = None


class SessionsReply(Output):
    sessions: list[Session]
    version: int = Field(default=0, description="The space's, which every change to it raises.")
    cursor: str | None = None


class RememberRequest(Writing, Guarded):
    notes: Annotated[list[NewNote], Field(max_length=limits.BATCH, fail_fast=True)]
    embed: Literal["now", "later", "never"] = Field(
        default="now",
        description="When the store's embedder reads the text. `never` leaves only recall by vector.",
    )


class RememberReply(Output):
    saved: list[Saved]
    warnings: list[str] = Field(default_factory=list)


class MemoryRequest(InSpace):
    id: Name


class GetRequest(MemoryRequest):
    detailed: Flag = Field(default=False, description="Also read the caller's own vector and the last touch.")


class MemoryReply(Output):
    memory: Memory | None
    warnings: list[str] = Field(default_factory=list)


class UpdateRequest(Repeatable, Guarded):
    """A field that is left out stays as it is. Null clears `owner`, `expires_at` and `payload`."""

    id: Name
    if_version: Number | None = None
    text: Text | None = None
    scope: Scope | None = None
    categories: Categories | None = None
    metadata: Metadata | None = None
    payload: NotePayload | None = None
    importance: Importance | None = None
    at: Time | None = None
    expires_at: Time | None = None
    read_at: Time | None = None
    owner: Name | None = None
    private: Flag | None = None
    show_secrets: Flag | None = None
    vector: Vector | None = None


class TouchRequest(InSpace):
    ids: Annotated[list[Name], Field(max_length=limits.BATCH)]


class Criteria(Input):
    ids: Ids | None = None
    scope: Scope | None = Field(default=None, description="This scope and all under it.")
    categories: Categories | None = Field(default=None, description="Any one of these.")
    metadata: Metadata | None = Field(default=None, description="Every one of these pairs.")
    kinds: Annotated[list[Kind], Field(max_length=limits.BATCH)] | None = None
    session: Name | None = None
    surface: Name | None = None
    owner: Name | None = None
    since: Time | None = Field(default=None, description="Said at or after this time.")
    until: Time | None = Field(default=None, description="Said before this time.")


class Filter(Criteria, InSpace):
    """Filters intersect, and an empty list matches nothing."""


class View(Filter):
    as_of: Time | None = Field(
        default=None,
        description="What had been said, and was current, at this time. A date means its start, in UTC.",
    )
    include_superseded: Flag = False


class CountRequest(View):
    cursor: Cursor | None = None


class ListRequest(CountRequest):
    profile: Flag = Field(default=False, description="Only the values of the profile's fields.")
    oldest_first: Flag = False
    limit: PageSize = 100


class CountReply(Output):
    """With a cursor, the count is partial: send the request again with it, and add."""

    count: int
    cursor: str | None = None


class ScopesRequest(InSpace):
    scope: Scope = "/"
    surface: Name | None = None
    cursor: Cursor | None = None


class ScopesReply(Output):
    """A scope appears once for each surface that wrote to it."""

    scopes: list[ScopeSummary]
    cursor: str | None = None


class ProfileRequest(View):
    limit: Limit = 10
    budget: Budget = Field(default=4000, description="The most characters that the context may have.")
    window: Name | None = Field(
        default=None, description="Leave out what this session's active window holds."
    )
    window_start: Number | None = Field(
        default=None, description="The window's first message, if not the active one."
    )
    viewer: Name | None = Field(default=None, description="Include the private memories of this owner.")
    include_private: Flag = False
    speaker: Name | None = Field(default=None, description="Whose profile, where several named people speak.")


def _latest(messages: Any) -> Any:
    if not isinstance(messages, list | tuple):
        return messages
    return [_without_attachments(message) for message in messages[-limits.BATCH :]]


def _words(messages: list[NewMessage], most: int = limits.CONVERSATION_MESSAGE_CHARS) -> list[NewMessage]:
    """Keeps attachments and tool results off the wire. Of a long message, both ends are kept."""
    spoken = []
    for message in messages:
        if (text := message.spoken_text()).strip():
            kept = text if len(text) <= most else text[: most // 2] + text[-most // 2 :]
            spoken.append(NewMessage(role=message.role, content=kept, name=message.name, at=message.at))
    return spoken


class RecallRequest(ProfileRequest):
    query: QueryText | None = None
    vector: Vector | None = Field(default=None, description="In place of `query`: rank by cosine alone.")
    vector_from: Literal["own", "store"] = Field(
        default="own",
        description="Whose embedder made `vector`: the caller's, or the store's through `embed`.",
    )
    min_similarity: Similarity | None = Field(
        default=None,
        description="Keep hits with at least this cosine, in place of the store's own judgement.",
    )

    conversation: Annotated[list[NewMessage], Field(fail_fast=True)] | None = Field(
        default=None,
        description="The messages before the query, oldest first, so that a follow-up finds its subject. "
        f"The last {limits.CONVERSATION_MESSAGES} with a user's or an assistant's words are used.",
    )
    asked_at: LocalTime | None = Field(
        default=None,
        description="When the query was asked, with the user's offset: what `yesterday` is counted from. "
        "By default now, at the offset of their latest message.",
    )
    also: Annotated[list[Name], Field(max_length=limits.ALSO_SPACES)] | None = Field(
        default=None, description="Further spaces to search, with the same filters."
    )
    distinct: Flag = Field(
        default=True,
        description="False gives the plain ranking: repeats are not folded, and no later remark is added.",
    )

    _only_the_latest = field_validator("conversation", mode="before")(_latest)

    @field_validator("conversation")
    @classmethod
    def _only_the_words(cls, messages: list[NewMessage] | None) -> list[NewMessage]:
        return _words(messages or [])[-limits.CONVERSATION_MESSAGES :]

    @model_validator(mode="after")
    def _one_way_to_ask(self) -> Self:
        if self.conversation and self.vector is not None:
            raise ValueError("a conversation needs a query; leave it out to recall by vector")
        if (self.query is None) == (self.vector is None):
            raise ValueError("give either a query or a vector")
        if self.vector is not None and not any(self.vector):
            raise ValueError("the vector is all zeros, so nothing is near it; check the embedder")
        return self


class BriefingRequest(InSpace):
    messages: Annotated[list[NewMessage], Field(fail_fast=True)] = Field(
        description="The conversation, ending in the user's new message. None of it is stored."
    )
    session: Name = Field(default="default", description="Its turns that are in `messages` are not recalled.")
    limit: Limit = 10
    budget: Budget = Field(default=4000, description="The most characters that the context may have.")
    scope: Scope | None = None
    kinds: Annotated[list[Kind], Field(max_length=limits.BATCH)] | None = None
    since: Time | None = None
    also: Annotated[list[Name], Field(max_length=limits.ALSO_SPACES)] | None = None
    min_similarity: Similarity | None = None
    window: Name | None = None
    window_start: Number | None = None
    viewer: Name | None = None
    include_private: Flag = False

    _only_the_latest = field_validator("messages", mode="before")(_latest)

    @field_validator("messages")
    @classmethod
    def _only_the_words(cls, messages: list[NewMessage]) -> list[NewMessage]:
        last = max((index for index, one in enumerate(messages) if one.role == "user"), default=0)
        # No character takes more than four bytes.
        return _words(messages[:last]) + _words(messages[last:], limits.QUERY_BYTES // 4)

    def as_recall(self) -> RecallRequest:
        """For the user's last message. With none, or with a `limit` of 0, it has no query."""
        last = max((index for index, one in enumerate(self.messages) if one.role == "user"), default=None)
        options = {name: value for name, value in self if name not in ("messages", "session")}
        if last is not None:
            new, earlier = self.messages[last], self.messages[:last][-limits.CONVERSATION_MESSAGES :]
            query = new.spoken_text() if self.limit else None
            options |= {"query": query, "speaker": new.name, "conversation": earlier, "asked_at": new.at}
        return RecallRequest.model_construct(**options)


class SetProfileRequest(Writing, Guarded):
    fields: Metadata = Field(description="By name, a field's new value or list of values. Null clears it.")
    keep_earlier: Flag = Field(
        default=False,
        description="Where a field of one value gets another, keep the caller's own earlier values as its "
        "history, as a model's always are.",
    )


class ProposeRequest(Writing):
    field: Name
    value: Text = Field(description="One value, as text whatever the field's type.")
    quote: Quote | None = Field(default=None, description="The user's words, from a recent turn.")
    session: Name | None = Field(default=None, description="If given, the quote must be in its latest turns.")
    remove: Flag = Field(default=False, description="The user says that this value holds no longer.")
    scope: Scope = "/"


def _without_attachments(message: Any) -> Any:
    """A photo or a tool's result that is too large to store is no reason to refuse a recall."""
    match message:
        case {"content": dict(part)}:
            return _without_attachments({**message, "content": [part]})
        case {"role": "tool" | "function", "content": _}:
            return {**message, "content": None}
        case {"content": [*parts]}:
            words = [part for part in parts if not isinstance(part, dict) or speech.spoken([part], "user")]
            return {**message, "content": words}
    return message


class VersionsReply(Output):
    memories: list[Memory]


class Forgetting(Filter):
    @model_validator(mode="before")
    @classmethod
    def _no_blank_scope(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("scope") == "":
            raise ValueError("the scope is blank; write '/' to forget in every scope")
        return data

    @model_validator(mode="after")
    def _some_filter(self) -> Self:
        if not self.given():
            raise ValueError("forget needs a filter; to remove the whole space, use erase")
        if blank := (self.model_fields_set & Criteria.model_fields.keys()) - self.given():
            raise ValueError(
                f"the filter '{min(blank)}' has no value, and would match anything; leave it out"
            )
        return self

    def given(self) -> set[str]:
        names = [*Criteria.model_fields, "about"]
        return {name for name in names if getattr(self, name, None) not in (None, {})}


class ForgetRequest(Forgetting, Guarded):
    cursor: Cursor | None = None


class PreviewForgetRequest(Forgetting):
    about: QueryText | None = Field(default=None, description="A topic. Filters narrow the search for it.")
    include_private: Flag = True
    viewer: Name | None = Field(default=None, description="Without `include_private`, include this owner's.")


class RedactRequest(InSpace):
    text: Annotated[Text, Field(min_length=3, max_length=limits.REDACTED_CHARS, repr=False)]
    replacement: Name = "[redacted]"
    dry_run: Flag = Field(default=False, description="Count what would change, and change nothing.")
    if_version: Number | None = Field(
        default=None, description="Begin only at this version of the space, from a list of its sessions."
    )
    cursor: Cursor | None = None

    @model_validator(mode="after")
    def _goes_away(self) -> Self:
        if not self.text.strip():
            raise ValueError("the text is blank; give the text to remove")
        if self.text in self.replacement:
            raise ValueError("the replacement holds the text itself; give another")
        return self


class RetentionRequest(InSpace):
    cursor: Cursor | None = None


class MergeRequest(InSpace):
    source: Name = Field(description="The space to move into `space`. It is erased at the end.")
    cursor: Cursor | None = None

    @model_validator(mode="after")
    def _two_spaces(self) -> Self:
        if self.source == self.space:
            raise ValueError("a space cannot be merged into itself; name another source")
        return self


class ExtractRequest(InSpace):
    limit: PageSize = Field(default=100, description="How many turns to look at, oldest first.")
    estimate: Flag = Field(default=False, description="Count them, and queue none.")
    cursor: Cursor | None = None


class JobsRequest(Input):
    space: Name | None = Field(
        default=None, description="Without it, every space's jobs, from an index that lags."
    )
    cursor: Cursor | None = None


class JobsReply(Output):
    jobs: list[Job]
    cursor: str | None = None


class RetryJobsRequest(JobsRequest):
    ids: Ids | None = Field(default=None, description="By default, every parked or retrying job.")


class EmbedRequest(Input):
    texts: Annotated[list[EmbeddedText], Field(max_length=limits.BATCH)]
    purpose: Literal["document", "query"] = "query"


class EmbedReply(Output):
    vectors: list[Vector]


class SpacesRequest(Input):
    prefix: Name | None = None
    limit: PageSize = limits.PAGE
    cursor: Cursor | None = None


class SpacesReply(Output):
    spaces: list[str]
    cursor: str | None = None


class LocateRequest(Input):
    id: Name


class LocateReply(Output):
    found: list[Located]


class InfoRequest(Input):
    pass
