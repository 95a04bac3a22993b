import io
import json
import zipfile

import pytest

from memcroft import InvalidRequestError
from memcroft_cli.transfer.formats import FORMATS
from tests.support.importing import imported, recallable, said

ASKED, ANSWERED = "I row on Sundays.", "Which club?"
CHAT = [("user", ASKED), ("assistant", ANSWERED)]
DESK = (
    "Ref,Client,Incoming,Logged,Details\n7,ann,yes,2025-05-04 10:00+03:00,Oar broke\n7,ann,no,,Sending one\n"
)


@pytest.fixture
def ann(local_store):
    return local_store.client.space("ann")


@pytest.fixture
def load(local_store, tmp_path):
    def loaded(data, *options, name="chat.txt", space="ann"):
        text = data if isinstance(data, str | bytes) else json.dumps(data)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return imported(local_store.url, tmp_path / name, *(["-s", space] if space else []), *options)

    return loaded


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in files.items():
            archive.writestr(name, json.dumps(value))
    return data.getvalue()


def chatgpt(name, *messages):
    """Each message follows the one before, unless it names its `parent`."""
    mapping = {"0": {"parent": None, "message": None}}
    for number, (role, content, more) in enumerate(messages, 1):
        content = {"content_type": "text", "parts": [content]} if isinstance(content, str) else content
        one = {"author": {"role": role}, "content": content, "create_time": 1750000000 + number, **more}
        mapping[str(number)] = {"parent": one.pop("parent", str(number - 1)), "message": one}
    return {"id": name, "title": "Rowing", "mapping": mapping, "current_node": str(len(messages))}


def claude(name, *messages):
    stamped = [{"created_at": f"2025-05-04T10:00:0{n}Z", **one} for n, one in enumerate(messages)]
    return {"uuid": name, "name": "Rowing", "chat_messages": stamped}


