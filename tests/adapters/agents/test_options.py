import pytest

import memcroft_camel
import memcroft_llamaindex
from memcroft import InvalidRequestError
from memcroft_llamaindex import MemcroftMemory, get_memory_context, save_turn
from memcroft_mcp import create_server
from tests.support.agents import texts
from tests.support.llamaindex_llm import assistant, contents, user

MAKERS = [
    MemcroftMemory.from_defaults,
    memcroft_llamaindex.MemcroftMemoryBlock,
    memcroft_llamaindex.MemcroftRetriever,
    memcroft_llamaindex.memcroft_tools,
    memcroft_camel.MemcroftMemory,
    memcroft_camel.MemcroftStorage,
    memcroft_camel.memcroft_tools,
]


@pytest.mark.parametrize("make", MAKERS)
def test_other_packages_options_are_taken_or_explained_without_their_values(make, api):
    options = {"user_id": "ann", "base_url": api.url, "api_key": "secret"}
    make(**options, project_id="site", scope=None, timeout=None)
    with pytest.raises(InvalidRequestError, match="one option"):
        make(**options, project="site", scope="/shop")
    for name, advice in {"tenant_id": "key decides", "briefing": "mode=", "apikey": "spelling"}.items():
        with pytest.raises(TypeError, match=advice) as refused:
            make(**options, **{name: "secret"})
        assert "secret" not in str(refused.value)


def test_project_is_a_scope_and_arguments_go_by_position(local_store, ann):
    options = {"user_id": "ann", "base_url": local_store.url}
    save_turn("I keep bees", assistant("Noted."), session_id="farm", project="hives", **options)
    assert texts(ann, scope="/hives") == ["I keep bees", "Noted."]
    assert "bees" in get_memory_context(user("bees"), project_id="hives", **options)
    assert "bees" not in get_memory_context("bees", project_id="shop", **options)
    assert contents(MemcroftMemory.from_defaults("farm", **options).get_all()) == ["I keep bees", "Noted."]


@pytest.mark.parametrize(
    "bad",
    [
        {"also": "handbook"},
        {"also": [" "]},
        {"also": list("abcde")},
        {"min_similarity": 2},
        {"min_similarity": "1"},
    ],
)
def test_bad_shared_spaces_or_similarity_are_refused_at_once(ann, bad):
    with pytest.raises(InvalidRequestError, match=next(iter(bad))):
        MemcroftMemory(**ann.options, **bad)


async def test_shared_space_reaches_retriever_tools_mcp_and_a_restored_memory(ann, local_store):
    local_store.client.space("handbook").remember("Refunds take ten days.")
    options, query = {**ann.options, "also": ["handbook"]}, "Refunds take how many days?"
    restored = MemcroftMemory.from_dict({**MemcroftMemory(**options).to_dict(), "ticket": "gone"})
    for found in (
        memcroft_llamaindex.MemcroftRetriever(**options).retrieve(query),
        memcroft_llamaindex.memcroft_tools(**options)[1](query=query).content,
        await create_server(local_store.client, "ann", also=["handbook"]).call_tool(
            "recall", {"query": query}
        ),
        await restored.aget(query),
    ):
        assert "ten days" in str(found)
        assert "handbook" in str(found)
