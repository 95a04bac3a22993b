"""A LangChain agent is told something in one thread, and knows it in another. Then the LangGraph store.

It needs no model key. Memories go to MEMCROFT_URL, or else to a local file, and are removed at the end.
"""

import uuid

from langchain.agents import create_agent
from langchain_core.language_models import SimpleChatModel

from memcroft import Memcroft
from memcroft_langgraph import MemcroftMiddleware, MemcroftStore


class QuotingModel(SimpleChatModel):
    """Stands in for your model: it quotes the first memory in its prompt."""

    @property
    def _llm_type(self):
        return "quoting"

    def _call(self, messages, stop=None, run_manager=None, **kwargs):
        memories = [line for line in messages[-1].text.splitlines() if line.startswith("- [")]
        return f"I remember {memories[0][2:]}" if memories else "Noted."


user, store = f"example-{uuid.uuid4()}", MemcroftStore(space_label=1)
agent = create_agent(QuotingModel(), middleware=[MemcroftMiddleware()], store=store)
for thread, message in [
    ("monday", "I always want an aisle seat when I fly."),
    ("friday", "Which seat do I want when I fly?"),
]:
    print(f"{thread}> {message}")
    result = agent.invoke(
        {"messages": message}, {"configurable": {"thread_id": thread}}, context={"user_id": user}
    )
    print(result["messages"][-1].text)

store.put(("preferences", user), "meal", {"meal": "vegetarian"})
print(store.search(("preferences", user), query="Which meal?")[0].value)
Memcroft().space(user).erase()
