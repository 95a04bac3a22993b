import json
import re
import shlex
import zipfile
from pathlib import Path

from typer.testing import CliRunner

from memcroft_cli.main import app
from memcroft_cli.transfer.formats import FORMATS
from tests.support.agentcore import AgentCore

GUIDE = (Path(__file__).parents[2] / "docs/import-export.md").read_text(encoding="utf-8")


def node(number, role, text):
    said = {"author": {"role": role}, "create_time": 1750000000 + number, "content": {"parts": [text]}}
    return {"parent": str(number - 1), "message": said}


def steps():
    """Each command, with its output if the guide shows that."""
    for language, block in re.findall(r"```(sh|console)\n(.*?)```", GUIDE.replace("\\\n", ""), re.DOTALL):
        if language == "sh":
            yield from ((command, None) for command in block.splitlines())
        else:
            yield from (step.split("\n", 1) for step in re.split(r"(?m)^\$ ", block)[1:])


def test_the_guides_commands_run_and_print_what_it_shows(local_store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mapping = {"1": node(1, "user", "I row on Sundays."), "2": node(2, "assistant", "Which club?")}
    talk = {"conversation_id": "rowing", "title": "Rowing", "mapping": mapping, "current_node": "2"}
    with zipfile.ZipFile("chatgpt-export.zip", "w") as archive:
        archive.writestr("conversations.json", json.dumps([talk]))
    with AgentCore() as memory:
        monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_AGENTCORE", memory.url)
        monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_AGENTCORE_CONTROL", memory.url)
        memory.event("cy", "s", {"conversational": {"content": {"text": "Hi"}, "role": "USER"}})
        for command, shown in steps():
            program, *arguments = shlex.split(command)
            if program == "cat":
                Path(*arguments).write_text(shown)
                continue
            done = CliRunner().invoke(app, ["--url", local_store.url, *arguments], catch_exceptions=False)
            assert done.exit_code == 0 and (shown is None or done.stderr + done.stdout == shown)
        memory.shutdown()
    client = local_store.client
    counts = {name: client.space(name).count() for name in client.spaces()}
    assert counts == {"ann": 2, "ann-copy": 2, "bo": 2, "cy": 1}


def test_the_guide_lists_every_format():
    table = GUIDE.partition("## Formats")[2].partition("\n## ")[0]
    assert set(re.findall(r"(?m)^\| `(\w[\w-]*)` \|", table)) == set(FORMATS)
