"""A loopback relay in front of a test's API, which counts requests and breaks them on demand."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

# What releases 1.0 and 1.1 answer to a body with a field that they do not know.
_UNKNOWN_API = json.dumps(
    {
        "type": "urn:memcroft:invalid-request",
        "title": "Invalid request",
        "status": 400,
        "detail": "'api' is not a known field; check its spelling.",
        "details": {"field": "api"},
    }
).encode()


class Relay:
    """Put an operation's name, or "*", in `refused`, `unanswered` (done, but reply lost) or `dripping`.

    While `is_old`, it answers as a stack of release 1.1 does.
    """

    def __init__(self, target):
        self.calls, self.bodies = [], []
        self.refused, self.unanswered, self.dripping = set(), set(), set()
        self.is_old = False
        self.stopped = threading.Event()
        self.upstream = httpx.Client(base_url=target, verify=False, trust_env=False)
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.relay = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self._http.shutdown()
        self._http.server_close()
        self.upstream.close()

    def take(self):
        """The operations asked for since the last time."""
        calls, self.calls = self.calls, []
        return calls


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        with suppress(OSError, ValueError):
            self._relay(self.server.relay, self.rfile.read(int(self.headers["Content-Length"])))

    def _relay(self, relay, body):
        name = self.path.rpartition("/")[2]
        relay.bodies.append((name, json.loads(body)))
        relay.calls.append(name)
        if {name, "*"} & relay.dripping:
            self._head(200, 10**6)
            while not relay.stopped.wait(0.01):
                self.wfile.write(b" ")
        elif relay.is_old and "api" in json.loads(body):
            self._head(400, len(_UNKNOWN_API))
            self.wfile.write(_UNKNOWN_API)
        elif {name, "*"} & relay.refused:
            self._head(503, 0)
        else:
            headers = {
                key: self.headers[key] for key in ("Authorization", "Content-Type") if key in self.headers
            }
            reply = relay.upstream.post(self.path, content=body, headers=headers)
            if {name, "*"} & relay.unanswered:
                self._head(503, 0)
            else:
                self._head(reply.status_code, len(reply.content))
                self.wfile.write(reply.content)

    def _head(self, status, length):
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.end_headers()

    def log_message(self, *_):
        pass
