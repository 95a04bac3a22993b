from tests.support.agents import ann, api

__all__ = ["ann", "api"]
