"""Running `memcroft import` in this process."""

import json

from typer.testing import CliRunner

from memcroft_cli.main import app


def imported(url, source, *options):
    """What `--json` prints, with what was told on standard error as `told`."""
    arguments = ["--url", url, "import", str(source), "--json", *options]
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return {**json.loads(done.stdout), "told": done.stderr}


def said(space, session):
    return [(one.role, one.content) for one in space.history(session)]


def recallable(space):
    return sorted(one.text for one in space.memories() if not one.action)
