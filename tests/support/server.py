"""An engine served over HTTP on a free loopback port, in a thread."""

import asyncio
import socket
import threading
import time

import uvicorn

from memcroft_lambdas.asgi import asgi_app


class _Uvicorn(uvicorn.Server):
    """Stops at once. The stock server sleeps for up to a fifth of a second, and most tests stop one."""

    def __init__(self, config):
        super().__init__(config)
        self.stop = threading.Event()

    async def main_loop(self):
        while not self.stop.is_set():
            await self.on_tick(0)
            await asyncio.to_thread(self.stop.wait, 1)

    async def shutdown(self, sockets=None):
        for listener in self.servers:
            listener.close()
        for connection in list(self.server_state.connections):
            connection.shutdown()
        await asyncio.gather(*self.server_state.tasks)


class Server:
    """`with Server(engine) as server:` serves it at `server.url`. It does not work on jobs."""

    def __init__(self, engine, *, require_key=False, hosts=()):
        app = asgi_app(engine, require_key=require_key, hosts=hosts)
        self._server = _Uvicorn(uvicorn.Config(app, lifespan="off", ws="none", log_config=None))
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
            time.sleep(0.001)
        return self

    def __exit__(self, *_):
        self._server.stop.set()
        self._thread.join(10)
        self._socket.close()
