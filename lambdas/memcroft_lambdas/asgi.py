"""The API function's routes as an ASGI app, for `memcroft serve`."""

from __future__ import annotations

import asyncio
import base64
import logging
from collections.abc import Awaitable, Callable, Collection, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import uvicorn

from memcroft.engine.access import DEFAULT_TENANT, Keys
from memcroft.engine.dispatch import Engine
from memcroft.errors import ConfigurationError, TooLargeError
from memcroft.limits import REQUEST_BYTES
from memcroft.worker.thread import Background
from memcroft_lambdas.browsers import is_loopback, refusal
from memcroft_lambdas.credentials import Identify, by_key
from memcroft_lambdas.replies import Response, problem
from memcroft_lambdas.routes import Backend, Routes

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Message, Receive, Send], Awaitable[None]]

_THREADS = 32


def asgi_app(
    engine: Engine, *, require_key: bool, hosts: Collection[str] | None = (), tenant: str = DEFAULT_TENANT
) -> App:
    """Serve `engine`. Callers beyond loopback always need a key.

    `hosts` are the names that the server answers to besides loopback's; None allows any.
    """
    keys = Keys(engine.table)
    return routed(engine, lambda remote: by_key(keys, required=require_key or remote, tenant=tenant), hosts)


def routed(backend: Backend, identify: Callable[[bool], Identify], hosts: Collection[str] | None) -> App:
    """`identify` gives the check for callers beyond loopback (True), and for those on it."""
    pool = ThreadPoolExecutor(_THREADS, "memcroft-serve")
    routes = {remote: Routes(backend, identify(remote)) for remote in (True, False)}

    async def app(scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return None
        headers = _headers(scope)
        if refused := refusal(scope["method"], headers, hosts):
            return await _send(send, refused)
        try:
            body = await _read(receive, headers)
        except TooLargeError as error:
            return await _send(send, problem(error))
        if body is None:
            return None
        answer = routes[not is_loopback((scope.get("client") or [""])[0])].answer
        event = _event(scope, headers, body)
        return await _send(send, await asyncio.get_running_loop().run_in_executor(pool, answer, event))

    return app


def serve(
    engine: Engine,
    host: str = "127.0.0.1",
    port: int = 8000,
    require_key: bool = True,
    tenant: str = DEFAULT_TENANT,
) -> None:
    """Serve `engine` and work on its jobs until interrupted."""
    local = is_loopback(host)
    if not local and not require_key:
        raise ConfigurationError(
            f"Serving on {host or 'every address'} would open every memory to the network. "
            "Require keys (make one with: memcroft keys create), or serve on 127.0.0.1."
        )
    app = asgi_app(engine, require_key=require_key, hosts=() if local else None, tenant=tenant)
    background = Background(engine)
    background.start()
    try:
        uvicorn.run(app, host=host, port=port, lifespan="off", ws="none", log_level=logging.WARNING)
    finally:
        background.close()


def _headers(scope: Message) -> dict[str, str]:
    """Repeats are joined with commas, as the gateway joins them."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1").lower(), raw_value.decode("latin-1")
        headers[name] = f"{headers[name]},{value}" if name in headers else value
    return headers


async def _read(receive: Receive, headers: dict[str, str]) -> bytearray | None:
    """The body, of which no more than the limit is ever held. None if the caller hung up."""
    body = bytearray()
    declared = headers.get("content-length", "")
    size = int(declared[:20]) if declared.isdecimal() else 0
    while size <= REQUEST_BYTES:
        message = await receive()
        if message["type"] == "http.disconnect":
            return None
        body += message.get("body", b"")
        size = len(body)
        if size <= REQUEST_BYTES and not message.get("more_body"):
            return body
    raise TooLargeError(f"A request may be {REQUEST_BYTES:,} bytes at most. Send it in smaller parts.")


def _event(scope: Message, headers: dict[str, str], body: bytearray) -> dict[str, Any]:
    return {
        "version": "2.0",
        "rawPath": scope["path"],
        "headers": headers,
        "requestContext": {"stage": "$default", "http": {"method": scope["method"], "path": scope["path"]}},
        "body": base64.b64encode(body).decode(),
        "isBase64Encoded": True,
    }


async def _send(send: Send, reply: Response) -> None:
    body = reply["body"].encode()
    fields = {**reply["headers"], "Content-Length": str(len(body))}
    headers = [(name.lower().encode(), value.encode()) for name, value in fields.items()]
    await send({"type": "http.response.start", "status": reply["statusCode"], "headers": headers})
    await send({"type": "http.response.body", "body": body})
