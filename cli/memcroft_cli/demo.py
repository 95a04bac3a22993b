"""`memcroft demo`: a customer's two visits, each in a process of its own."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from memcroft import Memcroft, Space, UnavailableError
from memcroft_cli import terminal

_ALLERGY = "I'm allergic to latex, so no rubber soles."
_REFUND = {"name": "issue_refund", "arguments": json.dumps({"order": "A-1042", "euros": 129})}
_FIRST_VISIT: list[dict[str, Any]] = [
    {"role": "user", "content": "The boots from order A-1042 leak. I'd like a refund."},
    {"role": "assistant", "tool_calls": [{"id": "1", "function": _REFUND}]},
    {"role": "tool", "tool_call_id": "1", "content": "refund R-7731 sent"},
    {"role": "assistant", "content": "That is refunded."},
    {"role": "user", "content": _ALLERGY},
    {"role": "assistant", "content": "Noted: nothing with latex."},
    {"role": "user", "content": "Do you have the Fell boots in a 39?"},
    {"role": "assistant", "content": "They come in next week. Shall I hold a pair?"},
]
_RETURNING = "Hi again! Which soles can I wear?"


def demo() -> None:
    """Show what an agent is told when a customer returns, and what forgetting does."""
    # The demo is the same whatever store and models the environment names.
    for name in [
        name for name in os.environ if name.startswith("MEMCROFT_") and name != "MEMCROFT_MODEL_DIR"
    ]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="memcroft-demo-") as folder:
        url = f"sqlite:///{Path(folder) / 'demo.db'}"
        with Memcroft(url, embedder="local") as client:
            client.embed(["Fail now if the model cannot be had."])
            _first_visit(client.space("maya"))
        sys.stdout.flush()
        code = f"from memcroft_cli.demo import second_visit; second_visit({url!r})"
        if subprocess.run([sys.executable, "-c", code], check=False).returncode:
            raise UnavailableError("The second process failed; its error is above.")


def _first_visit(maya: Space) -> None:
    terminal.say(f"Last week, Maya talked to a shop's agent. Process {os.getpid()} saves it:\n")
    for message in _FIRST_VISIT:
        said = message.get("content") or f"calls {_REFUND['name']} {_REFUND['arguments']}"
        terminal.say(f"    {message['role'] + ':':<11}{said}")
    at = datetime.now(timezone.utc) - timedelta(days=7)
    maya.set_profile(name="Maya")
    maya.persist([{**message, "at": at} for message in _FIRST_VISIT], session="first visit")
    maya.propose_profile("allergies", "latex", quote="I'm allergic to latex", session="first visit")
    terminal.say("\nThe shop sets her name, and the agent notes her allergy. No language model runs here.")


def second_visit(url: str) -> None:
    with Memcroft(url) as client:
        maya = client.space("maya")
        terminal.say(f'\nToday she writes "{_RETURNING}" Process {os.getpid()} gets this for the prompt:\n')
        _brief(maya)
        maya.forget(ids=[one.id for one in maya.memories() if one.text == _ALLERGY])
        terminal.say(f'\nShe asks the shop to forget "{_ALLERGY}"')
        terminal.say("The message goes, and so does the allergy that was noted from it:\n")
        _brief(maya)


def _brief(maya: Space) -> None:
    briefing = maya.briefing([{"role": "user", "content": _RETURNING}], session="today", limit=3)
    for line in briefing.context.splitlines():
        terminal.say(f"    | {line}")
