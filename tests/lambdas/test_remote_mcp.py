import json
import re

import httpx
import pytest

from memcroft.engine.access import Keys
from memcroft.storage import keys
from memcroft_lambdas.credentials import by_jwt
from memcroft_lambdas.routes import Routes
from tests.support import mcp_sdks
from tests.support.agents import run_python, texts
from tests.support.events import subject
from tests.support.faults import space_of

NEW = "2026-07-28"
VERSION = "io.modelcontextprotocol/protocolVersion"
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


class Assistant:
    def __init__(self, store, path="/mcp", **rights):
        self.url, self.key = store.url + path, Keys(store.table).create(**rights)

    def post(self, body, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        content = body if isinstance(body, bytes) else json.dumps(body)
        return httpx.post(
            self.url, content=content, headers={"Authorization": f"Bearer {self.key}", **headers}
        )

    def tools(self):
        return [
            tool["name"] for tool in self.post({**PING, "method": "tools/list"}).json()["result"]["tools"]
        ]

    def call(self, name, **arguments):
        reply = self.post({**PING, "method": "tools/call", "params": {"name": name, "arguments": arguments}})
        return reply.json().get("error") or reply.json()["result"]["content"][0]["text"]


@pytest.fixture
def api(open_store):
    return open_store("http")


@pytest.mark.parametrize("major", [1, 2])
def test_each_sdks_client_lists_and_calls_the_tools(api, major):
    mcp_sdks.check_remote(major, f"{api.url}/mcp", Keys(api.table).create(space="ann"))
    [note] = api.client.space("ann").memories()
    assert (note.text, note.source.surface, sorted(note.categories)) == (
        "keeps bees",
        "mcp",
        ["farm", "pets"],
    )


def test_the_space_comes_from_the_key_or_else_from_the_path(api):
    api.client.space("handbook").remember("Refunds take ten days.")
    Assistant(api, "/mcp/bo%20b%2Fc%2541").call("remember", text="keeps wasps")
    assert texts(api.client.space("bo b/c%41")) == ["keeps wasps"]
    assert Assistant(api, "/mcp/bob", space="ann").post(PING).status_code == 403
    assert "/mcp/SPACE" in Assistant(api).post(PING).json()["detail"]
    assert "slash" in Assistant(api, "/mcp/ann/").post(PING).json()["detail"]
    assert httpx.post(f"{api.url}/mcp/ann", json=PING).status_code == 401
    assert "ten days" in Assistant(api, space="ann", also=["handbook"]).call("recall", query="Refunds take?")
    assert "ten days" not in Assistant(api, space="ann").call("recall", query="Refunds take?")
    assert "ten days" not in Assistant(api, "/mcp/handbook", tenant="other").call("list")


@pytest.mark.parametrize(
    ("path", "rights"),
    [
        ("/mcp", {"space": "ann", "read_only": True}),
        ("/mcp-read-only", {"space": "ann"}),
        ("/mcp-read-only/ann", {}),
        ("/mcp/ann", {"space": "bob", "also": ["ann"]}),
    ],
)
def test_a_reader_neither_sees_nor_can_call_the_tools_that_write(api, path, rights):
    note, reader = api.client.space("ann").remember("keeps bees"), Assistant(api, path, **rights)
    assert "keeps bees" in reader.call("list") and reader.tools() == ["recall", "list", "briefing"]
    for name in ("remember", "update", "forget", "update_profile"):
        assert reader.call(name, id=note.id, text="keeps hens")["code"] == -32602
    assert texts(api.client.space("ann")) == ["keeps bees"]


def test_an_assistant_fills_the_profile_and_is_briefed_with_it_and_with_shared_spaces(api):
    api.client.space("handbook").remember("Refunds take ten days.")
    assistant = Assistant(api, space="ann", also=["handbook"])
    listed = assistant.post({**PING, "method": "tools/list"}).json()["result"]["tools"]
    assert "- allergies (list" in listed[-1]["description"]
    assistant.call("update_profile", field="allergies", value="peanuts")
    assert "allergies: peanuts" in assistant.call("briefing", message="hi")
    assert re.search("(?s)peanuts.*ten days", assistant.call("briefing", message="Refunds take?"))
    [value] = api.client.space("ann").profile().fields["allergies"]
    assert "remove it themselves" in assistant.call("forget", id=value.id)


def test_an_end_users_key_writes_only_as_the_user(api):
    ann, phone = api.client.space("ann"), Assistant(api, space="ann", end_user=True)
    staff = ann.remember("No refund is due")
    ann.remember("Suspected of fraud", private=True, owner="staff")
    assert phone.tools() == ["recall", "list", "remember", "forget", "briefing"]
    assert "cannot use" in phone.call("update_profile", field="name", value="Maya")
    assert "cannot change" in phone.call("update", id=staff.id, text="A refund is due")
    mine = re.search('"(.*)"', phone.call("remember", text="I was promised a refund"))[1]
    assert (ann.get(mine).source.surface, ann.get(staff.id).text) == ("end-user", staff.text)
    assert "fraud" not in phone.call("list") + phone.call("recall", query="Suspected of fraud")


def test_each_request_logs_one_line_and_a_forget_is_an_audit_event(api, log):
    note = api.client.space("annabel").remember("keeps bees")
    owner, reader = Assistant(api, space="annabel"), Assistant(api, space="annabel", read_only=True)
    owner.call("recall", query="bees")
    for assistant in (reader, owner, owner):
        assistant.call("forget", id=note.id)
    owner.call("bees")
    lines = [json.loads(line) for line in log.getvalue().splitlines()][1:]
    assert [tuple(line.get(name) for name in ("tool", "audit", "count", "error")) for line in lines] == [
        ("recall", None, None, None),
        (None, "forget", None, "json-rpc -32602"),
        ("forget", "forget", 1, None),
        ("forget", "forget", None, "not-found"),
        (None, None, None, "json-rpc -32602"),
    ]
    assert {line["space"] for line in lines} == {keys.space("default", "annabel")}
    assert lines[0]["credential"] == f"key:{owner.key[4:16]}" and lines[0]["embedding_tokens"] > 0
    assert not re.search("annabel|bees", log.getvalue())


def test_a_message_that_breaks_the_protocol_gets_its_error_and_changes_nothing(api):
    assistant = Assistant(api, space="ann")

    def code(body, **headers):
        reply = assistant.post(body, **headers)
        return reply.status_code, reply.json()["error"]["code"]

    def remembering(version):
        params = {"name": "remember", "arguments": {"text": "x"}, "_meta": {VERSION: version}}
        return {**PING, "method": "tools/call", "params": params}

    right = {"mcp_protocol_version": NEW, "mcp_method": "tools/call", "mcp_name": "remember"}
    for name in right:
        assert code(remembering(NEW), **{**right, name: "list"}) == (400, -32020)
        assert code(remembering(NEW), **{n: v for n, v in right.items() if n != name}) == (400, -32020)
    assert code(remembering(NEW), **right) == (400, -32602)
    listing = {"name": "list", "_meta": {VERSION: NEW, "io.modelcontextprotocol/clientCapabilities": {}}}
    for name, status in {
        "=?base64?bGlzdA==?=": 200,
        "=?base64?bGlzdA?=": 400,
        "=?base64?/w==?=": 400,
    }.items():
        reply = assistant.post({**remembering(NEW), "params": listing}, **{**right, "mcp_name": name})
        assert reply.status_code == status
    assert code(PING, mcp_method="tools/list") == (400, -32020)
    assert code(remembering("2099-01-01"), **{**right, "mcp_protocol_version": "2099-01-01"}) == (400, -32022)
    assert code(PING, mcp_protocol_version="2099-01-01") == (400, -32022)
    assert code(PING, mcp_protocol_version=NEW) == (400, -32602)
    assert code(b"{") == code(b"\xff") == code(b"[" * 100_000) == (400, -32700)
    assert code([PING]) == code({**PING, "id": None}) == code({**PING, "params": [1]}) == (400, -32600)
    assert code({**PING, "method": "resources/list"}) == (200, -32601)
    assert code({**PING, "method": "tools/call", "params": {"name": []}}) == (200, -32602)
    assert "limit" in assistant.call("recall", query="x", limit="many")
    assert api.client.space("ann").count() == 0
    assert assistant.post({"jsonrpc": "2.0", "method": "notifications/initialized"}).status_code == 202
    assert httpx.get(assistant.url).status_code == 405
    assert assistant.post(PING, origin="https://elsewhere.example").status_code == 403


def test_a_deployed_api_refuses_other_sites_and_names_its_issuer(engine):
    oauth = {"authorization_servers": ["https://login.example"]}
    routes = Routes(engine, by_jwt("default"), origins=["https://app.example", "http://*"], oauth=oauth)

    def ask(method, path, authorizer=None, **headers):
        context = {"stage": "$default", "http": {"method": method}, "domainName": "memory.example"}
        event = {"version": "2.0", "rawPath": path, "headers": headers, "body": json.dumps(PING)}
        return routes.answer({**event, "requestContext": {**context, "authorizer": authorizer}})

    origins = {"https://app.example": 200, "https://elsewhere.example": 403, "http://any": 200, "null": 403}
    for origin, status in origins.items():
        assert ask("POST", "/mcp", subject("ann"), origin=origin)["statusCode"] == status
    assert ask("POST", "/mcp")["statusCode"] == 401
    for path in ("", "/mcp"):
        document = json.loads(ask("GET", f"/.well-known/oauth-protected-resource{path}")["body"])
        assert document == {"resource": f"https://memory.example{path}", **oauth}
        assert ask("OPTIONS", f"/.well-known/oauth-protected-resource{path}")["statusCode"] == 204


def test_the_tools_work_for_a_token_within_an_end_users_rights(engine):
    routes, ann = Routes(engine, by_jwt("default", ["handbook"])), space_of(engine)
    staff = ann.remember("No refund is due")
    ann.remember("A refund would be fraud", private=True, owner="staff")

    def call(name, **arguments):
        context = {"stage": "$default", "http": {"method": "POST"}, "authorizer": subject("ann")}
        body = json.dumps({**PING, "method": "tools/call", "params": {"name": name, "arguments": arguments}})
        event = {"version": "2.0", "rawPath": "/mcp", "headers": {}, "body": body, "requestContext": context}
        return json.loads(routes.answer(event)["body"])["result"]["content"][0]["text"]

    mine = re.search('"(.*)"', call("remember", text="I need a refund", categories=["money"]))[1]
    for shown in (call("list"), call("recall", query="I need a refund")):
        assert "I need a refund" in shown and "fraud" not in shown
    assert "cannot change" in call("update", id=staff.id, text="A refund is due")
    assert call("forget", id=mine) == "Memories forgotten: 1."


def test_the_other_routes_import_none_of_it_and_it_imports_no_sdk():
    program = """
import sys, memcroft_lambdas.routes
assert not [name for name in sys.modules if "mcp" in name or "memcroft_agents" in name]
import memcroft_lambdas.remote_mcp.route
assert "mcp" not in sys.modules
"""
    run_python("-c", program)
