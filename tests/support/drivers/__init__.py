"""One driver for each conversational adapter. Add yours below, and the conformance suite runs it."""

from importlib import import_module
from importlib.util import find_spec

from tests.support.drivers.base import PATIENT, asked, needs

__all__ = ["DRIVERS", "PATIENT", "asked", "needs"]

# By the package that each needs. No one environment can hold them all.
_DRIVERS = {
    "llama_index": "for_llamaindex.LlamaIndex",
    "camel": "for_camel.Camel",
    "langchain": "for_langchain.LangChain",
    "strands": "for_strands.Strands",
    "pydantic_ai": "for_pydantic_ai.PydanticAI",
    "agents": "for_openai_agents.OpenAIAgents",
}
DRIVERS = [
    getattr(import_module(f"{__name__}.{module}"), name)
    for module, name in (path.split(".") for package, path in _DRIVERS.items() if find_spec(package))
]
