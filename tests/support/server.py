"""An engine served over HTTP on a free loopback port, in a thread."""

import socket
import threading
import time

import uvicorn

from memcroft_lambdas.asgi import asgi_app


class Server:
    """`with Server(engine) as server:` serves it at `server.url`. It does not work on jobs."""

    def __init__(self, engine, *, require_key=False, hosts=()):
        app = asgi_app(engine, require_key=require_key, hosts=hosts)
        self._server = uvicorn.Server(uvicorn.Config(app, lifespan="off", ws="none", log_config=None))
        # asyncio turns Nagle's algorithm off only where the protocol is named.
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self._socket.bind(("127.0.0.1", 0))
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"

    def __enter__(self):
        self._thread.start()
        while not self._server.started:
            if not self._thread.is_alive():
                raise AssertionError("The server did not start.")
            time.sleep(0.005)
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join(10)
        self._socket.close()
