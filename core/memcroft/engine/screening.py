"""Applying the store's `secrets` setting to what comes in.

Under "redact" every secret is replaced. Under "hide" only cards are, and whatever holds another secret is
marked with its fingerprint, so that it is masked when read. The space's head keeps the fingerprints of the
latest secrets, each with its session and whether it is distinctive enough to be known in the others too.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from memcroft import limits
from memcroft.api.fields import Asked, Secrets
from memcroft.api.requests import Criteria, RecallRequest
from memcroft.engine.search.selection import Selection
from memcroft.inputs import NewMessage
from memcroft.secrets import cards, conversation
from memcroft.secrets.fields import changes, edited
from memcroft.secrets.masking import CardMasker, Masker
from memcroft.storage import memories
from memcroft.storage.change import Change
from memcroft.storage.commits import apply_in_groups
from memcroft.storage.reads import Head, SpaceStore
from memcroft.storage.record import Record

Model = TypeVar("Model", bound=BaseModel)

_SESSION_CHARS = 8
_MOST_MARKS = 2 * limits.KNOWN_SECRETS


class Screened(NamedTuple):
    # The kinds of secret that were replaced, and the fingerprints of those that are still there.
    replaced: list[str]
    marks: list[str]


class Heard(NamedTuple):
    """What one message adds to its session's state."""

    learnt: dict[str, bool]
    asked: Asked | None


def known(head: Head, session_ref: str = "") -> list[str]:
    return [
        mark for mark, session, everywhere in head.secrets if everywhere or session_ref.startswith(session)
    ]


def learnt_in(head: Head, session_ref: str) -> dict[str, bool]:
    return {mark: everywhere for mark, session, everywhere in head.secrets if session_ref.startswith(session)}


def keep(head: Head, holder: str, learnt: dict[str, bool], *, by_user: bool = True) -> None:
    """`holder` is the ref of a session or a note. What a user gave is pushed out last."""
    new = [[mark, holder[:_SESSION_CHARS], everywhere] for mark, everywhere in learnt.items()]
    if by_user:
        kept = [*(one for one in head.secrets if one not in new), *new]
    else:
        kept = [*(one for one in new if one not in head.secrets), *head.secrets]
    head.secrets = kept[-limits.KNOWN_SECRETS :]


def messages(
    setting: Secrets, given: Sequence[NewMessage], marks: list[str], asked: Asked | None
) -> list[tuple[NewMessage, Screened, Heard]]:
    """All are read before any is changed, since a secret may be named only after it was given."""
    if setting == "keep":
        return [(message, Screened([], []), Heard({}, None)) for message in given]
    found, heard = [], []
    for message in given:
        secrets, asked = conversation.read(message, asked)
        found.append(secrets)
        heard.append(Heard(conversation.fingerprints(secrets), asked))
    learnt = sorted(zip(given, heard, strict=True), key=lambda pair: pair[0].role != "user")
    marks = list(dict.fromkeys([*marks, *(mark for _, one in learnt for mark in one.learnt)]))[:_MOST_MARKS]
    return [
        (*_screened(setting, message, secrets, marks), one)
        for message, secrets, one in zip(given, found, heard, strict=True)
    ]


def memory(
    setting: Secrets, given: Model, marks: list[str], *, shown: bool
) -> tuple[Model, Screened, dict[str, bool]]:
    """A note, or an update. Under "hide" its metadata and payload stay exact, as the application's data."""
    if setting == "keep":
        return given, Screened([], []), {}
    reader = Masker()
    changes(dict(given), reader)
    learnt, removable = conversation.fingerprints(reader.found), () if shown else ("text",)
    screened = _screened(setting, given, reader.found, [*marks, *learnt][:_MOST_MARKS], removable)
    return (*screened, {} if shown else learnt)


def request(given: Model) -> tuple[Model, list[str]]:
    """Any other request to a store that redacts, with the kinds of secret that it had."""
    masker = Masker(in_query(given) if isinstance(given, RecallRequest) else ())
    return edited(given, masker), sorted(masker.kinds)


def in_query(given: RecallRequest) -> list[str]:
    """The fingerprints of the secrets of a recall's conversation, whose last message is the query."""
    marks: list[str] = []
    asked = None
    if given.conversation:
        for message in [*given.conversation, NewMessage(role="user", content=given.query)]:
            secrets, asked = conversation.read(message, asked)
            marks += [*conversation.fingerprints(secrets), *conversation.codes(secrets)]
    return marks[-limits.KNOWN_SECRETS :]


def marks_in(record: Record, marks: Iterable[str]) -> list[str]:
    return marks_among({"text": record.text, "metadata": record.metadata, "quote": record.quote}, marks)


def marks_among(fields: Mapping[str, Any], marks: Iterable[str]) -> list[str]:
    """Those of the fingerprints that the fields of a memory or a message hold."""
    masker = Masker(marks)
    changes(fields, masker)
    return list(masker.known.seen)


def mark_earlier(store: SpaceStore, head: Head, session: str, marks: list[str]) -> None:
    """Mark the session's latest memories that hold a secret which has only now been named as one."""
    rows = islice(Selection(Criteria(session=session), 0).rows(store, head, page=limits.BATCH), limits.BATCH)
    records = store.records(head, (row.ref for row in rows))
    unmarked = [ref for ref, record in records.items() if _lacking(record, marks)]
    apply_in_groups(store, unmarked, lambda change, ref: mark(change, ref, marks))


def mark(change: Change, ref: str, marks: list[str]) -> None:
    if (record := change.record_by_ref(ref)) and (more := _lacking(record, marks)):
        record.secrets = [*record.secrets, *more]
        memories.save(change, record)


def _lacking(record: Record, marks: list[str]) -> list[str]:
    return [one for one in marks_in(record, marks) if one not in record.secrets]


def _screened(
    setting: Secrets,
    given: Model,
    found: dict[str, str],
    marks: list[str],
    removable: Sequence[str] | None = None,
) -> tuple[Model, Screened]:
    if not (found or marks):
        return given, Screened([], [])
    codes = conversation.codes(found)
    if setting == "redact":
        masker = Masker([*marks, *codes])
        return edited(given, masker), Screened(sorted(masker.kinds), [])
    remover, masker = CardMasker(codes), Masker(marks)
    if set(found.values()) & set(cards.KINDS):
        given = edited(given, remover, only=removable)
    changes(dict(given), masker)
    return given, Screened(sorted(remover.kinds), list(masker.known.seen))
