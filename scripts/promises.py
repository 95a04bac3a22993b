"""One line for each public thing that the user docs show. A release adds its lines to tests/release."""

import inspect
import re
from pathlib import Path

from memcroft_lambdas.openapi import document
from scripts import public_names

# For contributors, or generated from every signature whether or not it is meant for users.
NOT_GUIDES = ("architecture.md", "benchmarks.md", "python-reference.md")
NAME = r"[\w-]+"


def of_function(name, function):
    yield name
    given = list(public_names.parameters(function))
    for position, parameter in enumerate(given):
        yield f"{name} takes {parameter.name}"
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            yield f"{name} takes {parameter.name} at {position}"
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    needed = [one.name for one in given if one.default is one.empty and one.kind not in starred]
    yield f"{name} needs only ({', '.join(needed)})"


def of_python():
    for package in public_names.PACKAGES:
        for short, thing in public_names.exported(package):
            name = f"{package}.{short}"
            if not inspect.isclass(thing):
                yield from of_function(name, thing)
                continue
            made = public_names.constructor(thing)
            yield from of_function(name, made) if made and not short.endswith("Space") else [name]
            yield from (
                f"{name} is a {base.__name__}" for base in thing.__bases__ if issubclass(thing, Exception)
            )
            yield from (f"{name}.{field}" for field in public_names.fields(thing))
            for member, value in {} if public_names.fields(thing) else public_names.members(thing).items():
                qualified = f"{name}.{member}"
                yield from [qualified] if isinstance(value, property) else of_function(qualified, value)


def of_commands():
    for path, command in public_names.commands():
        yield from (f"{path} takes {flag}" for option in command.params for flag in option.opts)
        yield f"{path} needs only ({', '.join(option.name for option in command.params if option.required)})"


def of_routes():
    api = document()
    for path, methods in api["paths"].items():
        yield from (f"{method.upper()} {path}" for method in methods)
    for name, schema in api["components"]["schemas"].items():
        yield from (f"{name} has {field}" for field in schema.get("properties", ()))
        if name.endswith("Request") or name.startswith("New"):
            yield f"{name} needs only ({', '.join(schema.get('required', ()))})"


def lines():
    return list(dict.fromkeys([*of_python(), *of_commands(), *of_routes()]))


def shown_in(root):
    """The names in the guides' code, and those that the Python reference explains or uses in an example."""
    guides = [root / "README.md", *(page for page in root.glob("docs/*.md") if page.name not in NOT_GUIDES)]
    code = re.findall(r"```.*?```|`[^`]+`", "".join(page.read_text("utf-8") for page in guides), re.DOTALL)
    reference = (root / "docs/python-reference.md").read_text("utf-8")
    code += re.findall(r"^(?:-|##|###) `[^`]+`|^(?:>>>|\.\.\.) .*", reference, re.MULTILINE)
    return set(re.findall(NAME, " ".join(code)))


def is_shown(line, names):
    """Every route is. A schema's own name need not be, since it is in no request or reply."""
    own = re.sub(
        r"^\w+ has |^[A-Z]\w+(?= needs)| needs only .*| takes| at \d+$| is a \w+$|^POST .*", " ", line
    )
    return names.issuperset(re.findall(NAME, own))


if __name__ == "__main__":
    names = shown_in(Path(__file__).parents[1])
    print("\n".join(line for line in lines() if is_shown(line, names)))
