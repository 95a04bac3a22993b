"""Two projects of one user, in the adapters that keep the history."""

import pytest
from camel.memories import MemoryRecord
from camel.messages import BaseMessage
from camel.types import OpenAIBackendRole
from llama_index.core.base.llms.types import ChatMessage

import memcroft_camel
import memcroft_llamaindex
from tests.support.agents import texts
from tests.support.llamaindex_llm import contents, user


class LlamaIndex(memcroft_llamaindex.MemcroftMemory):
    def say(self, text):
        self.put(user(text))

    def history(self):
        return contents(self.get_all())

    def clear(self):
        self.reset()


class Camel(memcroft_camel.MemcroftMemory):
    def say(self, text):
        message = BaseMessage.make_user_message("user", text)
        self.write_record(MemoryRecord(message=message, role_at_backend=OpenAIBackendRole.USER))

    def history(self):
        return [one.memory_record.message.content for one in self.retrieve()]


@pytest.fixture(params=[LlamaIndex, Camel], ids=lambda kind: kind.__name__)
def memory(request, local_store):
    """Each is on a connection of its own, as in another process."""
    return lambda project, **options: request.param(
        user_id="ann", client=local_store.client.with_options(), project=project, timeout=60, **options
    )


@pytest.mark.parametrize("session", ["default", "chat"])
def test_each_project_has_its_own_history_and_forgets_only_its_own(memory, ann, session):
    hr, shop = (memory(project, session_id=session) for project in ("hr", "shop"))
    assert hr.history() == shop.history() == []
    hr.say("A complaint")
    shop.say("Which shoes?")
    shop.clear()
    shop.say("Which socks?")
    assert [memory(one, session_id=session).history() for one in ("hr", "shop")] == [
        ["A complaint"],
        ["Which socks?"],
    ]
    assert (shop.forget_user(), texts(ann), hr.history()) == (2, ["A complaint"], ["A complaint"])


def test_project_keeps_a_session_name_that_is_free_and_leaves_the_default_to_no_project(memory, ann):
    memory("hr", session_id="case-2").say("A complaint")
    memory("hr").say("Another")
    memory("/").say("Hello")
    assert [one.source.session for one in ann.memories(oldest_first=True)] == [
        "case-2",
        "default@/hr",
        "default",
    ]
    assert [memory(project).history() for project in ("hr", "/", "shop")] == [["Another"], ["Hello"], []]


def test_session_that_two_projects_already_share_resumes_as_each_ones_part(memory, ann):
    for text, scope in (("A complaint", "/hr"), ("Which shoes?", "/shop")):
        ann.persist([{"role": "user", "content": text}], scope=scope)
    memory("hr").say("Another")
    assert [memory(one).history() for one in ("hr", "shop", "gym")] == [
        ["A complaint", "Another"],
        ["Which shoes?"],
        [],
    ]
    assert (memory("shop").forget_session(), texts(ann, session="default")) == (1, ["A complaint", "Another"])


def test_forgetting_a_projects_user_takes_its_tool_results_too(ann, local_store):
    for project in ("hr", "shop"):
        result = ChatMessage(role="tool", content=f"Result for {project}")
        LlamaIndex(**ann.options, project=project).put_messages([user("Look it up"), result])
    LlamaIndex(**ann.options, project="shop").forget_user()
    assert ["Result for " + project in local_store.raw() for project in ("hr", "shop")] == [True, False]
