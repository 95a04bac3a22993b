"""The client's docstrings explain each argument, and their examples run."""

import ast
import asyncio
import doctest
import inspect
import re

import pytest

import memcroft
from scripts import public_names
from tests.support.node import put_node_on_path
from tests.support.stores import EMBEDDER
from tests.support.talk import assistant, user

put_node_on_path()

CLASSES = [memcroft.Memcroft, memcroft.Space, memcroft.AsyncMemcroft, memcroft.AsyncSpace]
DOCUMENTED = {
    "create_store": memcroft.create_store,
    **{kind.__name__: kind for kind in CLASSES},
    **{
        f"{kind.__name__}.{name}": member
        for kind in CLASSES[:2]
        for name, member in public_names.members(kind).items()
        if not isinstance(member, property)
    },
}


@pytest.mark.parametrize(
    "name", [*(name for name in DOCUMENTED if not name.endswith("Space")), "MemoryBackend"]
)
def test_each_argument_is_explained(name):
    thing = DOCUMENTED.get(name) or dict(public_names.exported("memcroft_infra"))[name]
    text, arguments = (
        inspect.getdoc(thing),
        set(inspect.signature(thing.__init__ if name == "MemoryBackend" else thing).parameters) - {"self"},
    )
    assert arguments <= set(re.findall(r"^    \**(\w+): ", text, re.MULTILINE))


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_example_runs(name, models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMCROFT_EMBEDDER", EMBEDDER)
    models.chat = lambda *prompts: {"facts": []}
    memcroft.create_store("sqlite:///examples.db", embedder=EMBEDDER, extractor="openai:small")
    with memcroft.Memcroft("sqlite:///examples.db") as client:
        ann, messages = client.space("ann"), [user("Aisle or window?"), assistant("Aisle.")]
        ann.persist(messages, "trip")
        given = {"client": client, "ann": ann, "account": ann, "messages": messages}
        names = {**vars(memcroft), **given, "note": ann.remember("Prefers email")}
        examples = doctest.DocTestParser().get_examples(inspect.getdoc(DOCUMENTED[name]))
        assert examples
        for example in examples:
            code = compile(example.source, name, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if awaitable := eval(code, names):
                asyncio.run(awaitable)
