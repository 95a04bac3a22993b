import os
import re
import signal
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memcroft import AccessDeniedError, AuthenticationError, Memcroft, create_store
from memcroft.engine.opening import Address
from memcroft.table.port import Key, Put
from tests.support.command import COMMAND, memcroft, memcroft_json, memcroft_process, serving
from tests.support.tables import dump
from tests.support.talk import texts, user


def test_a_note_is_remembered_recalled_shown_and_forgotten(local_store, monkeypatch):
    monkeypatch.setenv("MEMCROFT_URL", local_store.url)
    note = memcroft(
        "remember", "keeps bees", "--space", "ann", "--scope", "/hobby", "--meta", "n=1"
    ).stdout.strip()
    memcroft("remember", "-", "--space", "ann", stdin="keeps hens\n")
    assert (
        memcroft_json("recall", "bees", "--space", "ann", "--meta", "n=1")["hits"][0]["memory"]["id"] == note
    )
    assert re.search(r"keeps hens.*keeps bees", memcroft("list", "--space", "ann").stdout, re.S)
    assert re.search(r"space +ann.*surface +cli.*keeps bees", memcroft("show", note).stdout, re.S)
    assert "needs a filter" in memcroft("forget", "--space", "ann", status=1).stderr
    assert memcroft_json("forget", note, "--space", "ann") == {"forgotten": 1}
    assert "no memory" in memcroft("show", note, status=1).stderr
    assert "--yes" in memcroft("erase", "--space", "ann", status=1).stderr and "hens" in local_store.raw()
    memcroft("erase", "--space", "ann", "--yes")
    assert "hens" not in local_store.raw()


def test_erasing_a_space_of_another_tenant_warns_and_names_this_one(local_store):
    with Memcroft(f"{local_store.url}?tenant=shop") as shop:
        shop.space("carol").remember("keeps hens")
    erase = ("erase", "--space", "carol", "--yes")
    assert "tenant 'default' has no space 'carol'" in memcroft("--url", local_store.url, *erase).stderr
    assert "no space" not in memcroft("--url", f"{local_store.url}?tenant=shop", *erase).stderr


def test_stored_text_reaches_the_terminal_as_text(local_store):
    hostile = "tea \x1b]0;owned\x07 [bold]x[/nope] \u202e"
    turn = local_store.client.space(hostile).persist([user(hostile, name=hostile)], hostile).receipts[0].turn
    for command in (["list"], ["recall", "tea"], ["show", turn], ["history", hostile], ["history"]):
        printed = memcroft("--url", local_store.url, *command, "--space", hostile).stdout
        assert "[bold]x[/nope]" in printed and not re.search("[\x1b\x07\u202e]", printed)


def test_serve_takes_the_keys_that_the_command_makes(local_store):
    direct = ("--url", local_store.url)
    key = memcroft(*direct, "keys", "create", "--space", "ann").stdout.removesuffix("\n")
    revoked = memcroft(*direct, "keys", "create", "--read-only").stdout.strip()
    listed = memcroft_json(*direct, "keys", "list")
    assert [(one["space"], one["read_only"]) for one in listed] == [("ann", False), (None, True)]
    memcroft(*direct, "keys", "revoke", listed[1]["id"])
    with serving(local_store.url, "--require-key") as server:
        client = Memcroft(server.url, api_key=key)
        client.space("ann").persist([user("I fly aisle.")])
        with pytest.raises(AccessDeniedError):
            client.space("bo").count()
        with pytest.raises(AuthenticationError):
            Memcroft(server.url, api_key=revoked).info()
        api = ("--url", server.url, "--api-key", key)
        assert {check["state"] for check in memcroft_json(*api, "doctor")} == {"ok"}
        assert "dynamodb://TABLE" in memcroft(*api, "keys", "create", status=1).stderr
    assert (
        texts(local_store.client.space("ann").memories()) == ["I fly aisle."] and key not in local_store.raw()
    )


def test_init_makes_a_table_that_the_doctor_finds_well_until_its_model_is_denied(
    emulator, models, monkeypatch
):
    monkeypatch.setenv("AWS_ENDPOINT_URL", emulator.url)
    direct = ("--url", "dynamodb://made-by-init")
    assert "memcroft init" in memcroft(*direct, "list", "--space", "ann", status=1).stderr
    assert "titan" in memcroft(*direct, "init", "--own-dimensions", "8").stdout
    assert "Ready" in memcroft(*direct, "init").stdout
    checks = {check["check"]: check for check in memcroft_json(*direct, "doctor")}
    assert [
        checks[name]["state"] for name in ("credentials", "indexes", "embedder", "write", "worker", "jobs")
    ] == ["ok"] * 6
    assert checks["search"]["state"] == "ok" and checks["search"]["detail"].count("100%") == 9
    assert "index lag at most" in checks["write"]["detail"] and memcroft_json(*direct, "spaces") == []
    models.denied = True
    assert re.search(r"failed +embedder", memcroft(*direct, "doctor", status=1).stdout)


class ZeroQuota(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"Quota": {"Value": 0.0}}')


