"""What a credential in an end user's own hands may do. An operation that is not listed here is refused.

It writes only as the user. It sees no system message, tool traffic, action or payload, and no private memory
of anyone else: the user counts as the owner whose name is the space's.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from memcroft import limits
from memcroft.api import operations as ops
from memcroft.api import requests, speech
from memcroft.api.fields import END_USER
from memcroft.api.ids import is_turn_id
from memcroft.api.operations import Operation, Reply, Request
from memcroft.errors import AccessDeniedError
from memcroft.model import Memory, MemoryPage, Message, Recalled, Transcript
from memcroft.secrets import mask_secrets

Call = Callable[[Operation[Any, Any], Any], Any]


class EndUser:
    def __init__(self, name: str, call: Call) -> None:
        self._name, self._call = name, call

    def call(self, operation: Operation[Request, Reply], request: Request) -> Reply:
        if operation not in RULES:
            raise _denied(f"use {operation.name}")
        reply: Reply = RULES[operation](self, operation, request)
        return reply

    def unchanged(self, operation: Operation[Any, Any], request: Any) -> Any:
        return self._call(operation, request)

    def persist(self, operation: Operation[Any, Any], request: requests.PersistRequest) -> Any:
        if request.mode != "append":
            raise _denied("replace or archive messages")
        for message in request.messages:
            parts = message.content if isinstance(message.content, list) else []
            # An adapter rebuilds a message from its payload, whatever role that claims.
            if message.role != "user" or message.tool_calls or message.tool_call_id or message.payload:
                raise _denied("write anything but the user's own messages, with no payload")
            if message.extra or any(map(speech.is_workings, parts)):
                raise _denied("write tool results, reasoning or an SDK's other members")
            if message.name:
                raise _denied("give a message a speaker's name")
        # An adapter trusts what bears its own surface: a crew would show it with no label.
        messages = [message.model_copy(update={"actions": False}) for message in request.messages]
        return self._call(operation, request.model_copy(update={"surface": END_USER, "messages": messages}))

    def remember(self, operation: Operation[Any, Any], request: requests.RememberRequest) -> Any:
        if any(note.id or note.sources or note.supersedes or note.vector for note in request.notes):
            raise _denied("give a note an id, sources, a vector or another note to supersede")
        if any(note.payload for note in request.notes):
            raise _denied("give a note a payload")
        notes = [note.model_copy(update={"owner": self._name}) for note in request.notes]
        return self._call(operation, request.model_copy(update={"notes": notes, "surface": END_USER}))

    def update(self, operation: Operation[Any, Any], request: requests.UpdateRequest) -> Any:
        memory = self.get(ops.GET, requests.GetRequest(space=request.space, id=request.id)).memory
        reserved = request.model_fields_set & {"owner", "payload", "private", "vector"}
        if not memory or memory.source.role != "user" or memory.kind == "fact" or reserved:
            raise _denied("change anything but the user's own words")
        # The id may be given to someone else's memory in between.
        version = memory.version if request.if_version is None else request.if_version
        reply = self._call(operation, request.model_copy(update={"if_version": version}))
        return reply.model_copy(update={"memory": _unlinked(reply.memory)})

    def recall(self, operation: Operation[Any, Any], request: Any) -> Recalled:
        found: Recalled = self._call(
            operation, request.model_copy(update={"viewer": self._name, "include_private": False})
        )
        for hit in found.hits:
            hit.memory = _unlinked(hit.memory)
        return found

    def get(self, operation: Operation[Any, Any], request: requests.GetRequest) -> requests.MemoryReply:
        memory = self._call(operation, request).memory
        return requests.MemoryReply(memory=next(iter(self._visible([memory] if memory else [])), None))

    def listed(self, operation: Operation[Any, Any], request: Any) -> Any:
        reply = self._call(operation, request)
        return reply.model_copy(update={"memories": self._visible(reply.memories)})

    def locate(self, operation: Operation[Any, Any], request: requests.LocateRequest) -> requests.LocateReply:
        found = self._call(operation, request).found
        return requests.LocateReply(
            found=[
                one.model_copy(update={"memory": memory})
                for one in found
                for memory in self._visible([one.memory])
            ]
        )

    def count(self, operation: Operation[Any, Any], request: requests.CountRequest) -> requests.CountReply:
        page = self._page(**dict(request))
        return requests.CountReply(count=len(page.memories), cursor=page.cursor)

    def preview(self, operation: Operation[Any, Any], request: requests.PreviewForgetRequest) -> Any:
        found = self._call(
            operation, request.model_copy(update={"viewer": self._name, "include_private": False})
        )
        lists = ("memories", "dependent_facts", "replies", "current_again")
        visible = {name: self._visible(getattr(found, name)) for name in lists}
        return found.model_copy(update={**visible, "messages": []})

    def history(self, operation: Operation[Any, Any], request: requests.HistoryRequest) -> Transcript:
        """Only the messages that became turns, each as its turn's words."""
        transcript: Transcript = self._call(operation, request)
        wanted: dict[str, Any] = {
            "space": request.space,
            "ids": [one.turn for one in transcript.messages if one.turn],
        }
        page = self._page(**wanted)
        turns = page.memories
        while page.cursor:
            page = self._page(**wanted, cursor=page.cursor)
            turns += page.memories
        texts = {turn.id: mask_secrets(turn.shown_text) if request.masked else turn.text for turn in turns}
        kept = ("seq", "role", "at", "surface", "name", "archived", "edited", "turn", "expires_at")
        transcript.messages = [
            Message(**{name: getattr(message, name) for name in kept}, content=texts[message.turn])
            for message in transcript.messages
            if message.turn and message.turn in texts
        ]
        return transcript

    def _page(self, limit: int = limits.PAGE, **fields: Any) -> MemoryPage:
        page: MemoryPage = self.listed(ops.LIST, requests.ListRequest(**fields, limit=limit))
        return page

    def _visible(self, memories: list[Memory]) -> list[Memory]:
        shown = (memory for memory in memories if not memory.private or memory.owner == self._name)
        return [_unlinked(memory) for memory in shown if not memory.action]


