"""The client: the same calls over HTTPS, straight to DynamoDB, or to a local file."""

from __future__ import annotations

import inspect
import math
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence  # noqa: F401 (see `iterating`)
from typing import Any, Literal

from typing_extensions import Self, Unpack

from memcroft import limits
from memcroft.api import operations as ops
from memcroft.errors import ConfigurationError, InvalidRequestError
from memcroft.model import Job, Located, StoreInfo
from memcroft.options import BeforeSave, StoreSettings
from memcroft.runtime.aws_options import AwsOptions
from memcroft.runtime.process import no_fork
from memcroft.space import Space
from memcroft.transport import urls
from memcroft.transport.connection import DEFAULT_RETRIES, Connection
from memcroft.transport.steps import Steps, Stream, blocking, either, iterating


class Memcroft:
    """A connection to a store, opened at the first call. Safe to share between threads.

    Its calls raise the errors that `Space` describes.

    A process may fork at any time, and the child may go on using this client. With a file, or a table that
    has no stack, it runs jobs on a thread, and one that is dropped without `close()` still finishes them.

    For such a store, MEMCROFT_EXTRACTOR, MEMCROFT_INSTRUCTIONS and MEMCROFT_RERANKER override the settings in
    this process. MEMCROFT_DYNAMODB_READ_SECONDS raises the 5 seconds that it waits for a reply of DynamoDB's.

    Args:
        url: `https://HOST`, `dynamodb://TABLE` or `sqlite:///FILE`. By default MEMCROFT_URL, or else a file
            in the user's data folder.
        api_key: An API key or a JWT, for HTTPS. By default MEMCROFT_API_KEY.
        auth: "iam" signs requests with AWS credentials instead.
        embedder: The embedding model of a new store; by default MEMCROFT_EMBEDDER. An existing store must
            have the same.
        timeout: The most wall-clock seconds for each request, retries included.
        retries: How often to try again after an outage or throttling.
        boto_session: For `dynamodb://` and IAM, in place of boto3's default session.
        region_name: The table's region, in place of the session's.
        endpoint_url: DynamoDB's address, for an emulator.
        before_save: Called with each text before it leaves this process to be stored. It returns the text to
            store, or None to drop it. If it raises, the write fails with UnavailableError. It sees metadata,
            tool calls and payloads that are text, but no query, name or id. A dropped message keeps its place
            as "[removed]", and a dropped note raises InvalidRequestError.

    Raises:
        ConfigurationError: The URL or an option is malformed.

    Example:
        >>> with Memcroft("sqlite:///memory.db", timeout=10) as local:
        ...     local.space("ann").remember("Prefers email")
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        auth: Literal["iam"] | None = None,
        embedder: str | None = None,
        timeout: float | None = None,
        retries: int = DEFAULT_RETRIES,
        boto_session: Any = None,
        region_name: str | None = None,
        endpoint_url: str | None = None,
        before_save: BeforeSave | None = None,
    ) -> None:
        self.url = urls.resolve(url)
        aws = AwsOptions(boto_session, region_name, endpoint_url)
        opened = urls.connect(self.url, api_key=api_key, auth=auth, embedder=embedder, aws=aws)
        self._connection = _checked(Connection(opened, timeout, retries, before_save))

    @classmethod
    def _over(cls, connection: Connection, url: str) -> Self:
        client = object.__new__(cls)
        client.url, client._connection = url, _checked(connection)
        return client

    def __repr__(self) -> str:
        return f"Memcroft({self.url!r})"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> Any:
        raise TypeError("A Memcroft client may hold a secret, so it cannot be pickled. Keep its URL instead.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def space(self, name: str, *, surface: str = "api") -> Space:
        """One end user's memory, or one team's. It sends nothing: a space exists from its first write.

        Args:
            name: Any text of up to 512 bytes, such as your user's id. It is compared exactly.
            surface: The name of the integration, which is recorded with what it writes.

        Example:
            >>> ann = client.space("ann")
        """
        return Space(self._connection, name, surface)

    @property
    def before_save(self) -> BeforeSave | None:
        """The function that this client passes texts through before it stores them, if it has one."""
        return self._connection.before_save

    def with_options(
        self,
        *,
        timeout: float | None = None,
        retries: int | None = None,
        before_save: BeforeSave | None = None,
    ) -> Self:
        """A client on the same connection, with other options. Those left out stay as they are.

        Args:
            timeout: The most wall-clock seconds for each request, retries included.
            retries: How often to try again.
            before_save: The function that texts pass through before they are stored.

        Example:
            >>> client.with_options(timeout=5, retries=0).space("ann").count()
        """
        old = self._connection
        timeout, retries = (
            old.timeout if timeout is None else timeout,
            old.retries if retries is None else retries,
        )
        before_save = old.before_save if before_save is None else before_save
        return self._over(Connection(old.transport, timeout, retries, before_save), self.url)

    @blocking
    def info(self) -> Steps[StoreInfo]:
        """The store's settings and this caller's rights. A cheap way to check a URL and a key.

        Example:
            >>> client.info().embedder
        """
        return self._connection.call(ops.INFO, {})

    @iterating
    def spaces(self, prefix: str | None = None) -> Stream[str]:
        """The names of the tenant's spaces. Past the first thousand, they come in no order.

        Args:
            prefix: Only the names that start with this.

        Example:
            >>> list(client.spaces(prefix="an"))
        """
        return self._connection.stream(ops.SPACES, {"prefix": prefix}, lambda page: page.spaces)

    @blocking
    def locate(self, id: str) -> Steps[list[Located]]:
        """Find a memory from its id alone, in any space. One that was written a moment ago may be missed.

        Args:
            id: The memory's id. Several spaces may use the same.

        Example:
            >>> [found.space for found in client.locate(note.id)]
        """
        return (yield from self._connection.call(ops.LOCATE, {"id": id})).found

    @blocking
    def embed(
        self, texts: Sequence[str], *, purpose: Literal["document", "query"] = "query"
    ) -> Steps[list[list[float]]]:
        """Vectors from the store's own embedder, for `recall(vector=..., vector_from="store")`.

        Args:
            texts: A list, even of one text.
            purpose: Some models embed a query and a stored text differently.

        Raises:
            UnavailableError: The model is down or throttling.

        Example:
            >>> [vector] = client.embed(["which seat?"])
        """
        if isinstance(texts, str) or not isinstance(texts, Iterable):
            raise InvalidRequestError("'texts' must be a list, even of one.", field="texts")
        texts, vectors = list(texts), []
        for start in range(0, len(texts), limits.BATCH):
            fields = {"texts": texts[start : start + limits.BATCH], "purpose": purpose}
            vectors += (yield from self._connection.call(ops.EMBED, fields)).vectors
        return vectors

    @blocking
    def jobs(self) -> Steps[list[Job]]:
        """The background work that is not done yet, in every space. The list may lag a moment behind.

        Example:
            >>> [job.error for job in client.jobs() if job.state == "parked"]
        """
        pages = yield from self._connection.pages(ops.JOBS, {})
        return [job for page in pages for job in page.jobs]

    @blocking
    def retry_jobs(self, ids: Sequence[str] | None = None) -> Steps[int]:
        """Make failed jobs due now, in every space, parked ones too. Returns how many.

        Args:
            ids: Only these jobs.

        Example:
            >>> client.retry_jobs()
        """
        pages = yield from self._connection.pages(ops.RETRY_JOBS, {"ids": ids})
        return sum(page.count for page in pages)

    @blocking
    def close(self) -> Steps[None]:
        """Finish the jobs that are due, if this process runs them, and disconnect. A later call reconnects.

        Example:
            >>> client.close()
        """
        return either(self._connection.transport.close, self._connection.transport.aclose)


def create_store(
    url: str,
    *,
    embedder: str | None = None,
    own_dimensions: int | None = None,
    boto_session: Any = None,
    region_name: str | None = None,
    endpoint_url: str | None = None,
    **settings: Unpack[StoreSettings],
) -> bool:
    """Create a missing table or file, and wait until it can be searched. Returns whether it is new.

    Args:
        url: `dynamodb://TABLE` or `sqlite:///FILE`.
        embedder: The embedding model, such as "local", "bedrock" or "openai:MODEL".
        own_dimensions: The longest vector that callers may bring. A table keeps it for life.
        boto_session: In place of boto3's default session.
        region_name: The table's region, in place of the session's.
        endpoint_url: DynamoDB's address, for an emulator.
        **settings: Any of `extractor`, `instructions`, `reranker`, `retention_days`, `retention` (by kind:
            days, "forever" or "default"), `index_lag_seconds`, `secrets` ("hide", "redact" or "keep") and
            `profile` (a Pydantic model or JSON Schema of your own fields). They are recorded in the store,
            new or not. None switches one off.

    Raises:
        ConfigurationError: A setting is malformed, or the store exists with another embedder.

    Example:
        >>> create_store("sqlite:///strict.db", secrets="redact", retention_days=365)
        >>> create_store("sqlite:///strict.db", retention={"messages": 90, "profile": "forever"})
    """
    with no_fork:
        from memcroft.engine import opening

    aws = AwsOptions(boto_session, region_name, endpoint_url)
    return opening.create(url, embedder=embedder, own_dimensions=own_dimensions, aws=aws, **settings)


def _checked(connection: Connection) -> Connection:
    timeout, retries = connection.timeout, connection.retries
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
        raise ConfigurationError("timeout must be a number of seconds above zero, or None.")
    if not isinstance(retries, int) or retries < 0:
        raise ConfigurationError("retries must be a whole number, zero or more.")
    hook = connection.before_save
    if hook is not None and (not callable(hook) or inspect.iscoroutinefunction(hook)):
        raise ConfigurationError(
            "before_save must be a plain function, not async, from text to text or None."
        )
    return connection
