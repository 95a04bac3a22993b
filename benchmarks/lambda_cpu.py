"""The API function's CPU time, against a bare boto3 + Powertools + pydantic handler.

Both run from the real bundle, precompiled, in fresh processes. A cold start is everything up to the first
reply, with the emulator answering on loopback. A warm call is answered from memory, below botocore.
"""

from __future__ import annotations

import json
import os
import platform
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.conftest import OFFLINE

os.environ.update(OFFLINE)

from memcroft.api import operations
from memcroft.engine.access import Caller, Keys
from memcroft.engine.dispatch import Engine
from memcroft.table import schema
from memcroft.table.dynamodb import provision
from memcroft.table.dynamodb.driver import DynamoTable
from tests.support.emulator import Emulator
from tests.support.models import ModelServer
from tests.support.node import put_node_on_path

ROUNDS = 25
WARM_CALLS = 40
MEMORIES = 200
DIMENSIONS = 1024
QUERY = "Which garden project did Ann plan with her sister?"
WORDS = """garden project sister travel train recipe dinner violin lesson office budget holiday river painting
neighbour market coffee doctor bicycle library concert winter puppy kitchen planned finished liked"""

BARE = """
import json, os, random, boto3
from aws_lambda_powertools import Logger, Metrics
from aws_lambda_powertools.event_handler import APIGatewayHttpResolver
from pydantic import BaseModel

logger, metrics, app = Logger(), Metrics(), APIGatewayHttpResolver()
client = boto3.client("dynamodb")
request = json.loads(os.environ["SEARCH"])

class Recall(BaseModel):
    space: str
    query: str
    limit: int = 10

def search():
    results = client.search_vectors(**request)["SearchResults"]
    assert len(results) == 100
    return results

@app.post("/v1/recall")
def recall():
    asked = Recall.model_validate_json(app.current_event.body)
    logger.info("request")
    return {"hits": [result["Score"] for result in search()[: asked.limit]]}

handler = app.resolve
"""

DRIVER = """
import importlib, json, os, sys, time
sys.path[:0] = sys.argv[1:3]
module, event = importlib.import_module(sys.argv[3]), json.loads(os.environ["EVENT"])

def invoke():
    reply = module.handler(event, None)
    assert reply["statusCode"] == 200 and json.loads(reply["body"])["hits"], reply

invoke()
cold = time.process_time()

import io, urllib3
from botocore.awsrequest import AWSResponse
from botocore.httpsession import URLLib3Session
network, replies, requests = URLLib3Session.send, {}, []

def remembered(self, request):
    # By length, because some requests hold the time.
    target = request.headers.get("X-Amz-Target")
    key = request.url, target, len(request.body)
    requests.append(key not in replies or None)
    if key not in replies:
        reply = network(self, request)
        replies[key] = reply.status_code, reply.headers, reply.content
    status, headers, content = replies[key]
    raw = urllib3.HTTPResponse(io.BytesIO(content), preload_content=False)
    return AWSResponse(request.url, status, headers, raw)

URLLib3Session.send = remembered
call, calls = getattr(module, "search", invoke), int(sys.argv[4])
for _ in range(3):
    call()
requests.clear()
started = time.process_time()
for _ in range(calls):
    call()
warm = (time.process_time() - started) / calls
missed = sum(map(bool, requests))
print(json.dumps({"cold": cold, "warm": warm, "requests": len(requests) / calls, "missed": missed}))
"""


def fill(table: DynamoTable) -> None:
    provision.create_table(table, DIMENSIONS)
    engine, chance, words = Engine(table, "bedrock"), random.Random(0), WORDS.split()
    for session in range(MEMORIES // 20):
        said = [" ".join(chance.choices(words, k=20)) for _ in range(20)]
        messages = [{"role": "user", "content": text, "at": "2025-01-01T00:00:00Z"} for text in said]
        request = operations.PERSIST.build({"space": "ann", "session": str(session), "messages": messages})
        engine.call(operations.PERSIST, request, Caller())


def dense(text: str, dimensions: int) -> list[float]:
    """A bag of words with no zeros, since real vectors cost more to write out than sparse ones."""
    rows = [random.Random(word) for word in text.lower().strip("?").split()]
    vector = [sum(row.gauss(0, 1) for row in rows) for _ in range(dimensions)]
    norm = sum(number * number for number in vector) ** 0.5
    return [number / norm for number in vector]


def environment(table: DynamoTable) -> dict[str, str]:
    event = {
        "version": "2.0",
        "rawPath": "/v1/recall",
        "headers": {"authorization": f"Bearer {Keys(table).create()}"},
        "requestContext": {"stage": "$default", "http": {"method": "POST"}},
        "body": json.dumps({"space": "ann", "query": QUERY, "limit": 10}),
    }
    items = table.client.scan(TableName=table.name, FilterExpression="attribute_exists(v_meaning)")["Items"]
    search = {
        "TableName": table.name,
        "IndexName": schema.MEANING.name,
        "TopK": 100,
        "SearchVector": [{"N": f"{number:.9g}"} for number in dense(QUERY, DIMENSIONS)],
        "SearchConditionExpression": "pk = :pk",
        "ExpressionAttributeValues": {":pk": items[0]["pk"]},
        "ProjectionExpression": ", ".join(("sk", *schema.MEANING.projected)),
    }
    return {
        **os.environ,
        "EVENT": json.dumps(event),
        "SEARCH": json.dumps(search),
        "MEMCROFT_TABLE": table.name,
        "MEMCROFT_INDEXES": json.dumps(table.describe()),
        "MEMCROFT_AUTH": "key",
    }


def measure(folder: Path, module: str, variables: dict[str, str]) -> dict[str, float]:
    command = [sys.executable, "-S", "-c", DRIVER, folder / "bundle", folder, module, str(WARM_CALLS)]
    done = subprocess.run(command, env=variables, cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    put_node_on_path()
    from memcroft_infra.bundle import Bundle

    with Emulator() as emulator, ModelServer() as models, tempfile.TemporaryDirectory() as name:
        os.environ.update({**emulator.env, **models.env})
        models.embed = dense
        table = DynamoTable("lambda-cpu")
        fill(table)
        folder, variables = Path(name), environment(table)
        (folder / "bare.py").write_text(BARE)
        Bundle(f"3.{sys.version_info.minor}", platform.machine(), local_model=False).build(folder / "bundle")
        # A store's first recall calibrates its embedder, which no later cold start does.
        measure(folder, "memcroft_lambdas.api", variables)
        pairs = [
            (measure(folder, "memcroft_lambdas.api", variables), measure(folder, "bare", variables))
            for _ in range(ROUNDS)
        ]
    print(f"Python {platform.python_version()}, {platform.machine()}; CPU, median of {ROUNDS} paired runs")
    for kind, label, target in (("cold", "Cold start", 1.2), ("warm", "Warm recall", 3)):
        ours, bare = (statistics.median(pair[side][kind] for pair in pairs) * 1000 for side in (0, 1))
        ratios = sorted(mine[kind] / theirs[kind] for mine, theirs in pairs)
        ratio = statistics.median(ratios)
        verdict = "met" if ratio <= target else "MISSED"
        print(
            f"{label}: {ours:.1f} ms against {bare:.1f} ms bare, {ratio:.2f}x "
            f"({ratios[0]:.2f} to {ratios[-1]:.2f}); target {target}x {verdict}"
        )
    missed = sum(pair[0]["missed"] for pair in pairs)
    print(
        f"A warm recall made {pairs[-1][0]['requests']:.1f} requests. {missed} in all went to the emulator."
    )


if __name__ == "__main__":
    main()
