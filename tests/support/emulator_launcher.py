"""Starts MiniStack as `python emulator_launcher.py PORT [TLS_PORT]`, changed in four ways.

Its CloudFormation keeps vector indexes and TTL, a search without the HASH term is refused as on AWS,
a search takes <>, BETWEEN and IN as AWS documents them, and vectors are handled quickly.
This reaches into its private names, which is why its version is pinned.
"""

import asyncio
import gc
import os
import re
import signal
import sys
import threading
from functools import lru_cache

import numpy as np
from hypercorn.asyncio import serve
from hypercorn.config import Config
from ministack import app
from ministack.services import dynamodb
from ministack.services.cloudformation import provisioners

stock_create = provisioners._ddb_create
stock_search = dynamodb._search_vectors

# By the identity of the stored list, which each entry keeps alive. A write stores a new list.
parsed = {}


def create_table(logical_id, properties, stack):
    name, attributes = stock_create(logical_id, properties, stack)
    if indexes := properties.get("VectorIndexes"):
        records = [dynamodb._vector_index_record(name, index, online=False) for index in indexes]
        dynamodb._tables[name]["VectorIndexes"] = records
    if ttl := properties.get("TimeToLiveSpecification"):
        dynamodb._update_ttl({"TableName": name, "TimeToLiveSpecification": ttl})
    return name, attributes


TERM = re.compile(r"(#?\w+) (?:(=|<>) (:\w+)|(BETWEEN) (:\w+ AND :\w+)|(IN) \(([:\w, ]+)\))(?: AND |$)")


def condition_terms(expression, names, values, index):
    """Each term as (attribute, operator, operands)."""
    found = list(TERM.finditer(expression))
    if "".join(term[0] for term in found) != expression:
        return None, "Invalid SearchConditionExpression: Syntax error"
    terms = []
    for term in found:
        name, (operator, operands) = names.get(term[1], term[1]), filter(None, term.groups()[1:])
        operands = [values[placeholder] for placeholder in re.findall(r":\w+", operands)]
        if name not in dynamodb._vector_search_attrs(index):
            return None, f"Invalid attribute: {name}"
        if operator == "BETWEEN" and not (
            all("N" in bound for bound in operands) and float(operands[0]["N"]) <= float(operands[1]["N"])
        ):
            return None, "Invalid SearchConditionExpression: BETWEEN takes two numbers, the lower first"
        terms.append((name, operator, operands))
    if set(re.findall(r":\w+", expression)) != set(values):
        return None, "Value provided in ExpressionAttributeValues unused in expressions"
    hashed = dynamodb._vector_hash_attr(index)
    if hashed and [operator for name, operator, _ in terms if name == hashed] != ["="]:
        return None, "SearchConditionExpression must have exactly one condition on the HASH key"
    return terms, None


def holds(value, operator, operands):
    if operator == "BETWEEN":
        low, high = (float(bound["N"]) for bound in operands)
        return value is not None and low <= float(value["N"]) <= high
    return (value in operands) != (operator == "<>")


def numbers(values):
    if id(values) not in parsed:
        if len(parsed) > 100_000:
            parsed.clear()
        vector = np.array([float(value["N"]) for value in values], np.float32)
        parsed[id(values)] = (values, vector, float(np.linalg.norm(vector.astype(np.float64))))
    return parsed[id(values)][1:]


def entry_of(table, index, item):
    """The stock entry, but holding the vector's digits as they were written."""
    attribute, hashed = index["VectorAttribute"]["AttributeName"], dynamodb._vector_hash_attr(index)
    if not item or len(item.get(attribute, {}).get("L", ())) != index["Dimensions"]:
        return None
    if hashed and hashed not in item:
        return None
    projection = index["Projection"]
    if projection["ProjectionType"] == "ALL":
        return dict(item)
    kept = {table["pk_name"], table.get("sk_name"), attribute, *dynamodb._vector_search_attrs(index)}
    kept.update(projection.get("NonKeyAttributes", ()))
    return {name: value for name, value in item.items() if name in kept}


