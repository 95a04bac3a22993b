"""One crew serves two customers, and remembers each apart. It needs no model key.

    pip install ".[crewai,local]"
    python examples/crewai_support.py

MEMCROFT_URL chooses the store; by default it is a temporary file. For real answers, replace `Parrot`.
"""

import json
import os
import re
import tempfile

from crewai import Agent, BaseLLM, Crew, Task
from crewai.memory.storage.factory import set_memory_storage_factory

from memcroft_crewai import current_space, storage_factory, use_space


class Parrot(BaseLLM):
    """Stands in for a model: it learns a customer's statements, and answers with what it was reminded of."""

    def supports_function_calling(self):
        return False

    def call(self, messages, *args, **kwargs):
        system, user = messages[0]["content"], messages[-1]["content"]
        if system.startswith("You extract"):
            return json.dumps({"memories": re.findall(r'The customer says: "([^"?]*)"', user)[:1]})
        if system.startswith("You analyze"):
            return json.dumps({"suggested_scope": "/preferences", "categories": ["preference"]})
        if system.startswith("You are comparing"):
            return json.dumps({"actions": [], "insert_new": False})
        recalled = re.findall(r"- \(score=[\d.]+\) (.*)", user)
        return "Final Answer: " + (f"I remember: {' '.join(recalled)}" if recalled else "I know nothing yet.")


def main(url):
    factory = storage_factory(url, space=current_space, store_embedder=True)
    set_memory_storage_factory(factory)

    agent = Agent(
        role="Travel desk", goal="Book trips", backstory="Knows the regulars.", llm=Parrot(model="parrot")
    )
    task = Task(description='The customer says: "{message}"', expected_output="A reply", agent=agent)
    crew = Crew(name="travel", agents=[agent], tasks=[task], memory=True, embedder=factory.embedder)

    def reply(name, message):
        with use_space(f"example-{name}"):
            return crew.copy().kickoff(inputs={"message": message}).raw

    # Another application wrote this into Ann's space. The crew recalls it too.
    factory.storage.client.space("example-ann").remember("I eat vegetarian meals.", id="meals")
    reply("ann", "I always want an aisle seat.")
    for name in ("ann", "bob"):
        print(f"{name}: {reply(name, 'What do I want on a flight?')}")
    factory.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(os.environ.get("MEMCROFT_URL") or f"sqlite:///{folder}/memory.db")
