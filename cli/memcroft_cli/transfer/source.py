"""A file to import, as text that can be read more than once."""

from __future__ import annotations

import codecs
import io
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import IO

from memcroft import InvalidRequestError
from memcroft_cli import terminal

# A line of JSON has to hold the largest message, with every character escaped.
LONGEST_LINE = 24 * 1024 * 1024

BLOCK = 1 << 16
_UNDECODED = re.compile("[\udc80-\udcff]")
_CONVERSATIONS = re.compile(r"conversations([-_]\d+)?\.jsonl?")
_SAMPLE_BLOCK = 256
_SAMPLE_BLOCKS = 750


class BadLineError(InvalidRequestError):
    def __init__(self, line: int, reason: object) -> None:
        super().__init__(f"Line {line}: {reason}")


class InputFile:
    def __init__(self, file: IO[bytes], name: str | None, size: int, encoding: str | None) -> None:
        self._file = file
        self.name = name
        self.size = size
        self.encoding = _known(self._detect() if encoding is None else encoding)

    def rewind(self) -> None:
        self._file.seek(0)

    def position(self) -> int:
        return self._file.tell()

    def pieces(self, most: int = BLOCK) -> Iterator[tuple[int, str]]:
        """The text from its start, in lines with their numbers. A line longer than `most` comes in pieces."""
        self._file.seek(0)
        text = io.TextIOWrapper(self._file, self.encoding, errors="surrogateescape")
        line, starting = 1, True
        try:
            while piece := text.readline(most):
                if not piece.isascii() and _UNDECODED.search(piece):
                    raise UnicodeError
                # Files that were joined each bring their own byte-order mark.
                yield line, piece.lstrip("\ufeff") if starting else piece
                starting = piece.endswith("\n")
                line += starting
        except UnicodeError:
            reason = (
                f"This is not {self.encoding} text. Unpack it, save it as CSV or JSON in UTF-8, "
                "or import it with --encoding."
            )
            raise BadLineError(line, reason) from None
        finally:
            if not self._file.closed:
                text.detach()

    def lines(self) -> Iterator[tuple[int, str]]:
        for line, text in self.pieces(LONGEST_LINE + 1):
            if len(text) > LONGEST_LINE:
                raise BadLineError(line, f"It is longer than the limit of {LONGEST_LINE:,} characters.")
            yield line, text

    def sample(self) -> str:
        """A little of the text, from where it first goes beyond ASCII."""
        for _, piece in self.pieces():
            if found := re.search(r"[^\x00-\x7f]", piece):
                return terminal.plain(piece[max(found.start() - 30, 0) :], most=80)
        return ""

    def _detect(self) -> str:
        # Importing it takes time, which the other commands need not spend.
        import chardet

        self._file.seek(0)
        blocks = iter(partial(self._file.read, _SAMPLE_BLOCK), b"")
        # Plain ASCII says nothing about the encoding, and may go on for megabytes.
        telling = chain(islice(blocks, 1), (block for block in blocks if not block.isascii()))
        sample = b"".join(islice(telling, _SAMPLE_BLOCKS))
        found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, compat_names=False)
        return found["encoding"] or "utf-8"


@contextmanager
def opened(path: str, encoding: str | None) -> Iterator[InputFile]:
    with _seekable(path) as (file, name):
        yield InputFile(file, name, file.seek(0, io.SEEK_END), encoding)


@contextmanager
def unpacked(path: str, encoding: str | None) -> Iterator[list[InputFile]]:
    """The file itself, or the files to import from a zip file, which are read without being written out."""
    with _seekable(path) as (file, name), ExitStack() as stack:
        file.seek(0)
        if file.read(4) != b"PK\x03\x04":
            yield [InputFile(file, name, file.seek(0, io.SEEK_END), encoding)]
            return
        try:
            archive = stack.enter_context(zipfile.ZipFile(file))
            yield [
                InputFile(
                    _member(stack, archive, one), PurePosixPath(one.filename).name, one.file_size, encoding
                )
                for one in _wanted(archive)
            ]
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise InvalidRequestError("The zip file is damaged or cut short. Download it again.") from None


def _wanted(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    files = {
        one: name
        for one in sorted(archive.infolist(), key=lambda one: one.filename)
        if not one.is_dir() and not (name := PurePosixPath(one.filename).name).startswith(".")
    }
    if "[Content_Types].xml" in files.values() or "mimetype" in files.values():
        raise InvalidRequestError("The file is a workbook or a document. Save it as CSV or Markdown.")
    wanted = [one for one, name in files.items() if len(files) == 1 or _CONVERSATIONS.fullmatch(name)]
    others = [terminal.plain(name, most=40) for one, name in files.items() if one not in wanted]
    others.sort(key=lambda name: not name.endswith((".json", ".zip")))
    shown = ", ".join(others[:8]) + (f" and {len(others) - 8:,} more" if len(others) > 8 else "")
    if not wanted:
        raise InvalidRequestError(
            f"The zip file has no conversations.json, as the exports of ChatGPT and Claude do, but: {shown}. "
            "Unpack it, and import the file that holds the memories."
        )
    if others:
        terminal.tell(f"Not read from the zip file: {shown}")
    return wanted


def _member(stack: ExitStack, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return stack.enter_context(archive.open(member))
    except RuntimeError:
        raise InvalidRequestError(
            "The zip file is encrypted, or packed in a rare way. Unpack it first."
        ) from None


@contextmanager
def _seekable(path: str) -> Iterator[tuple[IO[bytes], str | None]]:
    """A pipe is first copied to a private temporary file, since it is checked whole before it is imported."""
    with ExitStack() as stack:
        try:
            file: IO[bytes] = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            piped = path == "-" or not file.seekable()
            if piped:
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(file, copy)
                file = copy
        except OSError as error:
            raise InvalidRequestError(f"Cannot read {path}: {error.strerror}.") from None
        yield file, None if piped else Path(path).name


def _known(encoding: str) -> str:
    try:
        "".encode(encoding), b"    ".decode(encoding, errors="replace")
        return codecs.lookup(encoding).name
    except LookupError:
        raise InvalidRequestError(f"{encoding!r} is no encoding. Try utf-8, utf-16 or cp1252.") from None
