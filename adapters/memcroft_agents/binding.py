"""One user's space, as an adapter's options name it."""

from __future__ import annotations

from collections.abc import Collection, Sequence, Set
from typing import Any, TypedDict, cast

from typing_extensions import Self, Unpack

from memcroft import AsyncMemcroft, AsyncSpace, InvalidRequestError, Limits, Memcroft
from memcroft_agents import hooks
from memcroft_agents.blocking import request
from memcroft_agents.clients import clients, is_api

DEFAULT_TIMEOUT = 5.0
# Deleting takes several writes, and the engine does not begin one with little time in hand.
_DELETING_SECONDS = 30.0
# Options of the hosted memory packages that mean nothing here.
_INSTEAD = {
    "tenant_id": "The API key decides the tenant.",
    "transport": "Pass client=Memcroft(...) to choose how to connect.",
    "source": "Each memory records its framework and its session. Use scope to keep groups apart.",
    "briefing": "The briefing is the default. Choose something else with mode=.",
}


class Connection(TypedDict, total=False):
    """`Connect` without `user_id`, for the adapters in which that may be a function."""

    space: str | None
    url: str | None
    api_key: str | None
    client: Memcroft | AsyncMemcroft | None
    scope: str | None
    timeout: float | None
    also: Sequence[str] | None
    min_similarity: float | None
    before_save: hooks.BeforeSave | None
    actions: bool | Collection[str] | None
    base_url: str | None
    project: str | None
    project_id: str | None


class Connect(Connection, total=False):
    """The options that every class and function of an adapter takes."""

    user_id: str | None


class Binding:
    """Pickles and dumps without its key."""

    def __init__(self, surface: str, **options: Unpack[Connect]) -> None:
        refuse_unknown(options.keys() - Connect.__optional_keys__)
        self.user_id = checked_name("user_id", _one_of(options, "user_id", "space"))
        self.surface = surface
        scope = checked_name("scope", _one_of(options, "scope", "project", "project_id", default="/"))
        self.scope = "/" + "/".join(filter(None, scope.split("/")))
        self.timeout: float = _one_of(options, "timeout", default=DEFAULT_TIMEOUT)
        self.recall_options = recall_options(options.get("also"), options.get("min_similarity"))
        self.actions = _checked_actions(options.get("actions"))
        self.client = clients.connect(
            _one_of(options, "url", "base_url"), options.get("api_key"), options.get("client")
        )
        # Refuses a bad name or timeout now, and opens nothing.
        checked = self.client.with_options(timeout=self.timeout, before_save=options.get("before_save"))
        checked.space(self.user_id)
        self.before_save = checked.before_save
        if self.before_save:
            hooks.register(self.before_save)
        self.handle, self._edits = (
            clients.states[self.client].handle,
            clients.edits(self.client, self.user_id),
        )
        self._uses_client_limits = False

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Binding.restore, (self.dump(),)

    def dump(self) -> dict[str, Any]:
        names = ("surface", "handle", "user_id", "scope", "timeout", "recall_options", "actions")
        hook = {"before_save": hooks.register(self.before_save)} if self.before_save else {}
        return {"url": self.client.url, **{name: getattr(self, name) for name in names}, **hook}

    @staticmethod
    def restore(dumped: dict[str, Any]) -> Binding:
        client = clients.reconnect(dumped["url"], dumped["handle"])
        return Binding(dumped["surface"], client=client, **Binding.dumped_options(dumped))

    @staticmethod
    def dumped_options(dumped: dict[str, Any]) -> dict[str, Any]:
        """All but those that choose the client. Earlier releases dumped fewer."""
        options = {name: dumped.get(name) for name in ("user_id", "scope", "timeout", "actions")}
        if "before_save" in dumped:
            options["before_save"] = hooks.named(dumped["before_save"])
        return {**options, **dumped.get("recall_options", {})}

    def options(self) -> Connect:
        """What makes another object of the same user, on the same client."""
        return cast(Connect, {"client": self.client, **self.dumped_options(self.dump())})

    def for_user(self, user_id: str | None) -> Binding:
        """The same options for another user."""
        options: Connect = {**self.options(), "user_id": user_id}
        return Binding(self.surface, **options)

    def with_client_limits(self) -> Self:
        """Leave the timeout and the retries to the client, where no turn is waiting."""
        self._uses_client_limits = True
        return self

    def is_same_space(self, other: Binding) -> bool:
        """On any client for the same URL, unless its key may be another tenant's."""
        same_store = (
            self.handle == other.handle if is_api(self.client.url) else self.client.url == other.client.url
        )
        return same_store and self.user_id == other.user_id

    def space(self, timeout: float | None = None, *, retries: int = 1) -> AsyncSpace:
        """The space, with a wall-clock deadline on every request. It has no async iterators."""
        client = self.client.with_options(before_save=self.before_save)
        bounded = client.with_options(timeout=timeout or self.timeout, retries=retries)
        return cast(AsyncSpace, _Space(self, client if self._uses_client_limits else bounded))

    def space_for_deleting(self) -> AsyncSpace:
        return self.space(max(self.timeout, _DELETING_SECONDS))

    @property
    def within(self) -> str | None:
        """The scope as a filter."""
        return None if self.scope == "/" else self.scope

    def covers(self, scope: str) -> bool:
        return f"{scope}/".startswith(f"{self.within or ''}/")

    @property
    def edits(self) -> int:
        """Changes whenever this process edits the user's memories, which outdates what it has cached."""
        return self._edits.count

    def edited(self) -> None:
        self._edits.count += 1


