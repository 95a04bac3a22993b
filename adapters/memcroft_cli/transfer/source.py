"""A file to import, as text that can be read more than once."""

from __future__ import annotations

import codecs
import io
import json
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from memcroft import InvalidRequestError

# A line of JSON has to hold the largest message, with every character escaped.
LONGEST_LINE = 24 * 1024 * 1024

_BLOCK = 1 << 16
_UNDECODED = re.compile("[\udc80-\udcff]")
_NOT_TEXT = {b"PK\x03\x04": "a workbook or a zip file", b"\x1f\x8b": "compressed", b"SQLite f": "a database"}


class BadLineError(InvalidRequestError):
    def __init__(self, line: int, reason: object) -> None:
        super().__init__(f"Line {line}: {reason}")


class InputFile:
    def __init__(self, file: IO[bytes], name: str | None, encoding: str | None) -> None:
        self._file = file
        self.name = name
        self.size = file.seek(0, io.SEEK_END)
        self.encoding = self._detect() if encoding is None else _known(encoding)

    def position(self) -> int:
        return self._file.tell()

    def pieces(self, most: int = _BLOCK) -> Iterator[tuple[int, str]]:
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
            reason = f"This is not {self.encoding} text. Save it as UTF-8, or import it with --encoding."
            raise BadLineError(line, reason) from None
        finally:
            if not self._file.closed:
                text.detach()

    def lines(self) -> Iterator[tuple[int, str]]:
        for line, text in self.pieces(LONGEST_LINE + 1):
            if len(text) > LONGEST_LINE:
                raise BadLineError(line, f"It is longer than the limit of {LONGEST_LINE:,} characters.")
            yield line, text

    def _detect(self) -> str:
        self._file.seek(0)
        start = self._file.read(8)
        for mark, what in _NOT_TEXT.items():
            if start.startswith(mark):
                raise InvalidRequestError(f"The file is {what}. Unpack it, or save it as CSV or JSON.")
        if (found := json.detect_encoding(start)) != "utf-8":
            return found
        # The first letters beyond ASCII decide, so that one damaged byte further on garbles no others.
        self._file.seek(0)
        while block := self._file.read(_BLOCK):
            if not block.isascii():
                run = re.findall(rb"[\x80-\xff]+", block + self._file.read(8))[0]
                return "cp1252" if _UNDECODED.match(run.decode(errors="surrogateescape")) else found
        return found


@contextmanager
def opened(path: str, encoding: str | None) -> Iterator[InputFile]:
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
        yield InputFile(file, None if piped else Path(path).name, encoding)


def _known(encoding: str) -> str:
    try:
        "".encode(encoding), b"    ".decode(encoding, errors="replace")
        return codecs.lookup(encoding).name
    except LookupError:
        raise InvalidRequestError(f"{encoding!r} is no encoding. Try utf-8, utf-16 or cp1252.") from None
