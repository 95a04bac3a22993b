"""AgentCore Memory's read calls on loopback. Routes, requests and replies follow botocore's models."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import botocore.session
from botocore.validate import ParamValidator

MEMORY = "support-a1B2c3D4e5"
_READS = {
    "bedrock-agentcore": ("ListActors", "ListSessions", "ListEvents", "ListMemoryRecords"),
    "bedrock-agentcore-control": ("GetMemory",),
}


def check(value, shape):
    """botocore checks members, types and minimums. Patterns, maximums and enums are checked here."""
    report = ParamValidator().validate(value, shape)
    assert not report.has_errors(), report.generate_report()
    if shape.type_name == "structure" and not shape.is_document_type:
        for name, member in value.items():
            check(member, shape.members[name])
    elif shape.type_name == "list":
        for member in value:
            check(member, shape.member)
    elif shape.type_name == "string":
        assert re.fullmatch(shape.metadata.get("pattern", "(?s).*"), value), value
        assert len(value) <= shape.metadata.get("max", len(value)) and value in (shape.enum or [value])
    elif shape.type_name == "integer":
        assert value <= shape.metadata.get("max", value)


class AgentCore(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        session = botocore.session.get_session()
        self.operations = [
            session.get_service_model(service).operation_model(name)
            for service, names in _READS.items()
            for name in names
        ]
        self.events, self.records, self.strategies = [], [], {}
        # The operations called, errors to give in turn by operation, and what broke the model.
        self.calls, self.errors, self.faults = [], {}, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def event(self, actor, session, *payloads, second=None, **more):
        number = len(self.events) + 1
        self.events.append(
            {
                "memoryId": MEMORY,
                "actorId": actor,
                "sessionId": session,
                "eventId": f"{number:019}#a{number}",
                "eventTimestamp": 1750000000 + (number if second is None else second),
                "payload": list(payloads),
                "branch": {"name": "main"},
                **more,
            }
        )

    def record(self, text, namespace, strategy):
        self.records.append(
            {
                "memoryRecordId": f"mem-{len(self.records):036}",
                "content": {"text": text},
                "memoryStrategyId": strategy,
                "namespaces": [namespace],
                "createdAt": 1750000000,
            }
        )

    def answer(self, operation, request):
        if operation == "GetMemory":
            return {"memory": self._memory()}
        events = [
            one
            for one in self.events
            if all(one[key] == request.get(key, one[key]) for key in ("actorId", "sessionId"))
        ]
        if operation == "ListActors":
            member, found = (
                "actorSummaries",
                [{"actorId": name} for name in sorted({e["actorId"] for e in events})],
            )
        elif operation == "ListSessions":
            names = sorted({one["sessionId"] for one in events})
            member = "sessionSummaries"
            found = [{"sessionId": name, "actorId": request["actorId"], "createdAt": 1} for name in names]
        elif operation == "ListEvents":
            member = "events"
            found = [
                one if request.get("includePayloads") else {**one, "payload": []} for one in reversed(events)
            ]
        else:
            root, member = request["namespacePath"].rstrip("/") + "/", "memoryRecordSummaries"
            found = [one for one in self.records if (one["namespaces"][0] + "/").startswith(root)]
        # A page may be shorter than was asked for.
        start = int(request.get("nextToken", 0))
        return {
            member: found[start : start + 2],
            **({"nextToken": str(start + 2)} if found[start + 2 :] else {}),
        }

    def _memory(self):
        strategies = [
            {
                "strategyId": name,
                "name": "any",
                "type": "SEMANTIC",
                "namespaces": [one],
                "namespaceTemplates": [one],
            }
            for name, one in self.strategies.items()
        ]
        return {
            "arn": f"arn:aws:bedrock-agentcore:us-east-1:123456789012:memory/{MEMORY}",
            "id": MEMORY,
            "name": "support",
            "eventExpiryDuration": 30,
            "status": "ACTIVE",
            "createdAt": 1,
            "updatedAt": 1,
            "strategies": strategies,
        }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        try:
            status, headers, reply = self._reply(body)
        except AssertionError as error:
            self.server.faults.append(error)
            status, headers, reply = 400, {"x-amzn-ErrorType": "ValidationException"}, {}
        data = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_PUT = do_DELETE = do_POST

    def _reply(self, body):
        for operation in self.server.operations:
            route = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", operation.http["requestUri"])
            if self.command == operation.http["method"] and (found := re.fullmatch(route, self.path)):
                break
        else:
            raise AssertionError(f"{self.command} {self.path} is no read call")
        request = {**body, **{name: unquote(value) for name, value in found.groupdict().items()}}
        check(request, operation.input_shape)
        self.server.calls.append(operation.name)
        errors = self.server.errors.get(operation.name)
        code = (
            errors.pop(0)
            if errors
            else None
            if request["memoryId"] == MEMORY
            else "ResourceNotFoundException"
        )
        if code:
            [shape] = [one for one in operation.error_shapes if one.name == code]
            return shape.metadata["error"]["httpStatusCode"], {"x-amzn-ErrorType": code}, {"message": "No"}
        check(reply := self.server.answer(operation.name, request), operation.output_shape)
        return 200, {}, reply

    def log_message(self, *arguments):
        pass