class _Space:
    """Sends each call through `request`, so that it serves sync and async callers alike."""

    def __init__(self, binding: Binding, client: Memcroft) -> None:
        self._binding, self._client = binding, client

    def __getattr__(self, name: str) -> Any:
        async def call(*args: Any, **kwargs: Any) -> Any:
            user_id, surface = self._binding.user_id, self._binding.surface
            await clients.warm_up(self._binding.client)
            return await request(
                self._client,
                lambda store: getattr(store.space(user_id, surface=surface), name)(*args, **kwargs),
            )

        return call


def take_connect(options: dict[str, Any]) -> Any:
    """Move the `Connect` options out of a constructor's keywords."""
    return {name: options.pop(name) for name in Connect.__optional_keys__ if name in options}


def refuse_unknown(names: Set[str]) -> None:
    """Names the option and never its value, which may be a key."""
    if name := min(names, default=None):
        raise TypeError(f"There is no option {name!r}. {_INSTEAD.get(name, 'Check its spelling.')}")


def _one_of(options: Connect, *names: str, default: object = None) -> Any:
    given = {name: value for name, value in options.items() if name in names and value is not None}
    chosen = next(iter(given.values()), default)
    if any(value != chosen for value in list(given.values())[1:]):
        raise InvalidRequestError(f"{' and '.join(given)} are names for one option. Give one of them.")
    return chosen


def recall_options(also: Sequence[str] | None, min_similarity: float | None) -> dict[str, Any]:
    """Those that were given, checked, as keywords of `recall`."""
    options: dict[str, Any] = {}
    if also:
        if not isinstance(also, list | tuple) or len(also) > Limits.ALSO_SPACES:
            raise InvalidRequestError(
                f"also must be a list of at most {Limits.ALSO_SPACES} spaces, such as ['handbook'].",
                field="also",
            )
        options["also"] = [checked_name("also", name) for name in also]
    if min_similarity is not None:
        if not isinstance(min_similarity, int | float) or not -1 <= min_similarity <= 1:
            raise InvalidRequestError(
                "min_similarity must be a cosine, from -1 to 1.", field="min_similarity"
            )
        options["min_similarity"] = min_similarity
    return options


def _checked_actions(actions: object) -> bool | list[str]:
    if actions is None or isinstance(actions, bool):
        return actions is not False
    if not isinstance(actions, list | tuple | Set):
        raise InvalidRequestError(
            "actions must be True, False or a list of tools' names, such as ['issue_refund'].",
            field="actions",
        )
    return [checked_name("actions", name) for name in actions]


def checked_name(option: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InvalidRequestError(f"{option} is required, and must be text that is not blank.", field=option)
    if (
        len(value.encode(errors="replace")) > Limits.NAME_BYTES
        or value != value.encode(errors="replace").decode()
    ):
        raise InvalidRequestError(
            f"{option} must be valid text of at most {Limits.NAME_BYTES} bytes.", field=option
        )
    return value


def checked_count(option: str, value: object, *, least: int = 0, most: int = Limits.HITS) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise InvalidRequestError(f"{option} must be a whole number from {least} to {most:,}.", field=option)
    return value
