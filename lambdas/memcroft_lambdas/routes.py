"""The API's routes, one for each operation. A route authenticates, parses, calls and replies."""

from __future__ import annotations

import base64
import json
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, Protocol

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2 as Event

from memcroft.api.fields import Dated
from memcroft.api.operations import OPERATIONS, Operation, Reply, Request
from memcroft.api.requests import CountReply
from memcroft.engine import audit
from memcroft.engine.access import Caller
from memcroft.errors import InvalidRequestError, NotFoundError
from memcroft.runtime import clock, deadline, usage
from memcroft.runtime.process import no_fork
from memcroft_lambdas import console
from memcroft_lambdas.credentials import Identify
from memcroft_lambdas.replies import Response, problem, response
from memcroft_lambdas.telemetry import describe, logger

# API Gateway hangs up at 30 seconds, which a cold start and one last storage call must also fit in.
CALL_SECONDS = 22.0

_BY_PATH = {operation.path: operation for operation in OPERATIONS.values()}
# Each may be followed by a space's name. IAM grants by path, so readers have a path of their own.
_MCP, _MCP_READ_ONLY = "/mcp", "/mcp-read-only"
_OAUTH_METADATA = "/.well-known/oauth-protected-resource"

Facts = dict[str, Any]
# Calls an operation as the request's caller.
Call = Callable[[Operation[Any, Any], Any], Any]


class Backend(Protocol):
    """An engine, or something that passes calls on to one."""

    def call(self, operation: Operation[Request, Reply], request: Request, caller: Caller) -> Reply: ...


class Routes:
    """Answers API Gateway's events, from any thread.

    `origins` are the other sites whose pages may use MCP. `oauth` tells MCP clients where to get a token.
    """

    def __init__(
        self,
        engine: Backend,
        identify: Identify,
        *,
        origins: Collection[str] = (),
        oauth: Mapping[str, Any] | None = None,
    ) -> None:
        self._origins, self._oauth = origins, oauth
        self._engine = engine
        self._identify = identify

    def answer(self, fields: dict[str, Any]) -> Response:
        event = Event(fields)
        method, path = event.http_method, event.path
        first, _, rest = path[1:].partition("/")
        is_mcp, is_metadata = f"/{first}" in (_MCP, _MCP_READ_ONLY), path.startswith(_OAUTH_METADATA)
        if method == "POST" and (operation := _BY_PATH.get(path)):
            return self._logged(event, operation.name, partial(_operate, operation, event))
        if method == "POST" and is_mcp:
            # The gateway gives the name decoded as a parameter. An ASGI server decodes the path itself.
            space = (event.path_parameters or {}).get("space") or rest or None
            return self._logged(event, "mcp", partial(self._mcp, event, space, f"/{first}" == _MCP_READ_ONLY))
        if method == "GET" and (file := console.page(path)):
            return file
        if method == "GET" and self._oauth and is_metadata:
            resource = f"https://{event.request_context.domain_name}{path.removeprefix(_OAUTH_METADATA)}"
            return response(200, json.dumps({"resource": resource, **self._oauth}))
        if method == "OPTIONS" and (is_mcp or is_metadata or path in _BY_PATH):
            # A browser's preflight takes the gateway's default route, and the gateway adds the CORS headers.
            return response(204)
        if is_mcp or path in _BY_PATH:
            return problem(InvalidRequestError("This path takes only POST."), status=405, Allow="POST")
        return problem(NotFoundError(f"No such route. POST to /v1/ and one of: {', '.join(OPERATIONS)}."))

    def _logged(self, event: Event, name: str, serve: Callable[[Call, Caller, Facts], Response]) -> Response:
        """Identify the caller, serve it within the deadline, and log one line with the facts gathered."""
        started = time.monotonic()
        facts: Facts = {"operation": name}
        # The gateway's time counts a cold start towards a write's age.
        arrived = event["requestContext"].get("timeEpoch", 0) * 1000 or clock.now()
        with usage.metered() as meter:
            try:
                with deadline.within(CALL_SECONDS):
                    caller = self._identify(event)
                    facts.update(tenant=caller.tenant, credential=caller.credential)
                    reply = serve(partial(self._call, caller, facts, arrived), caller, facts)
            except Exception as error:
                facts.update(describe(error))
                reply = problem(error)
        facts.update(
            meter.totals(), status=reply["statusCode"], ms=round((time.monotonic() - started) * 1000)
        )
        log = logger.error if facts["status"] >= 500 else logger.info
        log("request", extra={**facts, "request_id": event["requestContext"].get("requestId")})
        return reply

    def _call(
        self, caller: Caller, facts: Facts, arrived: int, operation: Operation[Any, Any], request: Any
    ) -> Any:
        facts.update(audit.describe(operation.name, request, caller.tenant))
        if isinstance(request, Dated):
            request = request.by_clock(clock.to_datetime(arrived))
        reply = self._engine.call(operation, request, caller)
        if "audit" in facts and isinstance(reply, CountReply):
            facts["count"] = facts.get("count", 0) + reply.count
        return reply

    def _mcp(
        self, event: Event, space: str | None, read_only: bool, call: Call, caller: Caller, facts: Facts
    ) -> Response:
        with no_fork:
            from memcroft_lambdas.remote_mcp import route

        return route.answer(
            _body(event),
            event.headers,
            origins=self._origins,
            space=space,
            read_only=read_only,
            caller=caller,
            call=call,
            facts=facts,
        )


def _operate(operation: Operation[Any, Any], event: Event, call: Call, *_: object) -> Response:
    return response(200, call(operation, operation.parse(_body(event))).model_dump_json())


def _body(event: Event) -> bytes:
    body = event.body or ""
    return base64.b64decode(body) if event.is_base64_encoded else body.encode(errors="surrogatepass")
