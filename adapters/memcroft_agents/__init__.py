"""What the framework adapters share. Nothing here is public, and it may change in any release.

The kit: binding and clients (connecting), recall, thinking, actions, tools, reporting, and runs.
The optional history buffer: conversation, over buffer, writes, entries, payloads and projects.
For a history that the framework keeps: branches.
Each operation is written once, as a coroutine; sync code runs it with `blocking`.

An adapter for a framework that keeps its own history is a `RunAdapter`. memcroft_pydantic_ai is the shortest.
It does this:

- When a turn begins, `Branch.align` forgets what the history has replaced, and `save_question` stores the
  question.
- Before each model call, `Run.recall` gives the text to put beside the question, on a copy of the request.
  The first `stale` messages must lose their signed thinking.
- Around each tool, `Action.start` and `Action.end` record the call.
- When the run ends, `Branch.save` stores the answer, and `Run.end_turn` drops the briefing.

Its driver in tests/support/drivers lets tests/adapters/conformance check all of docs/adapters.md.
"""
