"""The export file: a header, each space's name and entries, and a last line that shows it to be whole."""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from itertools import groupby
from typing import Any

from memcroft import InvalidRequestError, Memcroft, MemcroftError, limits
from memcroft.backup.format import FORMAT, VERSION
from memcroft_cli.transfer.plan import ImportCounts, Plan
from memcroft_cli.transfer.rows import Row
from memcroft_cli.transfer.source import BadLineError


def entries(client: Memcroft, spaces: Iterable[str]) -> Iterator[dict[str, Any]]:
    now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    yield {"type": "header", "format": FORMAT, "version": VERSION, "exported_at": now}
    count = 0
    for name in spaces:
        yield {"type": "space", "name": name}
        for entry in client.space(name).export():
            count += 1
            yield entry
    yield {"type": "end", "entries": count}


def as_line(entry: dict[str, Any], *, ascii_only: bool) -> bytes:
    text = json.dumps(entry, ensure_ascii=ascii_only, separators=(",", ":"))
    # Some readers of lines also break at these.
    for separator in "\x85\u2028\u2029":
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode() + b"\n"


def is_header(row: Row) -> bool:
    return isinstance(row.fields, dict) and row.fields.get("format") == FORMAT


def load(client: Memcroft, rows: Iterator[Row], plan: Plan, *, dry_run: bool) -> ImportCounts:
    if plan.mix_users:
        raise InvalidRequestError("To join an export's spaces, import it, and then run `memcroft merge`.")
    tally = ImportCounts()
    for owner, group in groupby(_owned(rows), key=lambda pair: pair[0]):
        if (name := plan.destination(owner)) is None:
            continue
        # A fault is found at most one request after its line was read.
        recent: deque[tuple[int, int]] = deque(maxlen=2 * limits.BATCH)
        try:
            restored = client.space(name).restore(_noting(group, recent), dry_run=dry_run)
        except MemcroftError as error:
            if line := dict(recent).get(error.details.get("entry", -1)):
                raise BadLineError(line, error) from None
            raise
        tally.spaces.add(name)
        tally.outcomes.update(restored.model_dump())
    return tally


def _noting(group: Iterable[tuple[str, Row | None]], recent: deque[tuple[int, int]]) -> Iterator[Any]:
    for index, row in enumerate(row for _, row in group if row):
        recent.append((index, row.line))
        yield row.fields


def _owned(rows: Iterator[Row]) -> Iterator[tuple[str, Row | None]]:
    """Each entry with its space. A space's own line gives None, so that an empty one is seen too."""
    if (row := next(rows, None)) is None or not is_header(row):
        raise InvalidRequestError("The file does not begin like an export of Memcroft. Leave --format out.")
    if (version := row.fields.get("version")) != VERSION:
        reason = (
            f"This export has format version {version!r:.20}, but this Memcroft reads {VERSION}. Upgrade it."
        )
        raise BadLineError(row.line, reason)
    seen: set[str] = set()
    space, count = None, 0
    for row in rows:
        kind = row.fields.get("type") if isinstance(row.fields, dict) else None
        if kind == "end":
            if (stated := row.fields.get("entries")) != count:
                reason = f"The export should have {stated!r:.20} entries, but has {count}. Export it again."
                raise BadLineError(row.line, reason)
            if extra := next(rows, None):
                raise BadLineError(extra.line, "It follows the export's end. Import one export at a time.")
            return
        if kind == "space":
            space = row.fields.get("name")
            if not isinstance(space, str) or not space.strip() or space in seen:
                raise BadLineError(row.line, "A space needs a 'name' that no other in the file has.")
            seen.add(space)
        elif space is None:
            raise BadLineError(row.line, "An entry must follow the line that names its space.")
        count += kind != "space"
        yield space, None if kind == "space" else row
    raise InvalidRequestError(f"The export is cut short after line {row.line}. Copy or export it again.")
