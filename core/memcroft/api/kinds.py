"""The kinds of memory. Totals, filters and exports all follow from this table."""

from __future__ import annotations

from typing import Literal, NamedTuple

Kind = Literal["turn", "note", "fact"]


class Traits(NamedTuple):
    # It is part of a message, and is exported and restored with that.
    of_message: bool = False
    # It is listed by its wording, so that the same one is not stored twice.
    by_wording: bool = False


KINDS: dict[Kind, Traits] = {
    "turn": Traits(of_message=True),
    "note": Traits(),
    "fact": Traits(by_wording=True),
}
