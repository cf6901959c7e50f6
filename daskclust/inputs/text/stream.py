"""A text file as blocks of whole lines in UTF-8."""

import io
from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from bs4.dammit import UnicodeDammit
from fsspec.compression import compr
from fsspec.utils import infer_compression

from daskclust.errors import InputError, shown
from daskclust.locations import is_remote
from daskclust.runtime.budget import MIB

LONGEST_LINE = 4 * MIB
BLOCK_BYTES = 2 * MIB
HEAD_BYTES = MIB // 16
LONGEST_CELL_LINES = 1000

Opener = Callable[[], IO[bytes]]


@dataclass(frozen=True)
class TextStream:
    opener: Opener
    origin: str
    encoding: str
    needs_rewriting: bool

    @staticmethod
    def of(opener: Opener, origin: str, encoding: str | None) -> "TextStream":
        with opener() as file:
            head = file.read(HEAD_BYTES)
        # Not in the middle of a character, of one byte or of two.
        end = head.rfind(b"\n")
        head = head[: end + end % 2] if end > 0 and len(head) == HEAD_BYTES else head
        encoding = encoding or _decoder(head).original_encoding or "utf-8"
        return TextStream(opener, origin, encoding, encoding != "utf-8" or b"\n" not in head)

    def blocks(
        self, skipped_lines: int = 0, size: int = BLOCK_BYTES
    ) -> Generator[bytes, None, None]:
        with self.opener() as raw:
            file: Any = (
                io.TextIOWrapper(raw, self.encoding, "replace") if self.needs_rewriting else raw
            )
            for _ in range(skipped_lines):
                self._line(file)
            is_first = skipped_lines == 0
            while block := self._encoded(file.read(size)):
                block += self._line(file)
                is_in_quotes = b'"' in block and block.count(b'"') % 2
                rest: list[bytes] = []
                while (
                    is_in_quotes and len(rest) < LONGEST_CELL_LINES and sum(map(len, rest)) < size
                ):
                    rest.append(self._line(file))
                    is_in_quotes ^= rest[-1].count(b'"') % 2
                block += b"".join(rest)
                yield block.removeprefix("\ufeff".encode()) if is_first else block
                is_first = False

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


def open_bytes(path: Path) -> IO[bytes]:
    file = path.open("rb")
    # Remote files find the end of a line in Python, a byte at a time.
    file = io.BufferedReader(file) if is_remote(path) else file
    return compr[infer_compression(shown(path))](file, mode="r")


def decoded(block: bytes) -> str:
    return _decoder(block).unicode_markup or ""


def as_utf8(block: bytes) -> bytes:
    return block if block.isascii() else decoded(block).encode()


def _decoder(text: bytes) -> UnicodeDammit:
    return UnicodeDammit(text, user_encodings=["utf-8", "windows-1252", "latin-1"])
