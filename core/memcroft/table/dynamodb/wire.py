"""DynamoDB's JSON, written and read directly.

botocore walks its model for every number of a vector and every attribute of a reply, which costs more
than all the rest of a call. So it gets a bare request to route and sign, and hooks swap the bodies.
"""

from __future__ import annotations

import json
from array import array
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from memcroft.table import rules
from memcroft.table.port import Conditions, Expect, Item, Key, OtherThan
from memcroft.table.schema import OWN

Json = dict[str, Any]

dumps = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode

_body: ContextVar[bytes | None] = ContextVar("memcroft_dynamodb_body", default=None)


def install(client: Any) -> None:
    """Add the hooks. Calls made on the client in the ordinary way are not affected."""
    client.meta.events.register("before-call.dynamodb", _swap_request)
    client.meta.events.register("before-parse.dynamodb", _swap_reply)


def send(method: Callable[..., Json], routing: Json, body: str) -> Json:
    """Call a client's method with `body`. `routing` holds the members that choose the endpoint."""
    token = _body.set(body.encode())
    try:
        return method(**routing)
    finally:
        _body.reset(token)


def joined(members: Json, **written: str) -> str:
    """A JSON object of `members`, which is not empty, and of members that are JSON already."""
    return dumps(members)[:-1] + "".join(f',"{name}":{text}' for name, text in written.items()) + "}"


def vector_json(vector: Sequence[float], dimensions: int, *, short: bool = False) -> str:
    """A list of numbers, padded to `dimensions`. Nine digits give back every float32.

    With `short`, those for which eight do get eight: an item's size counts a number's digits in pairs.
    """
    numbers = rules.float32(vector, dimensions)
    digits = "%.9g," * len(numbers)
    if short:
        near = array("f", map(float, (("%.8g," * len(numbers)) % tuple(numbers)).split(",")[:-1]))
        digits = "".join(["%.8g," if a == b else "%.9g," for a, b in zip(near, numbers, strict=True)])
    text = (digits % tuple(numbers) + "0," * (dimensions - len(numbers)))[:-1].replace(",", '"},{"N":"')
    return f'[{{"N":"{text}"}}]'.replace('"-0"', '"0"')


def item_json(item: Item, dimensions_of: Callable[[str], int]) -> str:
    plain, vectors = {}, {}
    for name, value in item.items():
        if name in rules.VECTOR_ATTRIBUTES:
            vectors[name] = f'{{"L":{vector_json(value, dimensions_of(name), short=name == OWN.attribute)}}}'
        else:
            plain[name] = encode(value)
    return joined(plain, **vectors)


def encode(value: str | int | bytes) -> Json:
    if isinstance(value, str):
        return {"S": value}
    if isinstance(value, bytes):
        return {"B": b2a_base64(value, newline=False).decode()}
    return {"N": f"{value:d}"}


def encode_key(key: Key) -> Json:
    return {"pk": {"S": key.pk}, "sk": {"S": key.sk}}


def encode_condition(expect: Expect | None) -> Json:
    if expect is None:
        return {}
    names = {"ExpressionAttributeNames": {"#a": expect.attribute}}
    if expect.value is None:
        return {"ConditionExpression": "attribute_not_exists(#a)", **names}
    return {
        "ConditionExpression": "#a = :a",
        **names,
        "ExpressionAttributeValues": {":a": encode(expect.value)},
    }


def encode_search(conditions: Conditions) -> Json:
    terms = []
    values: Json = {}
    for name, wanted in conditions.items():
        named = {f":{name}_{number}": encode(value) for number, value in enumerate(rules.operands(wanted))}
        values |= named
        if isinstance(wanted, range):
            terms.append(f"#{name} BETWEEN {' AND '.join(named)}")
        elif isinstance(wanted, tuple):
            terms.append(f"#{name} IN ({', '.join(named)})")
        else:
            terms.append(f"#{name} {'<>' if isinstance(wanted, OtherThan) else '='} {next(iter(named))}")
    return {"SearchConditionExpression": " AND ".join(terms), "ExpressionAttributeValues": values}


def decode_item(wire: Json) -> Item:
    item: Item = {}
    for name, value in wire.items():
        if "S" in value:
            item[name] = value["S"]
        elif "N" in value:
            item[name] = int(value["N"])
        elif "B" in value:
            item[name] = a2b_base64(value["B"])
        elif name in rules.VECTOR_ATTRIBUTES:
            numbers = value["L"]
            item[name] = (numbers if isinstance(numbers, array) else _floats(numbers)).tolist()
    return item


def loads(body: bytes) -> Json:
    """A reply, each vector packed as soon as it is read: as dictionaries, a 1 MB page of them takes 70 MB."""
    reply: Json = json.loads(body, object_hook=_packed if b'"L"' in body else None)
    return reply


def _packed(members: Json) -> Json:
    if "sk" in members:
        for name in rules.VECTOR_ATTRIBUTES.intersection(members):
            members[name] = {"L": _floats(members[name]["L"])}
    return members


def _floats(numbers: list[Json]) -> array[float]:
    return array("f", [float(number["N"]) for number in numbers])


def _swap_request(params: Json, **_: Any) -> None:
    body = _body.get()
    if body is not None:
        params["body"] = body


def _swap_reply(response_dict: Json, customized_response_dict: Json, **_: Any) -> None:
    if _body.get() is not None and response_dict["status_code"] == 200:
        customized_response_dict.update(loads(response_dict["body"]))
        response_dict["body"] = b"{}"
