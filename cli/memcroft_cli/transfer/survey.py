"""How a file was understood, gathered while it is checked and shown before anything is written."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from memcroft import InvalidRequestError, NewMessage, NewNote, limits, mask_secrets
from memcroft.api import speech
from memcroft_cli import terminal
from memcroft_cli.transfer.plan import Plan
from memcroft_cli.transfer.rows import plain_name

_MOST_NAMES = 200
_PREVIEWED = 3
_ABSENT = {
    "role": "every message is the user's",
    "session": "the default session",
    "user": "--space",
    "time": "the time of the import",
}
_LIKELY = {
    "role": re.compile("role|inbound|direction|from|sender|speaker|author_?type|^is_?(bot|user|agent)", re.I),
    "session": re.compile("session|thread|conversation|ticket|chat", re.I),
    "time": re.compile("time|date|created|_at$|^ts$|sent|when", re.I),
}
_PERSON = re.compile(
    r"(user|customer|client|account|actor|member|contact|patient|owner)_?(id|uuid|name|email)?|e_?mail"
)
_MOST_MET = 10_000


class Survey:
    def __init__(self, name: str, title: str) -> None:
        self.name, self.title = name, title
        self.purposes: dict[str, dict[str, None]] = {}
        # What is not imported, and what is imported with a change.
        self.left_out: Counter[str] = Counter()
        self.remarks: Counter[str] = Counter()
        # For each purpose, how many messages had no value.
        self.lacking: Counter[str] = Counter()
        self._seen: dict[str, None] = {}
        self._used: set[str] = set()
        # Up to two values of each field that may say whose a record is.
        self._people: dict[str, set[int]] = {}
        self._met: tuple[object, set[int]] = None, set()
        self._warnings: dict[str, None] = {}
        self._previews: list[str] = []
        self._counts: Counter[str] = Counter()
        self._latest: dict[str, str | None] = {}
        self._messages = 0
        self._last: tuple[tuple[str, str | None], NewMessage] | None = None
        self._steps: Counter[bool] = Counter()

    def saw(self, fields: dict[str, Any]) -> None:
        for name, value in fields.items():
            if name not in self._seen and value not in (None, "", [], {}) and len(self._seen) < _MOST_NAMES:
                self._seen[name] = None
            for path, person in _people_in(name, value):
                if path in self._people or len(self._people) < _MOST_NAMES:
                    people = self._people.setdefault(path, set())
                    if len(people) < 2:
                        people.add(hash(person))

    def used(self, name: str, purpose: str | None = None, path: Iterable[str] = ()) -> None:
        self._used.add(name)
        if purpose:
            self.purposes.setdefault(purpose, {})[".".join((name, *path))] = None

    def count(self, name: str, distinct: str | None = None) -> int:
        """How often a reader has counted `name`. With `distinct`, a value that repeats is not counted."""
        if distinct is None or self._latest.get(name) != distinct:
            self._counts[name] += 1
        self._latest[name] = distinct
        return self._counts[name]

    def repeats(self, conversation: object, message: str) -> bool:
        """Whether a reader has met this message in the conversation that it is reading."""
        if self._met[0] != conversation:
            self._met = conversation, set()
        if hash(message) in (met := self._met[1]):
            return True
        if len(met) < _MOST_MET:
            met.add(hash(message))
        return False

    def warn(self, text: str) -> None:
        if len(self._warnings) < 20:
            self._warnings[text] = None

    def add(self, place: tuple[str, str | None], content: NewMessage | NewNote, *, named: bool) -> None:
        if len(self._previews) < _PREVIEWED:
            self._previews.append(_preview(place, content))
        self.lacking["time"] += content.at is None
        if isinstance(content, NewNote):
            return
        self._messages += 1
        self.lacking["session"] += not named
        spoken = content.is_indexed
        if spoken and isinstance(content.content, list) and speech.unread(content.content):
            self.remarks["messages have parts that are kept, but that recall cannot find"] += 1
        if spoken and not (content.content or content.tool_calls):
            self.remarks["messages have no text, so recall cannot find them"] += 1
        before = self._last[1].at if self._last and self._last[0] == place else None
        if before and content.at and before != content.at:
            self._steps[content.at > before] += 1
        self._last = place, content

    @property
    def unused(self) -> list[str]:
        return [name for name in self._seen if name not in self._used]

    def check_mapped(self, plan: Plan) -> None:
        for purpose, names in plan.fields.items():
            if purpose != "list" and purpose not in self.purposes:
                raise InvalidRequestError(
                    f"No record has a value for --map {purpose}={names[0]}. "
                    f"The fields are: {listed(self._seen) or 'none'}."
                )

    def check_people(self, plan: Plan) -> None:
        """A field that was not read as the user may still tell several people apart."""
        read = {name for names in self.purposes.values() for name in names} | self._used
        for name, people in self._people.items():
            if len(people) > 1 and name not in read and "user" not in self.purposes:
                option = shlex.quote(f"user={name[:60]}")
                plan.refuse_mixing(
                    f"seems to hold several users, by its {listed([name])}", f"and add --map {option}"
                )

    def warnings(self) -> list[str]:
        found = list(self._warnings)
        found += [f"{count:,} {remark}." for remark, count in self.remarks.items()]
        guesses = {
            purpose: [name for name in self.unused if pattern.search(name)]
            for purpose, pattern in _LIKELY.items()
        }
        missing = [purpose for purpose in _LIKELY if self.lacking[purpose]]
        if "session" in missing and "role" not in missing and not guesses["session"]:
            missing.remove("session")
        if self.unused and missing:
            some = " for some records" if any(purpose in self.purposes for purpose in missing) else ""
            options = [
                f"--map {shlex.quote(f'{purpose}={name[:60]}')}"
                for purpose in missing
                for name in guesses[purpose][:2]
            ]
            found.append(
                f"No {' or '.join(missing)} was found{some}, while these fields went unused: "
                f"{listed(self.unused)}. If one of them holds it, name it: "
                f"{' '.join(options) or f'--map {missing[0]}=FIELD'}"
            )
        elif self.lacking["role"] and "name" in self.purposes:
            found.append(
                "No role was found, so every speaker counts as the user. "
                "To tell them apart, add --role NAME=assistant."
            )
        if self._steps[False] > self._steps[True]:
            found.append("The messages seem to be newest first, and are stored in the file's order.")
        return found

    def show(self) -> None:
        terminal.tell(f"Format: {self.name} ({self.title})")
        purposes = ("text", "role", "name", "session", "user", "time") if self._messages else ()
        for purpose in purposes or ("text", "user", "time"):
            if self._previews and (purpose in self.purposes or purpose in _ABSENT):
                fields = listed(self.purposes.get(purpose, ())) or f"none, so {_ABSENT[purpose]}"
                terminal.tell(f"  {purpose + ':':<9}{fields}")
        if self.unused:
            terminal.tell(f"  unused:  {listed(self.unused)}")
        if self._previews:
            terminal.tell("First records:\n  " + "\n  ".join(self._previews))
        for what, count in self.left_out.items():
            terminal.tell(f"Left out: {what} ({count:,})")
        for warning in self.warnings():
            terminal.tell(f"Warning: {warning}", "yellow")

    def as_json(self) -> dict[str, Any]:
        return {
            "format": self.name,
            "fields": {purpose: list(names) for purpose, names in self.purposes.items()},
            "unused": self.unused,
            "left_out": dict(self.left_out),
            "warnings": self.warnings(),
        }


def _people_in(name: str, value: object) -> Iterator[tuple[str, str | int]]:
    """The values that may say whose a record is, each with its name for `--map`."""
    is_person = _PERSON.fullmatch(plain_name(name))
    if isinstance(value, dict) and (is_person or name == "metadata"):
        for key in ("id", "uuid") if is_person else ("user_id", "userId"):
            if value.get(key) and isinstance(value[key], str | int):
                yield f"{name}.{key}", value[key]
    elif is_person and value and isinstance(value, str | int):
        yield name, value


def listed(names: Iterable[str]) -> str:
    shown = [terminal.plain(name, most=60) for name in names]
    return ", ".join(shown[:30]) + (f" and {len(shown) - 30} more" if len(shown) > 30 else "")


def _preview(place: tuple[str, str | None], content: NewMessage | NewNote) -> str:
    if isinstance(content, NewNote):
        where, who, text = content.scope, "note", content.text
    else:
        where, who = place[1] or "", content.role + (f" {content.name}" if content.name else "")
        text = content.spoken_text() or f"(not recallable) {str(content.content or '')[: limits.KB]}"
    when = content.at.isoformat(" ", "seconds") if content.at else "no time"
    # The output of an import often ends up in a job's log.
    cells = (place[0], where, when, f"{who}: {mask_secrets(text[: limits.KB])}")
    return " | ".join(terminal.plain(cell, most=80) for cell in cells)
