"""The types of request and reply fields, each with its checks and its form on the wire."""

from __future__ import annotations

import base64
import json
import math
import struct
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta, timezone
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    model_validator,
)
from pydantic import WithJsonSchema as Schema
from typing_extensions import Self

from memcroft import limits
from memcroft.errors import TooLargeError
from memcroft.runtime.process import no_fork


class _Deferred(BaseModel):
    """Built at first use, since a cold start needs few of the models."""

    model_config = ConfigDict(defer_build=True)

    @classmethod
    def model_rebuild(cls, **options: Any) -> bool | None:
        # Two threads that build one model at once leave it, for a moment, with its parent's validator.
        with no_fork:
            return super().model_rebuild(**options)

    def __setstate__(self, state: dict[Any, Any]) -> None:
        # A pickle from an earlier release lacks the fields that were added since.
        super().__setstate__(state)
        for name, field in type(self).model_fields.items():
            if name not in self.__dict__:
                self.__dict__[name] = field.get_default(call_default_factory=True)


class Input(_Deferred):
    """What callers send. A misspelt field is an error, since ignoring it could widen a forget."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _one_unknown_field(cls, data: Any) -> Any:
        # pydantic makes an error for each unknown field, and a body full of them would take 400 MB.
        if not isinstance(data, dict) or len(data) <= len(cls.model_fields):
            return data
        unknown = next(name for name in data if name not in cls.model_fields)
        return {name: data[name] for name in (*cls.model_fields, unknown) if name in data}


class Output(_Deferred):
    """What callers get. Unknown fields are ignored, so that an old client can talk to a new server."""

    # Every field is sent, so the schema says so, and a generated client need not check for each.
    model_config = ConfigDict(extra="ignore", json_schema_serialization_defaults_required=True)


def utf8(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise ValueError(
            "holds a lone surrogate, which is not text; replace it, as text.encode(errors='replace') does"
        ) from None


def without_surrogates(value: Any) -> Any:
    """Text that was cut in the middle of an emoji holds half a character, which becomes a question mark."""
    return (
        value.encode(errors="replace").decode() if isinstance(value, str) and not value.isascii() else value
    )


def json_bytes(text: str) -> int:
    """Its size when stored or sent, where a control character takes six bytes."""
    return len(utf8(json.dumps(text, ensure_ascii=False))) - 2


def storable(text: str) -> bool:
    return json_bytes(text) <= 2 * limits.TEXT_BYTES


def _storable(text: str) -> str:
    if not storable(text):
        raise TooLargeError("holds too many control characters to be stored; remove them, or split it")
    return text


def _at_most(limit: int, *, blank: bool = False) -> Callable[[str], str]:
    def check(text: str) -> str:
        if len(text) > limit or len(utf8(text)) > limit:
            raise TooLargeError(f"is longer than the limit of {limit:,} bytes; shorten or split it")
        if not blank and not text.strip():
            raise ValueError("is blank; give it a value")
        return text

    return check


def _scope(path: str) -> str:
    levels = [level for level in _at_most(limits.SCOPE_BYTES, blank=True)(path).split("/") if level]
    if len(levels) > limits.SCOPE_DEPTH:
        raise TooLargeError(f"has more than {limits.SCOPE_DEPTH} levels; use a shallower path")
    return "/" + "/".join(levels)


def is_within(scope: str, ancestor: str | None) -> bool:
    """Whether it is that scope or one below it. None is the root."""
    return f"{scope}/".startswith(f"{(ancestor or '').rstrip('/')}/")


def _utc(moment: datetime) -> datetime:
    if moment.tzinfo is None:
        return moment.replace(tzinfo=timezone.utc)
    try:
        return moment.astimezone(timezone.utc)
    except OverflowError:
        raise ValueError("is outside the years 1 to 9999") from None


def _with_offset(moment: datetime) -> datetime:
    offset = moment.utcoffset()
    return (
        _utc(moment).astimezone(timezone(timedelta(minutes=offset // timedelta(minutes=1))))
        if offset
        else _utc(moment)
    )


def _json_value(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"holds a {type(value).__name__}, which JSON cannot; convert it first")


def _sdk_value(value: object) -> object:
    """A model SDK's messages also hold its own objects, and bytes, which its JSON has as base64."""
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True)
    return _base64(value) if isinstance(value, bytes) else _json_value(value)


def _part(value: object) -> object:
    if isinstance(value, str):
        return {"type": "text", "text": value}
    return _sdk_value(value) if isinstance(value, BaseModel) else value


def _as_json(limit: int, *, from_sdk: bool = False) -> Callable[[Any], Any]:
    """The value as it will come back from storage, so that every transport sees the same."""
    convert = _sdk_value if from_sdk else _json_value

    def check(value: Any) -> Any:
        too_deep = TooLargeError(f"is nested more than {limits.METADATA_DEPTH} deep; flatten it")
        try:
            text = json.dumps(value, allow_nan=False, ensure_ascii=False, default=convert)
        except TypeError as error:
            raise ValueError(str(error)) from None
        except ValueError:
            raise ValueError("holds NaN, infinity or itself, which JSON cannot; use null") from None
        except RecursionError:
            raise too_deep from None
        try:
            level = [plain := json.loads(_at_most(limit)(without_surrogates(text) if from_sdk else text))]
        except RecursionError:
            raise too_deep from None
        for _ in range(limits.METADATA_DEPTH + 1):
            nests = (v.values() if isinstance(v, dict) else v for v in level if isinstance(v, dict | list))
            if not (level := [inner for nest in nests for inner in nest]):
                return plain
        raise too_deep

    return check


def _bytes(value: object) -> bytes:
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, str):
        try:
            return base64.b64decode(value, validate=True)
        except ValueError:
            pass
    raise ValueError("must be bytes, or base64 in JSON")


