"""Calling AWS: clients that keep to the deadline, retries, and the failures that all services share."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import boto3
from botocore import exceptions
from botocore.config import Config

from memcroft.errors import ConfigurationError, DeadlineError, MemcroftError
from memcroft.runtime import deadline
from memcroft.runtime.process import PerProcess

T = TypeVar("T")

NETWORK_ERRORS = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
THROTTLING_CODES = frozenset(
    {"ThrottlingException", "ProvisionedThroughputExceededException", "RequestLimitExceeded"}
)

_BAD_CREDENTIAL_CODES = frozenset(
    {
        "ExpiredTokenException",
        "IncompleteSignatureException",
        "InvalidClientTokenId",
        "InvalidSignatureException",
        "MissingAuthenticationTokenException",
        "UnrecognizedClientException",
    }
)
_CONNECT_SECONDS = 2
_POOL_CONNECTIONS = 64

# A boto3 session is not thread-safe, though its clients are.
_lock = PerProcess(threading.RLock)


class LazyClient:
    """A boto3 client, made once, on first use. It does not retry: `with_retries` does."""

    def __init__(
        self,
        service: str,
        *,
        read_seconds: float,
        session: Any = None,
        region_name: str | None = None,
        endpoint_url: str | None = None,
        prepare: Callable[[Any], None] | None = None,
    ) -> None:
        self._service = service
        self._read_seconds = read_seconds
        self._session = session
        self._region_name = region_name
        self._endpoint_url = endpoint_url
        self._prepare = prepare
        # Parent and child must not read each other's replies from one socket.
        self._made: PerProcess[list[Any]] = PerProcess(list)

    def get(self) -> Any:
        made = self._made.value
        if not made:
            with _lock.value:
                if not made:
                    made.append(self._create())
        return made[0]

    def close(self) -> None:
        for client in self._made.value:
            client.close()

    def _create(self) -> Any:
        config = Config(
            connect_timeout=_CONNECT_SECONDS,
            read_timeout=self._read_seconds,
            retries={"mode": "standard", "total_max_attempts": 1},
            max_pool_connections=_POOL_CONNECTIONS,
            parameter_validation=False,
            tcp_keepalive=True,
        )
        try:
            session = self._session or _default_session()
            # boto3 reads only AWS_DEFAULT_REGION, where the AWS CLI and the CDK also read AWS_REGION.
            ambient = None if self._session else os.environ.get("AWS_REGION")
            client = session.client(
                self._service,
                region_name=self._region_name or ambient or None,
                endpoint_url=self._endpoint_url,
                config=config,
            )
        except (exceptions.BotoCoreError, ValueError) as error:
            raise setup_error(error) or ConfigurationError(f"AWS is set up wrongly: {error}") from error
        client.meta.events.register("before-call", self._shorten_timeout)
        if self._prepare:
            self._prepare(client)
        return client

    def _shorten_timeout(self, context: dict[str, Any], **_: Any) -> None:
        left = deadline.remaining()
        if left < self._read_seconds:
            context["read_timeout"] = max(left, 0.01)


def with_retries(
    call: Callable[[], T],
    *,
    attempts: int,
    also: Callable[[Any], bool] | None = None,
    least_pause: Callable[[Any], float] = lambda error: 0.0,
) -> T:
    """Retry network failures, throttling, server errors and the ClientErrors that `also` picks."""
    attempt = 0
    while True:
        if deadline.remaining() <= 0:
            raise DeadlineError("The time ran out before AWS could be called. Try again.")
        attempt += 1
        try:
            return call()
        except (*NETWORK_ERRORS, exceptions.ClientError) as error:
            passing = not isinstance(error, exceptions.ClientError) or (
                error_code(error) in THROTTLING_CODES or status_of(error) >= 500 or (also and also(error))
            )
            again = passing and attempt < attempts
            if again and deadline.back_off(attempt, first=0.05, at_least=least_pause(error)):
                continue
            if isinstance(error, NETWORK_ERRORS) and deadline.remaining() <= 0:
                raise DeadlineError("The time ran out while waiting for AWS. Try again.") from error
            raise


def error_code(error: Exception) -> str:
    return str((getattr(error, "response", None) or {}).get("Error", {}).get("Code", ""))


def error_text(error: Exception) -> str:
    """For telling failures apart, never for showing: it may quote the request."""
    return str((getattr(error, "response", None) or {}).get("Error", {}).get("Message", ""))


def status_of(error: Exception) -> int:
    return int((getattr(error, "response", None) or {}).get("ResponseMetadata", {}).get("HTTPStatusCode", 0))


def setup_error(error: Exception) -> MemcroftError | None:
    """The explanation, if the region or the credentials are at fault."""
    if isinstance(error, exceptions.NoRegionError):
        return ConfigurationError("No AWS region is set. Set AWS_REGION, or run `aws configure`.")
    if isinstance(error, (exceptions.NoCredentialsError, exceptions.PartialCredentialsError)):
        return ConfigurationError(
            "No AWS credentials were found. Run `aws configure` or `aws sso login`, or set AWS_PROFILE."
        )
    if error_code(error) in _BAD_CREDENTIAL_CODES or isinstance(
        error, (exceptions.SSOError, exceptions.TokenRetrievalError, exceptions.CredentialRetrievalError)
    ):
        return ConfigurationError(
            f"The AWS credentials are invalid or expired ({error_code(error) or type(error).__name__}). "
            "Renew them, for instance with `aws sso login`, and check this machine's clock."
        )
    return None


_shared: tuple[dict[str, str], Any] | None = None


def _default_session() -> Any:
    """One session for all clients, since each takes long to load; a new one if the settings change."""
    global _shared
    if boto3.DEFAULT_SESSION is not None:
        return boto3.DEFAULT_SESSION
    settings = {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
    if _shared is None or _shared[0] != settings:
        _shared = (settings, boto3.Session())
    return _shared[1]
