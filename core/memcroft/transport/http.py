"""Calls sent to a deployed API or to `memcroft serve`."""

from __future__ import annotations

import asyncio
import json
import os
import re
import threading
from functools import cache
from typing import Any

import httpx
from pydantic import ValidationError

from memcroft import errors
from memcroft.api.operations import Operation, Reply, Request, check_size
from memcroft.errors import ConfigurationError, DeadlineError, MemcroftError, UnavailableError
from memcroft.runtime import deadline

# API Gateway gives up after 30 seconds.
_ONE_TRY_SECONDS = 35.0
_REGION = re.compile(r"\.execute-api\.([a-z0-9-]+)\.")


class HttpTransport:
    """Requests run on one event loop of their own, which can end each at a wall-clock deadline.

    Socket timeouts cannot: they start again with every byte of a slowly sent reply.
    """

    def __init__(self, url: str, api_key: str | None, *, iam: bool, session: Any, region: str | None) -> None:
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
        self._signer = _Signer(self._url, session, region) if iam else None
        self._clients: dict[int, httpx.AsyncClient] = {}

    def call(self, operation: Operation[Request, Reply], request: Request, *, strict: bool) -> Reply:
        body, url = request.model_dump_json(exclude_unset=True).encode(), self._url + operation.path
        check_size(body)
        headers = {"Content-Type": "application/json"}
        if self._signer:
            headers = self._signer.sign(url, headers, body)
        elif self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        seconds = min(_ONE_TRY_SECONDS, deadline.remaining())
        sent = asyncio.run_coroutine_threadsafe(self._post(url, headers, body, seconds), _loop(os.getpid()))
        response = sent.result()
        if response.status_code != 200:
            raise self._error(response)
        try:
            return operation.reply.model_validate_json(response.content)
        except ValidationError:
            raise self._not_memcroft(response) from None

    def hurry(self, space: str) -> None:
        """The server's worker does the jobs."""

    def close(self) -> None:
        if client := self._clients.pop(os.getpid(), None):
            asyncio.run_coroutine_threadsafe(client.aclose(), _loop(os.getpid())).result()

    async def _post(self, url: str, headers: dict[str, str], body: bytes, seconds: float) -> httpx.Response:
        # A forked child must not share its parent's connections.
        if os.getpid() not in self._clients:
            self._clients[os.getpid()] = httpx.AsyncClient(timeout=None, verify=_certificates())
        try:
            return await asyncio.wait_for(
                self._clients[os.getpid()].post(url, headers=headers, content=body), seconds
            )
        except asyncio.TimeoutError:
            raise DeadlineError(f"{self._url} did not answer in time. Resending the call is safe.") from None
        except httpx.HTTPError as error:
            raise UnavailableError(
                f"{self._url} could not be reached ({type(error).__name__}). Check the URL and the network."
            ) from None

    def _error(self, response: httpx.Response) -> MemcroftError:
        try:
            problem = json.loads(response.content)
        except ValueError:
            problem = None
        ours = isinstance(problem, dict) and str(problem.get("type")).startswith("urn:memcroft:")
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


class _Signer:
    def __init__(self, url: str, session: Any, region: str | None) -> None:
        import boto3
        from botocore.exceptions import BotoCoreError

        # boto3 reads only AWS_DEFAULT_REGION, and a custom domain does not tell its region.
        ambient = None if session else os.environ.get("AWS_REGION")
        named = found[1] if (found := _REGION.search(url)) else None
        try:
            self._session = session or boto3.Session()
            self._region = region or named or ambient or self._session.region_name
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


_loops: dict[int, asyncio.AbstractEventLoop] = {}
_loops_guard = threading.Lock()


def _loop(process: int) -> asyncio.AbstractEventLoop:
    with _loops_guard:
        if process not in _loops:
            _loops[process] = asyncio.new_event_loop()
            threading.Thread(target=_loops[process].run_forever, name="memcroft-http", daemon=True).start()
        return _loops[process]
