"""What callers hand in: messages to persist and notes to remember. Plain dicts do as well."""

import json
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator, model_validator
from typing_extensions import Self

from memcroft import limits
from memcroft.api.fields import (
    Categories,
    Flag,
    Importance,
    Input,
    LongText,
    Metadata,
    Name,
    Parts,
    Payload,
    Role,
    Scope,
    Text,
    Time,
    Vector,
    json_bytes,
)
from memcroft.errors import TooLargeError


class NewMessage(Input):
    """A chat message in the OpenAI form, with what Memcroft adds."""

    role: Role
    content: LongText | Parts | None = None
    name: Name | None = Field(default=None, description="Who spoke.")
    tool_calls: Parts | None = None
    tool_call_id: Name | None = None
    key: Name | None = Field(
        default=None, description="Names this event in its session: sent twice, it is kept once."
    )
    at: Time | None = Field(
        default=None, description="When it was said. Now by default; UTC if it has no offset."
    )
    metadata: Metadata = Field(default_factory=dict)
    payload: Payload | None = Field(default=None, description="Opaque bytes, which come back exactly.")
    index: Flag = Field(default=True, description="False keeps the message without making it recallable.")
    index_text: LongText | None = Field(
        default=None, description="Text to make recallable in place of the content."
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_extras(cls, data: Any) -> Any:
        # A model SDK's own reply carries members such as `refusal: null` and `annotations: []`.
        if not isinstance(data, Mapping):
            return data
        return {k: v for k, v in data.items() if k in cls.model_fields or not (v is None or v == [])}

    @field_validator("content", mode="wrap")
    @classmethod
    def _one_error_for_content(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        if value is not None and not isinstance(value, str | list | tuple):
            raise ValueError("must be text, a list of parts or null")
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

    def body(self) -> bytes:
        """What the transcript keeps: one line of JSON, then the payload if there is one."""
        names = ("role", "content", "name", "tool_calls", "tool_call_id", "metadata")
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
    importance: Importance = 0.5
    at: Time | None = Field(
        default=None, description="When it was said. By default now, or its newest source's time."
    )
    expires_at: Time | None = None
    read_at: Time | None = None
    owner: Name | None = None
    private: Flag = Field(default=False, description="Recalled only for a `viewer` who is its owner.")
    vector: Vector | None = Field(
        default=None, description="The caller's own embedding, for recall by vector."
    )
    sources: Annotated[list[Name], Field(max_length=limits.SOURCES)] = Field(default_factory=list)
    supersedes: Name | None = Field(
        default=None, description="The id of a note or fact that this one outdates."
    )
