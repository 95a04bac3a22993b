"""Calls sent to a deployed API or to `memcroft serve`."""

from __future__ import annotations

import asyncio
import json
import os
import re
import threading
import weakref
from collections.abc import Callable
from concurrent import futures
from functools import cache, partial
from typing import Any

import anyio
import httpx
from pydantic import ValidationError

from memcroft import errors
from memcroft.api.fields import Dated
from memcroft.api.operations import API_LEVEL, Operation, Reply, Request, body_of
from memcroft.errors import ConfigurationError, DeadlineError, MemcroftError, UnavailableError
from memcroft.runtime import clock, deadline
from memcroft.runtime.aws_options import AwsOptions
from memcroft.runtime.process import PerProcess, no_fork
from memcroft.transport.threads import Threads

# API Gateway gives up after 30 seconds.
_ONE_TRY_SECONDS = 35.0
# The loop ends a request at its deadline. A child forked during the request has no such loop.
_GRACE_SECONDS = 1.0
LIMITS = httpx.Limits(max_connections=256, max_keepalive_connections=20)
_REGION = re.compile(r"\.execute-api\.([a-z0-9-]+)\.")


class HttpTransport:
    """Requests run on one event loop that the whole process shares.

    It can end each at a wall-clock deadline, which socket timeouts cannot: they start again with every byte
    of a slowly sent reply. It also lets threads and any number of the application's loops share connections.
    """

    def __init__(self, url: str, api_key: str | None, *, iam: bool, aws: AwsOptions) -> None:
        try:
            parsed = httpx.URL(url)
        except httpx.InvalidURL:
            parsed = httpx.URL()
        if not parsed.host or parsed.query or parsed.userinfo:
            raise ConfigurationError(
                "An API's URL is https://HOST, with no query or password. The credential decides the tenant."
            )
        self._url = url.rstrip("/")
        self._key = (os.environ.get("MEMCROFT_API_KEY", "") if api_key is None else api_key).strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise errors.AuthenticationError(
                "The API key holds a space or a character that no key has. Copy it again."
            )
        self._signer = _Signer(self._url, aws) if iam else None
        self._pool = PerProcess(_Pool)

    def call(self, operation: Operation[Request, Reply], request: Request, *, strict: bool) -> Reply:
        sent = self._send(operation, request)
        # With no deadline the time left is infinite, which a thread cannot be told to wait.
        seconds = max(0.0, min(_ONE_TRY_SECONDS, deadline.remaining()))
        try:
            return self._reply(operation, sent.result(seconds + _GRACE_SECONDS))
        except futures.TimeoutError:
            raise self._late() from None
        finally:
            sent.cancel()

    async def acall(self, operation: Operation[Request, Reply], request: Request, *, strict: bool) -> Reply:
        # Cancelling this cancels the request, which closes its connection.
        return self._reply(operation, await asyncio.wrap_future(self._send(operation, request)))

    def hurry(self, space: str) -> None:
        """The server's worker does the jobs."""

    async def ahurry(self, space: str) -> None:
        """The server's worker does the jobs."""

    def close(self) -> None:
        if closing := self._pool.value.close():
            closing.result()

    async def aclose(self) -> None:
        if closing := self._pool.value.close():
            await asyncio.wrap_future(closing)

    def _send(self, operation: Operation[Request, Reply], request: Request) -> futures.Future[httpx.Response]:
        if isinstance(request, Dated):
            request = request.model_copy(update={"sent_at": clock.to_datetime(clock.now())})
        return asyncio.run_coroutine_threadsafe(
            self._try(self._url + operation.path, body_of(request)), _loop()
        )

    async def _try(self, url: str, body: bytes) -> httpx.Response:
        try:
            # The task has a copy of the caller's context, and so its deadline.
            return await asyncio.wait_for(self._post(url, body), min(_ONE_TRY_SECONDS, deadline.remaining()))
        except asyncio.TimeoutError:
            raise self._late() from None
        except httpx.HTTPError as error:
            raise UnavailableError(
                f"{self._url} could not be reached ({type(error).__name__}). Check the URL and the network."
            ) from None

    async def _post(self, url: str, body: bytes) -> httpx.Response:
        pool, headers = self._pool.value, {"Content-Type": "application/json"}
        if self._signer:
            # Fetching or renewing credentials blocks.
            headers = await asyncio.wrap_future(
                pool.signing.submit(partial(self._signer.sign, url, headers, body))
            )
        elif self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        return await pool.client().post(url, headers=headers, content=body)

    def _reply(self, operation: Operation[Request, Reply], response: httpx.Response) -> Reply:
        if response.status_code != 200:
            raise self._error(response)
        try:
            return operation.reply.model_validate_json(response.content)
        except ValidationError:
            raise self._not_memcroft(response) from None

    def _late(self) -> DeadlineError:
        return DeadlineError(f"{self._url} did not answer in time. Resending the call is safe.")

    def _error(self, response: httpx.Response) -> MemcroftError:
        try:
            problem = json.loads(response.content)
        except ValueError:
            problem = None
        ours = isinstance(problem, dict) and str(problem.get("type")).startswith("urn:memcroft:")
        if ours and problem.get("api", 1) < API_LEVEL:
            return ConfigurationError(
                f"{self._url} runs an older Memcroft than this client, so nothing was read or written. "
                "Upgrade it first: run `npx aws-cdk deploy` for a stack, "
                "or restart `memcroft serve` from this release."
            )
        error = errors.from_problem(problem) if ours else self._gateway_error(response)
        if (after := response.headers.get("Retry-After", "")).isdecimal():
            error.details["retry_after"] = int(after)
        return error

    def _gateway_error(self, response: httpx.Response) -> MemcroftError:
        status = response.status_code
        if status == 401:
            return errors.AuthenticationError(
                "The gateway refused the credential. Pass a current token as api_key."
            )
        if status == 403:
            return errors.AccessDeniedError(
                "The gateway denied the call. For an IAM API, pass auth='iam' and grant execute-api:Invoke."
            )
        if status == 413:
            return errors.TooLargeError("The gateway refused the request as too large. Send it in parts.")
        if status == 429:
            return errors.ThrottledError("The gateway is throttling requests. Slow down, or raise its limit.")
        if status >= 500:
            return UnavailableError(f"{self._url} answered with status {status}. Resending the call is safe.")
        return self._not_memcroft(response)

    def _not_memcroft(self, response: httpx.Response) -> ConfigurationError:
        return ConfigurationError(
            f"{self._url} did not answer as a Memcroft API does (status {response.status_code}). "
            "Give the URL from the stack's outputs, without /v1."
        )


