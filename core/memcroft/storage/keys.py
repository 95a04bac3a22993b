"""How every key is spelled. Callers' names enter keys as hashes, so none can break out of one.

Partition               Sort key                            Item
settings                settings                            the store's settings
settings                calibration#HASH                    what probe sentences showed of an embedder
keys                    KEY_ID                              an API key
spaces#TENANT           SPACE                               the name of a space that is in use
SPACE                   head                                generation, sequence number, counts and format
SPACE                   busy, w#TIME#ID                     the mark of a busy space, a waiting writer
SPACE                   r#KEY                               a receipt, which outlives an erase
SPACE                   j#KIND#...                          a job
SPACE#GENERATION        m#REF                               a memory
SPACE#GENERATION        v#REF#N, v#REF#own                  a passage, the caller's own vector
SPACE#GENERATION        p#TOKEN#TIME#SERIAL#REF             a row, in the list of one kind, scope, label...
SPACE#GENERATION        c#LEVEL/LEVEL/#SURFACE              a scope's summary
SPACE#GENERATION        s#SESSION, t#SESSION#SEQ            a session's head, a message
SPACE#GENERATION        b#BLOB#N                            a chunk of a large message
SPACE#GENERATION        x#TIME#SORT_KEY                     the expiry of a memory or a message
SPACE#GENERATION        n#TIME#SEQ                          a journal entry
SPACE#GENERATION        o#SEQ                               the memories whose rows one change moved
SPACE#GENERATION        r#KEY                               a lasting receipt
"""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass

from memcroft.api.ids import hashed
from memcroft.errors import InvalidRequestError
from memcroft.table.port import Key
from memcroft.table.schema import JOB_PREFIX

SETTINGS = Key("settings", "settings")
API_KEYS = "keys"
# Sorts after every character that a hashed key holds.
END = "~"

_YEAR_ONE = 62_135_596_800_000_000


def ref(memory_id: str) -> str:
    """What stands for a memory's id in keys."""
    return hashed(memory_id)


def moment(micros: int) -> str:
    """A time that sorts as text."""
    return f"{micros + _YEAR_ONE:018d}"


def micros_of(moment: str) -> int:
    return int(moment) - _YEAR_ONE


def position(at: int, serial: int, ref: str) -> str:
    """A row's place in every list that holds it."""
    return f"{moment(at)}#{serial:012d}#{ref}"


POSITION = r"\d{18}#\d{12}#[0-9a-f]{32}"


def ref_in_position(position_or_key: str) -> str:
    return position_or_key.rpartition("#")[2]


def calibration(*parts: str) -> Key:
    return Key(SETTINGS.pk, f"calibration#{hashed(*parts)}")


def by_id(tenant: str, ref_or_thread: str) -> str:
    return hashed(tenant, ref_or_thread)


def listed_space(tenant: str, space: str = "") -> Key:
    return Key(f"spaces#{hashed(tenant)}", space)


def space(tenant: str, name: str) -> str:
    return hashed(tenant, name)


def space_of(pk: str) -> str:
    return pk.partition("#")[0]


def head(space: str) -> Key:
    return Key(space, "head")


def busy(space: str) -> Key:
    return Key(space, "busy")


def ticket(space: str, *parts: str) -> Key:
    return Key(space, "w#" + "#".join(parts))


def job(space: str, *parts: str) -> Key:
    return Key(space, JOB_PREFIX + "#".join(parts))


def kind_of_job(sk: str) -> str:
    return sk.split("#")[1]


def receipt(pk: str, *parts: str) -> Key:
    return Key(pk, f"r#{hashed(*parts)}")


def receipts(pk: str) -> Key:
    return Key(pk, "r#")


def ref_of(sk: str) -> str:
    """The memory that a memory's or a passage's sort key belongs to."""
    return sk.split("#")[1]


def owner_of(sk: str) -> str:
    """The ref of the memory that a row, a passage or a memory's expiry is derived from."""
    return ref_of(sk) if sk.startswith("v#") else ref_in_position(sk)


def to_cursor(place: str) -> str:
    return base64.urlsafe_b64encode(place.encode()).decode()


def from_cursor(cursor: str, form: str) -> str:
    """The place that a cursor names. It never holds a partition, so it cannot lead to another space."""
    try:
        place = base64.urlsafe_b64decode(cursor).decode()
    except ValueError:
        place = ""
    if not re.fullmatch(form, place, re.ASCII | re.DOTALL):
        raise InvalidRequestError("The cursor is not from this operation. Start again without one.")
    return place


@dataclass(frozen=True)
class Partition:
    """The keys of one generation of one space. A range is the prefix that its sort keys share."""

    pk: str

    @classmethod
    def of(cls, space: str, generation: int) -> Partition:
        return cls(f"{space}#{generation}")

    def memory(self, ref: str) -> Key:
        return Key(self.pk, f"m#{ref}")

    def memories(self) -> Key:
        return self.memory("")

    def passage(self, ref: str, number: int) -> Key:
        return Key(self.pk, f"v#{ref}#{number}")

    def passages(self) -> Key:
        return Key(self.pk, "v#")

    def rows(self) -> Key:
        return Key(self.pk, "p#")

    def own_vector(self, ref: str) -> Key:
        return Key(self.pk, f"v#{ref}#own")

    def row(self, token: bytes, position: str = "") -> Key:
        return Key(self.pk, f"p#{token.hex()}#{position}")

    def summaries(self, scope: str) -> Key:
        levels = "".join(f"{hashed(level, size=8)}/" for level in scope.split("/") if level)
        return Key(self.pk, f"c#{levels}")

    def summary(self, scope: str, surface: str) -> Key:
        return Key(self.pk, f"{self.summaries(scope).sk}#{hashed(surface, size=8)}")

    def session(self, session_ref: str = "") -> Key:
        return Key(self.pk, f"s#{session_ref}")

    def thread(self, session_ref: str) -> str:
        """What the ids of a session's turns share, unless the session was restored from elsewhere."""
        return hashed(self.pk, session_ref, size=8)

    def messages(self, session_ref: str = "") -> Key:
        return Key(self.pk, f"t#{session_ref}#" if session_ref else "t#")

    def message(self, session_ref: str, seq: int) -> Key:
        return Key(self.pk, f"t#{session_ref}#{seq:013d}")

    def chunks(self, blob: str) -> Key:
        return Key(self.pk, f"b#{blob}#")

    def chunk(self, blob: str, number: int) -> Key:
        return Key(self.pk, f"b#{blob}#{number:03d}")

    def expiries(self) -> Key:
        return Key(self.pk, "x#")

    def expiry(self, at: int, target: str) -> Key:
        return Key(self.pk, f"x#{moment(at)}#{target}")

    def journal(self) -> Key:
        return Key(self.pk, "n#")

    def journal_entry(self, at: int, seq: int) -> Key:
        return Key(self.pk, f"n#{moment(at)}#{seq:012d}")

    def moves(self, seq: int | None = None) -> Key:
        return Key(self.pk, "o#" if seq is None else f"o#{seq:012d}")