def search(data):
    table = dynamodb._tables.get(dynamodb._normalize_table_name(data.get("TableName") or "")) or {}
    index = next(
        (i for i in table.get("VectorIndexes") or () if i["IndexName"] == data.get("IndexName")), None
    )
    if index is None or index["DistanceFunction"] != "COSINE" or not data.get("SearchConditionExpression"):
        return stock_search(data)
    # The stock code still checks the request, against a table that shows it no items.
    items, table["items"] = table["items"], {}
    try:
        checked = stock_search(data)
    finally:
        table["items"] = items
    if checked[0] != 200:
        return checked

    names, attribute = data.get("ExpressionAttributeNames") or {}, index["VectorAttribute"]["AttributeName"]
    terms, _ = condition_terms(
        data["SearchConditionExpression"], names, data["ExpressionAttributeValues"], index
    )
    # A table of this name stands for a region that lacks the newer operators.
    if "equality-only" in data["TableName"] and {operator for _, operator, _ in terms} != {"="}:
        return dynamodb.error_response_json("ValidationException", "Invalid comparator used", 400)
    partition = next((operands[0]["S"] for name, _, operands in terms if name == table["pk_name"]), None)
    buckets = [items.get(partition, {})] if partition else list(items.values())
    sought = np.array([float(value["N"]) for value in data["SearchVector"]], np.float32).astype(np.float64)
    sought /= np.linalg.norm(sought) or 1.0
    scored = []
    for item in [item for bucket in buckets for item in list(bucket.values()) if attribute in item]:
        values = item[attribute].get("L", ())
        if len(values) == len(sought) and all(holds(item.get(name), *test) for name, *test in terms):
            vector, norm = numbers(values)
            scored.append((float(np.float32(1.0 - sought.dot(vector) / (norm or 1.0))), item))
    scored.sort(key=lambda pair: pair[0])

    results = []
    for score, item in scored[: data["TopK"]]:
        entry = entry_of(table, index, item)
        if data.get("ProjectionExpression"):
            entry = dynamodb._project_item(entry, data["ProjectionExpression"], names)
        else:
            del entry[attribute]
        results.append({"Item": entry, "Score": score})
    reply = {"SearchResults": results}
    if data.get("ReturnConsumedCapacity", "NONE") != "NONE":
        reply["ConsumedCapacity"] = {"VectorSearchRequestBytes": 4.0 * len(sought) * (len(scored) + 1)}
    return dynamodb.json_response(reply)


def replace(module, stock, replacement):
    """Swap a function by name, and in the module's dispatch tables."""
    setattr(module, stock.__name__, replacement)
    for handlers in [value for value in vars(module).values() if type(value) is dict]:
        handlers.update({name: replacement for name, handler in handlers.items() if handler is stock})


def end_with_parent():
    os.read(0, 1)
    os.killpg(os.getpid(), signal.SIGKILL)


def main(port, tls_port=None):
    provisioners._ddb_create = provisioners._RESOURCE_HANDLERS["AWS::DynamoDB::Table"]["create"] = (
        create_table
    )
    replace(dynamodb, stock_search, search)
    dynamodb._vector_condition_terms = condition_terms
    dynamodb._vector_entry = entry_of
    # Each number is checked and measured several times, and padding repeats one thousands of times.
    for name in ("_ddb_canonicalize_number", "_number_error", "_number_size_bytes", "_to_f32"):
        setattr(dynamodb, name, lru_cache(2**16)(getattr(dynamodb, name)))
    gc.set_threshold(50_000, 20, 100)

    config = Config()
    config.keep_alive_timeout = 600
    config.bind = [f"127.0.0.1:{tls_port or port}"]
    if tls_port:
        config.insecure_bind = [f"127.0.0.1:{port}"]
        config.certfile, config.keyfile = "certificate.pem", "key.pem"
    threading.Thread(target=end_with_parent, daemon=True).start()
    asyncio.run(serve(app.app, config))


if __name__ == "__main__":
    main(*sys.argv[1:])
