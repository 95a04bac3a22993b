"""The routes, given API Gateway's events."""

import json
from datetime import datetime, timedelta, timezone

import pytest
from pydantic import ValidationError

from memcroft.api.operations import OPERATIONS
from memcroft.engine.access import Keys
from memcroft.engine.dispatch import Engine
from memcroft.errors import ThrottledError, UnavailableError
from memcroft.limits import REQUEST_BYTES
from memcroft_lambdas.credentials import by_iam, by_jwt, by_key
from memcroft_lambdas.routes import Routes
from tests.support.bodies import body_for
from tests.support.events import call, subject
from tests.support.tables import WrappedTable, dump


@pytest.fixture
def routes(engine):
    return Routes(engine, by_key(Keys(engine.table), required=False))


def test_every_route_refuses_every_wrong_credential_and_writes_nothing(engine):
    keys = Keys(engine.table)
    keyed, iam, jwt = (Routes(engine, each) for each in (by_key(keys), by_iam("default"), by_jwt("default")))
    good, revoked = keys.create(), keys.create()
    expired = keys.create(expires_at=datetime.now(timezone.utc) - timedelta(seconds=1))
    keys.revoke(revoked)
    near_miss = good[:-1] + ("0" if good[-1] != "0" else "1")
    signed = {"iam": {"userArn": "arn:aws:iam::123456789012:user/ann"}}

    def every(_):
        return True

    def spaced(operation):
        return "space" in operation.request.model_fields

    wrong = {
        "no key": (keyed, None, None, 401, every),
        "blank header": (keyed, "", None, 401, every),
        "blank key": (keyed, "Bearer ", None, 401, every),
        "no scheme": (keyed, good, None, 401, every),
        "other scheme": (keyed, f"Basic {good}", None, 401, every),
        "not a key": (keyed, "Bearer ключ", None, 401, every),
        "wrong secret": (keyed, f"Bearer {near_miss}", None, 401, every),
        "two keys": (keyed, f"Bearer {good},Bearer {good}", None, 401, every),
        "revoked": (keyed, f"Bearer {revoked}", None, 401, every),
        "expired": (keyed, f"Bearer {expired}", None, 401, every),
        "a token for a key": (keyed, None, subject("ann"), 401, every),
        "read-only": (keyed, f"Bearer {keys.create(read_only=True)}", None, 403, lambda each: each.writes),
        "key of another space": (keyed, f"Bearer {keys.create(space='bob')}", None, 403, spaced),
        "unsigned": (iam, None, None, 401, every),
        "a key for a signature": (iam, f"Bearer {good}", None, 401, every),
        "a token for a signature": (iam, None, subject("ann"), 401, every),
        "a key for a token": (jwt, f"Bearer {good}", None, 401, every),
        "a signature for a token": (jwt, None, signed, 401, every),
        "no subject": (jwt, None, {"jwt": {"claims": {}}}, 401, every),
        "blank subject": (jwt, None, subject(" "), 401, every),
        "token of another space": (jwt, None, subject("Ann"), 403, spaced),
    }
    note = {"space": "ann", "notes": [{"id": "n1", "text": "Prefers email"}]}
    assert call(keyed, "remember", note, header=f"bearer {good}")[0] == 200
    before = dump(engine.table)
    for kind, (routes, header, authorizer, status, applies) in wrong.items():
        for operation in filter(applies, OPERATIONS.values()):
            body = body_for(operation.name, "ann")
            got = call(routes, operation.name, body, header=header, authorizer=authorizer)[0]
            assert got == status, (kind, operation.name)
    assert dump(engine.table) == before

    # The routes that name no space show these callers nothing of Ann's.
    for header in (keys.create(space="bob"), keys.create(tenant="other")):
        assert "ann" not in call(keyed, "spaces", {}, header=f"Bearer {header}")[1]["spaces"]
        assert call(keyed, "locate", {"id": "n1"}, header=f"Bearer {header}")[1]["found"] == []
    for authorizer, routes in ((signed, iam), (subject("ann"), jwt)):
        assert call(routes, "count", {"space": "ann"}, authorizer=authorizer)[1]["count"] == 1


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"{", 400),
        (b"[]", 400),
        (b'{"space": "\xff"}', 400),
        (b'{"space": " ", "notes": []}', 400),
        (b'{"space": "a", "notes": [{"text": "x", "importance": NaN}]}', 400),
        (b'{"space": "a", "notes": [{"text": "\\ud800"}]}', 400),
        (b"[" * 1_000_000, 400),
        (b" " * (REQUEST_BYTES + 1), 413),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_malformed_body_is_a_problem_and_no_write(engine, routes, body, status):
    assert call(routes, "remember", body)[0] == status
    assert dump(engine.table) == []


