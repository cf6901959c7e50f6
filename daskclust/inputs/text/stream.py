"""A text file as blocks of whole lines in UTF-8."""

import codecs
import io
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from fsspec.compression import compr
from fsspec.utils import infer_compression

from daskclust.errors import InputError, shown
from daskclust.inputs.text.quotes import scan_quotes
from daskclust.locations import is_remote
from daskclust.runtime.budget import MIB

LONGEST_LINE = 4 * MIB
BLOCK_BYTES = 2 * MIB
HEAD_BYTES = MIB // 16
LONGEST_CELL_LINES = 1000

# The mark of UTF-32 may begin with that of UTF-16.
_BY_MARK = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class LineError(Exception):
    """With the line, counting from 0 within a block, and what is wrong there."""


class BlockError(Exception):
    """The same, after the number of the block."""


@dataclass(frozen=True)
class TextStream:
    opener: Opener
    origin: str
    encoding: str
    needs_rewriting: bool
    delimiter: str = ","  # after which a quotation may begin
    blanks: bytes = b""  # characters that are read as spaces
    # Only the lines that begin between these offsets. They suit no file that is rewritten.
    start: int = 0
    stop: int = sys.maxsize

    @staticmethod
    def of(opener: Opener, origin: str, encoding: str | None) -> TextStream:
        with opener() as file:
            head = file.read(HEAD_BYTES)
        encoding = encoding or _encoding_of(head)
        return TextStream(opener, origin, encoding, encoding != "utf-8" or b"\n" not in head)

    def blocks(
        self, skipped_lines: int = 0, size: int = BLOCK_BYTES, ends: list[int] | None = None
    ) -> Generator[bytes]:
        """`ends` gets the offset at which the first block begins, and then that after the last."""
        with self.opener() as raw:
            file: Any = (
                io.TextIOWrapper(raw, self.encoding, "replace") if self.needs_rewriting else raw
            )
            if offset := max(self.start - 1, 0):
                file.seek(offset)
            offset += sum(len(self._line(file)) for _ in range(1 if self.start else skipped_lines))
            (ends := [] if ends is None else ends).append(offset)
            while offset < self.stop and (
                block := self._lines(file, min(size, self.stop - offset))
            ):
                block += self._rest_of_cell(block, file, size)
                if self.blanks:
                    block = block.translate(bytes.maketrans(self.blanks, b" " * len(self.blanks)))
                yield block if offset else block.removeprefix("\ufeff".encode())
                offset += len(block)
            ends.append(offset)

    def _lines(self, file: Any, size: int) -> bytes:
        """Those that begin within so many characters."""
        return self._encoded(file.read(size - 1)) + self._line(file)

    def _rest_of_cell(self, block: bytes, file: Any, most_bytes: int) -> bytes:
        """The lines up to the one that closes the block's last quotation, if that comes soon."""
        rest, delimiter = b"", self.delimiter
        if scan_quotes(block, delimiter).unclosed >= 0:
            for _ in range(LONGEST_CELL_LINES):
                rest += (line := self._line(file))
                if scan_quotes(b'"' + line, delimiter).unclosed < 0 or len(rest) >= most_bytes:
                    break
        return rest

    def _line(self, file: Any) -> bytes:
        line = file.readline(LONGEST_LINE)
        if len(line) == LONGEST_LINE:
            raise InputError(
                f"{self.origin} has a line of over {LONGEST_LINE:,} characters. Each observation "
                "should be a line of its own."
            )
        return self._encoded(line)

    def _encoded(self, text: Any) -> bytes:
        return text.encode() if self.needs_rewriting else text


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    # A decompressor does not close the file that it was given.
    options: dict[str, Any] = {"block_size": 4 * BLOCK_BYTES} if is_remote(path) else {}
    with path.open("rb", **options) as raw:
        # Remote files find the end of a line in Python, a byte at a time.
        file = io.BufferedReader(raw) if is_remote(path) else raw
        with compr[infer_compression(shown(path))](file, mode="r") as decompressed:
            yield decompressed


def is_compressed(path: Path) -> bool:
    return infer_compression(shown(path)) is not None


def decoded(block: bytes) -> str:
    """A file that begins as UTF-8 may go on in another encoding."""
    return block.decode(_single_byte_or_utf8(block))


def as_utf8(block: bytes) -> bytes:
    return block if block.isascii() else decoded(block).encode()


def _encoding_of(head: bytes) -> str:
    for mark, encoding in _BY_MARK.items():
        if head.startswith(mark):
            return encoding
    if len(head) == HEAD_BYTES:  # it may end in the middle of a character
        head = head.rstrip(bytes(range(128, 256)))
    return _single_byte_or_utf8(head)


def _single_byte_or_utf8(text: bytes) -> str:
    for encoding in ("utf-8", "cp1252"):
        with suppress(UnicodeDecodeError):
            text.decode(encoding)
            return encoding
    return "latin-1"
