"""Taking values out of one record by name, as `--map` and `--role` say, and noting what served for what."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from memcroft import InvalidRequestError
from memcroft_cli.transfer.plan import Plan
from memcroft_cli.transfer.rows import NAMES, Row, plain_name
from memcroft_cli.transfer.survey import Survey
from memcroft_cli.transfer.times import read_time

# The words that are a role even in a column of speakers.
ROLE_WORDS = {role: role for role in ("user", "assistant", "system", "developer", "tool", "function")}
ROLE_WORDS |= dict.fromkeys(("human", "customer"), "user")
ROLE_WORDS |= dict.fromkeys(("ai", "bot", "chatbot", "model", "agent"), "assistant")
_ROLES = ROLE_WORDS | dict.fromkeys(("gpt", "chatgpt", "claude", "bard", "bing", "gemini"), "assistant")

BLANK = "records with no text"


class LeftOutError(Exception):
    """A record that is not imported. Its argument says what it is, in the plural."""


class Fields:
    def __init__(self, row: Row, plan: Plan, survey: Survey) -> None:
        if not isinstance(row.fields, dict):
            raise InvalidRequestError("A record must be a JSON object, such as a 'role' and a 'content'.")
        self.row, self.plan, self.survey = row, plan, survey
        self.values: dict[str, Any] = row.fields
        # What has not been taken.
        self.rest = dict(self.values)
        self._keys = {plain_name(key): key for key in self.values}
        for fields in (self.values, *row.around):
            survey.saw(fields)

    def inner(self, values: object) -> Fields:
        """A record inside this one, such as a conversation's message."""
        row = self.row._replace(fields=values, around=(self.values, *self.row.around))
        return Fields(row, self.plan, self.survey)

    def has(self, *names: str) -> bool:
        return any(name in self._keys for name in names)

    def take(self, *names: str, purpose: str | None = None, keep: bool = False) -> Any:
        """The value of the first of the names that the record has. `a.b` is `b` inside `a`."""
        for name in names:
            key, path = self._find(self._keys, name)
            if key is None or (key not in self.rest and not purpose):
                continue
            value = _descend(self.values[key], path)
            if path and value is None:
                continue
            if not (keep or path):
                self.rest.pop(key, None)
            self.survey.used(key, purpose if value not in (None, "") else None, path)
            return value
        return None

    def get(self, purpose: str, *names: str, around: tuple[str, ...] = (), keep: bool = False) -> Any:
        """The value for a purpose: from the fields that `--map` names, or else from `names`.

        If the record has none, one of the names `around` is looked for in the objects that hold it.
        """
        if mapped := self.plan.fields.get(purpose):
            for name in mapped:
                if (value := self.take(name, purpose=purpose, keep=keep)) not in (None, ""):
                    return value
            around = mapped
        elif (value := self.take(*names, purpose=purpose, keep=keep)) not in (None, "") or not around:
            return value
        return self.inherited(purpose, *around)

    def inherited(self, purpose: str, *names: str) -> Any:
        for fields in self.row.around:
            keys = {plain_name(key): key for key, value in fields.items() if value not in (None, "")}
            for key, path in (self._find(keys, name) for name in names):
                if key is not None and isinstance(value := _descend(fields[key], path), str | int | float):
                    self.survey.used(key, purpose, path)
                    return value
        return None

    def session(self, *names: str, around: tuple[str, ...] = NAMES["session"]) -> str | None:
        return _text(self.get("session", *names, around=around))

    def user(self, *names: str) -> str | None:
        return _text(self.get("user", *names, around=names, keep=True))

    def time(self, *names: str, around: tuple[str, ...] = ()) -> datetime | None:
        return read_time(self.get("time", *names, around=around), self.plan.date_order)

    def knows_role(self, value: object) -> bool:
        return _word(value) in _ROLES or _word(value) in self.plan.roles

    def role(self, value: object, **more: str) -> str:
        """The role that a value stands for. `more` are the words that one format has for roles."""
        word, chosen = _word(value), self.plan.roles
        role = chosen.get(word) or more.get(word) or _ROLES.get(word) or chosen.get("*")
        if role == "skip":
            raise LeftOutError("messages of a role to skip")
        if role is None:
            shown = re.sub(r"\s+", " ", str(value))[:40]
            raise InvalidRequestError(
                f"{shown!r} is no role. Say what it means, as in --role {shown + '=user'!r}: "
                "user, assistant, system, tool or skip."
            )
        return role

    @staticmethod
    def _find(keys: dict[str, str], name: str) -> tuple[str | None, list[str]]:
        if (key := keys.get(plain_name(name))) is not None or "." not in name:
            return key, []
        first, *path = name.split(".")
        return keys.get(plain_name(first)), path


def _descend(value: Any, path: list[str]) -> Any:
    for step in path:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _word(value: object) -> str:
    return str(value).strip().lower()


def _text(value: object) -> str | None:
    return None if value in (None, "") else str(value)
