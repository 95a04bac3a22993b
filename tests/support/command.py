"""The `memcroft` command: in this process, or as COMMAND where a test needs a process of its own."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from unittest.mock import patch

from memcroft_cli.main import main

COMMAND = [sys.executable, "-m", "memcroft_cli"]


def memcroft(*arguments, stdin="", status=0):
    """Run the program's entry point on streams of its own, and undo what it sets for the whole process."""
    argv = ["memcroft", *map(str, arguments)]
    with ExitStack() as stack:
        given, out, err = (stack.enter_context(TemporaryFile("w+", encoding="utf-8")) for _ in range(3))
        err.reconfigure(errors="backslashreplace")
        given.write(stdin)
        given.seek(0)
        stack.enter_context(patch.multiple(sys, argv=argv, stdin=given, stdout=out, stderr=err))
        stack.enter_context(patch.object(logging.getLogger("memcroft"), "handlers", []))
        stack.enter_context(patch.object(logging.getLogger(), "handlers", []))
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        returncode = 0
        # On an OSError the program points its output's descriptor at the null device.
        printed = stack.enter_context(open(os.dup(out.fileno()), encoding="utf-8"))
        try:
            main()
        except SystemExit as end:
            returncode = end.code or 0
        out.flush()
        printed.seek(0)
        err.seek(0)
        done = subprocess.CompletedProcess(argv, returncode, printed.read(), err.read())
    return _checked(done, status)


def memcroft_process(*arguments, stdin="", status=0):
    command = [*COMMAND, *map(str, arguments)]
    return _checked(subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=180), status)


def _checked(done, status):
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
