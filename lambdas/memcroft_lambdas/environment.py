"""What the construct tells the functions through their environment."""

from __future__ import annotations

import json
import logging
import os
from functools import cache
from typing import Any

from memcroft.engine.access import Keys
from memcroft.engine.dispatch import Engine
from memcroft.table.dynamodb.driver import DynamoTable
from memcroft_lambdas import credentials
from memcroft_lambdas.telemetry import logger

# The engine's warnings become JSON lines too.
logging.getLogger("memcroft").addHandler(logger.registered_handler)
logging.getLogger("memcroft").propagate = False


@cache
def table() -> DynamoTable:
    return DynamoTable(os.environ["MEMCROFT_TABLE"], dimensions=json.loads(os.environ["MEMCROFT_INDEXES"]))


@cache
def engine() -> Engine:
    # No embedder is named here: the table records it, so that a change of model needs no restart.
    return Engine(table(), in_stack=True)


def identify() -> credentials.Identify:
    mode = os.environ["MEMCROFT_AUTH"]
    if mode == "key":
        return credentials.by_key(Keys(table()))
    tenant = os.environ["MEMCROFT_TENANT"]
    if mode == "jwt":
        also = json.loads(os.environ.get("MEMCROFT_JWT_ALSO", "[]"))
        return credentials.by_jwt(tenant, also, end_user=os.environ.get("MEMCROFT_JWT_END_USER") != "0")
    return credentials.by_iam(tenant)


def mcp() -> dict[str, Any]:
    """The `origins` and `oauth` of the routes."""
    return dict(json.loads(os.environ.get("MEMCROFT_MCP", "{}")))
