import pytest

from memcroft import InvalidRequestError
from memcroft_llamaindex import memcroft_tools
from memcroft_mcp import create_server


async def test_every_parameter_has_a_plain_type(ann):
    schemas = [tool.metadata.get_parameters_dict() for tool in memcroft_tools(**ann.options)]
    schemas += [tool.inputSchema for tool in await create_server(ann.options["client"], "ann").list_tools()]
    parameters = [parameter for schema in schemas for parameter in schema["properties"].values()]
    assert len(parameters) == 23
    for parameter in parameters:
        assert isinstance(parameter["type"], str)
        assert not parameter.keys() & {"anyOf", "default"}


@pytest.mark.parametrize("given", ["pets, birds", '["pets", "birds"]', ["pets", "birds"]])
async def test_null_limit_and_categories_as_one_string_are_accepted(ann, given):
    server, (add, search, *_) = create_server(ann.options["client"], "ann"), memcroft_tools(**ann.options)
    await server.call_tool("remember", {"text": "I keep a parrot.", "categories": given, "scope": None})
    await add.acall(text="I keep a finch.", tags=given, importance=None)
    assert [sorted(note.categories) for note in ann.memories()] == [["birds", "pets"]] * 2
    assert "finch" in str(await server.call_tool("list", {"limit": None}))
    assert "parrot" in (await search.acall(query="I keep a parrot?", k=None)).content


def test_tools_can_be_limited_to_recall_and_remember(ann):
    def names(**options):
        return [tool.metadata.name for tool in memcroft_tools(**ann.options, **options)]

    assert names(only=["recall", "remember"]) == ["add_memory", "search_memory"]
    assert names(only=["search_memory", "add_memory"], read_only=True) == ["search_memory"]
    for bad in ("recall", ["recal"]):
        with pytest.raises(InvalidRequestError, match="remember, recall"):
            names(only=bad)
