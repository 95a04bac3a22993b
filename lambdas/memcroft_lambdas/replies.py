"""HTTP replies as API Gateway takes them. Only here does a failure become one: an RFC 9457 problem."""

from __future__ import annotations

import json
import math
from typing import Any

from memcroft.api.operations import API_LEVEL
from memcroft.errors import MemcroftError, to_problem

CONTENT_TYPE = "application/problem+json"

Response = dict[str, Any]


def response(status: int, body: str = "", content_type: str = "application/json", **headers: str) -> Response:
    headers |= {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    if body:
        headers["Content-Type"] = content_type
    return {"statusCode": status, "headers": headers, "body": body, "isBase64Encoded": False}


def problem(error: Exception, *, status: int | None = None, **headers: str) -> Response:
    """`status` is for what only HTTP can get wrong, which has no error class of its own."""
    if not isinstance(error, MemcroftError):
        # Its message may quote a memory, perhaps of another space.
        error = MemcroftError(f"Memcroft failed unexpectedly ({type(error).__name__}). See the server's log.")
    document: dict[str, Any] = {**to_problem(error), "status": status or error.status, "api": API_LEVEL}
    if document["status"] in (429, 503):
        headers["Retry-After"] = str(max(1, math.ceil(error.details.get("retry_after") or 1)))
    if document["status"] == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return response(document["status"], json.dumps(document, default=str), CONTENT_TYPE, **headers)
