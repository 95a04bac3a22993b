"""Replacing secrets on their way in, for a store whose `secrets` setting is "redact"."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from memcroft.api.requests import MemoryReply, RememberReply, RememberRequest
from memcroft.backup.format import RestoreReply
from memcroft.model import Persisted
from memcroft.secrets.fields import edited
from memcroft.secrets.masking import Masker


def screened(serve: Callable[[Any], Any], request: Any) -> Any:
    """Serve the request without its secrets, and say in the reply what kinds it had."""
    if isinstance(request, RememberRequest):
        return _notes(serve, request)
    masker = Masker()
    reply = serve(edited(request, masker))
    kinds = sorted(masker.kinds)
    if isinstance(reply, Persisted):
        reply.redacted = kinds
    elif isinstance(reply, MemoryReply) and reply.memory:
        reply.memory.redacted = kinds
    elif isinstance(reply, RestoreReply) and kinds and not request.dry_run:
        reply.warnings.append(f"Secrets in the entries were replaced: {', '.join(kinds)}.")
    return reply


def _notes(serve: Callable[[Any], Any], request: RememberRequest) -> RememberReply:
    maskers = [Masker() for _ in request.notes]
    notes = list(map(edited, request.notes, maskers))
    reply: RememberReply = serve(request.model_copy(update={"notes": notes}))
    for saved, masker in zip(reply.saved, maskers, strict=True):
        if saved.memory:
            saved.memory.redacted = sorted(masker.kinds)
    return reply
