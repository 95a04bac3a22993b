"""One stack, deployed by the real CDK into the emulator, then updated. The tests run in this order."""

import json
import subprocess
import sys

import boto3
import httpx
import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from playwright.sync_api import expect

from memcroft import Memcroft
from memcroft.api.operations import OPERATIONS, REMEMBER
from memcroft.engine import settings
from memcroft.engine.access import Caller
from memcroft.engine.dispatch import Engine
from memcroft.errors import AccessDeniedError, AuthenticationError
from memcroft.table.dynamodb.driver import DynamoTable
from memcroft.table.dynamodb.provision import create_table
from tests.support import mcp_sdks
from tests.support.bodies import body_for
from tests.support.browser import chromium, sign_in, watched_page
from tests.support.command import console
from tests.support.deployment import DeployError, Deployment, eventually
from tests.support.issuer import AUDIENCE, Issuer, new_key

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="The emulator runs the bundle's Linux wheels."),
    pytest.mark.xdist_group("deployed"),
]


@pytest.fixture(scope="module")
def stack():
    with Deployment(extractor="bedrock", retention_days=365) as deployed:
        yield deployed


@pytest.fixture(autouse=True)
def bedrock(stack):
    stack.models.reset()
    stack.models.chat = lambda system, user: {"facts": []}
    yield
    assert not stack.models.malformed


@pytest.fixture(scope="module")
def key(stack):
    return stack.keys.create()


