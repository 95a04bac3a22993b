"""Who did what, and what it used, with no text and no name."""

import json

from memcroft.engine.access import Keys
from memcroft.engine.dispatch import Engine
from memcroft.storage import keys
from memcroft_lambdas.credentials import by_iam, by_jwt, by_key
from memcroft_lambdas.routes import Routes
from tests.support.bodies import body_for
from tests.support.command import memcroft
from tests.support.events import call, subject
from tests.support.talk import user

EVENTS = {
    "forget": "forget",
    "remove-messages": "forget",
    "apply-retention": "forget",
    "erase": "erase",
    "dump": "export",
    "redact": "redact",
    "recall": None,
    "preview-forget": None,
}


def lines(log):
    return [json.loads(line) for line in log.getvalue().splitlines()]


def test_each_line_names_the_credential_and_the_hash_that_the_command_gives(engine, log):
    key = Keys(engine.table).create(tenant="shop", space="annabel")
    routes = Routes(engine, by_key(Keys(engine.table)))
    for name in EVENTS:
        call(routes, name, body_for(name, "annabel"), header=f"Bearer {key}")
    call(routes, "erase", {"space": "bob"}, header=f"Bearer {key}")
    hashed = memcroft("--url", f"sqlite:///{engine.table.path}", "space-hash", "annabel", "--tenant", "shop")
    *allowed, refused = lines(log)
    assert {(line["credential"], line["space"]) for line in allowed} == {
        (f"key:{key[4:16]}", hashed.stdout.strip())
    }
    assert [line.get("audit") for line in allowed] == list(EVENTS.values())
    assert (refused["audit"], refused["status"], refused["space"]) == (
        "erase",
        403,
        keys.space("shop", "bob"),
    )
    assert "annabel" not in log.getvalue() and key not in log.getvalue()


def test_a_role_is_named_by_its_arn_and_a_token_by_a_hash(engine, log):
    arn = "arn:aws:iam::123456789012:role/agent"
    call(
        Routes(engine, by_iam("default")), "count", {"space": "annabel"}, authorizer={"iam": {"userArn": arn}}
    )
    call(Routes(engine, by_jwt("default")), "count", {"space": "annabel"}, authorizer=subject("annabel"))
    assert [line["credential"] for line in lines(log)] == [arn, f"jwt:{keys.space('default', 'annabel')}"]


def test_a_line_has_the_capacity_and_tokens_of_its_own_call(open_store, log):
    routes = Routes(Engine(open_store("dynamodb").table), by_jwt("default"))
    call(routes, "persist", {"space": "ann", "messages": [user("I keep bees")]}, authorizer=subject("ann"))
    call(routes, "recall", {"space": "ann", "query": "bees"}, authorizer=subject("ann"))
    call(routes, "history", {"space": "ann"}, authorizer=subject("ann"))
    persist, recall, history = lines(log)
    assert persist["write_units"] > 5 and persist["embedding_tokens"] > 0 and recall["search_bytes"] > 0
    assert history["read_units"] > 0 and history.keys().isdisjoint({"embedding_tokens", "write_units"})


def test_a_direct_client_logs_its_audit_events_itself(local_store, caplog):
    caplog.set_level("INFO", "memcroft.audit")
    ann = local_store.client.space("annabel")
    ann.remember("keeps bees")
    ann.erase()
    Keys(local_store.table).revoke(key := Keys(local_store.table).create())
    events = [json.loads(record.message) for record in caplog.records if record.name == "memcroft.audit"]
    assert [event["audit"] for event in events] == ["erase", "create-key", "revoke-key"]
    assert events[0]["space"] == keys.space("default", "annabel") and events[2]["key"] == key[4:16]


def test_a_merge_needs_rights_to_both_spaces_and_its_line_names_both(engine, log):
    made, body = Keys(engine.table), {"space": "annabel", "source": "visitor"}
    routes = Routes(engine, by_key(made))
    tried = [made.create(space="annabel"), made.create(space="annabel", also=["visitor"])]
    tried += [made.create(space="visitor", also=["annabel"]), made.create()]
    assert [call(routes, "merge", body, header=f"Bearer {key}")[0] for key in tried] == [403, 403, 403, 200]
    hashes = tuple(keys.space("default", name) for name in body.values())
    assert {(line["audit"], line["space"], line["source"]) for line in lines(log)} == {("merge", *hashes)}
