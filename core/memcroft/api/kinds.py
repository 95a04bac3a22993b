"""The kinds of memory. Totals, filters and exports all follow from this table."""

from __future__ import annotations

from typing import Literal, NamedTuple

Kind = Literal["turn", "note", "fact", "action", "summary"]
Outcome = Literal["succeeded", "failed", "unknown"]


class Traits(NamedTuple):
    # Its name in the `retention` setting.
    retained_as: str
    # It is part of a message, and is exported and restored with that.
    of_message: bool = False
    # It is listed by its wording, so that the same one is not stored twice.
    by_wording: bool = False
    # It stands for the messages `seq` and `through` of its session, and is worded from them alone.
    recorded: bool = False


KINDS: dict[Kind, Traits] = {
    "turn": Traits("messages", of_message=True),
    "note": Traits("notes"),
    "fact": Traits("facts", by_wording=True),
    "action": Traits("actions", recorded=True),
    "summary": Traits("summaries", recorded=True),
}
