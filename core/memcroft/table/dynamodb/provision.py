"""Creating the table without the CDK."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from memcroft.errors import ConfigurationError, DeadlineError, InvalidRequestError, UnavailableError
from memcroft.runtime import clock, deadline
from memcroft.table import rules
from memcroft.table.dynamodb.driver import DynamoTable
from memcroft.table.dynamodb.errors import DeniedError, InUseError, MissingTableError
from memcroft.table.schema import OWN_DIMENSIONS, TTL_ATTRIBUTE, VECTOR_INDEXES, table_definition

WAIT_SECONDS = 600.0
_POLL_SECONDS = 2.0


def create_table(table: DynamoTable, dimensions: int, own_dimensions: int = OWN_DIMENSIONS) -> bool:
    """Create the table if it is missing, and wait until it can be searched. True if this call created it.

    Running it again finishes an interrupted run. An existing table keeps its dimensions.
    """
    for size in (dimensions, own_dimensions):
        if not 1 <= size <= rules.MAX_DIMENSIONS:
            raise ConfigurationError(
                f"A vector index has 1 to {rules.MAX_DIMENSIONS} dimensions, not {size}."
            )
    created = False
    if table.describe() is None:
        with suppress(InUseError):
            table.call("create_table", TableName=table.name, **table_definition(dimensions, own_dimensions))
            created = True
    with deadline.within(WAIT_SECONDS):
        for step in (_is_active, _has_ttl, _has_backups, _can_search):
            _wait_for(partial(step, table), table.name)
    return created


def wait_until_usable(table: DynamoTable, seconds: float) -> bool:
    """Wait for a table and a policy that CloudFormation has just finished. False if the time ran out."""

    def usable() -> bool:
        try:
            # A table that does not exist is not worth waiting for.
            return table.describe() is None or _can_search(table)
        except DeniedError:
            return False

    try:
        with deadline.within(seconds):
            _wait_for(usable, table.name)
    except DeadlineError:
        return False
    return True


def _wait_for(done: Callable[[], bool], name: str) -> None:
    pause = 0.05
    while True:
        # A new table is unknown to some of DynamoDB's servers for a while.
        with suppress(UnavailableError, MissingTableError):
            if done():
                return
        if deadline.remaining() <= pause:
            raise DeadlineError(f"Table '{name}' is not ready yet. Run `memcroft init` again to finish it.")
        clock.sleep(pause)
        pause = min(pause * 2, _POLL_SECONDS)


def _is_active(table: DynamoTable) -> bool:
    status = table.call("describe_table", TableName=table.name)["Table"]["TableStatus"]
    return status in ("ACTIVE", "UPDATING") and table.describe() is not None


def _has_ttl(table: DynamoTable) -> bool:
    def enabled() -> bool:
        reply = table.call("describe_time_to_live", TableName=table.name)
        return reply["TimeToLiveDescription"]["TimeToLiveStatus"] in ("ENABLED", "ENABLING")

    if not enabled():
        setting = {"Enabled": True, "AttributeName": TTL_ATTRIBUTE}
        try:
            table.call("update_time_to_live", TableName=table.name, TimeToLiveSpecification=setting)
        except InvalidRequestError:
            # DynamoDB refuses a second change within the hour, such as a racing run's.
            return enabled()
    return True


def _has_backups(table: DynamoTable) -> bool:
    backups = table.call("describe_continuous_backups", TableName=table.name)["ContinuousBackupsDescription"]
    if backups.get("PointInTimeRecoveryDescription", {}).get("PointInTimeRecoveryStatus") != "ENABLED":
        table.call(
            "update_continuous_backups",
            TableName=table.name,
            PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": True},
        )
    return True


def _can_search(table: DynamoTable) -> bool:
    try:
        for index in VECTOR_INDEXES:
            table.search(index, "ready", [1.0], {}, 1)
    except InvalidRequestError:
        # AWS says to retry any ValidationException from a new index, whatever its wording.
        return False
    return True
