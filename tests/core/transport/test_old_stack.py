"""A client and a stack that is too old for it."""

import httpx
import pytest

from memcroft import AsyncMemcroft, ConfigurationError, InvalidRequestError
from memcroft.api.operations import API_LEVEL, OPERATIONS
from tests.support.agents import api
from tests.support.bodies import body_for
from tests.support.command import memcroft
from tests.support.faults import send

__all__ = ["api"]

STEP = "older Memcroft.*cdk deploy.*memcroft serve"


async def test_every_call_is_refused_at_its_first_request_until_the_stack_is_upgraded(api):
    client, api.is_old = api.options()["client"], True
    for name in OPERATIONS:
        with pytest.raises(ConfigurationError, match=STEP):
            send(client.space("ann"), name, **body_for(name, "ann"))
    with pytest.raises(ConfigurationError, match=STEP):
        await AsyncMemcroft(client).space("ann").remember("Keeps bees")
    assert api.take() == [*OPERATIONS, "remember"]
    api.is_old = False
    assert (client.space("ann").count(), api.take()) == (0, ["count"])


def test_an_export_from_it_leaves_no_file(api, tmp_path):
    api.ann.remember("Keeps bees", payload=b"p")
    api.is_old, file = True, tmp_path / "ann.jsonl"
    done = memcroft("--url", api.url, "--api-key", api.key, "export", file, "-s", "ann", status=1)
    assert "cdk deploy" in done.stderr and not file.exists()


@pytest.mark.parametrize("level", [API_LEVEL + 1, "2", None, [1]])
def test_a_stack_refuses_a_higher_level_before_it_writes_and_gives_its_own(api, level):
    body = {"api": level, "space": "ann", "notes": [{"text": "Keeps bees"}]}
    reply = httpx.post(f"{api.url}/v1/remember", json=body, headers={"Authorization": f"Bearer {api.key}"})
    assert (reply.status_code, reply.json()["api"], api.ann.count()) == (400, API_LEVEL, 0)


def test_a_current_stacks_own_refusal_is_not_taken_for_age(api):
    with pytest.raises(InvalidRequestError, match="cursor"):
        api.options()["client"].space("ann").page(cursor="bm8=")
