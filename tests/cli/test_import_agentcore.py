import json

import pytest

from memcroft import InvalidRequestError, MemcroftError
from tests.support.agentcore import MEMORY, AgentCore
from tests.support.importing import imported, recallable, said

FACTS, SUMMARIES, TASTES = "facts-0000000001", "summaries-0000000001", "tastes-0000000001"


@pytest.fixture
def memory(monkeypatch):
    with AgentCore() as server:
        for service in ("BEDROCK_AGENTCORE", "BEDROCK_AGENTCORE_CONTROL"):
            monkeypatch.setenv(f"AWS_ENDPOINT_URL_{service}", server.url)
        yield server
        server.shutdown()
    assert not server.faults


@pytest.fixture
def copy(local_store, memory):
    return lambda *options: imported(local_store.url, f"agentcore://{MEMORY}", *options)


def turn(text, role="USER"):
    return {"conversational": {"content": {"text": text}, "role": role}}


def test_events_are_copied_in_time_order_and_a_rerun_adds_only_what_is_new(local_store, memory, copy):
    memory.event("ann", "trip", turn("Third"), turn("Fourth", "ASSISTANT"), second=9)
    memory.event("ann", "trip", turn("Yes"), second=5, metadata={"channel": {"stringValue": "web"}})
    memory.event("ann", "trip", turn("Yes"), turn("Second", "OTHER"), second=5)
    memory.event("ann", "trip", turn("What if"), branch={"name": "other", "rootEventId": "1#a1"})
    memory.event("ann/x", "trip", turn("Mine"))
    memory.errors = {"ListEvents": ["ThrottledException", None, "ServiceException", "ThrottledException"]}
    assert copy("--dry-run")["stored"] == 7 and not list(local_store.client.spaces())
    assert copy("--only", "ann/x")["stored"] == 1
    result = copy()
    assert (result["stored"], result["present"], result["spaces"]) == (6, 1, ["ann", "ann/x"])
    ann = local_store.client.space("ann")
    assert [text for _, text in said(ann, "trip")] == ["Yes", "Yes", "Second", "Third", "Fourth"]
    assert said(ann, "trip/other") == [("user", "What if")] and "Second" not in recallable(ann)
    assert (ann.history("trip")[0].at.timestamp(), ann.history("trip")[0].metadata) == (
        1750000005,
        {"channel": "web"},
    )

    ann.remove_messages("trip", [2])
    del memory.events[1]
    memory.event("ann", "trip", turn("Fifth"), second=10)
    result = copy()
    assert (result["stored"], result["present"], result["forgotten"]) == (1, 5, 1)
    with pytest.raises(InvalidRequestError, match="would mix"):
        copy("--space", "everyone")


def test_a_record_goes_to_its_one_actor_or_is_reported(local_store, memory, copy):
    memory.strategies = {
        FACTS: "/s/{memoryStrategyId}/u/{actorId}/",
        SUMMARIES: "/sum/{actorId}/{sessionId}",
        TASTES: "tastes/{actorId}",
    }
    for actor in ("ann", "ann2", "ann/x"):
        memory.event(actor, "x", {"blob": "{}"})
        memory.record(f"Of {actor}", f"/s/{FACTS}/u/{actor}/", FACTS)
    memory.record("Summary", "/sum/ann/x", SUMMARIES)
    memory.record(json.dumps({"preference": "Likes tea", "context": "Asked"}), "tastes/ann2", TASTES)
    memory.record("Of one with no events", f"/s/{FACTS}/u/ann3/", FACTS)
    # With no strategy to go by, this is ann's summary of session x, or ann/x's note.
    memory.strategies["other-0000000001"] = "/sum/{actorId}"
    memory.record("Of either", "/sum/ann/x", "gone-0000000001")
    result = copy()
    assert {name: recallable(local_store.client.space(name)) for name in result["spaces"]} == {
        "ann": ["Of ann", "Summary"],
        "ann2": ["Likes tea", "Of ann2"],
        "ann/x": ["Of ann/x"],
        "ann3": ["Of one with no events"],
    }
    assert result["left_out"]["records with no single actor"] == 1
    assert memory.records[-1]["memoryRecordId"] in result["told"] and "does not remove them" in result["told"]
    memory.records[0]["content"]["text"] = "Changed"
    result = copy()
    assert (result["stored"], result["replaced"], result["present"]) == (0, 1, 5)
    assert copy("--namespace", "/s/{memoryStrategyId}/u/{actorId}", "--only", "ann3")["present"] == 1


