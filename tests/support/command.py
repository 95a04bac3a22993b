"""The real `memcroft` command, in a process of its own."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

COMMAND = [sys.executable, "-m", "memcroft_cli"]


def memcroft(*arguments, stdin="", status=0):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, text=True, timeout=180
    )
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done


def memcroft_json(*arguments, **options):
    return json.loads(memcroft(*arguments, "--json", **options).stdout)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(url, *options, port=None):
    """`memcroft serve` on loopback. Gives the process, with the API's address as `url`."""
    port = port or free_port()
    with subprocess.Popen([*COMMAND, "--url", url, "serve", "--port", str(port), *options]) as process:
        process.url = f"http://127.0.0.1:{port}"
        try:
            for _ in range(1200):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0 or process.poll() is not None:
                        break
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


@contextmanager
def console(*options, port=0):
    """`memcroft console`, with the global `options`. Gives the link that it prints."""
    command = [*COMMAND, *options, "console", "--no-browser", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
