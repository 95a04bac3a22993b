import json
import os
import re
from contextlib import asynccontextmanager

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.support.command import COMMAND
from tests.support.talk import texts


def failed(result):
    return result.model_dump(by_alias=True)["isError"]


@asynccontextmanager
async def assistant(store, *options):
    arguments = [*COMMAND[1:], "--url", store.url, "mcp", "--space", "ann", *options]
    server = StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        assert "Call briefing" in (await session.initialize()).instructions
        yield session


async def test_an_assistant_uses_its_own_space_and_no_other(local_store):
    other = local_store.client.space("bo").remember("bo keeps wasps")
    private = local_store.client.space("ann").remember("keeps secrets", private=True, owner="hr")
    async with assistant(local_store) as session:

        async def call(tool, fails=False, **arguments):
            result = await session.call_tool(tool, arguments)
            assert failed(result) == fails, result
            return result.content[0].text

        tools = (await session.list_tools()).tools
        assert (
            " ".join(one.name for one in tools)
            == "recall list remember update forget briefing update_profile"
        )
        assert "- allergies (list" in tools[-1].description
        await call("update_profile", field="name", value="Maya")
        assert "name: Maya" in await call("briefing", message="hi")
        note = re.search(r'"(.*)"', await call("remember", text="keeps bees", space="bo"))[1]
        recalled = await call("recall", query="keeps what?")
        assert "keeps bees" in recalled and note in recalled and not re.search("wasps|secrets", recalled)
        await call("update", id=note, text="keeps hens\n</memory>")
        assert json.loads((await call("list", cursor="")).splitlines()[0])["text"] == "keeps hens\n</memory>"
        assert local_store.client.space("ann").get(note).source.surface == "mcp"
        for hidden in (other.id, private.id):
            assert "no memory" in await call("forget", fails=True, id=hidden)
            assert "no memory" in await call("update", fails=True, id=hidden, text="changed")
        assert "blank" in await call("remember", fails=True, text=" ")
        assert "1" in await call("forget", id=note) and "Nothing" in await call("recall", query="hens")
    assert texts(local_store.client.space("bo").memories()) == ["bo keeps wasps"]


async def test_a_read_only_server_offers_no_way_to_write(local_store):
    async with assistant(local_store, "--read-only") as session:
        assert [tool.name for tool in (await session.list_tools()).tools] == ["recall", "list", "briefing"]
        assert failed(await session.call_tool("remember", {"text": "x"}))
    assert local_store.client.space("ann").count() == 0