def post(stack, name, body, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    # The address is plain HTTP, and loading the certificates for each of 400 calls takes seconds.
    return httpx.post(f"{stack.url}/v1/{name}", json=body, headers=headers, timeout=60, verify=False)


def signed_ping(stack, path):
    request = AWSRequest(
        "POST", stack.url + path, data=json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"})
    )
    SigV4Auth(boto3.Session().get_credentials(), "execute-api", "us-east-1").add_auth(request)
    return httpx.post(
        request.url, content=request.data, headers=dict(request.headers), timeout=60
    ).status_code


def statuses(stack, token):
    return {post(stack, name, body_for(name, "ann"), token).status_code for name in OPERATIONS}


def function(stack, description):
    listed = stack.client("lambda").list_functions()["Functions"]
    return next(each for each in listed if each["Description"] == description)


def logged(stack, description):
    group = function(stack, description)["LoggingConfig"]["LogGroup"]
    events = stack.client("logs").filter_log_events(logGroupName=group)["events"]
    return "\n".join(event["message"] for event in events)


def test_the_deploy_records_its_settings_in_the_table(stack):
    recorded = settings.load(stack.table)
    assert recorded.embedders == ["bedrock:amazon.titan-embed-text-v2:0"]
    assert (recorded.extractor, recorded.retention_days, recorded.stack) == ("bedrock", 365, True)


def test_an_idle_sweep_prints_nothing(stack):
    name = function(stack, "Memcroft worker")["FunctionName"]
    swept = stack.client("lambda").invoke(FunctionName=name, Payload=json.dumps({"source": "aws.events"}))
    assert "FunctionError" not in swept
    lines = logged(stack, "Memcroft worker").splitlines()
    assert lines and not [line for line in lines if "{" in line]


def test_the_worker_logs_each_change_of_a_key(stack):
    made = stack.keys.create()
    stack.keys.revoke(made)
    events = eventually(lambda: "revoke-key" in (text := logged(stack, "Memcroft worker")) and text)
    assert "create-key" in events and made[4:16] in events and made not in events


def test_what_one_client_persists_another_recalls(stack, key):
    said = [{"role": "user", "content": text} for text in ("I always book an aisle seat.", "My cat is Miso.")]
    Memcroft(stack.url, api_key=key).space("ann").persist(said, session="trip")
    best = Memcroft(stack.url, api_key=key).space("ann").recall("which seat do I book?").hits[0]
    assert (best.memory.text, best.memory.source.session) == (said[0]["content"], "trip")
    assert best.similarity > 0.4
    log = logged(stack, "Memcroft api")
    assert '"operation":"recall"' in log
    assert "aisle" not in log and key not in log


def test_the_role_allows_every_operation(stack, key):
    post(stack, "remember", {"space": "all", "notes": [{"id": "n1", "text": "Prefers email"}]}, key)
    for name in OPERATIONS:
        reply = post(stack, name, body_for(name, "all"), key)
        assert reply.status_code == 200, (name, reply.text)


def test_the_worker_embeds_what_was_kept_while_the_model_was_down(stack, key):
    bob = Memcroft(stack.url, api_key=key).space("bob")
    stack.models.down = True
    bob.remember("Allergic to peanuts")
    assert post(stack, "jobs", {"space": "bob"}, key).json()["jobs"]
    stack.models.down = False
    post(stack, "retry-jobs", {"space": "bob"}, key)
    name = function(stack, "Memcroft worker")["FunctionName"]

    def embedded():
        stack.client("lambda").invoke(FunctionName=name, Payload=json.dumps({"source": "aws.events"}))
        return bob.recall("allergic to peanuts").hits[0].similarity

    assert eventually(embedded) > 0.8


def test_the_stream_wakes_the_worker_to_extract_a_fact(stack, key):
    def extractor(system, user):
        turns = [turn["n"] for turn in json.loads(user)["turns"] if "Oslo" in turn["text"]]
        return {
            "facts": [{"text": "The user lives in Oslo.", "sources": [n], "quote": "Oslo"} for n in turns]
        }

    stack.models.chat = extractor
    events = stack.client("events")
    (sweep,) = events.list_rules()["Rules"]
    events.disable_rule(Name=sweep["Name"])
    cy = Memcroft(stack.url, api_key=key).space("cy")
    cy.persist([{"role": "user", "content": "I live in Oslo now."}], session="move")
    cy.wait(60)
    (fact,) = cy.memories(kinds=["fact"])
    events.enable_rule(Name=sweep["Name"])
    assert fact.text == "The user lives in Oslo."
    assert [cy.get(each).text for each in fact.source.memories] == ["I live in Oslo now."]
    assert {each.model for each in stack.models.requests if each.kind == "chat"} == {
        "us.amazon.nova-micro-v1:0"
    }


def test_a_large_reply_comes_back_whole(stack, key):
    session = Memcroft(stack.url, api_key=key).space("large")
    content = '"é\\' * 200_000
    session.persist([{"role": "tool", "content": content}], session="s")
    assert session.history("s")[0].content == content


def test_without_a_good_key_every_route_is_a_problem(stack):
    assert statuses(stack, None) == statuses(stack, "mck_wrong") == {401}
    for method, path, status in (
        ("GET", "/nothing", 404),
        ("GET", "/v1/recall", 405),
        ("POST", "/v1/nothing", 404),
    ):
        reply = httpx.request(method, stack.url + path, timeout=60)
        assert (reply.status_code, reply.json()["status"]) == (status, status)


def test_both_mcp_clients_use_the_tools(stack, key):
    mcp_sdks.check_remote(1, f"{stack.url}/mcp", stack.keys.create(space="bee keeper"))
    mcp_sdks.check_remote(2, f"{stack.url}/mcp/bee%20keeper", key)
    assert Memcroft(stack.url, api_key=key).space("bee keeper").count() == 2


def test_the_api_serves_its_console(stack):
    page, script = (httpx.get(stack.url + path, timeout=60) for path in ("/console", "/console/app.js"))
    assert "default-src 'none'" in page.headers["Content-Security-Policy"] and "console/app.js" in page.text
    assert script.status_code == 200 and script.headers["Content-Type"].startswith("text/javascript")


def test_the_bundle_runs_with_nothing_else_on_the_path(stack):
    (bundle,) = stack.assembly.glob("asset.*")
    assert list(bundle.glob("memcroft/engine/__pycache__/dispatch.*.pyc"))
    program = """
import importlib, pkgutil, sys
sys.path.insert(0, sys.argv[1])
import boto3, memcroft
for name in ("api", "worker", "guard", "remote_mcp.route"):
    importlib.import_module(f"memcroft_lambdas.{name}")
for name in ("bedrock", "openai"):
    importlib.import_module(f"memcroft.providers.{name}")
for service in ("bedrock-agent-runtime", "bedrock-runtime", "secretsmanager"):
    boto3.client(service)
assert boto3.client("dynamodb").search_vectors
"""
    variables = {**stack.emulator.env, **function(stack, "Memcroft api")["Environment"]["Variables"]}
    subprocess.run([sys.executable, "-S", "-I", "-B", "-c", program, bundle], env=variables, check=True)


def test_a_deploy_that_would_change_an_index_is_stopped(stack, key):
    with pytest.raises(DeployError, match="dimensions=1024"):
        stack.redeploy(embedder="bedrock@512")
    (described,) = stack.client("cloudformation").describe_stacks(StackName="Memcroft")["Stacks"]
    assert described["StackStatus"] == "UPDATE_ROLLBACK_COMPLETE"
    assert Memcroft(stack.url, api_key=key).space("ann").recall("aisle seat").hits


def test_iam_admits_only_those_granted(stack, key, monkeypatch):
    stack.redeploy(auth="iam")
    iam = stack.client("iam")

    def signed_as(user, *paths, secret=None):
        iam.create_user(UserName=user)
        if paths:
            arns = [f"arn:aws:execute-api:us-east-1:000000000000:{stack.api_id}/*/POST{p}" for p in paths]
            statement = {"Effect": "Allow", "Action": "execute-api:Invoke", "Resource": arns}
            policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
            iam.put_user_policy(UserName=user, PolicyName="invoke", PolicyDocument=policy)
        made = iam.create_access_key(UserName=user)["AccessKey"]
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", made["AccessKeyId"])
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret or made["SecretAccessKey"])
        return Memcroft(stack.url, auth="iam").space("ann")

    assert signed_as("agent", "/v1/*").recall("aisle seat").hits
    reader = signed_as("reader", "/v1/count", "/mcp-read-only/*")
    assert [signed_ping(stack, path) for path in ("/mcp-read-only/ann", "/mcp/ann")] == [200, 403]
    assert reader.count() >= 2
    with pytest.raises(AccessDeniedError):
        reader.erase()
    with pytest.raises(AccessDeniedError):
        signed_as("stranger").count()
    with pytest.raises((AccessDeniedError, AuthenticationError)):
        signed_as("mistyped", "/v1/*", secret="wrong").count()
    assert statuses(stack, None) == {403}
    # The emulator's gateway lets a bearer token through, which shows that the function refuses it too.
    assert statuses(stack, key) == {401}

    signed_as("support", "/v1/*")
    with chromium() as browser, watched_page(browser) as page, console("--url", stack.url, "--iam") as link:
        page.goto(f"{stack.url}/console")
        expect(page.get_by_text("memcroft --iam console")).to_be_visible()
        page.goto(link)
        page.get_by_role("link", name="ann", exact=True).click()
        expect(page.get_by_text("I always book an aisle seat.").first).to_be_visible()


