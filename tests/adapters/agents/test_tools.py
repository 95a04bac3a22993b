import pytest

from memcroft import InvalidRequestError
from memcroft.api.fields import END_USER
from memcroft_llamaindex import MemcroftRetriever, memcroft_tools, search_memories
from memcroft_mcp import create_server
from tests.support.talk import call, calling


async def test_every_parameter_has_a_plain_type(ann):
    schemas = [tool.metadata.get_parameters_dict() for tool in memcroft_tools(**ann.options)]
    schemas += [tool.inputSchema for tool in await create_server(ann.options["client"], "ann").list_tools()]
    parameters = [parameter for schema in schemas for parameter in schema["properties"].values()]
    assert len(parameters) == 30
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


@pytest.fixture(params=["llamaindex", "mcp"])
def update(request, ann):
    """Has a model change a memory's text. Returns what it is told."""

    async def call(id, text):
        if request.param == "llamaindex":
            return (await memcroft_tools(**ann.options)[3].acall(memory_id=id, text=text)).content
        try:
            return str(
                await create_server(ann.options["client"], "ann").call_tool(
                    "update", {"id": id, "text": text}
                )
            )
        except Exception as error:
            return str(error)

    return call


async def test_model_cannot_rewrite_what_someone_said_and_is_told_to_save_a_correction(
    update, ann, local_store
):
    ann.persist([{"role": role, "content": "I want to cancel"} for role in ("user", "assistant")])
    local_store.client.space("ann", surface=END_USER).remember("I want to cancel")
    for memory in list(ann.memories()):
        assert "Save a correction as a new memory, with" in await update(memory.id, "I agree to renew")
    assert [memory.text for memory in ann.memories()] == ["I want to cancel"] * 3


async def test_model_sees_no_secret_of_a_note_and_cannot_overwrite_or_reveal_it(update, ann):
    note = ann.remember("My wifi password is Tr0ub4dor&3", metadata={"password": "Tr0ub4dor&3"})
    add, search, listed, *_ = tools = memcroft_tools(**ann.options, preview_forget=True)
    server = create_server(ann.options["client"], "ann")
    seen = [
        (await search.acall(query="my wifi password")).content,
        (await listed.acall()).content,
        (await tools[-1].acall(about="my wifi password")).content,
        await server.call_tool("list", {}),
        await MemcroftRetriever(**ann.options).aretrieve("my wifi password"),
        search_memories("my wifi password", **ann.options),
    ]
    assert all("[redacted password]" in repr(one) and "Tr0ub4dor" not in repr(one) for one in seen)
    assert "hidden from you" in await update(note.id, "Our wifi password is [redacted password]")
    await server.call_tool("remember", {"text": "My PIN is 4711", "show_secrets": True})
    await add.acall(text="My PIN is 4711", show_secrets=True)
    assert ann.get(note.id).text == note.text and not any(one.show_secrets for one in ann.memories())


def model_of(ann):
    tools = {tool.metadata.name: tool for tool in memcroft_tools(**ann.options)}
    return lambda name, **arguments: tools[name](**arguments).content


def test_no_tool_changes_or_deletes_what_the_application_set(ann):
    ann.set_profile(name="Maya", allergies=["peanuts"])
    ann.persist([{"role": "user", "content": "I am Jo, and fine with peanuts"}])
    call, before = model_of(ann), ann.profile().fields
    for field, [one] in before.items():
        assert "only it can" in call("delete_memory", memory_id=one.id)
        assert "update_profile" in call("update_memory", memory_id=one.id, text=f"{field}: none")
        assert "Error" in call("update_profile", field=field, value=one.value, quote="peanuts", remove=True)
    assert "only it can" in call("update_profile", field="name", value="Jo", quote="I am Jo")
    assert ann.profile().fields == before


def test_item_of_a_list_and_its_message_go_only_after_the_user_has_taken_it_back(ann):
    def say(words, field, value, **more):
        [receipt] = ann.persist([{"role": "user", "content": words}]).receipts
        assert "updated" in call("update_profile", field=field, value=value, quote=words, **more)
        return receipt.turn

    call = model_of(ann)
    turn, home = say("peanuts make me ill", "allergies", "peanuts"), say("I live in Oslo", "location", "Oslo")
    for id in (turn, ann.profile().fields["allergies"][0].id):
        assert "with update_profile" in call("delete_memory", memory_id=id)
    retraction = say("that about peanuts was wrong", "allergies", "peanuts", remove=True)
    assert [call("delete_memory", memory_id=id) for id in (turn, retraction, home)] == ["Deleted."] * 3
    assert list(ann.memories(include_superseded=True)) == []


async def test_every_surface_says_how_an_action_ended_and_no_tool_rewrites_one(ann):
    ann.persist([calling(call("1", "refund", order="A-1042"))])
    [action], tools = ann.memories(), {tool.metadata.name: tool for tool in memcroft_tools(**ann.options)}
    assert "outcome unknown" in (await tools["list_memories"].acall()).content
    assert "outcome unknown" in (await tools["search_memory"].acall(query="refund A-1042")).content
    assert "Error" in (await tools["update_memory"].acall(memory_id=action.id, text="Refunded")).content
    assert '"outcome": "unknown"' in str(
        await create_server(ann.options["client"], "ann").call_tool("list", {})
    )
    assert search_memories("refund A-1042", **ann.options)[0]["outcome"] == "unknown"
