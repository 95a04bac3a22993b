import gzip
import json
import stat
from datetime import datetime, timezone
from pathlib import Path

import pytest
from typer.testing import CliRunner

from memcroft import InvalidRequestError, MemcroftError
from memcroft_cli.main import app
from memcroft_cli.transfer.times import DateOrder, read_time
from tests.support.command import memcroft_process

SAMPLES = Path(__file__).parent / "samples"
CSV = (SAMPLES / "chat.csv").read_text(encoding="utf-8")
MEM0 = json.loads((SAMPLES / "mem0.json").read_text(encoding="utf-8"))["results"]


def run(store, *arguments):
    return CliRunner().invoke(app, ["--url", store.url, *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture
def ann(local_store):
    return local_store.client.space("ann")


@pytest.fixture
def load(local_store, tmp_path):
    def imported(data, *options, name="chat.txt", space="ann"):
        path = tmp_path / name
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        where = ["--space", space] if space else []
        return json.loads(run(local_store, "import", path, *where, "--json", *options))

    return imported


def lines(*texts, **more):
    return "".join(json.dumps({"role": "user", "content": text, **more}) + "\n" for text in texts)


def contents(space, session="chat"):
    return [one.content for one in space.history(session)]


def test_an_export_is_piped_from_a_laptop_to_an_api(local_store, open_store, ann):
    ann.persist([{"role": "user", "content": "Tromsø \u2028 \x1b 🐝", "payload": b"\xff"}])
    other = open_store("http", embedder="openai:bag@32")
    exported = memcroft_process("--url", local_store.url, "export", "--space", "ann").stdout
    assert len(exported.splitlines()) == 5
    api = ("--url", other.url, "--api-key", other.api_key)
    done = memcroft_process(*api, "import", "-", "-s", "bo", stdin=exported)
    assert done.stdout == "Imported 1 record into 'bo'.\n"
    assert other.client.space("bo").history() == ann.history()


def test_an_export_of_format_1_is_read_and_written_again_unchanged(local_store, load):
    frozen = (SAMPLES / "export-v1.jsonl").read_text(encoding="utf-8")
    assert load(frozen, space=None)["stored"] == 10
    again = run(local_store, "export")
    assert list(map(json.loads, again.splitlines()[1:])) == list(map(json.loads, frozen.splitlines()[1:]))


def test_all_spaces_go_back_to_their_own_names_and_are_never_mixed(local_store, load):
    for name in ("ann", "bo"):
        local_store.client.space(name).remember(name)
    exported = run(local_store, "export")
    for name in ("ann", "bo"):
        local_store.client.space(name).erase()
    with pytest.raises(InvalidRequestError, match="--only"):
        load(exported, space="cy")
    with pytest.raises(InvalidRequestError, match="It has: 'ann', 'bo'"):
        load(exported, "--only", "di")
    assert load(exported, "--dry-run", space=None)["stored"] == 2 and not list(local_store.client.spaces())
    assert load(exported, space=None)["spaces"] == ["ann", "bo"]
    load(exported, "--only", "bo", space="cy")
    assert [one.text for one in local_store.client.space("cy").memories()] == ["bo"]


def test_a_damaged_export_is_refused_before_any_write(local_store, ann, load):
    ann.remember_many([{"text": f"note {n}"} for n in range(150)], embed="never")
    whole = run(local_store, "export").splitlines(keepends=True)
    local_store.client.space("bo").remember("mine", id=json.loads(whole[140])["id"])
    for damaged, cause in [
        (whole[:-1], "cut short"),
        (whole[:1], "cut short"),
        ([*whole[:130], whole[130][:40]], "Line 131: It is not JSON"),
        (whole[:5] + whole[6:], "should have 150"),
        (whole + whole, "Line 154"),
        ([whole[0].replace('"version":1', '"version":2'), *whole[1:]], "Upgrade"),
        ([line.replace('"note 120"', "7") for line in whole], "Line 123: 'note.text'"),
    ]:
        with pytest.raises(InvalidRequestError, match=cause):
            load("".join(damaged), space="cy")
    with pytest.raises(InvalidRequestError, match="Line 141: This space already has"):
        load("".join(whole), space="bo")
    assert (local_store.client.space("bo").count(), local_store.client.space("cy").count()) == (1, 0)


def test_an_export_file_is_private_and_survives_a_failed_export(local_store, ann, tmp_path):
    ann.remember("kept")
    (folder := tmp_path / "out").mkdir()
    run(local_store, "export", path := folder / "ann.jsonl")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(MemcroftError):
        run(local_store, "export", "-o", path, "--space", " ")
    with pytest.raises(InvalidRequestError, match="is a database"):
        run(local_store, "export", local_store.url.removeprefix("sqlite:///"))
    assert "kept" in path.read_text() and list(folder.iterdir()) == [path]


@pytest.mark.parametrize("time", [{}, {"at": "2024-03-15"}, {"at": "2024-03-15T09:30"}])
def test_a_rerun_adds_only_what_the_file_has_gained(ann, load, time):
    assert load(lines("Oslo", "Rome", "Oslo", **time))["stored"] == 3
    ann.remove_messages("chat", [2])
    again = load(lines("Oslo", "Rome", "Oslo", "Rome", **time))
    assert (again["stored"], again["present"], again["forgotten"]) == (1, 2, 1)
    assert contents(ann) == ["Oslo", "Oslo", "Rome"]


def test_different_files_do_not_collide(ann, load):
    load(lines("Hi", "Yes"), name="one.jsonl")
    load(lines("Hi", "No"), name="two.jsonl")
    load(lines("Tea?", "Yes"), name="one.jsonl")
    assert (contents(ann, "one"), contents(ann, "two")) == (["Hi", "Yes", "Tea?", "Yes"], ["Hi", "No"])


def test_each_json_shape_gives_the_same_messages(ann, load):
    document = (SAMPLES / "chat.json").read_text(encoding="utf-8")
    messages = json.loads(document)["messages"]
    shapes = [
        document.replace('"user"', '"User"').replace('"role"', '"Role"'),
        json.dumps(messages, sort_keys=True),
        json.dumps({"messages": messages}) + "\n\n",
        "\n".join(json.dumps(one, indent=2) for one in messages),
        (SAMPLES / "chat.jsonl").read_text(encoding="utf-8").replace("\n", "\r\n\r\n").encode("utf-16"),
    ]
    assert [load(shape)["present"] for shape in shapes] == [0, 3, 3, 3, 3]
    assert contents(ann) == [one["content"] for one in messages]


def test_each_line_of_conversations_is_a_session(ann, load):
    talk = {"messages": [{"role": "user", "content": "Hi"}]}
    load("\n".join(map(json.dumps, [talk, talk, {"session": "named", **talk}])))
    assert {one.name for one in ann.sessions()} == {"chat", "chat-2", "named"}


def test_an_untidy_table_reads_like_the_clean_one(ann, load):
    load(CSV)
    first, second = ann.history("trip")
    assert (first.content, first.at.isoformat()) == (
        "I live in Tromsø, near the café.",
        "2024-03-15T09:30:00+00:00",
    )
    assert (second.role, second.content) == ("assistant", "Noted: “Tromsø”.\nAnything else?")
    for untidy in [
        *(CSV.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        CSV.replace("\n", "\r\n"),
        f"```csv\n{CSV}```\n",
        "Message\nExported on Monday,,\n\n" + CSV.replace("\nwork", "\n,,,\n\n----\nwork"),
        *(CSV.replace(",", mark).replace(f"ø{mark}", "ø,") for mark in ";\t|"),
        CSV.replace("session,role,text,time", "Session ID, ROLE ,Message,Created At").replace(
            "user", "Human"
        ),
        CSV.replace("2024-03-15", "15.03.2024").replace("2024-04-02 18:00:00", "2 April 2024 6:00 PM"),
    ]:
        assert load(untidy)["present"] == 3, untidy


def test_a_table_needs_only_text_and_keeps_its_other_columns(ann, load):
    load("text\nTea, 1,000 cups\n")
    load("date,time,text,mood\n2024-03-15,09:30,Coffee,glad\n2024-03-15,09:31,,sad\n")
    tea, coffee = ann.history("chat")
    assert (tea.role, tea.content) == ("user", "Tea, 1,000 cups")
    assert (coffee.metadata, f"{coffee.at:%d %H:%M}") == ({"mood": "glad"}, "15 09:30")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lines("a", "b") + '{"role": "user"\n' + lines("c"), "Line 3: It is not JSON"),
        ('{"role": "user"\n' + lines("c"), "Line 1: It is not JSON"),
        (lines("a") + '\n{"role": "wizard", "content": "b"}', "Line 3: 'wizard' is no role"),
        (lines("a") + '{"role": "user", "contnet": "b"}', "Line 2: It has no 'content'"),
        (lines("a") + lines("b", session="x" * 600), "Line 2: 'session' is longer"),
        (lines("a") + lines("b", session="\ud800"), "Line 2: .*surrogate"),
        ('[\n{"role": "user", "content": "a"},\n{"role": "user", "content": 5}\n]', "Line 3: 'content'"),
        ('[\n{"role": "user", "content": "a"},\n{"role": oops}\n]', "Line 3: It is not JSON"),
        ('[\n{"role": "user", "content": "a"},', "cut short"),
        ("[" * 5000, "nested too deeply"),
        (CSV + "work,user,a,01/02/2024\n", "Line 6: .*ambiguous.*--date-order"),
        (CSV + 'work,user,"a\nwork,user,b\n', "Line 6: Its quoting"),
        (CSV + "work,user,a,b,2024-01-01\n", "Line 6: It has 5 cells"),
        (gzip.compress(CSV.encode(), mtime=0), "Unpack it"),
        ("who,what\nann,tea\n", "text column"),
        ("\n", "empty"),
    ],
    ids=lambda value: repr(value[-12:]),
)
def test_a_bad_line_is_named_before_anything_is_written(ann, load, data, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        load(data)
    assert ann.sessions() == []


def test_common_spellings_of_a_time_agree():
    moment = datetime(2024, 3, 15, 9, 30, tzinfo=timezone.utc)
    spellings = ["2024-03-15T10:30+01:00", "3/15/24 9:30 AM", "15.03.2024 09:30", "2024/03/15 09:30 UTC"]
    spellings += [
        "Fri Mar 15 2024 11:30:00 GMT+0200 (EET)",
        "March 15th, 2024 at 5:30am EDT",
        "15-Mar-24 9:30",
    ]
    spellings += [1710495000, "1710495000000", 1710495000.0, "45366.395833333", "20240315093000"]
    assert {read_time(one, None) for one in spellings} == {moment}
    assert [read_time("01/02/2024", order).month for order in DateOrder] == [2, 1]
    for unclear in ("09:30", "March 15", "2024", "yesterday", "2024-03-15 09:30 IST", "2024-02-30", "9" * 30):
        with pytest.raises(InvalidRequestError):
            read_time(unclear, None)
    with pytest.raises(InvalidRequestError, match="does not fit"):
        read_time("15/03/2024", DateOrder.MONTH_FIRST)


def test_each_shape_of_mem0s_output_gives_notes(ann, load):
    shapes = [{"results": MEM0, "relations": []}, MEM0, {"count": 1, "next": None, "results": MEM0}]
    assert [load(json.dumps(shape))["present"] for shape in shapes] == [0, 1, 1]
    note = ann.get(MEM0[0]["id"])
    assert (note.text, note.categories, note.at.hour) == ("Likes crème brûlée", ["food"], 17)
    assert note.metadata == {"user_id": "ann", "weight": 0.25}
    assert load(json.dumps([{**MEM0[0], "memory": "Likes flan"}]))["replaced"] == 1 and ann.count() == 1
    two_users = json.dumps([*MEM0, {"id": "1", "memory": "Likes tea", "user_id": "bo"}])
    with pytest.raises(InvalidRequestError, match="would mix"):
        load(two_users)
    assert load(two_users, space=None)["spaces"] == ["ann", "bo"]


def test_a_llamaindex_chat_store_becomes_sessions(ann, load, tmp_path):
    from llama_index.core.llms import ChatMessage, ImageBlock, TextBlock
    from llama_index.core.storage.chat_store import SimpleChatStore

    store, call = SimpleChatStore(), {"id": "c1", "type": "function"}
    picture = [TextBlock(text="Tromsø"), ImageBlock(url="https://example.com/a.png")]
    store.add_message("trip", ChatMessage(role="user", blocks=picture))
    store.add_message("trip", ChatMessage(role="assistant", additional_kwargs={"tool_calls": [call]}))
    store.add_message("trip", ChatMessage(role="tool", content="4", additional_kwargs={"tool_call_id": "c1"}))
    store.add_message("work", ChatMessage(role="chatbot", content="Hello"))
    store.persist(str(path := tmp_path / "store.json"))
    assert load(path.read_bytes())["stored"] == 4
    assert load(json.dumps(path.read_text(encoding="utf-8")))["present"] == 4
    _, asking, answer = ann.history("trip")
    assert (asking.tool_calls, answer.tool_call_id, answer.content) == ([call], "c1", "4")
    assert {(one.source.role, one.text) for one in ann.memories()} == {
        ("user", "Tromsø"),
        (None, "tool()\n→ 4"),
        ("assistant", "Hello"),
    }


def test_a_camel_storage_file_becomes_a_session_for_each_agent(ann, load, tmp_path):
    from camel.memories import MemoryRecord
    from camel.messages import BaseMessage, FunctionCallingMessage
    from camel.storages import JsonStorage
    from camel.types import OpenAIBackendRole as Role
    from camel.types import RoleType

    def call(**fields):
        return FunctionCallingMessage("assistant", RoleType.ASSISTANT, None, "", func_name="add", **fields)

    talk = [
        (BaseMessage.make_user_message("Ann", "Tromsø"), Role.USER),
        (call(args={"a": 2}, tool_call_id="c1"), Role.ASSISTANT),
        (call(result=4, tool_call_id="c1"), Role.FUNCTION),
    ]
    records = [MemoryRecord(message=one, role_at_backend=role, agent_id="guide") for one, role in talk]
    storage = JsonStorage(path := tmp_path / "history.json")
    storage.save([records[0].to_dict()])
    assert load(path.read_bytes())["stored"] == 1
    storage.save([one.to_dict() for one in records[1:]])
    assert load(path.read_bytes())["stored"] == 2
    first, asking, answer = ann.history("guide")
    assert (first.name, first.content) == ("Ann", "Tromsø")
    assert first.at.timestamp() == pytest.approx(records[0].timestamp, abs=1e-3)
    assert asking.tool_calls[0]["function"] == {"name": "add", "arguments": '{"a": 2}'}
    assert (answer.role, answer.content, answer.tool_call_id) == ("tool", "4", "c1")


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("listed", [False, True])
def test_a_conversations_name_user_and_time_apply_wherever_they_stand(ann, load, indent, listed):
    said = [{"role": "user", "content": [{"type": "text", "text": {"value": "Bees", "annotations": []}}]}]
    talk = {"created_at": 1700000000.5, "messages": said, "conversation_id": "farm", "user_id": "ann"}
    for stored in (1, 0):
        assert load(json.dumps([talk] if listed else talk, indent=indent), space=None)["stored"] == stored
    [turn] = ann.memories()
    assert (turn.text, turn.source.session, turn.at.timestamp()) == ("Bees", "farm", 1700000000.5)


def test_messages_of_several_users_are_kept_apart_unless_they_are_meant_to_mix(
    local_store, load, monkeypatch
):
    table = "User ID,text\nann,Bees\nbo,Hens\n"
    assert load(table, space=None)["spaces"] == ["ann", "bo"]
    load(table, "--only", "bo", space="cy")
    assert contents(local_store.client.space("bo")) == contents(local_store.client.space("cy")) == ["Hens"]
    monkeypatch.setenv("MEMCROFT_SPACE", "di")
    for space in ("di", None):
        with pytest.raises(InvalidRequestError, match=r"several .* \('ann', 'bo'\).* --mix-users"):
            load(table, space=space)
    assert not local_store.client.space("di").count()
    assert load(table, "--mix-users", space=None)["spaces"] == ["di"]


def test_exporting_a_misspelt_space_leaves_the_last_backup(local_store, ann, tmp_path):
    ann.remember("Bees")
    backup = tmp_path / "backup.jsonl"
    for space in ("anne", "anne", "ann"):
        run(local_store, "export", backup, "--space", space)
    with pytest.raises(InvalidRequestError, match="nothing to export"):
        run(local_store, "export", backup, "--space", "anne")
    assert "Bees" in backup.read_text()
