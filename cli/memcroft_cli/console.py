"""`memcroft console`: the console on loopback, in front of any kind of URL."""

from __future__ import annotations

import logging
import os
import secrets
import shlex
import socket
import threading
import webbrowser
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated, cast

import typer

from memcroft import AuthenticationError, ConfigurationError, StoreInfo
from memcroft.api import operations
from memcroft.api.operations import Operation, Reply, Request
from memcroft.engine.access import Caller
from memcroft.transport import urls
from memcroft_cli import target, terminal


class _Info(StoreInfo):
    # How to name this store on the command line, for the page's hints.
    command: str


@dataclass
class _Relay:
    """Calls go on with the command's own credential, which the browser never sees."""

    onward: urls.Transport
    command: str

    def call(self, operation: Operation[Request, Reply], request: Request, caller: Caller) -> Reply:
        try:
            reply = self.onward.call(operation, request, strict=False)
        except AuthenticationError as error:
            raise AuthenticationError(f"{error} Then start `memcroft console` again.", by_link=True) from None
        if isinstance(reply, StoreInfo):
            return cast(Reply, _Info(**dict(reply), command=self.command))
        return reply


def console(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; by default, any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Look at and correct memories in a browser."""
    import uvicorn

    from memcroft_lambdas import asgi, credentials, telemetry

    where, token = target.of(context), secrets.token_urlsafe(24)
    onward = urls.connect(where.url, api_key=where.api_key, auth="iam" if where.iam else None, embedder=None)
    with closing(onward), socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        onward.call(operations.INFO, operations.INFO.build({}), strict=False)
        # A restart need not wait for old connections to time out. On Windows this would share the port.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name != "nt")
        try:
            listener.bind(("127.0.0.1", port))
        except OSError as error:
            raise ConfigurationError(
                f"Port {port} cannot be used ({error.strerror}). Choose another."
            ) from None
        listener.listen()
        # The token keeps out the machine's other users, who can reach loopback too.
        link = f"http://127.0.0.1:{listener.getsockname()[1]}/console#token={token}"
        terminal.tell(f"The console for {where.url} is at this link until you press Ctrl-C:")
        print(link, flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()
        telemetry.logger.setLevel(logging.ERROR)
        command = shlex.join(["memcroft", "--url", where.url, *(["--iam"] if where.iam else [])])
        app = asgi.routed(_Relay(onward, command), lambda remote: credentials.by_token(token), hosts=())
        uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_level=logging.WARNING)).run(
            [listener]
        )