@pytest.mark.parametrize("in_message", [False, True])
def test_a_flood_of_unknown_fields_costs_one_error(in_message):
    flood = {"refusal": None, **{f"field{n}": 1 for n in range(1000)}}
    body = {"space": "a", "messages": [{"role": "user", **(flood if in_message else {})}]}
    with pytest.raises(ValidationError) as caught:
        OPERATIONS["persist"].request.model_validate(body if in_message else {**body, **flood})
    assert [fault["loc"][-1] for fault in caught.value.errors()] == ["field0" if in_message else "refusal"]


def test_a_browsers_preflight_is_answered_without_a_credential(routes):
    event = {
        "version": "2.0",
        "rawPath": "/v1/recall",
        "requestContext": {"stage": "$default", "http": {"method": "OPTIONS"}},
    }
    assert routes.answer({**event, "headers": {}})["statusCode"] == 204


def test_an_unknown_route_or_method_is_a_problem(routes):
    status, document, _ = call(routes, "recollect", {})
    assert status == 404 and "recall" in document["detail"]
    status, _, headers = call(routes, "recall", {}, method="GET")
    assert (status, headers["Allow"]) == (405, "POST")


@pytest.mark.parametrize(
    ("error", "status", "retry_after"),
    [
        (ThrottledError("Slow down.", retry_after=2.5), 429, "3"),
        (UnavailableError("No answer."), 503, "1"),
        (KeyError("Ann's diagnosis"), 500, None),
    ],
)
def test_a_failing_store_is_a_problem_that_quotes_nothing(engine, log, error, status, retry_after):
    class Failing(WrappedTable):
        def get(self, keys):
            raise error

    routes = Routes(Engine(Failing(engine.table)), by_iam("default"))
    got, document, headers = call(routes, "count", {"space": "ann"}, authorizer={"iam": {"userArn": "arn"}})
    assert (got, headers.get("Retry-After")) == (status, retry_after)
    assert json.loads(log.getvalue())["status"] == status
    assert "diagnosis" not in log.getvalue() + json.dumps(document)


def test_the_log_holds_no_text_space_or_key(engine, routes, log, models):
    key = Keys(engine.table).create()
    said = {"space": "secret-space", "messages": [{"role": "user", "content": "secret words"}]}
    call(routes, "persist", said, header=f"Bearer {key}")
    call(routes, "persist", {**said, "secret-field": 1}, header=f"Bearer {key}")
    call(routes, "persist", said, header="Bearer secret-key")
    models.denied = True
    call(routes, "embed", {"texts": ["secret words"]})
    assert [json.loads(line)["status"] for line in log.getvalue().splitlines()][:3] == [200, 400, 401]
    assert "secret" not in log.getvalue() and key not in log.getvalue()


def test_a_credential_with_further_spaces_reads_them_and_writes_only_its_own(engine):
    keys = Keys(engine.table)
    keyed, key = Routes(engine, by_key(keys)), f"Bearer {keys.create(space='ann', also=['handbook'])}"
    note = {"space": "handbook", "notes": [{"id": "n", "text": "Refunds take five days"}]}
    call(keyed, "remember", note, header=f"Bearer {keys.create()}")
    jwt = Routes(engine, by_jwt("default", ["handbook"], end_user=False))
    for routes, credential in ((keyed, {"header": key}), (jwt, {"authorizer": subject("ann")})):
        asked = {"space": "ann", "query": "How long do refunds take?", "also": ["handbook"]}
        assert "five days" in call(routes, "recall", asked, **credential)[1]["context"]
        assert call(routes, "recall", {**asked, "also": ["handbook", "bob"]}, **credential)[0] == 403
        assert call(routes, "spaces", {}, **credential)[1]["spaces"] == ["ann", "handbook"]
        for operation in OPERATIONS.values():
            if "space" in operation.request.model_fields:
                status = call(routes, operation.name, body_for(operation.name, "handbook"), **credential)[0]
                assert (status == 403) == operation.writes, operation.name
