"""The store that the command line names, and the options that most commands share."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

import typer

from memcroft import Memcroft, Space
from memcroft.engine import opening
from memcroft.table.port import diagnosed
from memcroft.transport import urls

if TYPE_CHECKING:
    from memcroft.engine.dispatch import Engine

SpaceOption = Annotated[
    str,
    typer.Option(
        "--space", "-s", envvar="MEMCROFT_SPACE", help="Whose memory: one end user's, or one crew's."
    ),
]
AnySpace = Annotated[str | None, typer.Option("--space", "-s", help="Only this space.")]
SecretsOption = Annotated[
    bool, typer.Option("--show-secrets", help="Print the exact text, with the secrets that the store hides.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


@dataclass
class Target:
    asked_url: str | None
    api_key: str | None
    iam: bool

    @cached_property
    def url(self) -> str:
        return urls.resolve(self.asked_url)

    @property
    def is_api(self) -> bool:
        return self.url.lower().startswith("http")

    @cached_property
    def address(self) -> opening.Address:
        return opening.Address.parse(self.url)

    def client(self) -> Memcroft:
        """Closing it finishes the jobs that are due."""
        return Memcroft(self.url, api_key=self.api_key, auth="iam" if self.iam else None)

    @contextmanager
    def space(self, name: str) -> Iterator[Space]:
        with self.client() as client:
            yield client.space(name, surface="cli")

    @contextmanager
    def engine(self) -> Iterator[Engine]:
        """For commands that need the table itself, which no API key can reach."""
        engine = self.address.engine(os.environ.get("MEMCROFT_EMBEDDER") or None)
        try:
            with diagnosed(engine.table):
                yield engine
        finally:
            engine.table.close()


def of(context: typer.Context) -> Target:
    found = context.find_root().obj
    assert isinstance(found, Target)
    return found
