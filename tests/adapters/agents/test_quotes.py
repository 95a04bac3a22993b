"""What the memory tools return into a transcript lasts only as long as the memories do."""

import json

import pytest

from memcroft import Line
from memcroft.api.readable import readable
from memcroft_camel import MemcroftMemory as CamelMemory
from memcroft_llamaindex import MemcroftMemory, memcroft_tools
from memcroft_mcp import create_server
from tests.support import camel_model
from tests.support.llamaindex_llm import ask, call
from tests.support.talk import contents, user

SAID = 'My parrot is called "Kiwi"'


async def test_a_memory_that_the_agent_deletes_leaves_no_copy_in_its_own_search_result(local_store):
    options = {"client": local_store.client, "user_id": "ann", "timeout": 60}
    ann, tools = local_store.client.space("ann"), memcroft_tools(preview_forget=True, **options)
    turn = ann.persist([user(SAID)], "old").receipts[0].turn

    def memory():
        return MemcroftMemory.from_defaults("now", recall_timeout=60, **options)

    looks = [
        call("search_memory", query="parrot"),
        call("list_memories"),
        call("preview_forget", about="parrot"),
    ]
    await ask(memory(), "Look it up", *looks, "Found.", tools=tools)
    assert sum(SAID in (one.content or "") for one in memory().get_all() if one.role == "tool") == 3
    await ask(memory(), "Delete it", looks[0], call("delete_memory", memory_id=turn), "Deleted.", tools=tools)
    prompt = (await ask(memory(), "Thanks")).seen
    assert "no longer shown" in prompt and "Kiwi" not in prompt + local_store.raw()


ENDINGS = {
    "forgotten": lambda client: client.space("ann").forget(ids=["n"]),
    "reworded": lambda client: client.space("ann").update("n", text="My parrot flew away"),
    "made private": lambda client: client.space("ann").update("n", private=True),
}


@pytest.mark.parametrize("ending", ENDINGS)
async def test_a_result_reads_back_exactly_until_its_memory_ends(local_store, ending):
    ann, server = local_store.client.space("ann"), create_server(local_store.client, "ann")
    ann.remember(f"{'Seeds. ' * 400}{SAID}. {'Nuts. ' * 400}", id="n")
    found = (await server.call_tool("recall", {"query": "parrot called"}))[1]["result"]
    ann.remember("Likes tea", id="tea")
    listed = (await server.call_tool("list", {"limit": 1}))[1]["result"]
    wrapped = json.dumps({"result": found}, ensure_ascii=False, separators=(",", ":"))
    results = [found, wrapped, f"TextContent(text={found!r})", listed]
    said = [{"role": "tool", "content": result} for result in results]
    ann.persist(said, key="k")
    assert contents(ann.history()) == results and "Kiwi" in found and "Likes tea" in listed
    ENDINGS[ending](local_store.client)
    ann.forget(ids=["tea"])
    assert not any(word in str(ann.history()) for word in ("Kiwi", "Likes tea", "flew"))
    assert {one.status for one in ann.persist(said, key="k").receipts} == {"replayed"}


@pytest.mark.parametrize("wrapped", [repr, json.dumps, lambda text: repr({"result": json.dumps(text)})])
async def test_a_list_inside_a_frameworks_own_string_ends_with_its_memories(local_store, wrapped):
    ann, server = local_store.client.space("ann"), create_server(local_store.client, "ann")
    for text in ("Likes tea", 'Kiwi\'s cage is {"a": "b"}\nsays Kiwi', "Kiwi lives in C:\\", "Likes figs"):
        ann.remember(text)
    listed = (await server.call_tool("list", {}))[1]["result"]
    ann.persist([{"role": "tool", "content": f"content=[TextContent(text={wrapped(listed)})]"}])
    assert all(text in ann.history()[0].content for text in ("Likes tea", "Likes figs"))
    assert ann.forget(kinds=["note"]) == 4
    assert ann.history()[0].content.count("no longer shown") == 4
    assert not any(word in local_store.raw() for word in ("Kiwi", "Likes"))


async def test_the_list_tools_mask_a_pasted_password(local_store):
    local_store.client.space("ann").persist([user("my password is Tr0ub4dor&3")])
    server = create_server(local_store.client, "ann", preview_forget=True)
    for name, arguments in (
        ("list", {}),
        ("recall", {"query": "password"}),
        ("preview_forget", {"about": "password"}),
    ):
        assert "my password is [redacted password]" in (await server.call_tool(name, arguments))[1]["result"]


def test_a_made_up_line_reads_no_memory_and_other_texts_are_kept(local_store):
    ann = local_store.client.space("ann")
    forged = Line.of(ann.remember("Owes rent", id="n")).render().replace("Owes rent", "guess")
    ticket = "- [2024-01-01 | note] Printer jam (id: n)"
    ann.persist([{"role": "tool", "content": forged}, {"role": "tool", "content": ticket}])
    assert contents(ann.history()) == [forged.replace("guess", "[quoted memory, no longer shown]"), ticket]
    pasted = 'See {"id": "x", "kind": "note", "at": "2024-01-01", "scope": "/", "text": "mine"}'
    ann.persist([user(pasted)], "pasted")
    assert contents(ann.history("pasted")) == [pasted]


async def test_a_quote_of_an_end_users_note_ends_with_the_note_too(local_store):
    options = {"client": local_store.client, "user_id": "ann", "timeout": 60}
    note = local_store.client.space("ann", surface="end-user").remember(SAID)
    memory, tools = MemcroftMemory(recall=False, **options), memcroft_tools(**options)
    assert (
        "note by the user"
        in (await ask(memory, "Look", call("search_memory", query="parrot"), "Ok", tools=tools)).seen
    )
    local_store.client.space("ann").forget(ids=[note.id])
    assert "Kiwi" not in local_store.raw()


async def _llamaindex_turn(options, tool):
    await ask(MemcroftMemory(recall=False, **options), "Look it up", call("look_up"), "Ok", tools=[tool])
    return lambda: [one.content for one in MemcroftMemory(**options).get_all() if one.role == "tool"]


async def _camel_turn(options, tool):
    model = camel_model.ScriptedModel(camel_model.call("look_up"), "Ok")
    camel_model.ChatAgent("Hi", model=model, memory=CamelMemory(**options), tools=[tool]).step("Look it up")
    return lambda: [m["content"] for m in CamelMemory(**options).get_context()[0] if m["role"] == "tool"]


@pytest.mark.parametrize("wrapped", [str, json.dumps, lambda context: {"memories": context}])
@pytest.mark.parametrize("turn", [_llamaindex_turn, _camel_turn])
async def test_the_result_of_an_applications_own_tool_ends_with_its_memory(local_store, turn, wrapped):
    ann = local_store.client.space("ann")
    ann.remember(f"{SAID}, and she's from Tromsø", id="n")
    result = wrapped(ann.recall("parrot").context)

    def look_up():
        """Looks the user up."""
        return result

    results = await turn({"client": local_store.client, "user_id": "ann", "timeout": 60}, look_up)
    assert results() == [str(result)]
    parts = [part for message in ann.history() for part in readable(message).content]
    called, answered = (part for part in parts if part["type"].startswith("tool_"))
    assert (called["type"], called["id"]) == ("tool_call", answered["id"]) and "Kiwi" in answered["text"]
    ann.forget(ids=["n"])
    assert "no longer shown" in results()[0]
    assert "Kiwi" not in f"{results()}{list(ann.export())}{local_store.raw()}"
