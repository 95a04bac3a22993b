"""MCP's JSON-RPC, in the revisions with a handshake and in the one without.

There are no sessions, streams or batches. A tool's failure, an outage included, is a result with `isError`.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from memcroft_agents import mcp_tools

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
HEADER_MISMATCH, UNSUPPORTED_VERSION = -32020, -32022

_STATELESS = "2026-07-28"
_WITH_HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26")
_META = "io.modelcontextprotocol/"
_SERVER = {"name": mcp_tools.NAME, "version": "1"}
_OFFER = {"capabilities": {"tools": {}}, "instructions": mcp_tools.INSTRUCTIONS}
# What is listed depends on the credential.
_CACHING = {"ttlMs": 300_000, "cacheScope": "private"}

Json = dict[str, Any]


class RpcError(Exception):
    """`status` is that of the HTTP reply."""

    def __init__(self, code: int, message: str, status: int = 400, **data: Any) -> None:
        self.status = status
        self.error = {"code": code, "message": message, **({"data": data} if data else {})}


def respond(
    body: bytes,
    headers: Mapping[str, str],
    list_tools: Callable[[], list[Json]],
    call_tool: Callable[[str, Json], Json],
) -> tuple[int, Json | None]:
    """The HTTP status and the reply to one message. A notification gets no reply."""
    request_id = None
    try:
        message = _parsed(body)
        if "id" not in message:
            return 202, None
        request_id, method, params = message["id"], message["method"], message.get("params") or {}
        stateless = _is_stateless(method, params, headers)
        if method == "tools/call":
            result = call_tool(*_tool_and_arguments(params))
        elif method == "tools/list":
            result = {"tools": list_tools(), **(_CACHING if stateless else {})}
        else:
            result = _about_the_server(method, params, stateless)
        if stateless:
            result = {**result, "resultType": "complete", "_meta": {f"{_META}serverInfo": _SERVER}}
        return 200, {"jsonrpc": "2.0", "id": request_id, "result": result}
    except RpcError as refusal:
        return refusal.status, {"jsonrpc": "2.0", "id": request_id, "error": refusal.error}


def _parsed(body: bytes) -> Json:
    try:
        message = json.loads(body)
    except (ValueError, RecursionError):
        raise RpcError(PARSE_ERROR, "The body is not JSON. Send one JSON-RPC message.") from None
    if not (
        isinstance(message, dict)
        and message.get("jsonrpc") == "2.0"
        and isinstance(message.get("method"), str)
        and type(message.get("id", 0)) in (str, int)
        and isinstance(message.get("params") or {}, dict)
    ):
        raise RpcError(INVALID_REQUEST, "Send one JSON-RPC 2.0 request or notification, and no batch.")
    return message


def _is_stateless(method: str, params: Json, headers: Mapping[str, str]) -> bool:
    """Also checks the version, and that the headers say what the body does: a proxy may act on them."""
    meta, in_header = params.get("_meta"), headers.get("mcp-protocol-version")
    meta = meta if isinstance(meta, dict) else {}
    in_body = meta.get(f"{_META}protocolVersion")
    stateless = in_body is not None or in_header == _STATELESS
    mirrored = {"mcp-method": method}
    if method == "tools/call" and "name" in params:
        mirrored["mcp-name"] = params["name"]
    if stateless:
        if in_body is None:
            raise RpcError(INVALID_PARAMS, f"params._meta must hold {_META}protocolVersion.")
        mirrored["mcp-protocol-version"] = in_body
    for name, value in mirrored.items():
        if (stateless or name in headers) and _decoded(name, headers.get(name)) != value:
            raise RpcError(HEADER_MISMATCH, f"The {name} header is missing, or differs from the body.")
    known = (_STATELESS,) if stateless else (*_WITH_HANDSHAKE, None)
    if in_header not in known and (stateless or method != "initialize"):
        supported = [_STATELESS, *_WITH_HANDSHAKE]
        raise RpcError(
            UNSUPPORTED_VERSION, "Unsupported protocol version", supported=supported, requested=in_header
        )
    if stateless and not isinstance(meta.get(f"{_META}clientCapabilities"), dict):
        raise RpcError(INVALID_PARAMS, f"params._meta must hold {_META}clientCapabilities, as an object.")
    return stateless


def _decoded(header: str, value: str | None) -> str | None:
    if header == "mcp-name" and (wrapped := re.fullmatch(r"=\?base64\?(.*)\?=", value or "")):
        with suppress(ValueError):
            return base64.b64decode(wrapped[1], validate=True).decode()
    return value


def _tool_and_arguments(params: Json) -> tuple[str, Json]:
    name, arguments = params.get("name"), params.get("arguments") or {}
    if not isinstance(name, str) or not isinstance(arguments, dict):
        raise RpcError(INVALID_PARAMS, "Give the tool's name, and its arguments as an object.", 200)
    return name, arguments


def _about_the_server(method: str, params: Json, stateless: bool) -> Json:
    if method == "server/discover" and stateless:
        return {"supportedVersions": [_STATELESS, *_WITH_HANDSHAKE], **_OFFER, **_CACHING}
    if method == "initialize" and not stateless:
        asked = params.get("protocolVersion")
        version = asked if asked in _WITH_HANDSHAKE else _WITH_HANDSHAKE[0]
        return {"protocolVersion": version, "serverInfo": _SERVER, **_OFFER}
    if method == "ping" and not stateless:
        return {}
    # To a client with a handshake, 404 means that its session has ended.
    raise RpcError(METHOD_NOT_FOUND, "This server offers only tools.", 404 if stateless else 200)
