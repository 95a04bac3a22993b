"""Reaching an OpenAI-compatible server: its address, its key, retries and failures."""

from __future__ import annotations

import json
import os
import re
import threading
import urllib.request
from functools import cache
from typing import Any, NamedTuple

import urllib3

from memcroft.errors import ConfigurationError, DeadlineError, MemcroftError, ModelError
from memcroft.providers.base import ModelThrottledError
from memcroft.runtime import deadline
from memcroft.runtime.process import PerProcess, no_fork

DEFAULT_URL = "https://api.openai.com/v1"

_ATTEMPTS = 3
_CONNECTIONS = 32
_KEY_SETTINGS = "MEMCROFT_OPENAI_API_KEY, OPENAI_API_KEY or MEMCROFT_OPENAI_SECRET"


class RefusedError(ModelError):
    """The server did not accept the request. Its reason may quote the input, so it can only be probed."""

    _reason = b""

    def mentions(self, *words: str) -> bool:
        return any(word.encode() in self._reason for word in words)


class _KeyRefusedError(ConfigurationError):
    pass


class _Link(NamedTuple):
    url: str
    # Without any password or path, for messages.
    host: str
    pool: urllib3.PoolManager


class Server:
    def __init__(self, model: str, read_seconds: float, session: Any, region_name: str | None) -> None:
        self._model = model
        self._read_seconds = read_seconds
        self._session = session
        self._region_name = region_name
        self._lock = PerProcess(threading.Lock)
        self._link = PerProcess(lambda: cache(_open_link))
        self._key: str | None = None

    def post(self, path: str, body: dict[str, Any]) -> Any:
        link, key = self._connect()
        payload = json.dumps({"model": self._model, **body}).encode()
        try:
            return self._post(link, key, path, payload)
        except _KeyRefusedError:
            # Its secret may have been rotated since it was read.
            if (new_key := self._connect(stale=key)[1]) == key:
                raise
        return self._post(link, new_key, path, payload)

    def _post(self, link: _Link, key: str, path: str, payload: bytes) -> Any:
        headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {key}"} if key else {})}
        attempt = 0
        while (left := deadline.remaining()) > 0:
            attempt += 1
            timeout = urllib3.Timeout(connect=3, read=self._read_seconds, total=min(left, 3600))
            try:
                reply = link.pool.request(
                    "POST",
                    f"{link.url}/{path}",
                    body=payload,
                    headers=headers,
                    timeout=timeout,
                    retries=False,
                )
            except urllib3.exceptions.HTTPError as error:
                failure: MemcroftError = ModelError(
                    f"{link.host} did not answer ({type(error).__name__}). "
                    "Check that it is running, and MEMCROFT_OPENAI_BASE_URL."
                )
            else:
                if reply.status == 200:
                    return json.loads(reply.data)
                failure = self._explain(reply.status, reply.data, link.host)
                if reply.status < 500 and reply.status not in (408, 429):
                    raise failure
            again = attempt < _ATTEMPTS and deadline.back_off(attempt, first=0.1)
            if not again and deadline.remaining() > 0:
                raise failure
        raise DeadlineError(f"The time ran out while waiting for {self._model}. Try again.")

    def _connect(self, stale: str | None = None) -> tuple[_Link, str]:
        with self._lock.value:
            link = self._link.value()
            if self._key in (None, stale):
                self._key = self._read_key()
            if not self._key and link.url == DEFAULT_URL:
                self._key = None
                raise ConfigurationError(
                    f"OpenAI needs a key: set {_KEY_SETTINGS}. Or set MEMCROFT_OPENAI_BASE_URL."
                )
            return link, self._key or ""

    def _read_key(self) -> str:
        key, secret = os.environ.get("MEMCROFT_OPENAI_API_KEY"), os.environ.get("MEMCROFT_OPENAI_SECRET")
        key = (key or (self._read_secret(secret) if secret else os.environ.get("OPENAI_API_KEY", ""))).strip()
        if not re.fullmatch(r"[!-~]*", key):
            raise ConfigurationError(
                f"The API key holds spaces or characters beyond ASCII. Check {_KEY_SETTINGS}."
            )
        return key

    def _read_secret(self, arn: str) -> str:
        with no_fork:
            from botocore.exceptions import BotoCoreError, ClientError

            from memcroft.runtime import aws

        named = re.match(r"arn:[^:]+:secretsmanager:([^:]+):", arn)
        region = named[1] if named else self._region_name
        client = aws.LazyClient(
            "secretsmanager", read_seconds=5, session=self._session, region_name=region
        ).get()
        try:
            text = aws.with_retries(lambda: client.get_secret_value(SecretId=arn), attempts=_ATTEMPTS)
        except (BotoCoreError, ClientError) as error:
            kind = ConfigurationError if 400 <= aws.status_of(error) < 500 else ModelError
            raise aws.setup_error(error) or kind(
                f"Cannot read MEMCROFT_OPENAI_SECRET ({aws.error_code(error) or type(error).__name__})."
                " Check its ARN, and allow secretsmanager:GetSecretValue on it."
            ) from None
        key = str(text.get("SecretString", "")).strip()
        if not key.startswith("{"):
            return key
        # The console stores a secret as name-value pairs unless told otherwise.
        try:
            (only,) = json.loads(key).values()
        except ValueError:
            raise ConfigurationError(
                "The secret in MEMCROFT_OPENAI_SECRET must hold the key alone."
            ) from None
        return str(only)

    def _explain(self, status: int, reason: bytes, host: str) -> MemcroftError:
        if status in (401, 403):
            return _KeyRefusedError(
                f"{host} refused the API key for {self._model} ({status}). Check {_KEY_SETTINGS}."
            )
        if status in (404, 405) or 300 <= status < 400:
            return ConfigurationError(
                f"{host} does not serve {self._model} there ({status}). Check the model's name (Ollama needs "
                "`ollama pull` first), and MEMCROFT_OPENAI_BASE_URL, which usually ends in /v1."
            )
        if status == 429:
            return ModelThrottledError(
                f"{host} is throttling {self._model}. If it lasts, check the quota and the credit."
            )
        if status in (400, 422) or b"response_format" in reason:
            refusal = RefusedError(f"{host} refused the request for {self._model} ({status}).")
            refusal._reason = reason.lower()
            return refusal
        return ModelError(f"{host} failed to run {self._model} ({status}).")


def _open_link() -> _Link:
    url = os.environ.get("MEMCROFT_OPENAI_BASE_URL") or os.environ.get("OPENAI_BASE_URL") or DEFAULT_URL
    parts = re.match(r"(https?)://(?:[^/]*@)?([^/?#\s]+)", url.strip())
    if parts is None:
        raise ConfigurationError("MEMCROFT_OPENAI_BASE_URL must be a URL, such as http://localhost:11434/v1.")
    scheme, host = parts.groups()
    proxy = None if urllib.request.proxy_bypass(host) else urllib.request.getproxies().get(scheme)
    if proxy and not re.fullmatch(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", host):
        login = urllib3.make_headers(proxy_basic_auth=urllib3.util.parse_url(proxy).auth)
        pool: urllib3.PoolManager = urllib3.ProxyManager(proxy, proxy_headers=login, maxsize=_CONNECTIONS)
    else:
        pool = urllib3.PoolManager(maxsize=_CONNECTIONS)
    return _Link(url.strip().rstrip("/"), host, pool)
