"""What the conformance suite asks of each framework's driver."""

import asyncio
from contextlib import closing
from typing import ClassVar

import pytest

from memcroft_agents.binding import Connect

ANSWER = "<think>Pondering</think>Noted."
PATIENT = {"timeout": 60, "recall_timeout": 60}


def needs(driver, ability):
    if ability in driver.cannot:
        pytest.skip(driver.cannot[ability])


def asked(prompt):
    """The user's last message, as the model got it."""
    return [text for role, text in prompt if role == "user"][-1]


class Driver:
    """An application: one agent on the adapter's `options`, with a scripted model."""

    # What the framework rules out, and why.
    cannot: ClassVar[dict[str, str]] = {}
    # How many messages a history has for what the model says before it calls a tool.
    preambles = 0

    def __init__(self, tools=False, **options):
        self.options, self.has_tools = options, tools
        # The model's next tool calls, each a tool's name and its arguments, or a list of parallel ones.
        self.calls = []
        # What the tool `refund` does with an order.
        self.refund = lambda order: f"Refunded {order}"
        # Each call of the model, as a list of (role, text).
        self.prompts = []

    async def turn(self, question, *, user="ann", session="today", tool_rounds=0, style="async"):
        """Run "sync", "async" or "streamed". The model calls `weather` in each round, then says ANSWER."""
        raise NotImplementedError

    async def use(self, question, tool, arguments, **turn):
        """A turn in which the model calls a memory tool. Returns what the tool tells it."""
        self.calls = [(tool, arguments)]
        await self.turn(question, **turn)
        return [text for role, text in self.prompts[-1] if role == "tool"][-1]

    def _calls(self, model, tool_rounds):
        calls, self.calls = [("weather", {"city": f"Oslo {n}"}) for n in range(tool_rounds)] + self.calls, []
        rounds = (one if isinstance(one, list) else [one] for one in calls)
        return [model.together(*(model.call(name, **arguments) for name, arguments in one)) for one in rounds]

    async def in_thread(self, run, *arguments, **options):
        """A sync call that runs an event loop of its own."""

        def on_new_loop():
            with closing(asyncio.new_event_loop()) as loop:
                asyncio.set_event_loop(loop)
                return run(*arguments, **options)

        return await asyncio.to_thread(on_new_loop)

    def _cut(self, is_question, turns):
        """Where the last `turns` turns begin, given which messages are questions."""
        return [place for place, is_one in enumerate(is_question) if is_one][-turns]

    def _refund(self):
        def refund(order: str) -> str:
            """Refunds an order.

            Args:
                order (str): Its number.
            """
            return self.refund(order)

        return refund

    def _tools(self, adapter, user):
        connect = {name: value for name, value in self.options.items() if name in Connect.__optional_keys__}
        return adapter.memcroft_tools(user_id=user, **connect) if self.has_tools else []

    def memory(self, user="ann", session="today"):
        """The adapter's object, which is pickled."""
        raise NotImplementedError

    def forget_session(self):
        self.memory().forget_session()

    def saved(self):
        """All that the framework would save of the last turn, as text."""
        raise NotImplementedError

    def think_as(self, claude):
        """Have the model think, and enforce Claude's rule."""
        self.model.claude = claude

    def take_over(self, other):
        """Share the history that the framework keeps, as another process would."""

    async def say_as(self, name, text):
        """A turn of a named speaker."""
        raise NotImplementedError

    async def edit(self, turns, question):
        """Go back to before the last `turns` turns, and ask `question` instead."""
        raise NotImplementedError

    async def regenerate(self, answer):
        """Have the last question answered again."""
        raise NotImplementedError

    async def keep_last(self, count):
        """Trim the history to its last messages."""
        raise NotImplementedError

    async def delegate(self, question, task):
        """A turn in which a tool gives `task` to a second agent, which has the same user's memory."""
        raise NotImplementedError
