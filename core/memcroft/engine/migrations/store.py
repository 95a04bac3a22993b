"""Migrating a store: its settings at once, which keeps earlier releases out, and then its spaces in turn."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from memcroft.engine import settings
from memcroft.engine.access import DEFAULT_TENANT, Keys
from memcroft.engine.context import EngineContext
from memcroft.engine.migrations import space, steps
from memcroft.engine.settings import Settings
from memcroft.errors import ConfigurationError, MemcroftError, UnavailableError
from memcroft.runtime import clock, deadline
from memcroft.storage import keys
from memcroft.storage.commits import write_alone
from memcroft.storage.job import StoredJob
from memcroft.storage.reads import SpaceStore, walk
from memcroft.table.port import ContendedError, Key, Put, Table
from memcroft.table.schema import FORMAT_VERSION

_AT_FIRST_USE = 4


def begin(table: Table, tenant: str, *, in_stack: bool = False) -> None:
    """Raise the store's format if it is an earlier one, and leave each tenant's spaces to a job.

    No list of tenants is kept. The spaces of one that has no API key are migrated as they are used.
    """
    current = settings.load(table)
    if current is None or current.format == FORMAT_VERSION:
        return
    if current.stack and not in_stack:
        raise ConfigurationError(
            "This table belongs to a stack of an earlier release, which could not read what this one writes. "
            "Upgrade the stack first: run `npx aws-cdk deploy` with this release. If no stack uses the table "
            "any more, open it with the earlier release, or have a stack adopt it with existing_table."
        )
    tenants, now = _tenants(table, tenant), clock.now()

    def raised(stored: Settings | None) -> Settings:
        stored = stored or current
        for format_, step in steps.OF_SETTINGS:
            if format_ > stored.format:
                stored = step(table, tenants, stored)
        return replace(stored, format=FORMAT_VERSION)

    try:
        for one in tenants:
            write_alone(table, Put(StoredJob(_key(one).pk, "tenant", "migrate", one, 0, now, now).item()))
        settings.amend(table, raised)
    except ConfigurationError as error:
        raise ConfigurationError(
            f"This store is of an earlier release. To migrate it, open it with the right to write. {error}"
        ) from error


def finish(context: EngineContext, tenant: str) -> None:
    """Migrate every space now. The tenant's own job goes last, so that it stands for all."""
    if _job(context.table, tenant):
        with deadline.within(float("inf"), afresh=True):
            for one in _tenants(context.table, tenant):
                if (job := _job(context.table, one)) and _spaces(context, job):
                    context.table.discard([job.key])
        context.table.scrub()


def at_first_use(store: SpaceStore) -> None:
    """Most spaces are done in a moment. Any other is served as it is, while a job goes on with it."""
    with suppress(MemcroftError), deadline.within(min(_AT_FIRST_USE, deadline.remaining() / 3)):
        space.migrate(store)


def work(context: EngineContext, store: SpaceStore, job: StoredJob) -> bool:
    """False if there is more to do."""
    return _spaces(context, job) if job.name == "tenant" else space.migrate(store)


def progress(context: EngineContext, tenant: str) -> str | None:
    if (job := _job(context.table, tenant)) is None:
        return None
    after, done = job.targets or (None, "0")
    listed = next(walk(context.table, keys.listed_space(tenant), after=after, page=1), None)
    step = listed and space.progress(SpaceStore(context.table, tenant, listed["sk"]).head())
    return f"Spaces done: {int(done):,}." + (f" The next is at {step}." if step else "")


def _spaces(context: EngineContext, job: StoredJob) -> bool:
    after, done = job.targets or (None, "0")
    for number, listed in enumerate(walk(context.table, keys.listed_space(job.tenant), after=after), 1):
        store = context.space_by_key(job.tenant, listed["sk"])
        try:
            if deadline.running_out() or not space.migrate(store):
                return False
        except UnavailableError:
            raise
        except Exception:
            # The space's own job will meet the fault again, and report it. The others need not wait.
            if store.head().awaits_migration:
                raise
        with suppress(ContendedError):
            context.table.transact([job.noting([listed["sk"], str(int(done) + number)])])
    return True


def _tenants(table: Table, last: str) -> list[str]:
    others: Iterable[str] = {DEFAULT_TENANT, *(key.tenant for key in Keys(table).of_all_tenants())} - {last}
    return [*sorted(others), last]


def _key(tenant: str) -> Key:
    """No space has an empty name."""
    return keys.job(keys.space(tenant, ""), "migrate", "tenant")


def _job(table: Table, tenant: str) -> StoredJob | None:
    item = table.get([_key(tenant)]).get(_key(tenant))
    return StoredJob.of(item) if item else None