SHAPES = {
    "chatgpt": [chatgpt("s", ("user", ASKED, {}), ("assistant", ANSWERED, {}))],
    "claude": [claude("s", {"sender": "human", "text": ASKED}, {"sender": "assistant", "text": ANSWERED})],
    "sharegpt": [
        {"conversations": [{"from": "user", "value": ASKED}, {"from": "gpt", "value": ANSWERED}], "id": "s"}
    ],
    "langchain": [
        {
            "values": {
                "messages": [{"type": "human", "content": ASKED}, {"type": "ai", "content": ANSWERED}]
            },
            "thread_id": "s",
        }
    ],
    "zep": [
        {
            "items": [
                {
                    "uuid": "2",
                    "thread_uuid": "s",
                    "role": "assistant",
                    "content": ANSWERED,
                    "created_at": "2025-05-05",
                },
                {
                    "uuid": "1",
                    "thread_uuid": "s",
                    "role": "Ann",
                    "role_type": "user",
                    "content": ASKED,
                    "created_at": "2025-05-04",
                },
            ]
        }
    ],
    "messages": [
        {
            "contents": [
                {"role": "user", "parts": [ASKED]},
                {"role": "model", "parts": [{"text": ANSWERED}]},
            ],
            "chat_id": "s",
        }
    ],
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_format_is_recognised_as_a_list_an_object_or_lines(ann, load, name):
    [one] = SHAPES[name]
    shapes = [[one], one, json.dumps(one, indent=1, sort_keys=True), f"```json\n{lines(one)}```\n"]
    results = [load(shape) for shape in shapes] + [load(one, "--format", name)]
    assert [(result["format"], result["stored"]) for result in results] == [(name, 2)] + [(name, 0)] * 4
    assert [(one.source.role, one.text) for one in sorted(ann.memories(), key=lambda one: one.text)] == CHAT
    assert [role for role, _ in said(ann, "s")] == ["user", "assistant"]


def test_chatgpt_gives_what_the_user_saw(ann, load):
    voice = {"content_type": "multimodal_text", "parts": [{"asset_pointer": "file://1"}, {"text": ASKED}]}
    marked = 'Try \ue200entity\ue202["club","Njord","rowing"]\ue201. \ue200cite\ue202turn0search1\ue201'
    talk = chatgpt(
        "s",
        ("user", "Instructions", {"metadata": {"is_visually_hidden_from_conversation": True}}),
        ("user", voice, {}),
        ("assistant", "Replaced", {}),
        ("assistant", {"content_type": "thoughts", "thoughts": []}, {"parent": "2"}),
        ("assistant", {"content_type": "code", "text": "print(1)"}, {}),
        ("assistant", "Rows on Sundays", {"recipient": "bio"}),
        ("tool", {"content_type": "execution_output", "text": "1"}, {}),
        ("assistant", marked, {"create_time": None}),
    )
    assert sum(load([talk])["left_out"].values()) == 3
    assert [text for _, text in said(ann, "s")] == [ASKED, "print(1)", "Rows on Sundays", "1", "Try Njord."]
    assert recallable(ann) == [ASKED, "Try Njord."] and ann.history("s")[0].at.timestamp() == 1750000002
    assert load([{**talk, "current_node": None}])["present"] == 5
    talk["mapping"]["1"]["parent"] = "2"
    with pytest.raises(InvalidRequestError, match=r"Record 2: .*own ancestor"):
        load([chatgpt("t"), talk])


def test_claude_gives_the_last_try_without_its_thinking(ann, load):
    blocks = [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": ANSWERED, "citations": []}]
    talk = claude(
        "s",
        {"uuid": "a", "parent_message_uuid": "0", "sender": "human", "text": ASKED, "content": []},
        {"uuid": "b", "parent_message_uuid": "a", "sender": "assistant", "text": "Replaced"},
        {
            "uuid": "c",
            "parent_message_uuid": "a",
            "sender": "assistant",
            "text": "Hm Which",
            "content": blocks,
        },
    )
    assert load([claude("empty"), talk])["stored"] == 2 and recallable(ann) == [ASKED, ANSWERED]


def test_an_export_is_read_from_its_zip_file(ann, load):
    talks = {f"x/conversations-00{n}.json": [chatgpt(f"s{n}", ("user", ASKED, {}))] for n in range(2)}
    result = load(data := zipped({**talks, "x/user.json": {}, "__MACOSX/._conversations.json": 1}))
    assert result["stored"] == 2 and "Not read from the zip file: user.json" in result["told"]
    assert load(zipped({"users.json": [], "conversations.json": SHAPES["claude"]}))["format"] == "claude"
    assert {one.name for one in ann.sessions()} == {"s0", "s1", "s"}
    for bad, cause in [
        (data[:-40], "cut short"),
        (data[:70] + b"\0" * 20 + data[90:], "damaged"),
        (zipped({"a.json": 1, "b.json": 2}), "no conversations.json.*a.json, b.json"),
        (zipped({"[Content_Types].xml": 1}), "workbook"),
    ]:
        with pytest.raises(InvalidRequestError, match=cause):
            load(bad)


def test_claude_code_recalls_only_what_people_and_the_model_said(ann, load):
    def line(role, content, **more):
        return {"type": role, "sessionId": "s", "message": {"role": role, "content": content}, **more}

    picture = {"type": "image", "source": {"data": "A" * 4_000_000}}
    log = lines(
        {"type": "system", "content": "Started", "parentUuid": None},
        {"type": "file-history-snapshot", "snapshot": {}},
        line("user", "Caveat", isMeta=True),
        line("user", "<command-name>/clear</command-name>"),
        line("user", [{"type": "text", "text": f"<system-reminder>x</system-reminder>{ASKED}"}, picture]),
        line("assistant", [{"type": "tool_use", "id": "t", "name": "Read", "input": {}}]),
        line("user", [{"type": "tool_result", "tool_use_id": "t", "content": "File"}]),
        line("user", "Search the files", isSidechain=True),
        line("user", "Earlier, we", isCompactSummary=True),
        line("assistant", [{"type": "text", "text": ANSWERED}]),
    )
    result = load(log)
    assert (result["format"], result["stored"], recallable(ann)) == ("claude-code", 5, [ASKED, ANSWERED])
    assert "keep only their words" in result["told"]


def test_langchains_three_serialisations_agree(ann, load):
    from langchain_core.load import dumpd
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

    call = {"id": "c", "name": "find", "args": {"q": 1}}
    talk = [
        HumanMessage(ASKED, name="Ann"),
        AIMessage("", tool_calls=[call]),
        ToolMessage("4", tool_call_id="c"),
    ]
    shapes = [messages_to_dict(talk), {"messages": [one.model_dump() for one in talk]}, dumpd(talk)]
    assert [load(shape)["present"] for shape in shapes] == [0, 3, 3]
    first, asking, answer = ann.history("chat")
    assert (first.name, answer.tool_call_id, recallable(ann)) == ("Ann", "c", [ASKED])
    assert asking.tool_calls[0]["function"] == {"name": "find", "arguments": '{"q": 1}'}


def test_graphs_become_notes_of_what_is_true_now(ann, load):
    edges = [
        {"uuid": "1", "fact": "Rowed for Ran", "expired_at": "2024-01-01"},
        {"uuid": "2", "fact": "Rows for Njord", "valid_at": "2024-01-01", "created_at": "2025-01-01"},
        {"uuid": "3", "fact": "Is treasurer", "invalid_at": "2990-01-01", "expired_at": "2025-01-01"},
    ]
    assert load({"edges": edges, "nodes": None})["left_out"] == {"facts that are no longer true": 1}
    notes = {one.text: one for one in ann.memories()}
    assert (notes["Rows for Njord"].at.year, notes["Is treasurer"].expires_at.year) == (2024, 2990)
    entity = {"name": "Ann", "entityType": "person", "observations": ["Rows", "Swims"]}
    relation = {"from": "Ann", "to": "Njord", "relationType": "rows_for"}
    assert load(lines({"type": "entity", **entity}, {"type": "relation", **relation}))["stored"] == 3
    assert load({"entities": [entity], "relations": [relation]})["present"] == 3
    assert recallable(ann)[:3] == ["Ann rows for Njord", "Ann: Rows", "Ann: Swims"]


NOTES = """---
name: club
---
# Memory

Text, note and message are words.

## Crew/boats
1. Ann rows
   bow.
   - On Sundays

### Kit
Bo dislikes:
* Wet socks

Note:
- Oars are shared

## Fees
| Name | Note |
|---|---|
| Ann | Paid |

Run:
```sh
# no heading
```
"""


@pytest.mark.parametrize("name", ["MEMORY.md", "pasted"])
def test_markdown_loses_no_line(ann, load, name):
    assert load(NOTES.replace("\n", "\r\n"), name=name)["format"] == "markdown"
    assert {one.text: one.scope for one in ann.memories()} == {
        "Text, note and message are words.": "/",
        "Ann rows\nbow.\n- On Sundays": "/Crew-boats",
        "Bo dislikes: Wet socks": "/Crew-boats/Kit",
        "Oars are shared": "/Crew-boats/Kit",
        "Name: Ann; Note: Paid": "/Fees",
        "Run: ```sh\n# no heading\n```": "/Fees",
    }
    assert load(NOTES.replace("* Wet", "•\xa0Wet") + "\n- New\n", name=name)["stored"] == 1


def test_a_table_under_a_comment_stays_a_table(load):
    assert load("# Exported today\ntext,mood\nHi,glad\n")["format"] == "csv"


def test_a_refusal_lists_the_fields_and_the_formats(load):
    for data, fields in [
        (DESK, "Ref, Client, Incoming, Logged, Details"),
        ([{"who": 1, "what": 2}], "who, what"),
    ]:
        with pytest.raises(InvalidRequestError, match=f"{fields}.*--map text=") as refused:
            load(data)
        assert all(f"\n  {name} " in str(refused.value) for name in FORMATS)


def test_an_import_says_how_it_reads_and_warns_of_what_it_may_have_missed(ann, load):
    result = load("Report\n" + DESK, "--map", "text=details", "--dry-run")
    assert (result["fields"], result["unused"]) == (
        {"text": ["Details"]},
        ["Ref", "Client", "Incoming", "Logged"],
    )
    for told in ("Format: csv", "ann | chat | no time | user: Oar broke", "lines above the header"):
        assert told in result["told"]
    assert "No role or session or time was found" in result["warnings"][0] and not ann.sessions()
    assert load("role,text,time,mood\nuser,Hi,2025-05-04,glad\n")["warnings"] == []
    assert "newest first" in load("role,text,time\nuser,B,2025-05-05\nuser,A,2025-05-04\n")["told"]
    assert "recall cannot find" in load([{"role": "user", "content": [{"words": "Hi"}]}])["told"]
    assert "\x1b[2J" not in load("text,\x1b[2J\n\x1b[2J,1\n")["told"]


def test_options_map_any_column_and_any_role(ann, load):
    mapped = [
        f"--map={pair}"
        for pair in ("text=Details", "role=Incoming", "session=Ref", "user=Client", "time=Logged")
    ]
    result = load(DESK, *mapped, "--role", "Yes=user", "--role", "no=assistant", space=None)
    assert said(ann, "7") == [("user", "Oar broke"), ("assistant", "Sending one")] and not result["unused"]
    speakers = "speaker,text,day,clock\nAnn,Hi,2025-05-04,10:30\nDesk,Hello,2025-05-04,10:31\nLog,Joined,,\n"
    load(speakers, "--role=desk=assistant", "--role=log=skip", "--map=time=day", "--map=time=clock")
    assert [(one.role, one.name, one.at.minute) for one in ann.history("chat")] == [
        ("user", "Ann", 30),
        ("assistant", "Desk", 31),
    ]
    nested = {"ref": "r", "turns": [{"by": {"kind": "x"}, "said": "Deep"}]}
    load(
        nested,
        "--map=list=turns",
        "--map=text=said",
        "--map=role=by.kind",
        "--map=session=ref",
        "--role=*=user",
    )
    assert said(ann, "r") == [("user", "Deep")]
    for options, cause in [
        (["--map=role=Incoming"], "'yes' is no role.*--role 'yes=user'"),
        (["--map=time=Loged"], "--map time=Loged.*Logged"),
        (["--map=colour=Ref"], "begin with one of"),
        (["--role=yes=boss"], "end with one of"),
        (["--format=word"], "no format 'word'"),
        (["--format=chatgpt"], "not JSON"),
    ]:
        with pytest.raises(InvalidRequestError, match=cause):
            load(DESK, "--map=text=Details", *options)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "По воскресеньям я занимаюсь греблей."),
        ("cp932", "日曜日にボートを漕いでいます。"),
        ("utf-8", "Tromsø"),
    ],
)
def test_the_encoding_is_found_however_late_it_shows(ann, load, encoding, text):
    data = ("role,text\n" + f"system,{'a b ' * 25_000}\n" * 3 + f"user,{text}\n").encode(encoding)
    told = load(data)["told"]
    assert recallable(ann) == [text] and (f"Read as {encoding}" in told) == (encoding != "utf-8")
    assert load(data, "--encoding", encoding)["present"] == 4