class _Pool:
    """One client's connections, which are closed with it, or when it is dropped."""

    def __init__(self) -> None:
        self.signing = Threads(1)
        self._open: tuple[httpx.AsyncClient, Callable[[], futures.Future[None] | None]] | None = None

    def client(self) -> httpx.AsyncClient:
        """Called only on the shared loop."""
        if (opened := self._open) is None:
            with no_fork:
                client = httpx.AsyncClient(timeout=None, verify=_certificates(), limits=LIMITS)
                # httpx would have anyio import its backend during the first request.
                anyio.current_time()
            loop = asyncio.get_running_loop()
            close = weakref.finalize(self, lambda: asyncio.run_coroutine_threadsafe(client.aclose(), loop))
            close.atexit = False
            opened = self._open = client, close
        return opened[0]

    def close(self) -> futures.Future[None] | None:
        opened, self._open = self._open, None
        return opened[1]() if opened else None


class _Signer:
    def __init__(self, url: str, aws: AwsOptions) -> None:
        with no_fork:
            import boto3
            from botocore.exceptions import BotoCoreError

        # boto3 reads only AWS_DEFAULT_REGION, and a custom domain does not tell its region.
        ambient = None if aws.session else os.environ.get("AWS_REGION")
        named = found[1] if (found := _REGION.search(url)) else None
        try:
            self._session = aws.session or boto3.Session()
            self._region = aws.region_name or named or ambient or self._session.region_name
        except BotoCoreError as error:
            raise ConfigurationError(f"AWS is set up wrongly: {error}") from None

    def sign(self, url: str, headers: dict[str, str], body: bytes) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.exceptions import BotoCoreError, ClientError

        missing = ConfigurationError(
            "Signing needs AWS credentials and a region. Set AWS_PROFILE and AWS_REGION, or pass a session."
        )
        request = AWSRequest("POST", url, headers, body)
        try:
            if not ((credentials := self._session.get_credentials()) and self._region):
                raise missing
            SigV4Auth(credentials.get_frozen_credentials(), "execute-api", self._region).add_auth(request)
        except (BotoCoreError, ClientError):
            raise missing from None
        return dict(request.headers)


@cache
def _certificates() -> Any:
    """Loading them takes longer than a call, so every client shares one set."""
    return httpx.create_ssl_context()


_loops: PerProcess[list[asyncio.AbstractEventLoop]] = PerProcess(list)


def _loop() -> asyncio.AbstractEventLoop:
    loops = _loops.value
    if not loops:
        with no_fork:
            if not loops:
                loop = asyncio.new_event_loop()
                threading.Thread(target=loop.run_forever, name="memcroft-http", daemon=True).start()
                loops.append(loop)
    return loops[0]
