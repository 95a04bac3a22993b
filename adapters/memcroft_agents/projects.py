"""Keeps apart the histories of one user's projects, which are scopes, when they give a session one name.

The project `hr` stores its default session as `default@/hr`. It keeps any other name as given, unless another
project has taken it. A stored session that several projects wrote to resumes as each one's own messages, but
a reset empties the window of all.
"""

from __future__ import annotations

import hashlib
from datetime import datetime

from memcroft import Limits, Message
from memcroft_agents.binding import Binding
from memcroft_agents.state import Lru

DEFAULT_SESSION = "default"

_names: Lru[tuple[str, ...], str] = Lru(10_000)
# The scope of each turn that this process has written or looked up.
_scopes: Lru[tuple[str, str, str, datetime], str] = Lru(100_000)


def own_name(binding: Binding, session: str) -> str:
    name = f"{session}@{binding.scope}"
    return name if len(name.encode()) <= Limits.NAME_BYTES else hashlib.sha256(name.encode()).hexdigest()


def known_name(binding: Binding, session: str) -> str:
    """`stored_name`, for a session that this process has read."""
    return _names.entries.get((binding.handle, binding.user_id, binding.scope, session), session)


async def stored_name(binding: Binding, session: str) -> str:
    """The name as given if it is this project's or free, and else one with the scope added.

    No project takes the default name while it is free, since the user's chats outside any project go there.
    """
    key, own = (binding.handle, binding.user_id, binding.scope, session), own_name(binding, session)
    if not binding.within or key in _names.entries:
        return known_name(binding, session)
    space = binding.space()
    if await space.history(own, last=1):
        return _names.put(key, own)
    if not (turns := (await space.page(session=session, limit=1)).memories):
        return session if session != DEFAULT_SESSION or await space.history(session, last=1) else own
    is_open = turns[0].scope == "/" and session != DEFAULT_SESSION
    is_ours = is_open or await space.count(session=session, scope=binding.scope)
    return _names.put(key, session if is_ours else own)


def note_turn(binding: Binding, turn: str | None, at: datetime) -> None:
    if turn and binding.within:
        _scopes.put((binding.handle, binding.user_id, turn, at), binding.scope)


async def own_messages(binding: Binding, messages: list[Message]) -> list[Message]:
    """Less those of other projects. A message with no turn goes with the turn before it."""
    if not binding.within:
        return messages
    keys = {one.turn: (binding.handle, binding.user_id, one.turn, one.at) for one in messages if one.turn}
    scopes = {turn: _scopes.entries.get(key) for turn, key in keys.items()}
    unknown = [turn for turn, scope in scopes.items() if scope is None]
    for start in range(0, len(unknown), Limits.HITS):
        ids, cursor = unknown[start : start + Limits.HITS], None
        while True:
            page = await binding.space().page(ids=ids, cursor=cursor, include_superseded=True)
            scopes.update({turn.id: _scopes.put(keys[turn.id], turn.scope) for turn in page.memories})
            if not (cursor := page.cursor):
                break
    kept, scope = [], next(filter(None, scopes.values()), "/")
    for message in messages:
        scope = scopes.get(message.turn or "") or scope
        if scope in (binding.scope, "/"):
            kept.append(message)
    return kept