def test_bytes_that_do_not_fit_the_named_encoding_are_refused(load):
    with pytest.raises(InvalidRequestError, match="Line 3: This is not utf-8"):
        load(b"text\nfine\n\xff\n", "--encoding", "utf-8")


def test_half_an_emoji_becomes_a_question_mark(ann, load):
    talk = [{"role": "user", "content": text} for text in ("a\ud83d", "\ud83dé", "\ude00 🐝 \\ud83d")]
    assert [load(shape)["present"] for shape in (lines(*talk), talk)] == [0, 3]
    assert [text for _, text in said(ann, "chat")] == ["a?", "?é", "? 🐝 \\ud83d"]


def test_a_time_keeps_its_offset(ann, load):
    load("text,time\nLate,2025-05-04T23:30-08:00\n")
    load([{"memory": "Early", "created_at": "2025-05-05T01:00+05:30"}])
    assert load([{"memory": " "}])["blank"] == 1
    offsets = {one["type"]: one["utc_offset"] for one in ann.export() if "utc_offset" in one}
    assert offsets == {"message": -480, "note": 330}
    assert load("text,time\nLate,2025-05-05T07:30Z\n")["present"] == 1


@pytest.mark.parametrize("field", ["user", "Customer ID", "email"])
def test_several_peoples_messages_do_not_go_to_one_space_unless_that_is_meant(load, field):
    def table(*people):
        rows = (f"{name},user,1,2025-05-04 10:0{n},Hello\n" for n, name in enumerate(people))
        return f"{field},role,session,time,text\n{''.join(rows)}"

    with pytest.raises(InvalidRequestError, match=f"user={field}.*--mix-users"):
        load(table("ann", "bo"))
    assert load(table("ann", "bo"), "--mix-users")["stored"] == 2
    assert load(table("ann", "ann"), "--dry-run")["warnings"] == []
    assert load(table("ann", "bo"), "--dry-run", "--map", f"user={field}", space=None)["warnings"] == []