def test_the_doctor_reports_a_region_without_ranges_and_a_quota_of_zero(emulator, models, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", emulator.url)
    direct = ("--url", "dynamodb://equality-only-doctor")
    create_store(direct[1], embedder="bedrock@256", own_dimensions=8)
    with HTTPServer(("127.0.0.1", 0), ZeroQuota) as quotas:
        threading.Thread(target=quotas.handle_request, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL_SERVICE_QUOTAS", f"http://127.0.0.1:{quotas.server_port}")
        said = memcroft(*direct, "doctor", status=1).stdout
    assert re.search(r"warning +search .*100%.*refuses range filters", said)
    assert re.search(r"failed +quota +Titan allows 0", said)
    assert not [item for item in dump(Address.parse(direct[1]).open()) if "doctor#" in item["pk"]]


def test_verify_finds_each_kind_of_damage_and_repair_fixes_it(local_store):
    ann, table = local_store.client.space("ann"), local_store.table
    ann.remember(
        "order ZX-48213", scope="/a", categories=["x"], vector=[1, 2], expires_at="2999-01-01T00:00Z"
    )
    gone = ann.remember("zanzibar", scope="/b")
    before = dump(table)
    ann.forget(ids=[gone.id])
    sound = dump(table)
    direct = ("--url", local_store.url, "doctor", "--space", "ann")
    assert "0 faults" in memcroft(*direct, "--verify").stdout
    table.discard([Key.of(item) for item in sound if item["sk"][:2] in ("p#", "v#", "c#", "x#")])
    table.transact([Put(item) for item in before if item not in sound and not item["sk"].startswith("m#")])
    assert "--repair" in memcroft(*direct, "--verify", status=1).stdout
    assert "all repaired" in memcroft(*direct, "--repair").stdout
    assert {Key.of(item) for item in dump(table)} == {Key.of(item) for item in sound} and ann.count() == 1
    assert texts(ann.recall(vector=[1, 2], scope="/a")) == texts(ann.recall("ZX-48213")) == ["order ZX-48213"]


def test_a_failed_job_is_listed_and_retried(local_store, models):
    direct = ("--url", local_store.url)
    models.denied = True
    assert "only by its words" in memcroft(*direct, "remember", "keeps bees", "--space", "ann").stderr
    [job] = memcroft_json(*direct, "jobs")
    assert (job["kind"], job["space"], job["state"]) == ("embed", "ann", "retrying") and "bees" not in job[
        "error"
    ]
    models.denied = False
    memcroft(*direct, "jobs", "retry")
    assert (
        "Failed: 0" in memcroft(*direct, "work", "--once").stdout
        and memcroft_json(*direct, "jobs", "list") == []
    )


@pytest.mark.parametrize("kind", ["sqlite", "dynamodb"])
def test_recall_keeps_working_through_an_interrupted_change_of_embedder(open_store, models, kind):
    store, said = open_store(kind), ["keeps bees", "keeps hens", "drives vans"]
    store.client.space("ann").remember_many({"text": text} for text in said)

    def all_are_found():
        with Memcroft(store.url) as client:
            best = [client.space("ann").recall(text).hits[0] for text in said]
        return [(hit.memory.text, round(hit.similarity, 3)) for hit in best] == [(text, 1) for text in said]

    command = ("--url", store.url, "reembed", "--to", "openai:other@32")
    models.refuse = lambda body: body["model"] == "other" and len(body["input"]) > 1 and "too many"
    models.fail = lambda text: text == "keeps hens"
    assert "1 memories are still to be done" in memcroft(*command, status=1).stderr
    models.fail = models.refuse = None
    assert all_are_found()
    assert "Every memory" in memcroft(*command).stdout
    models.requests.clear()
    assert all_are_found() and {request.model for request in models.requests} == {"other"}


def test_the_demo_briefs_a_second_process_and_then_forgets_with_the_real_model():
    printed = memcroft_process("demo").stdout
    assert len(set(re.findall(r"Process (\d+)", printed))) == 2
    before, after = re.findall(r"(?m)(?:^    \| .*\n)+", printed)
    assert all(text in told for told in (before, after) for text in ("name: Maya", "R-7731", "hold a pair"))
    assert "allergies: latex" in before and "latex" not in after


def test_the_help_groups_every_command_with_the_everyday_ones_first():
    printed = memcroft("--help").stdout
    assert printed.index("Everyday:") < printed.index("  briefing ") < printed.index("Running a store:")
    assert "  keys " in printed and "..." not in printed.partition("Everyday:")[2]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_piped_text_is_decoded_and_the_url_may_follow_the_command(local_store, encoding):
    command = [*COMMAND, "remember", "-", "--space", "ann", "--url", local_store.url]
    subprocess.run(command, input="café\r\n".encode(encoding), check=True, timeout=60)
    assert [one.text for one in local_store.client.space("ann").memories()] == ["café"]


def test_serving_on_a_port_in_use_says_so_and_claims_nothing(local_store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = memcroft("--url", local_store.url, "serve", "--port", taken.getsockname()[1], status=1).stderr
    assert "another --port" in said and "Serving" not in said


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="There is no device that is always full.")
@pytest.mark.parametrize("command", [["export"], ["spaces", "--json"]])
def test_output_that_cannot_be_written_is_one_line_of_error(local_store, command):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*COMMAND, "--url", local_store.url, *command], stdout=full, stderr=subprocess.PIPE, timeout=60
        )
    assert done.returncode == 1 and done.stderr.endswith(b"Error: [Errno 28] No space left on device\n")


def test_ctrl_c_ends_an_mcp_server_whose_input_is_still_open(local_store):
    command = [*COMMAND, "--url", local_store.url, "mcp", "--space", "ann"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        assert b"result" in server.stdout.readline()
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == -signal.SIGINT
