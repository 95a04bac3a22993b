"""Who is calling, and the API keys that say so."""

from __future__ import annotations

import hashlib
import hmac
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from pydantic import BaseModel

from memcroft import limits
from memcroft.api.fields import Flag, Input, Name, Time
from memcroft.api.operations import validated
from memcroft.engine import audit
from memcroft.errors import AccessDeniedError, AuthenticationError, InvalidRequestError
from memcroft.runtime import clock
from memcroft.storage import keys
from memcroft.storage.codec import from_item, to_item
from memcroft.storage.commits import write_alone
from memcroft.storage.reads import walk
from memcroft.table.port import Key, Put, Table

DEFAULT_TENANT = "default"

_TOKEN = re.compile(r"mck_([0-9a-f]{12})_[0-9a-f]{48}")


@dataclass(frozen=True)
class Caller:
    tenant: str = DEFAULT_TENANT
    space: str | None = None
    read_only: bool = False
    # Further spaces that a caller who is bound to one may read.
    also: tuple[str, ...] = ()
    # The credential is in the end user's own hands: see end_user.py.
    end_user: bool = False
    # What the logs call the credential.
    credential: str = "none"

    @property
    def spaces(self) -> list[str]:
        """All that a caller who is bound to one space may read."""
        return [] if self.space is None else list(dict.fromkeys([self.space, *self.also]))

    def authorise(self, request: BaseModel, *, writes: bool) -> None:
        if writes and self.read_only:
            raise AccessDeniedError("This credential is read-only. Use one that may write.")
        named = {getattr(request, "space", None), *(getattr(request, "also", None) or ())}
        # A merge erases its source, so that counts as written to as well.
        named.add(getattr(request, "source", None))
        if self.space is None:
            return
        if named - {None, *self.spaces}:
            raise AccessDeniedError(
                "This credential is for another space. Use one made for this space, or with --also for it."
            )
        if writes and named - {None, self.space}:
            raise AccessDeniedError("This credential may only read that space. Use one made for it.")


@dataclass(frozen=True)
class ApiKey:
    """A key's rights. The key itself is not kept, only its hash."""

    id: str
    tenant: str
    created: int
    space: str | None = None
    read_only: bool = False
    expires: int | None = None
    also: list[str] = field(default_factory=list)
    end_user: bool = False


class _NewKey(Input):
    tenant: Name
    space: Name | None
    read_only: Flag
    expires_at: Time | None
    also: list[Name]


class Keys:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._known: dict[str, tuple[float, ApiKey]] = {}

    def create(
        self,
        *,
        tenant: str = DEFAULT_TENANT,
        space: str | None = None,
        read_only: bool = False,
        expires_at: datetime | None = None,
        also: Sequence[str] = (),
        end_user: bool = False,
    ) -> str:
        if end_user and space is None:
            raise InvalidRequestError("An end user's key is for one space. Give --space with --end-user.")
        if also and space is None:
            raise InvalidRequestError("A key for every space can read them all. Give --space with --also.")
        new = validated(
            _NewKey,
            {
                "tenant": tenant,
                "space": space,
                "read_only": read_only,
                "expires_at": expires_at,
                "also": also,
            },
        )
        key = ApiKey(
            secrets.token_hex(6),
            tenant,
            clock.now(),
            space,
            read_only,
            clock.to_micros(new.expires_at),
            new.also,
            end_user,
        )
        token = f"mck_{key.id}_{secrets.token_hex(24)}"
        write_alone(
            self._table, Put({**to_item(Key(keys.API_KEYS, key.id), key), "hash": _stored(key, _hash(token))})
        )
        audit.record(audit="create-key", tenant=tenant, key=key.id)
        return token

    def list(self, tenant: str = DEFAULT_TENANT) -> list[ApiKey]:
        return sorted(
            (key for key in self.of_all_tenants() if key.tenant == tenant), key=lambda key: key.created
        )

    def of_all_tenants(self) -> Iterator[ApiKey]:
        return (
            from_item(ApiKey, item) for item in walk(self._table, Key(keys.API_KEYS, "")) if "data" in item
        )

    def revoke(self, id_or_key: str) -> bool:
        """Whether there was such a key. Servers stop taking it within KEY_CACHE_SECONDS."""
        whole = _TOKEN.fullmatch(id_or_key.strip())
        key = Key(keys.API_KEYS, whole[1] if whole else id_or_key.strip())
        if not re.fullmatch(r"[0-9a-f]{12}", key.sk):
            raise InvalidRequestError("That is not a key or a key's id. `memcroft keys list` shows the ids.")
        if "data" not in self._table.get([key]).get(key, {}):
            return False
        # Its id stays, so that revoking a store's last key does not leave it looking as if it never had one.
        write_alone(self._table, Put(key._asdict()))
        self._known.clear()
        audit.record(audit="revoke-key", key=key.sk)
        return True

    def ever_made(self) -> bool:
        return bool(self._table.query(keys.API_KEYS, "0", keys.END, limit=1).items)

    def authenticate(self, token: str | None) -> Caller:
        if not token:
            raise AuthenticationError(
                "No API key was sent. Make one with `memcroft keys create`, then pass it as api_key, "
                "MEMCROFT_API_KEY or 'Authorization: Bearer KEY'."
            )
        key = self._look_up(token)
        if key is None:
            raise AuthenticationError(
                "The API key is unknown or revoked. Make one with `memcroft keys create`."
            )
        if key.expires is not None and key.expires <= clock.now():
            raise AuthenticationError("The API key has expired. Make another with `memcroft keys create`.")
        return Caller(key.tenant, key.space, key.read_only, tuple(key.also), key.end_user, f"key:{key.id}")

    def _look_up(self, token: str) -> ApiKey | None:
        if not (parts := _TOKEN.fullmatch(token)):
            return None
        hashed, asked_at = _hash(token), time.monotonic()
        if (known := self._known.get(hashed)) and asked_at < known[0]:
            return known[1]
        where = Key(keys.API_KEYS, parts[1])
        item = self._table.get([where]).get(where)
        key = from_item(ApiKey, item) if item and "data" in item else None
        if not (item and key and hmac.compare_digest(item["hash"], _stored(key, hashed))):
            return None
        if len(self._known) > 10_000:
            self._known.clear()
        self._known[hashed] = asked_at + limits.KEY_CACHE_SECONDS, key
        return key


def _stored(key: ApiKey, hashed: str) -> str:
    """The prefix is part of the stored format."""
    return f"end-user:{hashed}" if key.end_user else hashed


def _hash(token: str) -> str:
    # A key is 192 random bits, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()
