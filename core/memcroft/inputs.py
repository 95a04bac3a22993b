"""What callers hand in: messages to persist and notes to remember. Plain dicts do as well."""

import json
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from typing_extensions import Self

from memcroft import limits
from memcroft.api import sdk_forms, speech
from memcroft.api.fields import (
    Categories,
    Flag,
    Importance,
    Input,
    LocalTime,
    LongText,
    Members,
    Metadata,
    Name,
    NotePayload,
    Parts,
    Payload,
    Quote,
    Role,
    Scope,
    Text,
    Time,
    Vector,
    json_bytes,
)
from memcroft.errors import TooLargeError

# A message has something to keep if it has one of these.
_SUBSTANCE = {"content", "tool_calls", "function_call", "refusal", "audio", "reasoning", "reasoning_content"}
# Options of a call or a note. On a message they would seem to take effect, and would not.
_NOT_FOR_MESSAGES = {"private", "owner", "scope", "expires_at", "extract", "categories", "importance"}
_MOST_EXTRAS = 64

Actions = Flag | Annotated[list[Name], Field(max_length=limits.PAGE)]


class NewMessage(Input):
    """A chat message in the form of OpenAI, Anthropic or Bedrock Converse, with what Memcroft adds.

    An item of OpenAI's Responses API that has no role, such as a `function_call`, does as well.
    """

    model_config = ConfigDict(json_schema_extra={"additionalProperties": True})

    role: Role
    content: LongText | Parts | None = None
    name: Name | None = Field(default=None, description="Who spoke.")
    tool_calls: Parts | None = None
    tool_call_id: Name | None = None
    key: Name | None = Field(
        default=None, description="Names this event in its session: sent twice, it is kept once."
    )
    at: LocalTime | None = Field(
        default=None,
        description="When it was said; now by default. Its offset, or else UTC, gives the speaker's day.",
    )
    made_at: Time | None = Field(
        default=None, description="When its write was first made, in place of the call's `made_at`."
    )
    metadata: Metadata = Field(default_factory=dict)
    payload: Payload | None = Field(default=None, description="Opaque bytes, which come back exactly.")
    index: Flag | None = Field(
        default=None,
        description="False keeps a user's or an assistant's message without making it recallable. "
        "No other role's message can be recalled.",
    )
    index_text: LongText | None = Field(
        default=None, description="Text to make recallable in place of the content."
    )
    actions: Actions | None = Field(
        default=None, description="Which of its tool calls become actions, in place of the call's `actions`."
    )
    extra: Members = Field(
        default_factory=dict,
        description="A model SDK's other members, such as `reasoning_content`: kept, but not recallable. "
        "Members that a message has beside these fields are moved here.",
    )

    @model_validator(mode="before")
    @classmethod
    def _gather_extras(cls, data: Any) -> Any:
        if isinstance(data, BaseModel) and not isinstance(data, NewMessage):
            data = data.model_dump(by_alias=not hasattr(data, "role"), exclude_none=not hasattr(data, "role"))
        if not isinstance(data, Mapping):
            return data
        if "role" not in data and sdk_forms.is_item(data):
            data = sdk_forms.from_item(data)
        # An SDK's reply carries members such as `refusal: null` and `annotations: []`.
        given = {name: value for name, value in data.items() if name == "content" or value is not None}
        known = {name: value for name, value in given.items() if name in cls.model_fields}
        if not isinstance(known.get("extra", {}), dict):
            del known["extra"]
        others = {name: value for name, value in given.items() if name not in known and value != []}
        if not others:
            return known
        sound = not _SUBSTANCE.isdisjoint(given) and len(others) <= _MOST_EXTRAS
        if mistakes := [name for name in others if not sound or cls._is_mistake(name, known)]:
            return {**known, mistakes[0]: None}
        return {**known, "extra": others | known.get("extra", {})}

    @classmethod
    def _is_mistake(cls, name: object, known: Mapping[str, Any]) -> bool:
        """Whether an unknown member was meant as a field, which it would be wrong to keep in silence."""
        if not isinstance(name, str) or name in _NOT_FOR_MESSAGES:
            return True
        spelt = name.lower()
        missing = [field for field in cls.model_fields if field not in known]
        return sorted(spelt) == sorted("content") or bool(get_close_matches(spelt, missing, cutoff=0.8))

    @field_validator("content", mode="wrap")
    @classmethod
    def _one_error_for_content(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        if isinstance(value, Mapping | BaseModel):
            value = [value]
        if value is not None and not isinstance(value, str | list | tuple):
            raise ValueError("must be text, a part, a list of parts or null")
        return validate(value)

    @model_validator(mode="after")
    def _within_limit(self) -> Self:
        # The slack is for the members' names, so that content of exactly the limit is accepted.
        if len(self.body()) + json_bytes(self.index_text or "") > limits.MESSAGE_BYTES + limits.KB:
            raise TooLargeError(
                f"is larger than the limit of {limits.MESSAGE_BYTES:,} bytes; "
                "keep the attachment elsewhere and send a link"
            )
        return self

    @model_validator(mode="after")
    def _only_speech_is_indexed(self) -> Self:
        parts = self.content if isinstance(self.content, list) else []
        is_result = self.role == "user" and parts and all(map(speech.is_workings, parts))
        is_speech = self.role in ("user", "assistant") and (self.index_text or not is_result)
        if self.index is not False and (self.index or self.index_text) and not is_speech:
            raise ValueError(
                "is not what a user or an assistant said, so it cannot be recalled; leave out index and "
                "index_text, and save what should be recalled with remember"
            )
        return self

    @property
    def is_indexed(self) -> bool:
        return self.index is not False and self.role in ("user", "assistant")

    def spoken_text(self) -> str:
        """The text that recall can find: the words of a user or an assistant, or `index_text`."""
        if not self.is_indexed:
            return ""
        if self.index_text is not None:
            return self.index_text
        return speech.spoken(self.content, self.role) or speech.transcript(self.extra) or ""

    def body(self) -> bytes:
        """What the transcript keeps: one line of JSON, then the payload if there is one."""
        names = ("role", "content", "name", "tool_calls", "tool_call_id", "metadata", "extra")
        said = {name: value for name in names if (value := getattr(self, name)) not in (None, {})}
        line = json.dumps(said, ensure_ascii=False, separators=(",", ":")).encode()
        return line if self.payload is None else line + b"\n" + self.payload


class NewNote(Input):
    """Something to remember on purpose. With `sources` it is a fact, and goes when they go."""

    text: Text
    id: Name | None = Field(default=None, description="Saving an id again replaces the memory.")
    key: Name | None = Field(default=None, description="Names this event: sent twice, it is applied once.")
    scope: Scope = "/"
    categories: Categories = Field(default_factory=list)
    metadata: Metadata = Field(default_factory=dict)
    payload: NotePayload | None = Field(
        default=None,
        description="Opaque bytes, which come back exactly. They are never searched or recalled.",
    )
    importance: Importance = 0.5
    at: LocalTime | None = Field(
        default=None, description="When it was said. By default now, or its newest source's time."
    )
    expires_at: Time | None = None
    read_at: Time | None = None
    owner: Name | None = None
    private: Flag = Field(default=False, description="Recalled only for a `viewer` who is its owner.")
    show_secrets: Flag = Field(
        default=False, description="It is meant for prompts as it is, as a guest network's password may be."
    )
    vector: Vector | None = Field(
        default=None, description="The caller's own embedding, for recall by vector."
    )
    sources: Annotated[list[Name], Field(max_length=limits.SOURCES)] = Field(default_factory=list)
    quote: Quote | None = Field(default=None, description="The words of one of the sources that it rests on.")
    supersedes: Name | None = Field(
        default=None, description="The id of a note or fact that this one outdates."
    )
