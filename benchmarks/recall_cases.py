"""The recall benchmark's sets, as the cases that `memcroft eval` runs."""

import json
import random
from datetime import datetime, timedelta, timezone
from itertools import cycle, groupby, pairwise
from pathlib import Path

from benchmarks import recall_data
from benchmarks.recall_data import DATA, Conversation
from memcroft_cli.evaluation.cases import Case

LIVED_IN = DATA / "lived-in"
ROLES = ("user", "assistant")
FIRST_DAY = datetime(2024, 7, 1, 9, tzinfo=timezone.utc)


def of(conversation: Conversation) -> Case:
    """With the off-topic questions added."""
    texts, sessions = {entry.id: entry.text for entry in conversation.entries}, {}
    for e in conversation.entries:
        if e.role:
            said = {"role": e.role, "name": e.name, "content": e.text, "at": e.at}
            sessions.setdefault(e.session, []).append(said)
    queries = [
        {"query": q.text, "must": [texts[id_] for id_ in sorted(q.evidence)], "kind": q.category}
        for q in conversation.questions
    ]
    queries += [{"query": text, "no_hits": True, "kind": "off-topic"} for text in recall_data.off_topic()]
    notes = [{"text": e.text, "at": e.at} for e in conversation.entries if not e.role]
    return Case(name=conversation.name, sessions=sessions, notes=notes, queries=queries)


def people(path: Path, part: str) -> list[Case]:
    """The heading of lived-in/people.txt gives the format."""
    cases = []
    for block in path.read_text(encoding="utf-8").split("\n= ")[1:]:
        heading, *lines = filter(None, block.splitlines())
        name, language, its_part = heading.split()
        if its_part != part:
            continue
        days, queries = {}, []
        for line in lines:
            if line.startswith("@"):
                day = days[datetime.fromisoformat(f"{line[2:]}T18:00+00:00")] = []
            elif line.startswith("?"):
                queries.append(_query(*line[2:].split(" | ")))
            else:
                day += line.split(" > ")
        if language == "en":
            days = _with_everyday(days, everyday(), name)
        if language != "zh":
            queries += _needing_no_memory(part)
        cases.append(Case(name=name, sessions=_sessions(days), queries=queries))
    return cases


def preferences(path: Path) -> list[Case]:
    """Each preference is told in a session of its own, among 110 messages of the assistant chats."""
    chats = recall_data.assistant_chats()
    pairs = {(a.text, b.text) for c in chats for a, b in pairwise(c.entries) if (a.role, b.role) == ROLES}
    cases, exchanges = [], sorted(pair for pair in pairs if pair[0].isascii())
    for number, user in enumerate(json.loads(path.read_text(encoding="utf-8"))):
        days = {
            FIRST_DAY + timedelta(days=17 * n, hours=9): [
                told["preference"],
                "Got it. I'll keep that in mind.",
            ]
            for n, told in enumerate(user)
        }
        filler = random.Random(number).sample(exchanges, 55)
        queries = [{"query": t["question"], "must": [t["preference"]], "kind": "preference"} for t in user]
        sessions = _sessions(_with_everyday(days, filler, str(number)))
        cases.append(Case(name=f"user-{number}", sessions=sessions, queries=queries))
    return cases


def _query(kind: str, said: str, must: str, other: str = "") -> dict:
    *earlier, latest = said.split(" > ")
    return {
        "kind": kind,
        "query": latest,
        "conversation": [{"role": r, "content": t} for r, t in zip(cycle(ROLES), earlier)],
        "must": must.split("; "),
        "outdated" if kind == "correction" else "must_not": other.split("; ") if other else [],
    }


def _lines(name: str) -> list[str]:
    return (LIVED_IN / name).read_text(encoding="utf-8").splitlines()[1:]


def _needing_no_memory(part: str) -> list[dict]:
    rows = (line.split(" | ") for line in _lines("no-memory-needed.txt"))
    return [
        {"query": text, "no_hits": True, "kind": kind}
        for its_part, kind, texts in rows
        if its_part == part
        for text in texts.split("; ")
    ]


def everyday() -> list[list[str]]:
    """Short exchanges, then the wordy ones that the assistant chats share."""
    block = (DATA / "assistant-chats.txt").read_text(encoding="utf-8").split("\n= ")[1]
    wordy = [line[3:] for line in block.splitlines() if line.startswith(("U:", "A:"))]
    short = [line.split(" > ") for line in _lines("everyday.txt")]
    return short + [wordy[n : n + 2] for n in range(0, len(wordy), 2)]


def _with_everyday(days: dict, exchanges: list[list[str]], seed: str) -> dict:
    """The exchanges go in runs of four: some into the given sessions, and most into sessions between them."""
    chance, mixed = random.Random(seed), {day: list(said) for day, said in days.items()}
    for _, run in groupby(enumerate(exchanges), lambda numbered: numbered[0] // 4):
        other_day = FIRST_DAY + timedelta(days=chance.randrange(360))
        day = chance.choice(list(days)) if chance.random() < 0.2 else other_day
        mixed.setdefault(day, []).extend(text for _, exchange in run for text in exchange)
    return mixed


def _sessions(days: dict) -> dict:
    return {
        f"{day:%Y-%m-%d %H}h": [
            {"role": ROLES[n % 2], "content": text, "at": day + timedelta(seconds=20 * n)}
            for n, text in enumerate(said)
        ]
        for day, said in sorted(days.items())
    }
