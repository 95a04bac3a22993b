"""What an import leaves out or refuses."""

import json
from datetime import datetime, timedelta, timezone

import pytest

from memcroft import InvalidRequestError
from memcroft_cli.transfer import foreign, json_file
from memcroft_cli.transfer.items import note
from tests.support.importing import imported, recallable

REPLACED = "messages that were edited or regenerated"


@pytest.fixture
def ann(local_store):
    return local_store.client.space("ann")


@pytest.fixture
def load(local_store, tmp_path):
    def run(content, *options, name="chat.json", space=("-s", "ann")):
        (path := tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return imported(local_store.url, path, *space, *options)

    return run


def claude_chat(text, **more):
    return {"uuid": text, "chat_messages": [{"sender": "human", "text": text}], **more}


def test_a_teams_export_is_not_one_persons_memory(load, ann):
    team = [claude_chat(text, account={"uuid": who}) for text, who in (("Bees", "a1"), ("Hens", "b2"))]
    with pytest.raises(InvalidRequestError, match=r"--map user=account\.uuid"):
        load(team)
    assert not ann.count() and load(team[:1])["stored"] == 1
    assert load(team, "--map", "user=account.uuid", space=())["spaces"] == ["a1", "b2"]
    with pytest.raises(InvalidRequestError, match=r"user=metadata\.user_id"):
        load([{"role": "user", "content": "Hi", "metadata": {"user_id": who}} for who in "ab"])


def test_the_manifest_of_claudes_export_says_what_to_download(load):
    with pytest.raises(InvalidRequestError, match=r"conversations-000\.zip"):
        load({"total_files": 1, "data_files": [{"filename": "conversations-000.zip", "export_url": "x"}]})


def test_a_voice_note_is_recallable_and_a_replaced_first_message_is_not(load, ann):
    def said(key, parent, content):
        return {"uuid": key, "parent_message_uuid": parent, "sender": "human", "content": [content]}

    voice = {"type": "voice_note", "title": "Boat", "text": "My boat is red."}
    texts = [{"type": "text", "text": text} for text in ("Old", "Older still", "Go on")]
    messages = [
        said("1", None, texts[0]),
        said("2", "1", texts[1]),
        said("3", None, voice),
        said("4", "3", texts[2]),
    ]
    assert load([{"uuid": "c", "chat_messages": messages}])["left_out"] == {REPLACED: 2}
    assert recallable(ann) == ["Go on", "My boat is red."]


def test_a_chat_that_chatgpt_was_told_not_to_remember_is_left_out(load, ann):
    def chat(text, hidden):
        message = {"author": {"role": "user"}, "content": {"parts": [text]}}
        return {"id": text, "mapping": {"n": {"message": message}}, "is_do_not_remember": hidden}

    result = load([chat("Rowing", False), chat("Divorce", True)])
    assert (list(result["left_out"].values()), recallable(ann)) == ([1], ["Rowing"])


def test_the_rewound_tries_of_a_claude_code_log_are_left_out_and_its_other_forks_stay(load, ann):
    def line(key, parent, role, content=None, **message):
        said = {"role": role, "content": content or key, **message}
        return {"type": role, "uuid": key, "parentUuid": parent, "sessionId": "s", "message": said}

    def result(call):
        return [{"type": "tool_result", "tool_use_id": call, "content": "ok"}]

    log = [
        line("false start", None, "user"),
        line("its reply", "false start", "assistant"),
        line("Set up", None, "user"),
        line("call 1", "Set up", "assistant", id="m"),
        line("call 2", "call 1", "assistant", id="m"),
        line("result 1", "call 1", "user", result("1")),
        line("result 2", "call 2", "user", result("2")),
        line("Ready", "result 2", "assistant"),
        {"type": "system", "uuid": "timing", "parentUuid": "Ready"},
        line("Use Postgres", "timing", "user"),
        line("Use MySQL", "Ready", "user"),
        line("MySQL it is", "Use MySQL", "assistant"),
        line("first answer", "Use Postgres", "assistant"),
        line("Postgres it is", "Use Postgres", "assistant"),
        {"type": "system", "uuid": "compacted", "parentUuid": None, "logicalParentUuid": "Postgres it is"},
        line("Thanks", "compacted", "user"),
    ]
    done = load("\n".join(map(json.dumps, log)), name="log.jsonl")
    assert (done["stored"], done["left_out"][REPLACED]) == (9, 5)
    kept = ["Set up", "call 1", "call 2", "Ready", "Use Postgres", "Postgres it is", "Thanks"]
    assert recallable(ann) == sorted(kept)


def test_the_abandoned_fork_of_a_langgraph_thread_is_left_out(load, ann):
    from langchain_core.messages import AIMessage, HumanMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph

    builder = StateGraph(MessagesState).add_node("reply", lambda state: {"messages": [AIMessage("Done")]})
    graph = builder.add_edge(START, "reply").compile(InMemorySaver())
    thread = {"configurable": {"thread_id": "t"}}
    graph.invoke({"messages": [HumanMessage("Set up")]}, thread)
    before = graph.get_state(thread).config
    for text in ("Use MySQL", "Use Postgres"):
        graph.invoke({"messages": [HumanMessage(text)]}, before)
    states = [
        {
            "values": {"messages": [one.model_dump() for one in state.values["messages"]]},
            "config": state.config,
            "parent_config": state.parent_config,
        }
        for state in graph.get_state_history(thread)
    ]
    load(states)
    assert recallable(ann) == ["Done", "Done", "Set up", "Use Postgres"]


def test_a_mem0_memory_lasts_through_its_last_day_and_one_that_1_1_imported_is_known(load, ann):
    today = datetime.now(timezone.utc).replace(hour=0, minute=0, second=0, microsecond=0)
    tomorrow = today + timedelta(days=1)
    as_before = note("Is in Oslo", expires_at=tomorrow)
    key = f"import-{foreign.hashed(foreign._canonical(as_before), '1')}"
    ann.remember_many([as_before.content.model_copy(update={"key": key})], lasting_keys=True)
    ends = {"Is in Oslo": tomorrow.date(), "Is in Lyon": today.date(), "Is in Rome": tomorrow}
    done = load([{"memory": text, "expiration_date": end.isoformat()} for text, end in ends.items()])
    assert (done["stored"], done["present"]) == (2, 1)
    assert {one.text: one.expires_at for one in ann.memories()} == dict.fromkeys(ends, tomorrow)


def test_a_zep_threads_summary_is_a_note_with_no_name_before_it(load, ann):
    assert load({"uuid": "1", "summary": "Asked about oars", "created_at": "2025-01-01"})["format"] == "zep"
    assert recallable(ann) == ["Asked about oars"]


def test_cards_are_counted_and_a_second_import_doubles_nothing(load, ann):
    card = "My card is 4111 1111 1111 1111"
    records = [{"role": "user", "content": card}, {"role": "user", "content": "Hi"}, {"memory": card}]
    first, again = load(records), load(records)
    assert (first["stored"], first["redacted"], len(first["redacted_kinds"])) == (3, 2, 1)
    assert (again["present"], again["redacted"], "4111" in repr(recallable(ann))) == (3, 0, False)


RECORD = '{"role": "user", "content": "x", "m": %s}'
LAYOUTS = {
    "a list": "[%s]",
    "alone": "%s",
    "lines": RECORD % 1 + "\n%s\n",
    "under messages": '{"messages": [%s]}',
    "a chat store": '{"store": {"s": [%s]}}',
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_record_that_is_too_large_or_has_an_endless_number_gets_a_message(load, monkeypatch, layout):
    monkeypatch.setattr(json_file, "_MOST_VALUES", 1000)
    for value, cause in [("9" * 5000, "number that is too long"), (str([[]] * 1000), "1,000 values")]:
        with pytest.raises(InvalidRequestError, match=rf"Line \d.*{cause}"):
            load(LAYOUTS[layout] % (RECORD % value))
    between = "\n" if layout in ("alone", "lines") else ","
    assert load(LAYOUTS[layout] % between.join([RECORD % 1] * 400), "--dry-run")["stored"] >= 400


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", lambda: f'[{{"content": "{"abc " * 6_400_000}', "value is longer"),
        ("a.csv", lambda: "role,text\nuser,a" + "," * 4_000_000, "row is too long"),
        ("a.md", lambda: "- a\n" * 100_000, "lines and marks"),
    ],
)
def test_what_would_fill_the_memory_is_refused_before_it_is_built(load, name, text, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        load(text(), name=name)
