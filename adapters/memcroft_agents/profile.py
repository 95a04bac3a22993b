"""What the tools know of the profile: its fields, the message that a value quotes, and what must stay."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from threading import Lock
from typing import Any

from memcroft import InvalidRequestError, Memory, ProfileField
from memcroft_agents.binding import Binding
from memcroft_agents.blocking import blocking, off_the_loop
from memcroft_agents.buffer import buffers
from memcroft_agents.clients import clients
from memcroft_agents.state import Lru, lock

Save = Callable[[], Coroutine[Any, Any, None]]

_UNKNOWN = "The fields could not be read. Try one such as name or allergies: an error lists them all."

# By user and session, the latest question that the application saves only after its run, and how to save it.
_unsaved: Lru[tuple[str, str, str], tuple[Binding, str, Callable[[], None]]] = Lru(1000)


async def described_fields(binding: Binding) -> str:
    """Those that a model may fill with this credential. Empty if there are none."""
    if (info := await clients.info(binding.client)) is None:
        return _UNKNOWN
    if info.read_only or info.end_user:
        return ""
    return "\n".join(_described(field) for field in info.profile_fields if not field.read_only)


def _described(field: ProfileField) -> str:
    kind = f"one of: {', '.join(map(str, field.choices))}" if field.choices else field.type
    return f"- {field.name} ({'list, each ' * field.is_list}{kind}): {field.description}"


def note_unsaved(binding: Binding, session: str, question: str, save: Save) -> None:
    one_at_a_time, waiting = Lock(), [save]

    def run() -> None:
        # Parallel calls of a tool would each find the question missing, and each store it.
        with one_at_a_time:
            if waiting:
                blocking(waiting.pop()())

    _unsaved.put((binding.handle, binding.user_id, session), (binding, _plain(question), run))


def end_turn(binding: Binding, session: str) -> None:
    """Saving its question after this would look like a history that was rewound."""
    with lock:
        _unsaved.entries.pop((binding.handle, binding.user_id, session), None)


async def store_question(binding: Binding, session: str) -> None:
    if waiting := _unsaved.entries.get((binding.handle, binding.user_id, session)):
        await off_the_loop(waiting[-1])


async def store_quoted(binding: Binding, quote: str) -> None:
    """Store the user's messages that are still in this process, since a value needs the one it quotes."""
    with lock:
        waiting = list(_unsaved.entries.values())
    for other, question, save in waiting:
        if binding.is_same_space(other) and _plain(quote) in question:
            await off_the_loop(save)
    for buffer in buffers.matching(lambda buffer: bool(buffer.pending)):
        if binding.is_same_space(buffer.binding):
            await buffer.send()


def _plain(text: str) -> str:
    return "".join(text.casefold().split())


async def check_may_go(binding: Binding, memory: Memory, advice: str) -> None:
    """Refuse to take what the application set, or a list's item, also by way of what that rests on."""
    preview = await binding.space_for_deleting().preview_forget(ids=[memory.id])
    values = [one for one in (memory, *preview.dependent_facts) if one.field]
    if any(one.set_by == "application" for one in values):
        raise InvalidRequestError("The application set that value of the profile, and only it can change it.")
    held = [
        one for one in values if not (one.superseded_by or one.text.startswith(f"{one.field}: no longer "))
    ]
    if held and (info := await clients.info(binding.client)):
        single = {field.name for field in info.profile_fields if not field.is_list}
        held = [one for one in held if one.field not in single]
    if held:
        raise InvalidRequestError(
            f"That would take an item from a list in the user's profile, which needs their words. {advice}"
        )
