from importlib.util import find_spec

from tests.support.agents import ann, api

__all__ = ["ann", "api"]

collect_ignore_glob = [] if find_spec("pydantic_ai") else ["test_*.py"]
