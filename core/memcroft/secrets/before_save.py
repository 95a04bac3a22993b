"""Running the caller's own function over each text of a write, before it leaves the process."""

from __future__ import annotations

from typing import Any

from memcroft.api.requests import ProposeRequest, SetProfileRequest, UpdateRequest
from memcroft.errors import ConfigurationError, UnavailableError
from memcroft.inputs import NewMessage, NewNote
from memcroft.options import BeforeSave
from memcroft.secrets.fields import Model, edited
from memcroft.secrets.walking import Editor, Place

# In place of a dropped text. Model providers refuse an empty one.
DROPPED = "[removed]"


class Hook(Editor):
    """The function gets each different text once, and nothing that a framework needs to read it back."""

    def __init__(self, function: BeforeSave) -> None:
        self._function = function
        self._results: dict[str, str | None] = {}

    def text(self, text: str, place: Place) -> str:
        if place.structural or place.kind != "text" or not text.strip():
            return text
        if text not in self._results:
            self._results[text] = self._result(text)
        return self._results[text] or DROPPED

    def model(self, given: Model) -> Model | None:
        """None if a note's, an update's or a value's text is dropped. A message stays, with no turn."""
        new: Any = edited(given, self)
        if isinstance(new, NewMessage) and set(new.spoken_text().split("\n")) == {DROPPED}:
            new = new.model_copy(update={"index": False})
        if isinstance(new, SetProfileRequest):
            dropped = any(DROPPED in (one if isinstance(one, list) else [one]) for one in new.fields.values())
        elif isinstance(new, ProposeRequest):
            dropped = new.value == DROPPED
        else:
            dropped = isinstance(new, NewNote | UpdateRequest) and new.text == DROPPED
        return None if dropped else new

    def _result(self, text: str) -> str | None:
        try:
            result = self._function(text)
        except Exception as error:
            # Its message may quote the text, and ours is logged.
            raise UnavailableError(
                f"before_save raised {type(error).__name__}, so the text was not saved."
            ) from error
        if result is not None and not isinstance(result, str):
            raise ConfigurationError(
                f"before_save returned a {type(result).__name__}. Return a text, or None to drop it."
            )
        return result if result and result.strip() else None
