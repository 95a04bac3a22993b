"""Notes in Markdown, such as MEMORY.md: one for each list item, paragraph or table row."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from itertools import islice

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from memcroft import InvalidRequestError, limits
from memcroft_cli.transfer import csv_file
from memcroft_cli.transfer.fields import Fields
from memcroft_cli.transfer.formats.base import Format
from memcroft_cli.transfer.items import Item, note
from memcroft_cli.transfer.plan import Plan
from memcroft_cli.transfer.rows import Row
from memcroft_cli.transfer.source import InputFile
from memcroft_cli.transfer.survey import Survey

_LARGEST = 5 * limits.MB
# Each of these may cost the parser a few kilobytes.
_MARKS, _MOST_MARKS = "\n|>*+-_[`<&\\", 150_000
_BULLET = re.compile(r"\s*([-*+•]|\d{1,9}[.)])(\s+|$)")
# Word processors and web pages write a list's marks in ways that Markdown does not know.
_PASTED_MARK = re.compile(r"^[ \xa0]*([-*+•]|#{1,6}|\d{1,9}[.)])[ \t\xa0]+", re.MULTILINE)
_HEADING = re.compile(r"#{1,6}\s+\S")
_FRONT_MATTER = re.compile(r"---\n[\w-]+:.*?\n---\n", re.DOTALL)
_LISTS = ("bullet_list", "ordered_list")


def is_markdown(file: InputFile, plan: Plan) -> bool:
    """A table stays a table, also under a heading or in a file named .md, unless a list stands beside it."""
    name = (file.name or "").lower()
    if name.endswith((".csv", ".tsv")) or plan.fields:
        return False
    lines = [text for _, text in islice(file.pieces(), csv_file.HEADER_WITHIN) if text.strip()]
    named = name.endswith((".md", ".markdown", ".mdc"))
    begins = any(_HEADING.match(text) or _BULLET.match(text) for text in lines[:2])
    if not (named or begins or _FRONT_MATTER.match("".join(lines))):
        return False
    if (header := csv_file.find_header(file, plan)) is None:
        return True
    listing = any(_BULLET.match(text) for text in lines)
    if not named:
        return listing and header.line > 1
    return listing or (header.known == 1 and header.separator != "|")


def _rows(file: InputFile, plan: Plan, survey: Survey) -> Iterator[Row]:
    if file.size > _LARGEST:
        raise InvalidRequestError(f"A Markdown file may have {_LARGEST:,} bytes at most. Split it.")
    text = "".join(piece for _, piece in file.pieces())
    text = _PASTED_MARK.sub(lambda found: found[0].replace("\xa0", " ").replace("•", "-"), text)
    if sum(map(text.count, _MARKS)) > _MOST_MARKS:
        raise InvalidRequestError(
            f"A Markdown file may have {_MOST_MARKS:,} lines and marks at most. Split it."
        )
    if front := _FRONT_MATTER.match(text):
        survey.left_out["front matter"] += 1
        text = "\n" * front[0].count("\n") + text[front.end() :]
    lines = text.split("\n")
    blocks = SyntaxTreeNode(MarkdownIt("commonmark").enable("table").parse(text)).children
    # A lone first-level heading at the top is the file's title.
    if sum(block.tag == "h1" for block in blocks) == 1 and blocks[0].tag == "h1":
        blocks = blocks[1:]
    headings: dict[str, str] = {}
    lead = ""
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        source = _source(block, lines)
        if block.type == "heading":
            headings = {tag: title for tag, title in headings.items() if tag < block.tag}
            headings[block.tag] = _words(block).replace("/", "-")
        elif block.type == "paragraph" and following and _introduces(source, following):
            lead = "" if source.strip("*_:").lower() in ("note", "notes") else source + " "
            continue
        elif block.type == "html_block" and re.fullmatch("<!--.*-->", source, re.DOTALL):
            survey.left_out["comments"] += 1
        elif block.type != "hr":
            scope = "/" + "/".join(headings.values())
            for line, words in _notes(block, lines):
                if words:
                    yield Row(line, {"items and paragraphs": lead + words, "headings": scope})
        lead = ""


def _introduces(paragraph: str, following: SyntaxTreeNode) -> bool:
    """Whether it is a line like "Pia dislikes:", without which what follows would mean something else."""
    return paragraph.rstrip("*_").endswith(":") and following.type in (
        *_LISTS,
        "fence",
        "code_block",
        "table",
    )


def _notes(block: SyntaxTreeNode, lines: list[str]) -> Iterator[tuple[int, str]]:
    if block.type in _LISTS:
        for item in block.children:
            first, _, rest = _source(item, lines).partition("\n")
            yield _line(item), f"{_BULLET.sub('', first, 1)}\n{textwrap.dedent(rest)}".strip()
    elif block.type == "table":
        head, *body = (row for part in block.children for row in part.children)
        for row in body:
            cells = zip(map(_words, head.children), map(_words, row.children), strict=False)
            yield _line(row), "; ".join(f"{label}: {cell}".lstrip(": ") for label, cell in cells if cell)
    else:
        yield _line(block), _source(block, lines)


def _source(node: SyntaxTreeNode, lines: list[str]) -> str:
    return "\n".join(lines[slice(*node.map or (0, 0))]).strip()


def _line(node: SyntaxTreeNode) -> int:
    return node.map[0] + 1 if node.map else 1


def _words(node: SyntaxTreeNode) -> str:
    return "".join(one.content for one in node.walk() if one.type in ("text", "code_inline")).strip()


def _read(record: Fields) -> Iterator[Item]:
    yield note(record.get("text", "items and paragraphs"), scope=record.take("headings"))


FORMAT = Format("markdown", "notes in Markdown, such as MEMORY.md", _read, rows=_rows)
