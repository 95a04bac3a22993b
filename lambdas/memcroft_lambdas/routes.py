"""The API's routes, one for each operation. A route authenticates, parses, calls and replies."""

from __future__ import annotations

import base64
import time
from collections.abc import Callable
from typing import Any, Protocol

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2

from memcroft.api.operations import OPERATIONS, Operation, Reply, Request
from memcroft.api.requests import CountReply
from memcroft.engine import audit
from memcroft.engine.access import Caller
from memcroft.errors import NotFoundError
from memcroft.runtime import deadline, usage
from memcroft_lambdas import console
from memcroft_lambdas.credentials import Identify
from memcroft_lambdas.problems import problem, wrong_method
from memcroft_lambdas.telemetry import describe, logger

# API Gateway hangs up at 30 seconds, which a cold start and one last storage call must also fit in.
CALL_SECONDS = 22.0

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Backend(Protocol):
    """An engine, or something that passes calls on to one."""

    def call(self, operation: Operation[Request, Reply], request: Request, caller: Caller) -> Reply: ...


class Routes:
    """Answers API Gateway's events, one at a time. Each thread needs its own."""

    def __init__(self, engine: Backend, identify: Identify) -> None:
        self._engine = engine
        self._identify = identify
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
        return lambda: self._call(operation, self._app.current_event)

    def _call(self, operation: Operation[Any, Any], event: APIGatewayProxyEventV2) -> Response[str]:
        started = time.monotonic()
        facts: dict[str, Any] = {"operation": operation.name}
        with usage.metered() as meter:
            try:
                with deadline.within(CALL_SECONDS):
                    caller = self._identify(event)
                    facts.update(tenant=caller.tenant, credential=caller.credential)
                    request = operation.parse(_body(event))
                    facts.update(audit.describe(operation.name, request, caller.tenant))
                    reply = self._engine.call(operation, request, caller)
                if "audit" in facts and isinstance(reply, CountReply):
                    facts["count"] = reply.count
                response = Response(200, "application/json", reply.model_dump_json())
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
        if any(operation.path == event.path for operation in OPERATIONS.values()):
            # A browser's preflight takes the gateway's default route, and the gateway adds the CORS headers.
            return Response(204, body="") if event.http_method == "OPTIONS" else wrong_method("POST")
        return problem(NotFoundError(f"No such route. POST to /v1/ and one of: {', '.join(OPERATIONS)}."))


def _body(event: APIGatewayProxyEventV2) -> bytes | str:
    body = event.body or ""
    return base64.b64decode(body) if isinstance(body, str) and event.is_base64_encoded else body
