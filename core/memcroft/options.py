"""The keyword arguments that several of the client's methods share. api/requests.py explains each."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict

from memcroft.api.fields import Secrets
from memcroft.api.kinds import Kind
from memcroft.api.profile_fields import Declaration
from memcroft.api.retention import Retention

# A naive time is UTC. Text is ISO 8601.
When = datetime | str
# Gives the text to store in place of a text, or None to drop it.
BeforeSave = Callable[[str], str | None]


class Filters(TypedDict, total=False):
    ids: Sequence[str] | None
    scope: str | None
    categories: Sequence[str] | None
    metadata: Mapping[str, Any] | None
    kinds: Sequence[Kind] | None
    session: str | None
    surface: str | None
    owner: str | None
    since: When | None
    until: When | None


class ViewOptions(Filters, total=False):
    as_of: When | None
    include_superseded: bool


class ProfileOptions(ViewOptions, total=False):
    budget: int
    window: str | None
    window_start: int | None
    viewer: str | None
    include_private: bool


class BriefingOptions(TypedDict, total=False):
    limit: int
    budget: int
    scope: str | None
    kinds: Sequence[Kind] | None
    since: When | None
    also: Sequence[str] | None
    min_similarity: float | None
    window: str | None
    window_start: int | None
    viewer: str | None
    include_private: bool


class MemoryFields(TypedDict, total=False):
    scope: str | None
    categories: Sequence[str] | None
    metadata: Mapping[str, Any] | None
    payload: bytes | None
    importance: float | None
    at: When | None
    expires_at: When | None
    read_at: When | None
    owner: str | None
    private: bool | None
    show_secrets: bool | None
    vector: Sequence[float] | None


class NoteFields(MemoryFields, total=False):
    id: str | None
    key: str | None
    sources: Sequence[str] | None
    quote: str | None
    supersedes: str | None


class StoreSettings(TypedDict, total=False):
    extractor: str | None
    instructions: str | None
    reranker: str | None
    retention_days: float | None
    retention: Retention | None
    index_lag_seconds: float
    secrets: Secrets
    profile: Declaration | None