def test_a_strands_session_reads_as_plain_words(local_store, memory, copy):
    from strands.types.session import SessionMessage

    def stored(role, *content, redacted=None):
        one = SessionMessage.from_message({"role": role, "content": list(content)}, len(memory.events))
        one.redact_message = redacted and {"role": role, "content": [{"text": redacted}]}
        return json.dumps(one.to_dict())

    use = {"toolUse": {"toolUseId": "t", "name": "weather", "input": {"city": "Bergen"}}}
    result = {"toolResult": {"toolUseId": "t", "status": "success", "content": [{"text": "Rain"}]}}
    memory.event("ann", "s", {"blob": json.dumps({"session_id": "s"})}, {"blob": {"checkpoint": 1}})
    memory.event("ann", "s", turn(stored("user", {"text": "Weather?"})))
    memory.event("ann", "s", turn(stored("assistant", use), "ASSISTANT"), turn(stored("user", result)))
    memory.event("ann", "s", {"blob": json.dumps([stored("assistant", {"text": "It rains."}), "assistant"])})
    memory.event("ann", "s", turn(stored("user", {"text": "Secret"}, redacted="Blocked")))
    assert copy()["left_out"] == {"payloads that hold state or checkpoints": 2}
    ann = local_store.client.space("ann")
    assert [text for _, text in said(ann, "s")] == ["Weather?", [use], [result], "It rains.", "Blocked"]
    assert recallable(ann) == ["Blocked", "It rains.", "Weather?"]


def test_openais_messages_are_unwrapped_and_json_payloads_become_notes(local_store, memory, copy):
    thought = [{"reasoningContent": {"reasoningText": {"text": "Hmm"}}}]
    call = {"id": "t", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    asking = {
        "role": "assistant",
        "content": None,
        "tool_calls": [call],
        "_strands_reasoning_content": thought,
    }
    result = {"role": "tool", "tool_call_id": "t", "content": "Rain", "status": "success"}
    pasted = json.dumps({"role": "editor", "content": "A draft"})
    memory.event("ann", "s", turn(json.dumps({"role": "user", "content": "Weather?"})))
    memory.event("ann", "s", turn(json.dumps(asking), "ASSISTANT"), turn(json.dumps(result), "TOOL"))
    long = json.dumps({"role": "assistant", "content": "It rains."})
    memory.event("ann", "s", {"blob": json.dumps([long, "assistant"])}, turn(pasted))
    memory.event("ann", "s", {"json": {"content": {"viewed": "Ørsta"}}})
    assert (copy()["stored"], copy()["present"]) == (6, 6)
    ann = local_store.client.space("ann")
    assert recallable(ann) == sorted(["Weather?", "It rains.", pasted, '{"viewed": "Ørsta"}'])
    assert ann.history("s")[1].tool_calls == [call] and ann.history("s")[2].tool_call_id == "t"

    # Release 1.1 stored such a message as its JSON, under the same key.
    memory.events[0]["payload"] = [turn("Read otherwise")]
    memory.event("ann", "s", turn("New"))
    assert [copy()[name] for name in ("stored", "present")] == [1, 7]


@pytest.mark.parametrize(("options", "extracts"), [((), False), (("--extract",), True)])
def test_extraction_is_off_unless_asked_for(local_store, memory, copy, options, extracts):
    memory.event("ann", "s", turn("I row"))
    copy(*options)
    [entry] = [one for one in local_store.client.space("ann").export() if one["type"] == "message"]
    assert entry["turn"].get("extract", True) is extracts


def test_a_failed_read_names_its_cause_and_writes_nothing(local_store, memory, copy):
    assert copy()["stored"] == 0
    for session in "ab":
        memory.event("ann", session, turn("Hi"))
    memory.errors = {"ListEvents": [None, "AccessDeniedException"]}
    with pytest.raises(MemcroftError, match="refused ListEvents"):
        copy()
    for address, cause in [("other-0123456789", "did not find"), ("support", "no memory id")]:
        with pytest.raises(InvalidRequestError, match=cause):
            imported(local_store.url, f"agentcore://{address}")
    assert not list(local_store.client.spaces())
    arn = f"arn:aws:bedrock-agentcore:eu-west-1:123456789012:memory/{MEMORY}"
    assert imported(local_store.url, f"agentcore://{arn}")["stored"] == 2


def test_saved_replies_import_as_the_live_memory_does(local_store, memory, copy, tmp_path):
    memory.strategies = {FACTS: "/u/{actorId}"}
    memory.event("ann", "s", turn("One"))
    memory.event("ann", "s", turn("Two"))
    for actor in ("ann", "bo"):
        memory.record(f"Of {actor}", f"/u/{actor}", FACTS)
    (events := tmp_path / "events.json").write_text(json.dumps({"events": memory.events[::-1]}))
    (records := tmp_path / "records.json").write_text(json.dumps({"memoryRecordSummaries": memory.records}))
    imported(local_store.url, events)
    assert said(local_store.client.space("ann"), "s") == [("user", "One"), ("user", "Two")]
    with pytest.raises(InvalidRequestError, match=r"several namespaces.* --namespace"):
        imported(local_store.url, records, "-s", "all")
    assert imported(local_store.url, records, "--namespace", "/u/{actorId}")["spaces"] == ["ann", "bo"]
    result = copy()
    assert (result["stored"], result["present"]) == (0, 4)
