"""The API's routes, one for each operation. A route authenticates, parses, calls and replies."""

from __future__ import annotations

import base64
import json
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, Protocol

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2

from memcroft.api.fields import Dated
from memcroft.api.operations import OPERATIONS, Operation, Reply, Request
from memcroft.api.requests import CountReply
from memcroft.engine import audit
from memcroft.engine.access import Caller
from memcroft.errors import NotFoundError
from memcroft.runtime import clock, deadline, usage
from memcroft.runtime.process import no_fork
from memcroft_lambdas import console
from memcroft_lambdas.credentials import Identify
from memcroft_lambdas.problems import problem, wrong_method
from memcroft_lambdas.telemetry import describe, logger

# API Gateway hangs up at 30 seconds, which a cold start and one last storage call must also fit in.
CALL_SECONDS = 22.0

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
# Each may be followed by a space's name. IAM grants by path, so readers have a path of their own.
_MCP, _MCP_READ_ONLY = "/mcp", "/mcp-read-only"
_OAUTH_METADATA = "/.well-known/oauth-protected-resource"

Facts = dict[str, Any]


class Backend(Protocol):
    """An engine, or something that passes calls on to one."""

    def call(self, operation: Operation[Request, Reply], request: Request, caller: Caller) -> Reply: ...


class Routes:
    """Answers API Gateway's events, one at a time. Each thread needs its own.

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
        self._arrived = 0
        self._app = APIGatewayHttpResolver()
        for operation in OPERATIONS.values():
            self._app.post(operation.path)(self._route(operation))
        self._app.not_found(self._unrouted)

    def answer(self, event: dict[str, Any], context: Any = None) -> dict[str, Any]:
        # Powertools keeps the event on a class, where another thread's would replace it.
        self._app.current_event = APIGatewayProxyEventV2(event)
        try:
            reply = self._app.resolve(event, context)
        finally:
            del self._app.current_event
        reply["headers"] = {**_HEADERS, **reply["headers"]}
        return reply

    def _route(self, operation: Operation[Any, Any]) -> Callable[[], Response[str]]:
        return lambda: self._logged(operation.name, partial(self._operate, operation))

    def _operate(self, operation: Operation[Any, Any], caller: Caller, facts: Facts) -> Response[str]:
        reply = self._call(caller, facts, operation, operation.parse(_body(self._app.current_event)))
        return Response(200, "application/json", reply.model_dump_json())

    def _call(self, caller: Caller, facts: Facts, operation: Operation[Any, Any], request: Any) -> Any:
        facts.update(audit.describe(operation.name, request, caller.tenant))
        if isinstance(request, Dated):
            request = request.by_clock(clock.to_datetime(self._arrived))
        reply = self._engine.call(operation, request, caller)
        if "audit" in facts and isinstance(reply, CountReply):
            facts["count"] = facts.get("count", 0) + reply.count
        return reply

    def _mcp(self, space: str | None, read_only: bool, caller: Caller, facts: Facts) -> Response[str]:
        with no_fork:
            from memcroft_lambdas.remote_mcp import route

        event = self._app.current_event
        return route.answer(
            _body(event),
            event.headers,
            origins=self._origins,
            space=space,
            read_only=read_only,
            caller=caller,
            call=partial(self._call, caller, facts),
            facts=facts,
        )

    def _logged(self, name: str, serve: Callable[[Caller, Facts], Response[str]]) -> Response[str]:
        """Identify the caller, serve it within the deadline, and log one line with the facts gathered."""
        event, started = self._app.current_event, time.monotonic()
        facts: Facts = {"operation": name}
        # The gateway's time counts a cold start towards a write's age.
        self._arrived = event["requestContext"].get("timeEpoch", 0) * 1000 or clock.now()
        with usage.metered() as meter:
            try:
                with deadline.within(CALL_SECONDS):
                    caller = self._identify(event)
                    facts.update(tenant=caller.tenant, credential=caller.credential)
                    response = serve(caller, facts)
            except Exception as error:
                facts.update(describe(error))
                response = problem(error)
        facts.update(
            meter.totals(), status=response.status_code, ms=round((time.monotonic() - started) * 1000)
        )
        log = logger.error if response.status_code >= 500 else logger.info
        log("request", extra={**facts, "request_id": event["requestContext"].get("requestId")})
        return response

    def _unrouted(self, _: Exception) -> Response[str]:
        event = self._app.current_event
        if event.http_method == "GET" and (file := console.page(event.path)):
            return file
        is_metadata = event.path.startswith(_OAUTH_METADATA)
        if event.http_method == "GET" and self._oauth and is_metadata:
            resource = (
                f"https://{event.request_context.domain_name}{event.path.removeprefix(_OAUTH_METADATA)}"
            )
            return Response(200, "application/json", json.dumps({"resource": resource, **self._oauth}))
        first, _slash, rest = event.path[1:].partition("/")
        is_mcp = f"/{first}" in (_MCP, _MCP_READ_ONLY)
        if is_mcp and event.http_method == "POST":
            # The gateway gives the name decoded as a parameter. An ASGI server decodes the path itself.
            space = (event.path_parameters or {}).get("space") or rest or None
            return self._logged("mcp", partial(self._mcp, space, f"/{first}" == _MCP_READ_ONLY))
        is_posted = is_mcp or any(operation.path == event.path for operation in OPERATIONS.values())
        if event.http_method == "OPTIONS" and (is_posted or is_metadata):
            # A browser's preflight takes the gateway's default route, and the gateway adds the CORS headers.
            return Response(204, body="")
        if is_posted:
            return wrong_method("POST")
        return problem(NotFoundError(f"No such route. POST to /v1/ and one of: {', '.join(OPERATIONS)}."))


def _body(event: APIGatewayProxyEventV2) -> bytes:
    body = event.body or ""
    return base64.b64decode(body) if event.is_base64_encoded else body.encode(errors="surrogatepass")
