"""The file that `memcroft eval` reads. docs/eval.md describes it."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from pydantic import Field
from pydantic_core import from_json

from memcroft import InvalidRequestError, NewMessage, NewNote
from memcroft.api.fields import Flag, Input, Name, QueryText, Text
from memcroft.api.operations import validated

SAMPLE = Path(__file__).with_name("sample.json")


class Query(Input):
    query: QueryText
    conversation: list[NewMessage] = Field(default_factory=list)
    must: list[Text] = Field(default_factory=list)
    must_not: list[Text] = Field(default_factory=list)
    # These may be shown only beside all of `must`.
    outdated: list[Text] = Field(default_factory=list)
    no_hits: Flag = False
    kind: Name = "other"
    # Judge the whole briefing, and not a recall's hits.
    briefing: Flag = False


# By field, its values. Each is a text that the value holds, or a list of texts of which it holds any.
Expected = dict[Name, list[Text | list[Text]]]


class Case(Input):
    """What one space holds, and what is asked of it."""

    name: Name
    sessions: dict[Name, list[NewMessage]] = Field(default_factory=dict)
    notes: list[NewNote] = Field(default_factory=list)
    queries: list[Query] = Field(default_factory=list)
    # All that the profile must hold afterwards, and what else it may.
    fields: Expected | None = None
    optional_fields: Expected = Field(default_factory=dict)

    def texts(self) -> list[str]:
        said = [message.spoken_text() for messages in self.sessions.values() for message in messages]
        return [text for text in (*said, *(note.text for note in self.notes)) if text.strip()]


class _File(Input):
    about: str = ""
    spaces: Annotated[list[Case], Field(min_length=1)]


def plain(text: str) -> str:
    """Texts are compared whatever their case and spacing."""
    return " ".join(text.casefold().split())


def load(path: Path) -> list[Case]:
    """The file's cases, all checked before anything is stored."""
    try:
        data = from_json(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InvalidRequestError(f"{path} is not UTF-8. Save it as UTF-8, and try again.") from None
    except ValueError as error:
        raise InvalidRequestError(f"{path} is not JSON: {error}. `--sample` prints a good file.") from None
    if not isinstance(data, dict):
        raise InvalidRequestError(
            f"{path} must hold one object with 'spaces'. `--sample` prints a good file."
        )
    cases = validated(_File, data).spaces
    for number, case in enumerate(cases):
        if not case.queries and case.fields is None:
            raise InvalidRequestError(f"'spaces[{number}]' expects nothing; give it 'queries' or 'fields'.")
        stored = [plain(text) for text in case.texts()]
        for index, query in enumerate(case.queries):
            if fault := _fault(query, stored):
                raise InvalidRequestError(f"'spaces[{number}].queries[{index}]' {fault}.")
    return cases


def _fault(query: Query, stored: list[str]) -> str | None:
    if query.no_hits and query.must:
        return "has both 'must' and 'no_hits'; keep one"
    if query.outdated and not query.must:
        return "has 'outdated' but no 'must'; add the text that replaced it"
    if not (query.must or query.must_not or query.no_hits):
        return "expects nothing; give it 'must', 'must_not' or 'no_hits'"
    for text in (*query.must, *query.must_not, *query.outdated):
        if not any(plain(text) in memory for memory in stored):
            return f"names {text[:80]!r}, which no message or note of its space holds; check its spelling"
    return None
