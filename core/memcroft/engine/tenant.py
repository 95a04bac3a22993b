"""What concerns a whole tenant: its spaces, a memory by its id alone, and the store's embedder."""

from __future__ import annotations

from dataclasses import replace

from memcroft import limits
from memcroft.api.ids import is_turn_id
from memcroft.api.requests import (
    EmbedReply,
    EmbedRequest,
    LocateReply,
    LocateRequest,
    SpacesReply,
    SpacesRequest,
)
from memcroft.engine.access import Caller
from memcroft.engine.context import EngineContext
from memcroft.engine.search.lineage import for_caller
from memcroft.errors import TooLargeError
from memcroft.model import Located
from memcroft.runtime import clock
from memcroft.storage import keys
from memcroft.storage.reads import walk
from memcroft.table import schema

_MOST_LOCATED = 20


def list_spaces(context: EngineContext, caller: Caller, request: SpacesRequest) -> SpacesReply:
    prefix = request.prefix or ""
    if caller.space is not None:
        return SpacesReply(spaces=sorted(name for name in caller.spaces if name.startswith(prefix)))
    after = keys.from_cursor(request.cursor, "[0-9a-f]{32}") if request.cursor else None
    names: list[str] = []
    for scanned, item in enumerate(walk(context.table, keys.listed_space(caller.tenant), after=after), 1):
        if item["name"].startswith(prefix):
            names.append(item["name"])
        if len(names) == request.limit or scanned == limits.EXACT_ROWS:
            return SpacesReply(spaces=sorted(names), cursor=keys.to_cursor(item["sk"]))
    return SpacesReply(spaces=sorted(names))


def locate(context: EngineContext, caller: Caller, request: LocateRequest) -> LocateReply:
    """The index lags, so it only suggests spaces; each is then read for itself."""
    ref = keys.ref(request.id)
    if caller.space is not None:
        spaces = [keys.space(caller.tenant, name) for name in caller.spaces]
    else:
        threads = request.id.split("-")[1:2] if is_turn_id(request.id) else []
        sought = (keys.by_id(caller.tenant, one) for one in (ref, *threads))
        pages = (context.table.query_index(schema.BY_ID, one, limit=_MOST_LOCATED) for one in sought)
        spaces = list(dict.fromkeys(keys.space_of(item["pk"]) for page in pages for item in page.items))
    found = []
    for space in spaces:
        store = context.space_by_key(caller.tenant, space)
        head = store.head()
        record = for_caller(replace(store, name=caller.space, end_user=caller.end_user), head, [ref]).get(ref)
        if record and head.name is not None and not record.expired(clock.now()):
            found.append(Located(space=head.name, memory=store.public(record)))
    return LocateReply(found=found)


def embed(context: EngineContext, caller: Caller, request: EmbedRequest) -> EmbedReply:
    if sum(map(len, request.texts)) > 4 * limits.TEXT_BYTES:
        raise TooLargeError(
            f"One call embeds at most {4 * limits.TEXT_BYTES:,} characters. Send fewer texts."
        )
    texts, model = list(map(context.shown, request.texts)), context.settings.model
    return EmbedReply(vectors=context.embed(texts, request.purpose, model) if texts else [])
