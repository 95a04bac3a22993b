"""The fields of a profile: the default ones, a team's declaration of its own, and checking a value."""

from __future__ import annotations

import json
import math
import pkgutil
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from memcroft import limits
from memcroft.api.fields import Output
from memcroft.errors import ConfigurationError, InvalidRequestError, TooLargeError

Value = str | bool | int | float
# "agent" is the agent's own model, through a tool. "user" is an end user's credential.
SetBy = Literal["application", "user", "agent", "extractor"]
# As text, it is JSON, the path of a .json file, or MODULE:CLASS.
Declaration = type[BaseModel] | Mapping[str, Any] | str

NAME = r"[A-Za-z][A-Za-z0-9_]{0,39}"
_TYPES = {"string": (str,), "boolean": (bool,), "integer": (int,), "number": (int, float)}


class ProfileField(Output):
    """One field that a store's profiles can have."""

    name: str
    description: str
    type: Literal["string", "boolean", "integer", "number"] = "string"
    is_list: bool = False
    choices: list[Value] | None = Field(default=None, description="The only values that it takes.")
    read_only: bool = Field(default=False, description="Only the application can set it.")
    examples: list[str] = Field(default_factory=list, description="How a user might state it.")

    def checked(self, given: object) -> list[Value]:
        """The values that the field is to have. None, or an empty list, gives none.

        Args:
            given: One value, or for a list, a list of them.

        Example:
            >>> client.info().profile_fields[0].checked("Maya")
        """
        if given is not None and isinstance(given, list) != self.is_list:
            wanted = "a list, even of one" if self.is_list else f"one {self.type}, not a list"
            raise InvalidRequestError(f"The profile's '{self.name}' takes {wanted}.", field=self.name)
        values = [] if given is None else given if isinstance(given, list) else [given]
        if len(values) > limits.FIELD_VALUES:
            raise TooLargeError(f"The profile's '{self.name}' holds at most {limits.FIELD_VALUES} values.")
        return list(map(self._one, values))

    def parsed(self, text: str) -> Value:
        """One value, from the text that a model or a command line gave for it.

        Args:
            text: Such as `peanuts`, `39` or `true`.

        Example:
            >>> client.info().profile_fields[0].parsed("Maya")
        """
        spelt = text.strip().casefold()
        if self.type == "string":
            return self._one(next((one for one in self.choices or () if str(one).casefold() == spelt), text))
        try:
            value = json.loads(spelt)
        except ValueError:
            value = text
        return self._one(value)

    def _one(self, value: Any) -> Value:
        if type(value) not in _TYPES[self.type] or (isinstance(value, float) and not math.isfinite(value)):
            raise InvalidRequestError(
                f"The profile's '{self.name}' takes the type {self.type}, not {type(value).__name__}.",
                field=self.name,
            )
        if self.choices is not None and value not in self.choices:
            choices = ", ".join(map(str, self.choices))
            raise InvalidRequestError(f"The profile's '{self.name}' is one of: {choices}.", field=self.name)
        if not 0 < len(str(value).strip()) <= limits.VALUE_CHARS:
            raise InvalidRequestError(
                f"A value of the profile's '{self.name}' has 1 to {limits.VALUE_CHARS} characters. "
                "Give None to clear it, and save a longer text as a note.",
                field=self.name,
            )
        checked: Value = value.strip() if isinstance(value, str) else value
        return checked


def _default(name: str, description: str, examples: str, *, is_list: bool = False) -> ProfileField:
    return ProfileField(name=name, description=description, is_list=is_list, examples=examples.split("|"))


# In the order in which a small budget keeps them.
DEFAULT_FIELDS = [
    _default("name", "What the user wants to be called", "My name is Sam|You can call me Jo"),
    _default(
        "allergies",
        "Each thing that the user is allergic or intolerant to",
        "I'm allergic to penicillin|I have a nut allergy",
        is_list=True,
    ),
    _default(
        "diet",
        "Each lasting rule about what the user eats or drinks. Not tastes",
        "I'm a vegetarian|I don't eat pork",
        is_list=True,
    ),
    _default(
        "access_needs",
        "Each adjustment that the user says they need, such as step-free access. Not a diagnosis",
        "I use a wheelchair|I am hard of hearing",
        is_list=True,
    ),
    _default(
        "language",
        "The language that the user asks to be answered in. Not just one that they write in",
        "Please answer me in Spanish|My first language is Polish",
    ),
    _default(
        "location",
        "The town or region where the user lives now. No street address",
        "I live in Leeds|We have moved to Denver",
    ),
    _default(
        "answer_style",
        "Each lasting wish about how the user wants to be answered",
        "Keep your answers short|I prefer metric units and no emoji",
        is_list=True,
    ),
]


