"""One MCP request: the caller's space, the tools that it may use, and what is logged of them."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from memcroft import limits
from memcroft.api.operations import Operation, check_size, validated
from memcroft.api.requests import InSpace
from memcroft.client import Memcroft
from memcroft.engine import audit
from memcroft.engine.access import Caller
from memcroft.errors import AccessDeniedError, InvalidRequestError, MemcroftError
from memcroft.transport.connection import Connection
from memcroft.transport.urls import Transport
from memcroft_agents import mcp_tools
from memcroft_agents.binding import Binding
from memcroft_agents.blocking import blocking
from memcroft_agents.tools import Tool, memory_tools, offered
from memcroft_lambdas.browsers import is_foreign
from memcroft_lambdas.remote_mcp import protocol
from memcroft_lambdas.replies import Response, response
from memcroft_lambdas.telemetry import describe

Call = Callable[[Operation[Any, Any], Any], Any]


@dataclass(frozen=True)
class _AsCaller:
    """The tools' transport: each call is authorised as if it had come by its own route."""

    onward: Call

    def call(self, operation: Operation[Any, Any], request: Any, *, strict: bool) -> Any:
        return self.onward(operation, request)


def answer(
    body: bytes,
    headers: Mapping[str, str],
    *,
    origins: Collection[str],
    space: str | None,
    read_only: bool,
    caller: Caller,
    call: Call,
    facts: dict[str, Any],
) -> Response:
    """`space` and `read_only` are what the path says. What is to be logged is added to `facts`."""
    if is_foreign(headers, origins):
        raise AccessDeniedError("This API takes no requests from that site's pages. See cors_origins.")
    check_size(body)
    named = _named(space, caller)
    facts.update(audit.describe("mcp", named, caller.tenant))
    caller.authorise(named, writes=False)
    is_own = named.space == caller.space
    read_only = read_only or caller.read_only or not (is_own or caller.space is None)
    client = Memcroft._over(Connection(cast(Transport, _AsCaller(call))), "mcp:")
    also = caller.spaces[1:][: limits.ALSO_SPACES] if is_own else None
    binding = Binding("mcp", client=client, space=named.space, also=also).with_client_limits()
    tools = partial(memory_tools, binding, mcp_tools.DIALECT, read_only=read_only)

    def call_tool(name: str, arguments: protocol.Json) -> protocol.Json:
        # A forget is an audit event even if it is refused before it reaches the engine.
        if name == "forget":
            facts.update(audit.describe(name, named, caller.tenant))
        return _call(tools(), name, arguments, facts)

    def list_tools() -> list[protocol.Json]:
        # An end user may change only their own words, which are just what no tool may rewrite.
        usable = [tool for tool in tools() if not (caller.end_user and tool.name == "update")]
        return list(map(mcp_tools.described, blocking(offered(binding, usable))))

    status, reply = protocol.respond(body, headers, list_tools, call_tool)
    if reply is None:
        return response(status)
    if "error" in reply:
        facts["error"] = f"json-rpc {reply['error']['code']}"
    return response(status, json.dumps(reply))


def _named(space: str | None, caller: Caller) -> InSpace:
    if space is None and caller.space is None:
        raise InvalidRequestError("This credential is not for one space. Name one in the path: /mcp/SPACE.")
    if space and space.endswith("/"):
        raise InvalidRequestError("The path ends in a slash, which would name another space. Remove it.")
    return validated(InSpace, {"space": space or caller.space})


def _call(tools: list[Tool], name: str, arguments: protocol.Json, facts: dict[str, Any]) -> protocol.Json:
    if (tool := next((tool for tool in tools if tool.name == name), None)) is None:
        names = ", ".join(tool.name for tool in tools)
        raise protocol.RpcError(protocol.INVALID_PARAMS, f"The tools for this caller are: {names}.", 200)
    facts["tool"] = tool.name
    try:
        return mcp_tools.result(blocking(tool.call(arguments)))
    except MemcroftError as error:
        facts.update(describe(error))
        return {"content": [{"type": "text", "text": mcp_tools.failure(name, error)}], "isError": True}
