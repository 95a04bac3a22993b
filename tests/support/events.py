"""Calling the routes with events as API Gateway sends them."""

import base64
import json


def call(routes, name, body, *, header=None, authorizer=None, method="POST"):
    binary = isinstance(body, bytes)
    event = {
        "version": "2.0",
        "rawPath": f"/v1/{name}",
        "headers": {} if header is None else {"authorization": header},
        "requestContext": {"stage": "$default", "http": {"method": method}, "authorizer": authorizer},
        "body": base64.b64encode(body).decode() if binary else json.dumps(body),
        "isBase64Encoded": binary,
    }
    reply = routes.answer(event)
    document = json.loads(reply["body"])
    if reply["statusCode"] != 200:
        assert reply["headers"]["Content-Type"] == "application/problem+json"
        assert document["status"] == reply["statusCode"] and document["detail"]
    return reply["statusCode"], document, reply["headers"]


def subject(name):
    return {"jwt": {"claims": {"sub": name}}}
