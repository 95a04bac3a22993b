"""What the framework adapters share. Nothing here is public; docs/adapters.md says how to build on it.

The kit: binding and clients (connecting), recall, thinking, actions, tools, reporting, and runs.
The optional history buffer: conversation, over buffer, writes, entries, payloads and projects.
For a history that the framework keeps: branches.
Each operation is written once, as a coroutine; sync code runs it with `blocking`.
"""
