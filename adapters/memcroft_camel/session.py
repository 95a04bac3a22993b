"""What the memory and the storage both keep: a durable window, and the agent's prompt in this process."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from memcroft_agents.binding import Binding
from memcroft_agents.blocking import blocking
from memcroft_agents.conversation import Conversation
from memcroft_agents.entries import Entry
from memcroft_agents.reporting import Reporter
from memcroft_agents.writes import Append, Remove, moving, parted_replies
from memcroft_camel import actions, callers, records, speech

SURFACE = "camel"


class Session:
    _serving_program = False

    def __init__(
        self, binding: Binding, name: str, report: Reporter, *, index: bool, batch_tools: bool
    ) -> None:
        self.conversation = Conversation(binding, name, report)
        self.index, self.batch_tools = index, batch_tools
        # Each start brings its own, so it is never stored.
        self.prompt: Entry | None = None
        self._in_turn = False
        # The window before the last `clear()`, in case it is written back.
        self._cleared: list[Entry] = []

    def window(self, after: int = 0) -> list[Entry]:
        """The prompt, then the messages. During a turn, the store is read only once."""
        if not self._in_turn:
            self.conversation.begin_turn()
        return [*filter(None, [self.prompt]), *blocking(self.conversation.window(after=after))]

    def add(self, entries: Sequence[Entry], *, opens_turn: bool, ends_turn: bool) -> None:
        if any(entry.role == "system" for entry in entries) and callers.is_writing_prompt():
            for entry in (entry for entry in entries if entry.role == "system"):
                self.prompt = self.prompt if self._is_in(entry, self.conversation.known()) else entry
            entries = [entry for entry in entries if entry.role != "system"]
        if callers.is_loading_memory():
            # What is loaded may be stored already, and only a read can tell.
            blocking(self.conversation.window())
        elif opens_turn:
            self.conversation.begin_turn()
            self._in_turn = True
        known = {self._uuid(entry) for entry in self.conversation.known()} - {None}
        cleared = {self._uuid(entry): entry for entry in self._cleared}
        new, originals = [], []
        for entry in entries:
            if (uuid := self._uuid(entry)) in known:
                continue
            if uuid and (original := cleared.get(uuid)):
                originals.append(original)
                new.append(replace(entry, at=original.at, indexed=original.indexed))
            else:
                new.append(self._as_indexed(entry))
        if not new:
            return
        writes = moving(new, originals)
        recorded = list(actions.records_for(self.conversation, new)) if self.index else []
        is_tool_round = not (ends_turn or recorded) and all(entry.role != "user" for entry in new)
        if self.batch_tools and is_tool_round and callers.will_ask_the_model_again():
            self.conversation.hold(*writes)
        else:
            blocking(self.conversation.write(*writes, *recorded, last=ends_turn or not self._in_turn))
        self._in_turn = self._in_turn and not ends_turn

    def clear(self, *, resume: bool = True) -> None:
        """A new window, unless CAMEL is only taking the memory up."""
        self.prompt = None
        if not callers.is_summarising():
            self._in_turn = False
            self.conversation.begin_turn()
        if not ((resume and callers.building_agent()) or callers.is_assigning_memory()):
            self._cleared = self.conversation.known()
            blocking(self.conversation.write(Append([], new_window=True), last=True))

    def remove(self, entries: Sequence[Entry]) -> None:
        if stored := [entry for entry in entries if entry is not self.prompt]:
            # Whole exchanges leave their actions, which were done anyway.
            is_whole = not parted_replies(stored, self.conversation.known())
            blocking(self.conversation.write(Remove(stored, keep_replies=is_whole), last=True))

    def keep_only(self, loaded: Sequence[Entry], kept: Sequence[Entry]) -> None:
        """Turn what was `loaded` into `kept`. What another writer has added since stays."""
        left = [entry for entry in loaded if entry is not self.prompt]
        prompt = self._uuid(self.prompt) if self.prompt else None
        new: list[Entry] = []
        going: list[Entry] = []
        for entry in kept:
            if (uuid := self._uuid(entry)) == prompt and prompt:
                continue
            place = next((n for n, old in enumerate(left) if self._uuid(old) == uuid), None)
            if place is None:
                new.append(self._as_indexed(entry))
            elif new:
                # At the very same time, a moved message would pass for its original.
                at = left[place].at + timedelta(microseconds=1)
                new.append(replace(entry, at=at, indexed=left[place].indexed))
            else:
                going += left[:place]
                del left[: place + 1]
        blocking(self.conversation.write(*moving(new, [*going, *left]), last=True))

    def forget(self, *, whole_user: bool) -> int:
        self._cleared = []
        return blocking(
            self.conversation.forget_surface() if whole_user else self.conversation.forget_session()
        )

    def _as_indexed(self, entry: Entry) -> Entry:
        """What a Workforce, a role play or another agent's tool asks is not the user's, nor is its reply."""
        if entry.role == "user" and not entry.carries_on:
            self._serving_program = speech.is_workforce_prompt(entry.text) or callers.is_program()
        return replace(entry, indexed=entry.indexed and self.index and not self._serving_program)

    def _is_in(self, entry: Entry, entries: Sequence[Entry]) -> bool:
        return self._uuid(entry) in map(self._uuid, entries)

    def _uuid(self, entry: Entry) -> str | None:
        if entry.uuid is None:
            entry.uuid = records.uuid_of(entry)
        return entry.uuid
