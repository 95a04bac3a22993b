"""Prints the API's OpenAPI description: `python -m memcroft_lambdas.openapi`."""

from __future__ import annotations

import json
import re
from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from memcroft.api.operations import OPERATIONS, Operation
from memcroft_lambdas.replies import CONTENT_TYPE

_FAILURES = {
    "400": "The request is malformed. Nothing was written.",
    "401": "The credential is missing, unknown, expired or revoked.",
    "403": "The credential is not for this space or this operation.",
    "404": "What the request names does not exist.",
    "409": "An expected version is out of date, or a key was used before for other content.",
    "413": "The request is past a limit. Nothing was written.",
    "429": "Too many requests. Send it again after Retry-After.",
    "500": "The deployment is set up wrongly, or failed unexpectedly.",
    "503": "The store or a model did not answer. Send it again, with the same keys, after Retry-After.",
}
_PROBLEM = {
    "type": "object",
    "description": "An RFC 9457 problem document.",
    "required": ["type", "title", "status", "detail"],
    "properties": {
        "type": {"type": "string", "examples": ["urn:memcroft:invalid-request"]},
        "title": {"type": "string"},
        "status": {"type": "integer"},
        "detail": {"type": "string", "description": "The cause, and what to do."},
        "details": {"type": "object", "description": "Values that a program may act on."},
        "api": {"type": "integer", "description": "The stack's API level. A body's `api` may not exceed it."},
    },
}
_BEARER = {
    "type": "http",
    "scheme": "bearer",
    "description": "An API key, or a JWT where the deployment takes those. With IAM, sign with SigV4.",
}


def document() -> dict[str, Any]:
    models: list[tuple[Any, JsonSchemaMode]] = []
    for operation in OPERATIONS.values():
        models += [(operation.request, "validation"), (operation.reply, "serialization")]
    references, schemas = models_json_schema(models, ref_template="#/components/schemas/{model}")
    # Pydantic gives a model that nests deeply a schema for each direction, even if the two are equal.
    schemas = json.loads(re.sub("MemoryEntry-(Input|Output)", "MemoryEntry", json.dumps(schemas)))
    return {
        "openapi": "3.1.0",
        "info": {"title": "Memcroft", "version": "1", "summary": "Long-term memory for AI agents"},
        "security": [{"bearer": []}],
        "paths": {each.path: {"post": _operation(each, references)} for each in OPERATIONS.values()},
        "components": {
            "securitySchemes": {"bearer": _BEARER},
            "responses": {status: _failure(status) for status in _FAILURES},
            "schemas": {**schemas["$defs"], "Problem": _PROBLEM},
        },
    }


def _operation(operation: Operation[Any, Any], references: dict[Any, Any]) -> dict[str, Any]:
    request = {"application/json": {"schema": references[operation.request, "validation"]}}
    reply = {"application/json": {"schema": references[operation.reply, "serialization"]}}
    return {
        "operationId": operation.name,
        "summary": operation.summary,
        "tags": ["write" if operation.writes else "read"],
        "requestBody": {"required": True, "content": request},
        "responses": {
            "200": {"description": "Done.", "content": reply},
            **{status: {"$ref": f"#/components/responses/{status}"} for status in _FAILURES},
        },
    }


def _failure(status: str) -> dict[str, Any]:
    response: dict[str, Any] = {
        "description": _FAILURES[status],
        "content": {CONTENT_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    if status in ("429", "503"):
        response["headers"] = {"Retry-After": {"description": "Seconds.", "schema": {"type": "integer"}}}
    return response


if __name__ == "__main__":
    print(json.dumps(document(), indent=1))
