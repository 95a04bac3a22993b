"""An API on loopback that keeps each request waiting until it is told to answer."""

import asyncio
import threading

EMPTY_RECALL = b'{"hits": [], "context": "", "complete": true, "warnings": []}'


class HeldServer:
    """Answers every request with `reply`, once `release` is called or after `delay` seconds.

    `arrived` and `dropped` are semaphores that count requests, and connections that the client closed.
    """

    def __init__(self, reply=EMPTY_RECALL, delay=None):
        self.arrived, self.dropped = threading.Semaphore(0), threading.Semaphore(0)
        self._reply, self._delay = reply, delay
        self._started = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        self._started.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def release(self):
        self._loop.call_soon_threadsafe(self._released.set_result, None)

    async def _serve(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        self._released = self._loop.create_future()
        server = await asyncio.start_server(self._connection, "127.0.0.1", 0, backlog=1024)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        self._started.set()
        await self._stop.wait()
        server.close()

    async def _connection(self, reader, writer):
        try:
            # Every body is a JSON object with none inside it.
            request = asyncio.ensure_future(reader.readuntil(b"}"))
            while await request:
                self.arrived.release()
                request = asyncio.ensure_future(reader.readuntil(b"}"))
                await asyncio.wait(
                    [request, self._released], timeout=self._delay, return_when="FIRST_COMPLETED"
                )
                writer.write(
                    b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(self._reply), self._reply)
                )
        except (asyncio.IncompleteReadError, ConnectionError):
            self.dropped.release()
        except asyncio.CancelledError:
            pass
        finally:
            writer.close()