def test_words_beside_an_empty_content_are_read_or_warned_of(load, ann):
    parts = {"role": "assistant", "content": "", "parts": [{"type": "text", "text": ANSWERED}]}
    done = load([{"role": "user", "content": "", "said": ASKED}, parts])
    assert recallable(ann) == [ANSWERED] and "1 messages have no text" in done["told"]


def test_a_langgraph_history_gives_each_message_once_and_a_summary_is_not_the_users_words(load, ann):
    summary = {"type": "human", "content": "Summary", "additional_kwargs": {"lc_source": "summarization"}}
    talk = [summary, {"type": "human", "content": ASKED}, {"type": "ai", "content": ANSWERED}]
    talk = [{**one, "id": f"m{n}"} for n, one in enumerate(talk)]
    load(
        [
            {"values": {"messages": talk[:length]}, "config": {"configurable": {"thread_id": thread}}}
            for thread in "ab"
            for length in (3, 2)
        ]
    )
    assert said(ann, "a") == said(ann, "b") == [("user", "Summary"), *CHAT]
    assert "Summary" not in recallable(ann)


def test_the_first_records_are_shown_with_their_secrets_masked(load):
    told = load([{"role": "user", "content": "My password is Tr0ub4dor&3"}], "--dry-run")["told"]
    assert "My password is [redacted password]" in told and "Tr0ub4dor" not in told
