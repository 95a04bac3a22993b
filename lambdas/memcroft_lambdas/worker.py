"""The worker function: woken by the table's stream, by a schedule, and by CloudFormation at each deploy."""

from __future__ import annotations

import json
from typing import Any

from memcroft.engine.access import DEFAULT_TENANT
from memcroft.engine.migrations import store as migrations
from memcroft.engine.settings import configure
from memcroft.errors import ConfigurationError, MemcroftError
from memcroft.runtime import deadline, usage
from memcroft.storage.job import StoredJob
from memcroft.storage.keys import API_KEYS
from memcroft.table.dynamodb.provision import wait_until_usable
from memcroft.table.port import Key
from memcroft.table.schema import MEANING, OWN
from memcroft.worker.runner import Worker
from memcroft_lambdas import cloudformation, environment
from memcroft_lambdas.telemetry import describe, logger, publish, tokens

# Left over for one last model call, and for answering CloudFormation.
_MARGIN_SECONDS = 40
# A sweep ends before the next begins.
_SWEEP_SECONDS = 55
# A new table's indexes are reported to take about 20 seconds.
_READY_SECONDS = 100


def handler(event: dict[str, Any], context: Any) -> None:
    with deadline.within(context.get_remaining_time_in_millis() / 1000 - _MARGIN_SECONDS):
        if "ResponseURL" in event:
            cloudformation.answer(event, _record_settings)
            return
        try:
            _work(event)
        except Exception as error:
            logger.error("worker failed", extra=describe(error))
            # Lambda prints what is raised, and the original's message may quote a memory.
            raise MemcroftError(f"The worker failed: {type(error).__name__}") from None


def _work(event: dict[str, Any]) -> None:
    new_jobs = []
    for record in event.get("Records", ()):
        if _key(record).pk == API_KEYS:
            _log_key(record)
        else:
            new_jobs.append(_key(record))
    if "Records" in event and not new_jobs:
        return
    worker = Worker(environment.engine(), _log_work, in_stack=True)
    with usage.metered() as meter:
        if new_jobs:
            tally = worker.run(new_jobs)
        else:
            with deadline.within(_SWEEP_SECONDS):
                tally = worker.sweep()
    if tally.done or tally.failed:
        logger.info("jobs", extra={"done": tally.done, "failed": tally.failed, "parked": tally.parked})
    jobs = {"FailedJobs": tally.failed, "ParkedJobs": tally.parked, "OldestJobSeconds": tally.oldest_seconds}
    publish({**jobs, **tokens(meter.totals())})


def _log_key(record: dict[str, Any]) -> None:
    """API keys are changed in the table itself, so only its stream tells of them. It may repeat a record."""
    change = record["dynamodb"]
    event = "create-key" if record["eventName"] == "INSERT" else "revoke-key"
    facts = {"audit": event, "key": _key(record).sk, "changed_at": change.get("ApproximateCreationDateTime")}
    logger.info("key", extra=facts)


def _key(record: dict[str, Any]) -> Key:
    return Key(*(record["dynamodb"]["Keys"][name]["S"] for name in ("pk", "sk")))


def _log_work(job: StoredJob, used: dict[str, float]) -> None:
    facts = {"operation": f"{job.kind} job", "credential": "worker", "tenant": job.tenant, "space": job.space}
    logger.info("job", extra={**facts, **used})


def _record_settings(event: dict[str, Any]) -> str:
    # One JSON string, because CloudFormation turns every number and boolean in a property into text.
    settings = json.loads(event["ResourceProperties"]["Settings"])
    adopted = event["ResourceProperties"]["Ownership"] == "adopted"
    try:
        usable = wait_until_usable(environment.table(), _READY_SECONDS)
    except ConfigurationError:
        if adopted:
            raise
        usable = False
    if not usable:
        # Failing would roll back a sound stack, and leave its table behind.
        logger.warning("The table cannot be searched yet. Check it with: memcroft doctor")
    if adopted:
        _check_indexes(environment.table().describe(), settings)
    migrations.begin(
        environment.table(), event["ResourceProperties"].get("Tenant", DEFAULT_TENANT), in_stack=True
    )
    recorded = configure(environment.table(), **settings, stack=True)
    from_format_1 = "Format" not in event.get("OldResourceProperties", event["ResourceProperties"])
    # 1.1's repair made a table from 1.0 look like one that was set to "keep". Only the stack can tell.
    if from_format_1 and not (adopted or recorded.masks or "secrets" in settings):
        configure(environment.table(), **settings, secrets="hide")
    return "settings"


def _check_indexes(found: dict[str, int] | None, settings: dict[str, Any]) -> None:
    """An adopted table may be anything."""
    if found is None:
        raise ConfigurationError("The table does not exist in this region. Check existing_table.")
    for index, setting in ((MEANING, "dimensions"), (OWN, "own_dimensions")):
        if found[index.name] != settings[setting]:
            raise ConfigurationError(
                f"The table's index '{index.name}' does not have {settings[setting]} dimensions. "
                f"Deploy with {setting}={found[index.name]}."
            )