def named(fields: Mapping[str, ProfileField], name: str) -> ProfileField:
    if name not in fields:
        raise InvalidRequestError(
            f"The profile has no field {name[:60]!r}. It has: {', '.join(fields)}. "
            "Declare another with the store's `profile` setting.",
            field=name[:60],
        )
    return fields[name]


def schema_of(declaration: Declaration) -> dict[str, Any]:
    """The declaration as JSON Schema, once it is known to be sound."""
    schema: Any = _loaded(declaration) if isinstance(declaration, str) else declaration
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        schema = schema.model_json_schema()
    declared(schema)
    return dict(schema)


def _loaded(text: str) -> Any:
    try:
        if text.lstrip().startswith("{"):
            return json.loads(text)
        return (
            json.loads(Path(text).read_bytes())
            if text.lower().endswith(".json")
            else pkgutil.resolve_name(text)
        )
    except (OSError, ValueError, ImportError, AttributeError) as error:
        raise ConfigurationError(
            f"The profile's declaration cannot be read: {error}. Give a .json file of JSON Schema, or a "
            "Pydantic model as MODULE:CLASS, with its folder on PYTHONPATH."
        ) from None


def declared(schema: Mapping[str, Any] | None) -> dict[str, ProfileField]:
    """The default fields and then the team's, or the team's alone if `additionalProperties` is false."""
    defaults = {field.name: field for field in DEFAULT_FIELDS}
    if schema is None:
        return defaults
    if not (isinstance(schema, Mapping) and isinstance(schema.get("properties"), Mapping)):
        raise ConfigurationError("Declare the profile as a Pydantic model, or JSON Schema with 'properties'.")
    if len(schema["properties"]) > limits.PROFILE_FIELDS:
        raise ConfigurationError(f"A profile has at most {limits.PROFILE_FIELDS} fields of a team's own.")
    own = {name: _field(name, part, schema) for name, part in schema["properties"].items()}
    return own if schema.get("additionalProperties") is False else defaults | own


def _field(name: str, part: Any, schema: Mapping[str, Any]) -> ProfileField:
    if not re.fullmatch(NAME, name):
        raise ConfigurationError(
            f"The profile's field {name!r} needs a name of up to 40 letters, digits or _."
        )
    try:
        whole = _resolved(part, schema)
        one = _resolved(whole["items"], schema) if (is_list := whole.get("type") == "array") else whole
        choices = [choice for choice in one["enum"] if choice is not None] if "enum" in one else None
        return ProfileField(
            name=name,
            description=whole.get("description") or name.replace("_", " "),
            type=one["type"] if "type" in one or not choices else _type_of(choices),
            is_list=is_list,
            choices=choices,
            read_only=whole.get("readOnly", False),
            examples=[example for example in whole.get("examples", ()) if isinstance(example, str)],
        )
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise ConfigurationError(
            f"The profile's field {name!r} must be a string, a number, an integer, a boolean, or a list of "
            "one of those. Make several fields of an object."
        ) from None


def _type_of(choices: list[Any]) -> Any:
    return next((name for name, types in _TYPES.items() if set(map(type, choices)) <= set(types)), None)


def _resolved(part: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """With its reference followed, and without the choice of null, since every field is optional."""
    own = {name: value for name, value in part.items() if name not in ("$ref", "anyOf", "oneOf")}
    if "$ref" in part:
        _, group, name = part["$ref"].split("/")
        return _resolved(schema[group][name], schema) | own
    if choices := part.get("anyOf") or part.get("oneOf"):
        (only,) = (one for one in choices if one.get("type") != "null")
        return _resolved(only, schema) | own
    if isinstance(own.get("type"), list):
        (own["type"],) = set(own["type"]) - {"null"}
    return own | ({"enum": [own["const"]]} if "const" in own else {})
