"""Every operation, declared once for the routes, the OpenAPI file and both transports."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from memcroft import limits, model
from memcroft.api import requests
from memcroft.backup.format import DumpReply, DumpRequest, RestoreReply, RestoreRequest
from memcroft.errors import InvalidRequestError, TooLargeError

Request = TypeVar("Request", bound=BaseModel)
Reply = TypeVar("Reply", bound=BaseModel)

# Raised by each release whose client needs something of a stack that the last one lacked. The client states
# it as `api` in every body, which an older stack refuses whole, and every problem document has the stack's.
API_LEVEL = 2

OPERATIONS: dict[str, Operation[Any, Any]] = {}


@dataclass(frozen=True)
class Operation(Generic[Request, Reply]):
    name: str
    summary: str
    request: type[Request]
    reply: type[Reply]
    writes: bool = False

    def __post_init__(self) -> None:
        OPERATIONS[self.name] = self

    @property
    def path(self) -> str:
        return f"/v1/{self.name}"

    def build(self, fields: Mapping[str, Any]) -> Request:
        return validated(self.request, fields)

    def parse(self, body: bytes | str) -> Request:
        data = body.encode(errors="surrogatepass") if isinstance(body, str) else body
        check_size(data)
        try:
            # Unlike pydantic's parser, this one lets half an emoji through, for its field to deal with.
            fields = json.loads(data)
        except (ValueError, RecursionError) as error:
            raise InvalidRequestError(
                f"The body is not usable JSON ({error}). Send one JSON object."
            ) from None
        if not isinstance(fields, dict):
            raise InvalidRequestError("The body is not a JSON object. Send the fields as one.")
        if fields.pop("api", API_LEVEL) not in range(API_LEVEL + 1):
            raise InvalidRequestError(f"'api' must be {API_LEVEL} at most. Upgrade the stack.", field="api")
        return self.build(fields)


def body_of(request: BaseModel) -> bytes:
    """What `Operation.parse` reads."""
    fields = request.model_dump_json(exclude_unset=True).encode()[1:-1]
    body = b'{"api":%d%b}' % (API_LEVEL, fields and b"," + fields)
    check_size(body)
    return body


def check_size(body: bytes) -> None:
    if len(body) > limits.REQUEST_BYTES:
        raise TooLargeError(
            f"The request is larger than the limit of {limits.REQUEST_BYTES:,} bytes. Send it in parts."
        )


def validated(kind: type[Request], fields: object, *, at: tuple[str | int, ...] = ()) -> Request:
    """`fields` as a `kind`, or an error that names the field (under `at`) and never quotes its value."""
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
    # Of a union's branches, the one that got as far as a check of ours has the real cause.
    fault = next((fault for fault in faults if fault["type"] == "value_error"), faults[0])
    raise _explained(fault, at)


def _explained(fault: ErrorDetails, at: tuple[str | int, ...]) -> InvalidRequestError:
    steps = [step for step in (*at, *fault["loc"]) if isinstance(step, int) or "[" not in step]
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{ascii(step[:60])[1:-1]}" for step in steps)
    field = field.lstrip(".")
    cause = fault.get("ctx", {}).get("error") if fault["type"] == "value_error" else None
    if fault["type"] == "extra_forbidden":
        reason = "is not a known field; check its spelling"
    elif fault["type"] == "missing":
        reason = "is required"
    elif fault["type"].startswith("datetime_"):
        reason = "is not a time; write one as in 2024-05-31 or 2024-05-31T09:00+02:00"
    elif fault["type"] == "too_short":
        reason = f"is too short; its length must be at least {fault['ctx']['min_length']}"
    elif fault["type"] == "string_unicode":
        reason = "holds a lone surrogate, which is not text; replace it"
    else:
        reason = str(cause) if cause else f"is not valid: {fault['msg']}"
    too_large = isinstance(cause, TooLargeError) or fault["type"] == "too_long"
    message = f"'{field}' {reason}." if field else f"{reason[0].upper()}{reason[1:]}."
    return (TooLargeError if too_large else InvalidRequestError)(message, field=field)


PERSIST = Operation(
    "persist", "Add messages to a session", requests.PersistRequest, model.Persisted, writes=True
)
RECALL = Operation("recall", "Find the memories that bear on a query", requests.RecallRequest, model.Recalled)
BRIEFING = Operation("briefing", "All that a model should be told", requests.BriefingRequest, model.Recalled)
PROFILE = Operation("profile", "Who the user is, with no query", requests.ProfileRequest, model.Recalled)
SET_PROFILE = Operation(
    "set-profile", "Set or clear a profile's fields", requests.SetProfileRequest, model.Written, writes=True
)
PROPOSE_PROFILE = Operation(
    "propose-profile",
    "Give a field a value as the agent's model would",
    requests.ProposeRequest,
    requests.MemoryReply,
    writes=True,
)
REMEMBER = Operation(
    "remember", "Save notes or facts", requests.RememberRequest, requests.RememberReply, writes=True
)
GET = Operation("get", "Read one memory", requests.GetRequest, requests.MemoryReply)
UPDATE = Operation("update", "Change a memory", requests.UpdateRequest, requests.MemoryReply, writes=True)
TOUCH = Operation(
    "touch", "Note that memories were read", requests.TouchRequest, requests.CountReply, writes=True
)
VERSIONS = Operation(
    "versions", "A fact's history, oldest first", requests.MemoryRequest, requests.VersionsReply
)
LIST = Operation("list", "List memories by time", requests.ListRequest, model.MemoryPage)
COUNT = Operation("count", "Count memories", requests.CountRequest, requests.CountReply)
SCOPES = Operation("scopes", "List scopes with their counts", requests.ScopesRequest, requests.ScopesReply)
FORGET = Operation(
    "forget",
    "Forget memories and the facts derived from them",
    requests.ForgetRequest,
    requests.CountReply,
    writes=True,
)
PREVIEW_FORGET = Operation(
    "preview-forget", "Show what a forget would remove", requests.PreviewForgetRequest, model.ForgetPreview
)
REDACT = Operation(
    "redact", "Replace a text wherever a space holds it", requests.RedactRequest, model.Redacted, writes=True
)
PREVIEW_RETENTION = Operation(
    "preview-retention",
    "Count what the store's retention would change in a space",
    requests.RetentionRequest,
    model.RetentionReport,
)
APPLY_RETENTION = Operation(
    "apply-retention",
    "Give what a space holds the store's retention",
    requests.RetentionRequest,
    model.RetentionReport,
    writes=True,
)
MERGE = Operation(
    "merge", "Move another space into this one", requests.MergeRequest, model.Merged, writes=True
)
ERASE = Operation("erase", "Forget a whole space", requests.Keyed, requests.CountReply, writes=True)
HISTORY = Operation("history", "Read a session's messages", requests.HistoryRequest, model.Transcript)
SESSIONS = Operation("sessions", "List sessions", requests.SessionsRequest, requests.SessionsReply)
ARCHIVE = Operation(
    "archive", "Move messages out of the active window", requests.ArchiveRequest, model.Session, writes=True
)
REMOVE_MESSAGES = Operation(
    "remove-messages", "Forget messages by number", requests.RemoveMessagesRequest, model.Session, writes=True
)
DUMP = Operation("dump", "Read a space as the entries of an export", DumpRequest, DumpReply)
RESTORE = Operation("restore", "Add the entries of an export", RestoreRequest, RestoreReply, writes=True)
EXTRACT = Operation(
    "extract",
    "Queue the turns that no extractor has read",
    requests.ExtractRequest,
    model.Extraction,
    writes=True,
)
JOBS = Operation("jobs", "List the pending background work", requests.JobsRequest, requests.JobsReply)
RETRY_JOBS = Operation(
    "retry-jobs", "Make failed jobs due now", requests.RetryJobsRequest, requests.CountReply, writes=True
)
EMBED = Operation(
    "embed", "Embed texts with the store's embedder", requests.EmbedRequest, requests.EmbedReply
)
SPACES = Operation("spaces", "List spaces", requests.SpacesRequest, requests.SpacesReply)
LOCATE = Operation("locate", "Find a memory from its id alone", requests.LocateRequest, requests.LocateReply)
INFO = Operation(
    "info", "The store's settings and the caller's rights", requests.InfoRequest, model.StoreInfo
)
