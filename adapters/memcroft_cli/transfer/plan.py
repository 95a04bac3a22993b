"""What an import was asked to do, and what it did."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from memcroft import InvalidRequestError
from memcroft_cli.transfer.times import DateOrder


@dataclass
class Plan:
    space: str | None = None
    only: str | None = None
    session: str | None = None
    date_order: DateOrder | None = None
    extract: bool = True
    # The spaces of an export, or the users of another file, that have been met.
    _owners: dict[str, None] = field(default_factory=dict)

    def destination(self, owner: str | None, *, may_mix: bool = False) -> str | None:
        """The space for what the file says is `owner`'s, or None if it is to be left out.

        Messages `may_mix`, since the users that they name may be the speakers of one group.
        """
        if owner is not None:
            self._owners[owner] = None
        if self.only is not None and owner != self.only:
            return None
        if self._mixes and not may_mix:
            raise InvalidRequestError(
                f"The file holds several spaces or users ({self._listed()}), and --space would mix them. "
                "Leave --space out to give each its own name, or pick one with --only NAME."
            )
        if self.space is None and owner is None:
            raise InvalidRequestError("The file does not say whose memory this is. Name a --space.")
        return owner if self.space is None else self.space

    @property
    def _mixes(self) -> bool:
        return self.space is not None and self.only is None and len(self._owners) > 1

    def warning(self) -> str | None:
        if not self._mixes:
            return None
        return (
            f"The file names several users ({self._listed()}), and all their messages go to {self.space!r}. "
            "To keep them apart, leave --space out, or pick one with --only NAME."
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