def test_a_token_reaches_only_its_subjects_space(stack, key):
    with Issuer() as issuer:
        stack.redeploy(auth="jwt", jwt_issuer=issuer.url, jwt_audience=AUDIENCE, tenant="web")
        client = Memcroft(stack.url, api_key=issuer.token("ann"))
        # The Ann of the tests above is another tenant's.
        assert client.space("ann").count() == 0
        client.space("ann").remember("Prefers email")
        assert client.space("ann").recall("prefers email").hits
        with pytest.raises(AccessDeniedError):
            client.space("bob").count()
        listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list"}}
        bearer = {"Authorization": f"Bearer {issuer.token('ann')}"}
        assert (
            "Prefers email" in httpx.post(f"{stack.url}/mcp", json=listing, headers=bearer, timeout=60).text
        )
        assert httpx.post(f"{stack.url}/mcp/bob", json=listing, headers=bearer, timeout=60).status_code == 403
        assert httpx.post(f"{stack.url}/mcp", json=listing, timeout=60).status_code == 401
        metadata = httpx.get(f"{stack.url}/.well-known/oauth-protected-resource/mcp", timeout=60).json()
        assert metadata["authorization_servers"] == [issuer.url]
        for token in (
            None,
            key,
            issuer.token("ann", key=new_key()),
            issuer.token("ann", aud="other"),
            issuer.token("ann", iss="http://127.0.0.1:1"),
            issuer.token("ann", exp=1),
            issuer.token(""),
        ):
            assert statuses(stack, token) == {401}

        with chromium() as browser, watched_page(browser) as page:
            sign_in(page, stack.url, issuer.token("ann", exp=1))
            expect(page.get_by_role("alert")).to_contain_text("It may have expired")
            sign_in(page, stack.url, issuer.token("ann"))
            page.get_by_role("link", name="Prefers email").click()
            page.get_by_role("button", name="Forget").click()
            expect(page.get_by_role("region", name="Will go")).to_contain_text("Prefers email")


def test_another_table_is_adopted_at_the_same_url_and_the_old_one_is_kept(stack):
    url, old = stack.url, stack.table
    restored = DynamoTable("restored", session=stack.session, endpoint_url=stack.emulator.url)
    create_table(restored, 256)
    note = REMEMBER.build({"space": "dee", "embed": "never", "notes": [{"text": "Saved before the restore"}]})
    Engine(restored, "bedrock@256").call(REMEMBER, note, Caller())
    stack.redeploy(existing_table="restored", embedder="bedrock@256")
    assert (stack.url, stack.table.name) == (url, "restored")
    assert Memcroft(url, api_key=stack.keys.create()).space("dee").count() == 1
    assert settings.load(restored).stack and settings.load(old)


def test_destroy_removes_the_functions_and_keeps_the_tables(stack):
    stack.destroy()
    assert not stack.client("lambda").list_functions()["Functions"]
    assert len(stack.client("dynamodb").list_tables()["TableNames"]) == 2
