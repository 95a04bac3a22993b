"""Copying an AgentCore Memory into a temporary file, with read calls alone.

The file is then imported like any other, so the check and the import see the same events.
"""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, timezone
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from memcroft import InvalidRequestError, MemcroftError
from memcroft.errors import ConfigurationError, UnavailableError
from memcroft.runtime import aws
from memcroft.transport.ledger import Ledger
from memcroft_cli import terminal
from memcroft_cli.transfer import namespaces
from memcroft_cli.transfer.plan import Plan
from memcroft_cli.transfer.source import InputFile

_ADDRESS = re.compile(
    r"(?:arn:[\w-]+:bedrock-agentcore:(?P<region>[a-z0-9-]+):\d{12}:memory/)?"
    r"(?P<id>[a-zA-Z][\w-]{0,99}-[a-zA-Z0-9]{10})/?",
    re.ASCII,
)
_ACTIONS = "GetMemory, ListActors, ListSessions, ListEvents and ListMemoryRecords"
_ATTEMPTS = 10


@contextmanager
def downloaded(address: str, plan: Plan) -> Iterator[list[InputFile]]:
    if not (found := _ADDRESS.fullmatch(address)):
        raise InvalidRequestError(
            f"{address[:120]!r} is no memory id. Give the id or the ARN, as in agentcore://support-a1B2c3D4e5."
        )
    terminal.tell(f"Reading {found['id']} from AgentCore. Events that have expired there are gone.")
    with tempfile.TemporaryFile() as file:
        with closing(_Memory(found["id"], found["region"])) as memory:
            for entry in memory.entries(plan):
                file.write(json.dumps(entry, default=_in_utc).encode() + b"\n")
        if not file.tell():
            file.write(b"[]")
        yield [InputFile(file, f"{found['id']}.jsonl", file.tell(), "utf-8")]


class _Memory:
    def __init__(self, memory_id: str, region: str | None) -> None:
        self._id = memory_id
        self._data = aws.LazyClient("bedrock-agentcore", read_seconds=60, region_name=region)
        self._control = aws.LazyClient("bedrock-agentcore-control", read_seconds=60, region_name=region)

    def close(self) -> None:
        self._data.close()
        self._control.close()

    def entries(self, plan: Plan) -> Iterator[dict[str, Any]]:
        templates = {"": list(plan.namespaces)} if plan.namespaces else self._templates()
        actors = dict.fromkeys(one["actorId"] for one in self._list("list_actors", "actorSummaries"))
        for actor in actors:
            if not plan.wants(actor):
                continue
            for session in self._list("list_sessions", "sessionSummaries", actorId=actor):
                where = {"actorId": actor, "sessionId": session["sessionId"]}
                yield from self._list("list_events", "events", includePayloads=True, **where)
        every = [template for some in templates.values() for template in some]
        with closing(Ledger()) as seen:
            for root in _roots(every, actors):
                for record in self._list("list_memory_records", "memoryRecordSummaries", namespacePath=root):
                    if seen.count(record["memoryRecordId"]) == 1:
                        own = templates.get(record.get("memoryStrategyId", "")) or every
                        yield {**record, "actorId": namespaces.actor(record["namespaces"], own, actors)}

    def _templates(self) -> dict[str, list[str]]:
        strategies = self._call(self._control, "get_memory")["memory"].get("strategies", [])
        return {
            one["strategyId"]: [
                template.replace("{memoryStrategyId}", one["strategyId"]) for template in _templates_in(one)
            ]
            for one in strategies
        }

    def _list(self, operation: str, member: str, **arguments: Any) -> Iterator[dict[str, Any]]:
        while True:
            page = self._call(self._data, operation, maxResults=100, **arguments)
            yield from page.get(member, [])
            if not page.get("nextToken"):
                return
            arguments["nextToken"] = page["nextToken"]

    def _call(self, client: aws.LazyClient, operation: str, **arguments: Any) -> Any:
        try:
            return aws.with_retries(
                lambda: getattr(client.get(), operation)(memoryId=self._id, **arguments),
                attempts=_ATTEMPTS,
                also=lambda error: aws.status_of(error) == 429,
            )
        except (BotoCoreError, ClientError) as error:
            raise self._explained(error, operation.title().replace("_", "")) from None

    def _explained(self, error: Exception, operation: str) -> MemcroftError:
        code = aws.error_code(error)
        if setup := aws.setup_error(error):
            return setup
        if code == "ResourceNotFoundException":
            return InvalidRequestError(
                f"AgentCore's {operation} did not find {self._id}. Check the id and AWS_REGION."
            )
        if code == "AccessDeniedException":
            return ConfigurationError(
                f"AgentCore refused {operation}. Allow the bedrock-agentcore actions {_ACTIONS}."
            )
        return UnavailableError(
            f"AgentCore's {operation} failed ({code or type(error).__name__}). Run the import again."
        )


def _templates_in(settings: dict[str, Any]) -> Iterator[str]:
    """A strategy's own templates, and those of its reflections."""
    for name, value in settings.items():
        if name in ("namespaceTemplates", "namespaces"):
            yield from value
        elif isinstance(value, dict):
            yield from _templates_in(value)


def _roots(templates: list[str], actors: dict[str, None]) -> list[str]:
    """The subtrees to list. A namespace need not begin with a slash."""
    roots = {"/": None}
    for template in templates:
        if first := template.partition("/")[0]:
            spelled = {first.replace(namespaces.ACTOR, actor) for actor in actors} or {first}
            roots |= dict.fromkeys(sorted(root for root in spelled if "{" not in root))
            if "{" in first.replace(namespaces.ACTOR, ""):
                terminal.tell(
                    f"Warning: The records in {template} cannot be listed, and are left out.", "yellow"
                )
    return list(roots)


def _in_utc(moment: datetime) -> str:
    """boto3 gives times in this machine's zone, which is not the speaker's."""
    return moment.astimezone(timezone.utc).isoformat()
