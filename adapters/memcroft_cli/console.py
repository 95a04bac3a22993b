"""`memcroft console`: the console on loopback, in front of any kind of URL."""

from __future__ import annotations

import logging
import secrets
import socket
import threading
import webbrowser
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated

import typer

from memcroft import ConfigurationError
from memcroft.api import operations
from memcroft.api.operations import Operation, Reply, Request
from memcroft.engine.access import Caller
from memcroft.transport import urls
from memcroft_cli import target, terminal


@dataclass
class _Relay:
    """Calls go on with the command's own credential, which the browser never sees."""

    onward: urls.Transport

    def call(self, operation: Operation[Request, Reply], request: Request, caller: Caller) -> Reply:
        return self.onward.call(operation, request, strict=False)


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
        app = asgi.routed(_Relay(onward), lambda remote: credentials.by_token(token), hosts=())
        uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_level=logging.WARNING)).run(
            [listener]
        )
