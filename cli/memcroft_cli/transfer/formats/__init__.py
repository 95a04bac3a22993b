"""The formats of other programs, and telling which one a file has."""

from __future__ import annotations

from itertools import islice

from memcroft import InvalidRequestError
from memcroft_cli.transfer import csv_file, export_file, json_file
from memcroft_cli.transfer.formats import (
    agentcore,
    camel,
    chatgpt,
    claude,
    claude_code,
    langchain,
    llamaindex,
    markdown,
    mcp_memory,
    mem0,
    messages,
    sharegpt,
    zep,
)
from memcroft_cli.transfer.formats.base import Format
from memcroft_cli.transfer.plan import Plan
from memcroft_cli.transfer.rows import Row, is_record
from memcroft_cli.transfer.source import InputFile
from memcroft_cli.transfer.survey import listed

# An export is restored whole by export_file.py, and needs no reader.
EXPORT = Format("memcroft", "an export of Memcroft", lambda record: ())
# One file may mix the records of these.
_PLAIN = (camel.FORMAT, llamaindex.FORMAT, mem0.FORMAT, messages.FORMAT)
_OTHERS = tuple(
    module.FORMAT
    for module in (chatgpt, claude, claude_code, agentcore, zep, langchain, sharegpt, mcp_memory)
)
FORMATS = {one.name: one for one in (EXPORT, *_OTHERS, *_PLAIN, messages.TABLE, markdown.FORMAT)}

_SAMPLED = 100


def named(name: str) -> Format:
    if name.lower() not in FORMATS:
        raise InvalidRequestError(f"There is no format {name!r}. {catalogue()}")
    return FORMATS[name.lower()]


def detect(file: InputFile, plan: Plan) -> Format:
    if not json_file.is_json(file):
        if markdown.is_markdown(file, plan):
            return markdown.FORMAT
        if csv_file.find_header(file, plan) is None:
            raise InvalidRequestError(f"{csv_file.no_header(file, plan)} {catalogue()}")
        return messages.TABLE
    first = None
    for row in islice(json_file.read(file, plan.fields.get("list", ())), _SAMPLED):
        if first is None and export_file.is_header(row):
            return EXPORT
        first = first or row
        if isinstance(row.fields, dict):
            if "data_files" in row.fields and not is_record(row.fields):
                raise InvalidRequestError(
                    "The file is the manifest of Claude's export, which only links to the data. Download "
                    "conversations-000.zip and any further conversations files from it, and import those."
                )
            # What has the usual fields in a usual place is read as such, whoever wrote it.
            usual = row.under is None and is_record(row.fields)
            for one in _PLAIN if usual else (*_OTHERS, *_PLAIN):
                if one.claims(row.fields):
                    return one
    if first is None or plan.fields.keys() - {"list"}:
        return messages.FORMAT
    fields = f"Its first record has: {listed(first.fields)}. " if isinstance(first.fields, dict) else ""
    raise InvalidRequestError(
        f"The file is JSON of no known format. {fields}Name the fields to read, as in --map text=FIELD "
        f"--map role=FIELD, and the list that holds the records with --map list=FIELD. {catalogue()}"
    )


def of_row(chosen: Format, row: Row, plan: Plan) -> Format:
    if chosen not in _PLAIN or plan.format or not isinstance(row.fields, dict):
        return chosen
    return next((one for one in _PLAIN if one.claims(row.fields)), messages.FORMAT)


def catalogue() -> str:
    lines = "".join(f"\n  {one.name:<13}{one.title}" for one in FORMATS.values())
    return (
        f"These can be imported, and --format names them:{lines}\n"
        "So can the zip file of ChatGPT or Claude, and agentcore://MEMORY_ID."
    )
