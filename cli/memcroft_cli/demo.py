"""`memcroft demo`: one process stores some conversations, and another recalls from them."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from memcroft import Memcroft, UnavailableError
from memcroft_cli import terminal

# By session: its day, and what was said.
_SESSIONS = {
    "intro": (
        "2026-01-10",
        [
            ("user", "I live in London, and I work from home."),
            ("assistant", "Good to know."),
            ("user", "The wifi password is Tr0ub4dor&3 if you need it."),
        ],
    ),
    "trip": (
        "2026-02-14",
        [
            ("user", "I'm vegetarian, and I always take the aisle seat."),
            ("assistant", "Got it."),
        ],
    ),
    "news": ("2026-06-02", [("user", "Actually I live in Berlin now.")]),
}
_BEFORE_THE_FOLLOW_UP = [
    ("user", "Can you book me a flight to Lisbon?"),
    ("assistant", "Yes. Shall I pick a seat and a meal too?"),
]
# What each shows, the messages before it, the question, and the most hits.
_QUESTIONS: list[tuple[str, list[tuple[str, str]], str, int]] = [
    ("A correction comes with what it corrects", [], "Where do I live?", 2),
    ("A follow-up finds its subject", _BEFORE_THE_FOLLOW_UP, "Yes, go ahead", 1),
    ("A secret stays out of the prompt", [], "What is the wifi password?", 1),
    ("It says when nothing is known", [], "What is the capital of Peru?", 5),
]


def demo() -> None:
    """Store sample conversations in a temporary file, and recall from them in a second process."""
    # The demo is the same whatever store and models the environment names.
    for name in [
        name for name in os.environ if name.startswith("MEMCROFT_") and name != "MEMCROFT_MODEL_DIR"
    ]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="memcroft-demo-") as folder:
        url = f"sqlite:///{Path(folder) / 'demo.db'}"
        with Memcroft(url, embedder="local") as client:
            client.embed(["Fail now if the model cannot be had."])
            terminal.say(f"Process {os.getpid()} persists three conversations:")
            for session, (day, said) in _SESSIONS.items():
                terminal.say(f"\n  {day}, session {session}")
                _show(said)
                messages = [{"role": role, "content": content, "at": day} for role, content in said]
                client.space("ann", surface="cli").persist(messages, session=session)
        sys.stdout.flush()
        code = f"from memcroft_cli.demo import ask; ask({url!r})"
        if subprocess.run([sys.executable, "-c", code], check=False).returncode:
            raise UnavailableError("The second process failed; its error is above.")


def ask(url: str) -> None:
    terminal.say(f"\nProcess {os.getpid()} opens the same file, and recalls:")
    with Memcroft(url) as client:
        for title, before, question, limit in _QUESTIONS:
            terminal.say(f"\n  {title}")
            _show([*before, ("user", question)])
            conversation = [{"role": role, "content": content} for role, content in before]
            found = client.space("ann").recall(question, conversation=conversation, limit=limit)
            for line in found.context.splitlines():
                terminal.say(f"    | {line}")


def _show(said: list[tuple[str, str]]) -> None:
    for role, content in said:
        terminal.say(f"    {role + ':':<11}{content}")
