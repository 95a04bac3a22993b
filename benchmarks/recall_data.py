"""The recall benchmark's conversations and questions, read into one shape."""

import json
import random
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

DATA = Path(__file__).parent / "data"
LOCOMO_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
CHATS_ASKED_ON = datetime(2025, 7, 1, 12, tzinfo=timezone.utc)


@dataclass(frozen=True)
class Entry:
    """A turn, or a note when it has no role."""

    id: str
    text: str
    role: str | None
    name: str | None
    session: str
    at: datetime

    @property
    def indexed(self) -> str:
        return f"{self.name}: {self.text}" if self.name else self.text


@dataclass(frozen=True)
class Question:
    text: str
    evidence: frozenset[str]
    category: str


@dataclass
class Conversation:
    name: str
    entries: list[Entry] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)


def locomo(path: Path) -> list[Conversation]:
    return [_locomo_conversation(sample) for sample in json.loads(path.read_text(encoding="utf-8"))]


def _locomo_conversation(sample: dict) -> Conversation:
    name, sessions = sample["sample_id"], sample["conversation"]
    found = Conversation(name)
    for key in filter(re.compile(r"session_\d+").fullmatch, sessions):
        began = datetime.strptime(sessions[f"{key}_date_time"], "%I:%M %p on %d %B, %Y")
        for turn in sessions[key]:
            at = began.replace(tzinfo=timezone.utc)
            found.entries.append(
                Entry(f"{name}/{turn['dia_id']}", turn["text"], "user", turn["speaker"], f"{name}/{key}", at)
            )
    known = {entry.id for entry in found.entries}
    for asked in sample["qa"]:
        cited = re.findall(r"D:?(\d+):(\d+)", " ".join(asked.get("evidence", [])))
        evidence = frozenset(f"{name}/D{int(session)}:{int(turn)}" for session, turn in cited) & known
        if evidence and asked["category"] in LOCOMO_CATEGORIES:
            found.questions.append(
                Question(asked["question"], evidence, LOCOMO_CATEGORIES[asked["category"]])
            )
    return found


def merged(conversations: list[Conversation]) -> Conversation:
    """All in one space, with every pair of speakers given the first pair's names."""
    whole = Conversation("merged")
    for conversation in conversations:
        names = dict(zip(_speakers(conversation), _speakers(conversations[0]), strict=True))
        for entry in conversation.entries:
            whole.entries.append(replace(entry, text=_renamed(entry.text, names), name=names[entry.name]))
        whole.questions += [replace(q, text=_renamed(q.text, names)) for q in conversation.questions]
    return whole


def _speakers(conversation: Conversation) -> list[str]:
    return list(dict.fromkeys(entry.name for entry in conversation.entries))


def _renamed(text: str, names: dict[str, str]) -> str:
    return re.sub(rf"\b(?:{'|'.join(names)})\b", lambda match: names[match[0]], text)


def assistant_chats(path: Path = DATA / "assistant-chats.txt") -> list[Conversation]:
    """The file's heading gives its format."""
    blocks = [block.splitlines() for block in path.read_text(encoding="utf-8").split("\n= ")[1:]]
    everyday, *chats = (_chat(*lines[0].split(), lines[1:]) for lines in blocks)
    for lines, chat in zip(blocks[1:], chats, strict=True):
        if lines[0].endswith(" en"):
            chat.entries = sorted(chat.entries + everyday.entries, key=lambda entry: entry.at)
    return chats


def _chat(name: str, language: str, lines: list[str]) -> Conversation:
    chat = Conversation(name)
    tagged = defaultdict(set)
    day = ""
    for line in filter(None, lines):
        mark, text = line.split(" ", 1)
        if mark == "@":
            day = text
        elif mark == "?":
            answer = chat.entries[-1]
            category = f"{answer.role} turn" if answer.role else "note"
            category = category if language == "en" else "other languages"
            chat.questions += [Question(q, frozenset([answer.id]), category) for q in text.split(" | ")]
        elif mark.startswith("?"):
            chat.questions.append(Question(text, frozenset(tagged[mark[1:]]), "multi-hop"))
        else:
            number = len(chat.entries)
            at = datetime.fromisoformat(f"{day}T12:00+00:00") + timedelta(minutes=number)
            role = {"U": "user", "A": "assistant", "N": None}[mark[0]]
            chat.entries.append(Entry(f"{name}/{number}", text, role, None, f"{name}/{day}", at))
            tagged[mark[2:-1]].add(chat.entries[-1].id)
    return chat


def look_alikes(count: int = 1000, asked: int = 100) -> Conversation:
    """Orders that differ only in their number, asked for bare and in a sentence."""
    orders = Conversation("orders")
    for index, number in enumerate(random.Random(0).sample(range(10_000, 100_000), count)):
        text = f"my order number is ZX-{number}"
        orders.entries.append(Entry(str(number), text, "user", None, f"orders/{index // 50}", CHATS_ASKED_ON))
        if index % (count // asked) == 0:
            evidence = frozenset([str(number)])
            orders.questions.append(Question(f"ZX-{number}", evidence, "bare"))
            orders.questions.append(
                Question(f"What happened to order ZX-{number}?", evidence, "in a sentence")
            )
    return orders


def off_topic() -> list[str]:
    return (DATA / "off-topic.txt").read_text(encoding="utf-8").splitlines()[1:]