def _note_payload(value: object) -> bytes:
    if len(data := _bytes(value)) > limits.NOTE_PAYLOAD_BYTES:
        raise TooLargeError(
            f"is larger than the limit of {limits.NOTE_PAYLOAD_BYTES:,} bytes; save a link to it instead"
        )
    return data


def _vector(value: Any) -> list[float]:
    try:
        if not isinstance(value, str | Mapping | bytes) and len(value) <= limits.VECTOR_LENGTH:
            packed = struct.pack(f"<{len(value)}f", *value)
        elif isinstance(value, str):
            packed = base64.b64decode(value, validate=True)
        else:
            packed = b""
        vector = list(struct.unpack(f"<{len(packed) // 4}f", packed))
    except OverflowError:
        raise ValueError("holds a number too large for float32; scale the vector down") from None
    except (TypeError, ValueError, struct.error):
        raise ValueError("must be a list of numbers, or base64 of little-endian float32") from None
    if not 0 < len(vector) <= limits.VECTOR_LENGTH:
        raise ValueError(f"must be a list of 1 to {limits.VECTOR_LENGTH:,} numbers")
    if not all(map(math.isfinite, vector)):
        raise ValueError("holds NaN or infinity; check the embedder that made it")
    return vector


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _packed(vector: list[float]) -> str:
    return _base64(struct.pack(f"<{len(vector)}f", *vector))


_Str = Annotated[str, Field(strict=True)]
_Speech = Annotated[_Str, BeforeValidator(without_surrogates)]
_BASE64 = {"type": "string", "contentEncoding": "base64"}

# The surface of a note that an end user's own credential saved.
END_USER = "end-user"

Secrets = Literal["hide", "redact", "keep"]
# What a conversation's next message is to give. With "login" it may give a password unasked.
Asked = Literal["password", "login", "pin", "security_code", "api_token", "other_number"]
Role = Literal["user", "assistant", "system", "developer", "tool", "function"]
Flag = Annotated[bool, Field(strict=True)]
Number = Annotated[int, Field(strict=True, ge=0, lt=10**12)]
PageSize = Annotated[int, Field(strict=True, ge=1, le=limits.PAGE)]
Importance = Annotated[float, Field(strict=True, ge=0, le=1, allow_inf_nan=False)]
_NOT_BLANK = Schema({"type": "string", "minLength": 1, "pattern": r"\S"})
Name = Annotated[_Str, AfterValidator(_at_most(limits.NAME_BYTES)), _NOT_BLANK]
Cursor = Annotated[_Str, Field(max_length=1000, pattern=r"^[A-Za-z0-9_=-]+$")]
Text = Annotated[_Str, AfterValidator(_at_most(limits.TEXT_BYTES, blank=True)), AfterValidator(_storable)]
EmbeddedText = Annotated[Text, BeforeValidator(without_surrogates)]
QueryText = Annotated[_Speech, AfterValidator(_at_most(limits.QUERY_BYTES)), _NOT_BLANK]
Quote = Annotated[Text, Field(max_length=limits.QUOTE_CHARS)]
LongText = Annotated[_Speech, AfterValidator(_at_most(limits.MESSAGE_BYTES, blank=True))]
Scope = Annotated[_Str, AfterValidator(_scope)]
Categories = Annotated[
    list[Annotated[_Str, AfterValidator(_at_most(limits.CATEGORY_BYTES, blank=True))]],
    Field(max_length=limits.CATEGORIES),
    AfterValidator(lambda names: list(dict.fromkeys(names))),
]
Ids = Annotated[list[Name], Field(max_length=limits.PAGE)]
Time = Annotated[datetime, AfterValidator(_utc)]
LocalTime = Annotated[datetime, AfterValidator(_with_offset)]
Metadata = Annotated[dict[Any, Any], AfterValidator(_as_json(limits.METADATA_BYTES))]
_FromSdk = AfterValidator(_as_json(limits.MESSAGE_BYTES, from_sdk=True))
Parts = Annotated[list[Annotated[dict[str, Any], BeforeValidator(_part)]], Field(fail_fast=True), _FromSdk]
Members = Annotated[dict[str, Any], _FromSdk]
Payload = Annotated[
    bytes, PlainValidator(_bytes), PlainSerializer(_base64, when_used="json"), Schema(_BASE64)
]
NotePayload = Annotated[
    bytes, PlainValidator(_note_payload), PlainSerializer(_base64, when_used="json"), Schema(_BASE64)
]
Vector = Annotated[
    list[float],
    PlainValidator(_vector),
    PlainSerializer(_packed, when_used="json"),
    Schema({"anyOf": [_BASE64, {"type": "array", "items": {"type": "number"}}]}),
]

# Keeps the arithmetic on a made-up time inside the calendar.
_OLDEST_WRITE = timedelta(days=36_500)


class Dated(Input):
    """A write that an erase or a forget must stop if it was made before them, however late it arrives."""

    made_at: Time | None = Field(
        default=None,
        description="When the write was first made; by default, now. Keep it the same on every retry: "
        "if what it writes to has been erased or forgotten since, nothing is stored.",
    )
    sent_at: Time | None = Field(
        default=None,
        description="When this try was sent, by the clock of `made_at`, which then need not be right.",
    )

    def by_clock(self, arrived: datetime) -> Self:
        """The request with its times as the server's clock would have given them."""
        return self.model_copy(update={"made_at": self._moved(self.made_at, arrived), "sent_at": None})

    def _moved(self, made_at: datetime | None, arrived: datetime) -> datetime:
        age = (self.sent_at or arrived) - made_at if made_at else timedelta()
        return arrived - min(max(age, timedelta()), _OLDEST_WRITE)
