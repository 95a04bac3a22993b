"""The one way in: authorise an operation, and hand it to its use case."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, cast

from memcroft.api import operations as ops
from memcroft.api.fields import Dated
from memcroft.api.operations import Operation, Reply, Request
from memcroft.api.requests import Guarded, InSpace, RecallRequest
from memcroft.backup.format import RestoreReply, RestoreRequest
from memcroft.engine import (
    forget,
    job_admin,
    listing,
    persist,
    remember,
    screening,
    tenant,
    transcript,
)
from memcroft.engine.access import Caller
from memcroft.engine.context import EngineContext
from memcroft.engine.end_user import EndUser
from memcroft.engine.profile import briefing
from memcroft.runtime import clock
from memcroft.runtime.aws_options import AMBIENT, AwsOptions
from memcroft.runtime.process import no_fork
from memcroft.storage.reads import SpaceStore, with_first_use
from memcroft.table.port import Table
from memcroft.table.schema import FORMAT_VERSION


def _lazy(module: str, name: str) -> Callable[..., Any]:
    """A function of the engine that is seldom used, and so is not imported at a cold start."""

    def call(*arguments: Any, **options: Any) -> Any:
        with no_fork:
            function = getattr(import_module(f"memcroft.engine.{module}"), name)
        return function(*arguments, **options)

    return call


# These have text that is stored or given to a model, and use cases that do not screen it themselves.
_SCREENED = (ops.RESTORE, ops.RECALL, ops.PREVIEW_FORGET, ops.EMBED)

_IN_SPACE: dict[Operation[Any, Any], Callable[[SpaceStore, Any], Any]] = {
    ops.GET: listing.get,
    ops.TOUCH: listing.touch,
    ops.VERSIONS: listing.versions,
    ops.LIST: listing.list_memories,
    ops.COUNT: listing.count,
    ops.SCOPES: listing.scopes,
    ops.FORGET: forget.forget,
    ops.ERASE: forget.erase,
    ops.HISTORY: transcript.history,
    ops.SESSIONS: transcript.list_sessions,
    ops.ARCHIVE: transcript.archive,
    ops.REMOVE_MESSAGES: transcript.remove_messages,
    ops.DUMP: _lazy("backup.dump", "dump"),
}
# These also need the store's settings or models.
_WITH_CONTEXT: dict[Operation[Any, Any], Callable[[EngineContext, SpaceStore, Any], Any]] = {
    ops.PERSIST: persist.persist,
    ops.BRIEFING: briefing.briefing,
    ops.RECALL: briefing.recall,
    ops.PROFILE: briefing.profile,
    ops.SET_PROFILE: _lazy("profile.setting", "set_profile"),
    ops.PROPOSE_PROFILE: _lazy("profile.setting", "propose"),
    ops.REMEMBER: remember.remember,
    ops.UPDATE: remember.update,
    ops.RESTORE: _lazy("backup.restore", "restore"),
    ops.EXTRACT: _lazy("extraction.backlog", "queue"),
    ops.PREVIEW_FORGET: _lazy("preview", "preview_forget"),
    ops.REDACT: _lazy("redact", "redact"),
    ops.PREVIEW_RETENTION: _lazy("upkeep.retention", "preview"),
    ops.APPLY_RETENTION: _lazy("upkeep.retention", "apply"),
    ops.MERGE: _lazy("merging.merge", "merge"),
}
# These look across spaces, so each confines itself to what the caller may see.
_IN_TENANT: dict[Operation[Any, Any], Callable[[EngineContext, Caller, Any], Any]] = {
    ops.JOBS: job_admin.list_jobs,
    ops.RETRY_JOBS: job_admin.retry_jobs,
    ops.EMBED: tenant.embed,
    ops.SPACES: tenant.list_spaces,
    ops.LOCATE: tenant.locate,
    ops.INFO: _lazy("info", "info"),
}


class Engine:
    def __init__(
        self, table: Table, embedder: str | None = None, aws: AwsOptions = AMBIENT, *, in_stack: bool = False
    ) -> None:
        """`embedder` is a new store's, and is checked against an existing one's."""
        self.table = table
        self.context = EngineContext(table, embedder, aws)
        self._in_stack = in_stack

    def check_format(self, tenant: str) -> None:
        """Refuse a store of a later format, and begin to migrate one of an earlier format."""
        if self.context.settings.format < FORMAT_VERSION:
            _lazy("migrations.store", "begin")(self.table, tenant, in_stack=self._in_stack)
            self.context.reload()

    def call(self, operation: Operation[Request, Reply], request: Request, caller: Caller) -> Reply:
        caller.authorise(request, writes=operation.writes)
        if isinstance(request, Dated):
            request = request.by_clock(clock.to_datetime(clock.now()))
        if caller.end_user:
            return EndUser(str(caller.space), partial(self._serve, caller)).call(operation, request)
        return self._serve(caller, operation, request)

    def _serve(self, caller: Caller, operation: Operation[Request, Reply], request: Request) -> Reply:
        self.check_format(caller.tenant)
        if self.context.settings.secrets != "redact" or operation not in _SCREENED:
            return self._with_first_use(caller, operation, request)
        request, kinds = screening.request(request)
        reply = self._with_first_use(caller, operation, request)
        if isinstance(reply, RestoreReply) and kinds and not cast(RestoreRequest, request).dry_run:
            reply.warnings.append(f"Secrets in the entries were replaced: {', '.join(kinds)}.")
        return reply

    def _with_first_use(
        self, caller: Caller, operation: Operation[Request, Reply], request: Request
    ) -> Reply:
        call = partial(self._hand_over, caller, operation, request)
        return with_first_use(call, _lazy("migrations.store", "at_first_use"))

    def _hand_over(self, caller: Caller, operation: Operation[Request, Reply], request: Request) -> Reply:
        if not isinstance(request, InSpace):
            return cast(Reply, _IN_TENANT[operation](self.context, caller, request))
        store = self.context.space(caller.tenant, request.space)
        store = replace(store, end_user=caller.end_user, bound_to=caller.spaces)
        context = self.context
        if operation in (ops.FORGET, ops.ERASE) and (head := store.head()).merging_into:
            _lazy("merging.merge", "take_over")(context, store, head.generation)
        if isinstance(request, Guarded):
            store = replace(store, shown=request.if_shown)
        if isinstance(request, RecallRequest) and store.masks:
            context = context.knowing(screening.in_query(request))
        if operation in _WITH_CONTEXT:
            return cast(Reply, _WITH_CONTEXT[operation](context, store, request))
        return cast(Reply, _IN_SPACE[operation](store, request))
