"""What an import was asked to do, and what it did."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timezone

from memcroft import InvalidRequestError
from memcroft_cli.transfer.times import DateOrder

_PURPOSES = ("text", "role", "name", "session", "user", "time", "list")
_ROLES = ("user", "assistant", "system", "developer", "tool", "function", "skip")


@dataclass
class Plan:
    space: str | None = None
    only: str | None = None
    session: str | None = None
    date_order: DateOrder | None = None
    # None leaves it to the format.
    extract: bool | None = None
    format: str | None = None
    # What `--map`, `--role` and `--namespace` say.
    fields: dict[str, tuple[str, ...]] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    namespaces: tuple[str, ...] = ()
    mix_users: bool = False
    # An erase after this moment stops the rest of the import from being stored.
    began: datetime = field(default_factory=lambda: datetime.now(timezone.utc))
    # The spaces of an export, or the users of another file, that have been met.
    _owners: dict[str, None] = field(default_factory=dict)

    def map_fields(self, pairs: Iterable[str]) -> None:
        for pair in pairs:
            purpose, _, name = pair.partition("=")
            if (purpose := purpose.strip().lower()) not in _PURPOSES or not name.strip():
                raise InvalidRequestError(
                    f"--map {pair!r} should be like text=Description, and begin with one of: "
                    f"{', '.join(_PURPOSES)}."
                )
            self.fields[purpose] = (*self.fields.get(purpose, ()), name.strip())

    def map_roles(self, pairs: Iterable[str]) -> None:
        for pair in pairs:
            value, equals, role = (part.strip().lower() for part in pair.rpartition("="))
            if not equals or role not in _ROLES:
                raise InvalidRequestError(
                    f"--role {pair!r} should be like Client=user, and end with one of: {', '.join(_ROLES)}."
                )
            self.roles[value] = role

    def wants(self, owner: str | None) -> bool:
        if owner is not None:
            self._owners[owner] = None
        return self.only is None or owner == self.only

    def destination(self, owner: str | None) -> str | None:
        """The space for what the file says is `owner`'s, or None if it is to be left out."""
        if not self.wants(owner):
            return None
        if self.only is None and len(self._owners) > 1:
            self.refuse_mixing(
                f"holds several spaces or users ({self._listed()})", "or pick one with --only NAME"
            )
        if self.space is None and owner is None:
            raise InvalidRequestError(
                "The file does not say whose memory this is. Name a --space, "
                "or the field that says it with --map user=FIELD."
            )
        return owner if self.space is None else self.space

    def refuse_mixing(self, sign: str, remedy: str) -> None:
        if self.space is not None and not self.mix_users:
            raise InvalidRequestError(
                f"The file {sign}, and this would mix them in {self.space!r}. To keep them apart, leave out "
                f"--space and MEMCROFT_SPACE, {remedy}. If they are meant to share it, as the speakers of a "
                "group chat are, add --mix-users."
            )

    def check_found(self) -> None:
        if self.only is not None and self.only not in self._owners:
            raise InvalidRequestError(
                f"The file has no space or user {self.only!r}. It has: {self._listed() or 'none'}."
            )

    def _listed(self) -> str:
        return ", ".join(map(repr, list(self._owners)[:10]))


@dataclass
class ImportCounts:
    spaces: set[str] = field(default_factory=set)
    outcomes: Counter[str] = field(default_factory=Counter)
    # The kinds of secret that the store took out.
    redacted: set[str] = field(default_factory=set)
