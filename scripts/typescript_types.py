"""Writes the TypeScript package's types from docs/openapi.json: `python -m scripts.typescript_types`."""

import json
import re
from pathlib import Path
from typing import Any

from memcroft import limits
from memcroft.api.operations import API_LEVEL

ROOT = Path(__file__).parents[1]
TARGET = ROOT / "adapters/typescript/src/api.ts"

# The command line's work, which would double the file.
_LEFT_OUT = {"dump", "restore", "extract", "jobs", "retry-jobs", "embed", "spaces", "locate"}
_PLAIN = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}


def source() -> str:
    document = json.loads((ROOT / "docs/openapi.json").read_text(encoding="utf-8"))
    schemas, operations, used = document["components"]["schemas"], {}, set()
    for path in document["paths"].values():
        if (post := path["post"])["operationId"] not in _LEFT_OUT:
            bodies = (post["requestBody"], post["responses"]["200"])
            names = [_type(body["content"]["application/json"]["schema"]) for body in bodies]
            operations[post["operationId"]] = names
            used.update(*(_reached(name, schemas) for name in names))

    def taking(field: str) -> str:
        return json.dumps(
            [name for name, (body, _) in operations.items() if field in schemas[body]["properties"]]
        )

    lines = [
        "// Generated from docs/openapi.json by `make openapi`. Do not edit.",
        f"export const API_LEVEL = {API_LEVEL};",
        *(f"export const {name} = {getattr(limits, name)};" for name in ("BATCH", "PAGE", "PAGE_BYTES")),
        f"export const KEYED: readonly string[] = {taking('key')};",
        f"export const DATED: readonly string[] = {taking('made_at')};",
        "export interface Operations {",
        *(
            f'  "{name}": {{ request: {body}; reply: {reply} }};'
            for name, (body, reply) in operations.items()
        ),
        "}",
        *(_declaration(name, schemas[name]) for name in sorted(used)),
    ]
    return "\n".join(lines) + "\n"


def _reached(name: str, schemas: dict[str, Any]) -> set[str]:
    inner = re.findall(r"#/components/schemas/([\w-]+)", json.dumps(schemas[name]))
    return {name}.union(*(_reached(one, schemas) for one in inner))


def _declaration(name: str, schema: dict[str, Any]) -> str:
    """A field with a description has a line of its own, and the others share one."""
    lines = [f"{_comment(schema)}export interface {name} {{", " "]
    for field, inner in schema["properties"].items():
        member = f"{field}: {_type(inner)};"
        if field not in schema.get("required", ()):
            member = f"{field}?: {_type(inner)} | undefined;"
        if "description" in inner:
            lines += [f"  {_comment(inner)}{member}", " "]
        else:
            lines[-1] += f" {member}"
    if schema.get("additionalProperties"):
        lines[-1] += " [member: string]: unknown;"
    return "\n".join([*filter(str.strip, lines), "}"])


def _comment(schema: dict[str, Any]) -> str:
    return f"/** {' '.join(schema['description'].split())} */ " if "description" in schema else ""


def _type(schema: Any) -> str:
    match schema:
        case {"$ref": reference}:
            return str(reference.rpartition("/")[2])
        case {"anyOf": choices}:
            return " | ".join(dict.fromkeys(map(_type, choices)))
        case {"enum": values}:
            return " | ".join(map(json.dumps, values))
        case {"const": value}:
            return json.dumps(value)
        case {"prefixItems": items}:
            return f"[{', '.join(map(_type, items))}]"
        case {"type": "array"}:
            return f"Array<{_type(schema.get('items'))}>"
        case {"type": "object"}:
            return f"Record<string, {_type(schema.get('additionalProperties'))}>"
        case {"type": plain}:
            return _PLAIN[plain]
    return "unknown"


if __name__ == "__main__":
    TARGET.write_text(source(), encoding="utf-8")
