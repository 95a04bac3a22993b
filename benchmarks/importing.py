"""`memcroft import` and `export`: peak memory as the file grows, and the rate beside the embedder's own.

Each figure comes from a fresh process that runs the real command against a new local file.

Messages have two sentences, and the scripted embedder has 64 dimensions. The zip files are generated, with
200 messages to a conversation and all their JSON on one line. The rate includes start-up and loading the
model.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import platform
import random
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import deque
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from tests.conftest import OFFLINE

os.environ.update(OFFLINE)

from memcroft import Memcroft, create_store, providers
from tests.support.models import ModelServer

SCRIPTED = "openai:bag@64"
_SUBJECTS = ("My sister", "Our landlord", "The new manager", "A friend from school", "My dentist")
_DEEDS = ("recommended", "complained about", "wants to visit", "has booked", "keeps asking about")
_THINGS = ("a cabin by the lake", "the night train", "an Italian restaurant", "the spring fair", "a gym")
_TIMES = ("last week", "before the holidays", "on Tuesday", "after the move", "this morning")


def messages(count: int) -> Iterator[dict[str, str]]:
    dice = random.Random(1)
    for number in range(count):
        sentences = (" ".join(map(dice.choice, (_SUBJECTS, _DEEDS, _THINGS, _TIMES))) for _ in range(2))
        role = ("user", "assistant")[number % 2]
        yield {"session": f"s{number // 200}", "role": role, "content": ". ".join(sentences) + "."}


def write(path: Path, count: int) -> Path:
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            table = csv.DictWriter(file, ["session", "role", "content"])
            table.writeheader()
            table.writerows(messages(count))
        elif path.suffix == ".jsonl":
            file.writelines(json.dumps(one) + "\n" for one in messages(count))
        else:
            file.writelines(",["[not n] + json.dumps(one) for n, one in enumerate(messages(count)))
            file.write("]")
    return path


def chatgpt(name: str, said: list[dict[str, str]]) -> dict[str, object]:
    mapping = {
        str(number): {
            "parent": str(number - 1) if number else None,
            "message": {
                "author": {"role": one["role"]},
                "create_time": 1_750_000_000 + number,
                "content": {"content_type": "text", "parts": [one["content"]]},
                "metadata": {"search_results": one["content"] * 10},
            },
        }
        for number, one in enumerate(said)
    }
    return {"conversation_id": name, "mapping": mapping, "current_node": str(len(said) - 1)}


def claude(name: str, said: list[dict[str, str]]) -> dict[str, object]:
    chat = [
        {
            "sender": one["role"],
            "created_at": f"2025-06-15T10:{number // 60:02}:{number % 60:02}Z",
            "content": [{"type": "text", "text": one["content"]}],
            "attachments": [{"extracted_content": one["content"] * 10}],
        }
        for number, one in enumerate(said)
    ]
    return {"uuid": name, "chat_messages": chat}


def zips(folder: Path, count: int, *, dry_run: bool) -> None:
    """As people download them: one line of JSON, most of which is not the messages' text."""
    for shape in (chatgpt, claude):
        with zipfile.ZipFile(
            path := folder / "export.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as archive:
            with archive.open("conversations.json", "w", force_zip64=True) as file:
                for number, (name, said) in enumerate(groupby(messages(count), lambda one: one["session"])):
                    file.write((",["[not number] + json.dumps(shape(name, list(said)))).encode())
                file.write(b"]")
            size = archive.getinfo("conversations.json").file_size / 1024**2
        url = new_store(folder / f"{shape.__name__}-{count}-{dry_run}.db", SCRIPTED)
        label = f"{'dry run' if dry_run else 'import'}, {shape.__name__} zip of {size:.0f} MB"
        measure(label, count, url, "import", path, *(["--dry-run"] if dry_run else []))
        check_count(url, 0 if dry_run else count)


def measure(label: str, count: int, url: str, *arguments: object) -> float:
    command = [sys.executable, "-m", "memcroft_cli", "--url", url, *map(str, arguments), "--space", "ann"]
    began = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        rate = count / (time.perf_counter() - began)
        log.seek(0)
        if status:
            raise SystemExit(log.read().decode())
    peak = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    cpu = (usage.ru_utime + usage.ru_stime) / count * 1000
    print(f"{label:<32}{count:>8,} messages {peak:>5.0f} MB {rate:>7,.0f} a second {cpu:>6.2f} ms CPU each")
    return rate


def new_store(path: Path, embedder: str) -> str:
    create_store(url := f"sqlite:///{path}", embedder=embedder)
    return url


def check_count(url: str, count: int) -> None:
    with Memcroft(url) as client:
        if (held := client.space("ann").count()) != count:
            raise SystemExit(f"The store holds {held:,} memories, not {count:,}.")


def memory(folder: Path, count: int, *, restore: bool) -> None:
    url = new_store(folder / f"{count}.db", SCRIPTED)
    measure("import JSON, one line", count, url, "import", write(folder / "chat.json", count))
    check_count(url, count)
    for suffix in ("jsonl", "csv"):
        measure(
            f"dry run, {suffix}", count, url, "import", write(folder / f"chat.{suffix}", count), "--dry-run"
        )
    measure("export", count, url, "export", exported := folder / "export.jsonl")
    target = new_store(folder / f"{count}-restored.db", SCRIPTED)
    measure("dry run, export", count, target, "import", exported, "--dry-run")
    if restore:
        measure("import export", count, target, "import", exported)
        check_count(target, count)


def rate(folder: Path, count: int) -> None:
    url = new_store(folder / "local.db", "local")
    embedder, texts = providers.embedder_for("local"), [one["content"] for one in messages(count)]
    embedder.embed(texts[:10], "document")
    began = time.perf_counter()
    for start in range(0, count, 100):
        embedder.embed(texts[start : start + 100], "document")
    alone = count / (time.perf_counter() - began)
    imported = measure("import, local embedder", count, url, "import", write(folder / "chat.jsonl", count))
    check_count(url, count)
    print(f"The embedder alone: {alone:,.0f} a second. The import runs at {imported / alone:.0%} of that.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[2000, 20_000], help="scripted embedder")
    parser.add_argument("--real", type=int, default=1000, help="messages for the local embedder; 0 skips it")
    parser.add_argument("--large", type=int, default=200_000, help="messages in the zip files of a dry run")
    parser.add_argument("--no-restore", action="store_true", help="only check the export, in a dry run")
    options = parser.parse_args()
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder, ModelServer() as models:
        os.environ.update(models.env)
        # A child's peak starts from its parent's size, so this process must not keep every request.
        models.requests = deque(maxlen=1)
        for count in options.sizes:
            zips(Path(folder), count, dry_run=False)
        if options.large:
            zips(Path(folder), options.large, dry_run=True)
        for count in options.sizes:
            memory(Path(folder), count, restore=not options.no_restore)
        if options.real:
            rate(Path(folder), options.real)


if __name__ == "__main__":
    main()
