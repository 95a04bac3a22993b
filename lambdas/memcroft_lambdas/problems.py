"""The one place where a failure becomes an HTTP reply: an RFC 9457 problem document."""

from __future__ import annotations

import json
import math
from typing import Any

from aws_lambda_powertools.event_handler import Response

from memcroft.api.operations import API_LEVEL
from memcroft.errors import InvalidRequestError, MemcroftError, to_problem

CONTENT_TYPE = "application/problem+json"


def problem(error: Exception, *, status: int | None = None, **headers: str) -> Response[str]:
    """`status` is for what only HTTP can get wrong, which has no error class of its own."""
    if not isinstance(error, MemcroftError):
        # Its message may quote a memory, perhaps of another space.
        error = MemcroftError(f"Memcroft failed unexpectedly ({type(error).__name__}). See the server's log.")
    document: dict[str, Any] = {**to_problem(error), "status": status or error.status, "api": API_LEVEL}
    if document["status"] in (429, 503):
        headers["Retry-After"] = str(max(1, math.ceil(error.details.get("retry_after") or 1)))
    if document["status"] == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return Response(document["status"], CONTENT_TYPE, json.dumps(document, default=str), headers=headers)


def wrong_method(allowed: str) -> Response[str]:
    return problem(InvalidRequestError(f"This path takes only {allowed}."), status=405, Allow=allowed)