def _unlinked(memory: Memory) -> Memory:
    """Without its payload, or its links, which may name private memories, whose ids can be telling."""
    source = memory.source.model_copy(update={"memories": list(filter(is_turn_id, memory.source.memories))})
    hidden: dict[str, Any] = {"facts": [], "supersedes": [], "superseded_by": None, "payload": None}
    return memory.model_copy(update={"source": source, **hidden})


def _denied(what: str) -> AccessDeniedError:
    return AccessDeniedError(f"An end user's credential cannot {what}. Do that from your server.")


# A redaction is refused: it would change the assistant's words, and its counts would betray private text.
RULES: dict[Operation[Any, Any], Callable[[EndUser, Any, Any], Any]] = {
    ops.PERSIST: EndUser.persist,
    ops.REMEMBER: EndUser.remember,
    ops.UPDATE: EndUser.update,
    ops.PREVIEW_FORGET: EndUser.preview,
    ops.RECALL: EndUser.recall,
    ops.PROFILE: EndUser.recall,
    ops.BRIEFING: EndUser.recall,
    # It keeps to the user's own values by itself: see profile/setting.py.
    ops.SET_PROFILE: EndUser.unchanged,
    ops.GET: EndUser.get,
    ops.LIST: EndUser.listed,
    ops.VERSIONS: EndUser.listed,
    ops.LOCATE: EndUser.locate,
    ops.COUNT: EndUser.count,
    ops.HISTORY: EndUser.history,
    # A forget keeps to the user's own words by itself: see forget.py.
    ops.FORGET: EndUser.unchanged,
    **dict.fromkeys((ops.SESSIONS, ops.JOBS, ops.EMBED, ops.SPACES, ops.INFO), EndUser.unchanged),
}
