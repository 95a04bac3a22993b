"""From a URL to the way that calls travel. Nothing heavy is imported until it is needed."""

from __future__ import annotations

import logging
import os
from functools import cache
from pathlib import Path
from typing import Protocol

from memcroft.api.operations import Operation, Reply, Request
from memcroft.errors import ConfigurationError
from memcroft.runtime.aws_options import AMBIENT, AwsOptions
from memcroft.runtime.process import no_fork

log = logging.getLogger("memcroft")

_SHORT_LIVED = ("AWS_LAMBDA_FUNCTION_NAME", "ECS_CONTAINER_METADATA_URI", "ECS_CONTAINER_METADATA_URI_V4")
URL_FORMS = "https://HOST, dynamodb://TABLE or sqlite:///FILE"


class Transport(Protocol):
    def call(self, operation: Operation[Request, Reply], request: Request, *, strict: bool) -> Reply:
        """One try, within the current deadline. If `strict`, it returns by then, come what may."""

    def hurry(self, space: str) -> None:
        """Start the space's jobs now, if this process is their worker."""

    def close(self) -> None: ...

    # The same three for any event loop, which they never block.
    async def acall(
        self, operation: Operation[Request, Reply], request: Request, *, strict: bool
    ) -> Reply: ...
    async def ahurry(self, space: str) -> None: ...
    async def aclose(self) -> None: ...


def resolve(url: str | None) -> str:
    if url is not None:
        if not isinstance(url, str) or not url.strip():
            raise ConfigurationError(
                f"The URL is blank or not text. Give {URL_FORMS}, or None for the default."
            )
        return url.strip()
    if from_environment := os.environ.get("MEMCROFT_URL", "").strip():
        return from_environment
    if any(name in os.environ for name in _SHORT_LIVED):
        raise ConfigurationError(
            "No URL was given, and a local file would vanish with this container. "
            "Set MEMCROFT_URL to your API's address or to dynamodb://TABLE."
        )
    import platformdirs

    return _announced(platformdirs.user_data_path("memcroft", appauthor=False) / "memory.db")


def connect(
    url: str, *, api_key: str | None, auth: str | None, embedder: str | None, aws: AwsOptions = AMBIENT
) -> Transport:
    scheme = url.partition("://")[0].lower()
    if auth not in (None, "iam"):
        raise ConfigurationError("auth is 'iam' or left out. For a key or a JWT, pass it as api_key.")
    if scheme in ("http", "https"):
        with no_fork:
            from memcroft.transport.http import HttpTransport

        return HttpTransport(url, api_key, iam=auth == "iam", aws=aws)
    if scheme in ("sqlite", "dynamodb"):
        with no_fork:
            from memcroft.transport.in_process import LocalTransport

        return LocalTransport(url, embedder or os.environ.get("MEMCROFT_EMBEDDER") or None, aws)
    raise ConfigurationError(f"Memcroft cannot open that kind of URL. Give {URL_FORMS}.")


@cache
def _announced(path: Path) -> str:
    log.warning("No URL was given, so memories are kept in %s. Set MEMCROFT_URL to choose.", path)
    from urllib.parse import quote

    return f"sqlite:///{quote(str(path), safe='/:')}"
