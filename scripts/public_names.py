"""Walks what is public: each package's `__all__`, and the command line."""

import importlib
import inspect

import typer.main
from pydantic import BaseModel

from memcroft import MissingExtraError
from memcroft_cli.main import app

PACKAGES = (
    "memcroft",
    "memcroft_crewai",
    "memcroft_llamaindex",
    "memcroft_camel",
    "memcroft_langgraph",
    "memcroft_strands",
    "memcroft_pydantic_ai",
    "memcroft_openai_agents",
    "memcroft_mcp",
    "memcroft_infra",
)


def exported(package):
    """Empty if its extra is missing: no environment can hold them all."""
    try:
        module = importlib.import_module(package)
    except MissingExtraError:
        return []
    return [(name, getattr(module, name)) for name in module.__all__]


def members(kind):
    """The public methods and properties that Memcroft's own classes give a class, by name."""
    own = [base for base in reversed(kind.__mro__) if base.__module__.startswith("memcroft")]
    names = dict.fromkeys(name for base in own for name in vars(base) if not name.startswith(("_", "model_")))
    found = {name: getattr(kind, name, None) for name in names}
    return {name: one for name, one in found.items() if inspect.isroutine(one) or isinstance(one, property)}


def fields(kind):
    """Of Memcroft's own request and reply models."""
    return (
        kind.model_fields if issubclass(kind, BaseModel) and kind.__module__.startswith("memcroft.") else {}
    )


def constructor(kind):
    owner = next(base for base in kind.__mro__ if "__init__" in vars(base))
    return kind.__init__ if owner.__module__.startswith("memcroft") else None


def parameters(function):
    """With `**options: Unpack[Options]` spelt out as the keywords that it stands for."""
    function = inspect.unwrap(function)
    for parameter in inspect.signature(function).parameters.values():
        hint = str(parameter.annotation)
        if hint.startswith("Unpack["):
            options = function.__globals__[hint.removeprefix("Unpack[").removesuffix("]")]
            for name, annotation in options.__annotations__.items():
                spelt = getattr(annotation, "__forward_arg__", annotation)
                yield inspect.Parameter(name, parameter.KEYWORD_ONLY, default=..., annotation=spelt)
        elif parameter.name not in ("self", "cls"):
            yield parameter


def commands(command=None, path="memcroft"):
    command = command or typer.main.get_command(app)
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{path} {name}")
