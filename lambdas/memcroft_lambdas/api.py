"""The API function."""

from __future__ import annotations

import base64
from typing import Any

from memcroft_lambdas.startup import quick_start

with quick_start():
    from memcroft.runtime import usage
    from memcroft_lambdas import environment
    from memcroft_lambdas.routes import Routes
    from memcroft_lambdas.telemetry import publish, tokens

    _routes = Routes(environment.engine(), environment.identify(), **environment.mcp())
    # Every request needs the client, and making it here keeps it out of the first one's deadline.
    _ = environment.table().client

# Lambda's 6 MB limit counts a reply after escaping it as a JSON string, which can triple it.
# Base64 adds a third at most, and the gateway decodes it.
_PLAIN_CHARACTERS = 400_000


def handler(event: dict[str, Any], context: Any) -> dict[str, Any]:
    with usage.metered() as meter:
        reply = _routes.answer(event)
    if len(reply["body"]) > _PLAIN_CHARACTERS:
        reply.update(body=base64.b64encode(reply["body"].encode()).decode(), isBase64Encoded=True)
    publish({"Throttles": int(reply["statusCode"] == 429), **tokens(meter.totals())})
    return reply
