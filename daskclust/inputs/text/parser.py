"""Sorts the lines of one block into rows and others, and finds the line that is at fault."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from daskclust.inputs.table import Column
from daskclust.inputs.text.block import COMMENT_MARKS, cells_of, is_comment, is_like_names, split
from daskclust.inputs.text.cells import CellReader
from daskclust.inputs.text.comments import CHANGED_HEADER, Comments
from daskclust.inputs.text.ending import require_no_summary, require_whole_number
from daskclust.inputs.text.numerals import MISSING, Numerals, is_measurement
from daskclust.inputs.text.quotes import scan_quotes
from daskclust.inputs.text.stream import LineError, decoded
from daskclust.runtime.jit import kernel

_SPACE, _TAB, _QUOTE, _RETURN, _NEWLINE = b' \t"\r\n'
_SUSPECT_LINE = re.compile(rb'\n(?: *(?:[#@%!]|//)[^\n]*|[ \t,;|"\r\x1a]+(?=\n|\Z)|&\s*\Z)')


class Parsed(NamedTuple):
    rows: Any  # a matrix or a pyarrow table
    n_empty_below: int  # lines of bare delimiters. They are rows only if a later block has more
    audited: Any = None  # a matrix of the columns that are left out on a guess


@dataclass(frozen=True)
class Parser:
    delimiter: str
    numerals: Numerals
    columns: Sequence[Column]
    comments: Comments
    header: bytes | None  # the line of names, which recurs where files were joined

    def numbers(self, positions: Sequence[int], audited: Sequence[int], block: bytes) -> Parsed:
        block, n_empty = self._trimmed(self._spaced(block))
        holds_words = {at: self.columns[at].role in ("text", "empty") for at in audited}
        if self._looks_clean(block, positions):
            with suppress(pa.ArrowInvalid):
                values, others = self._cells.plain_numbers(block, positions, holds_words)
                return Parsed(values, n_empty, others)
        block, n_more = self._rows_alone(block)
        try:
            values, others = self._tidy_numbers(block, positions, holds_words)
        except pa.ArrowInvalid as error:
            raise self._first_mistake(block, positions) or error from None
        return Parsed(values, n_empty + n_more, others)

    def texts(self, positions: Sequence[int], block: bytes) -> Parsed:
        block, n_empty = self._trimmed(self._spaced(block))
        block, n_more = self._rows_alone(block)
        try:
            return Parsed(self._cells.texts(block, positions), n_empty + n_more)
        except pa.ArrowInvalid as error:
            raise self._first_mistake(block, ()) or error from None

    def check_ending(self, text: bytes, positions: Sequence[int]) -> None:
        """`text` is the last blocks of the file."""
        require_no_summary(self._trimmed(self._spaced(text))[0])
        if len(self.columns) - 1 in positions:
            by_program = self.comments.declared is not None
            require_whole_number(text, self.delimiter, self.numerals, by_program)

    def is_empty_row(self, line: bytes) -> bool:
        """As dataframes and spreadsheets write a row without values, unlike a blank line."""
        if self.delimiter == " ":
            line = line.strip()
        has_cells = self.delimiter.encode() in line or b'""' in line
        return has_cells and not line.strip(self._filler) and line.count(b'"') % 2 == 0

    @property
    def _cells(self) -> CellReader:
        return CellReader(self.delimiter, self.numerals, len(self.columns))

    @cached_property
    def _labels(self) -> list[str]:
        return [column.name or str(position) for position, column in enumerate(self.columns)]

    @cached_property
    def _corner(self) -> re.Pattern[bytes] | None:
        """The first cell of a header whose other names are numbers, which would pass for a row."""
        first, *others = self.columns
        is_word = self.numerals.is_word
        if not self.header or not is_word(first.name or "") or not others:
            return None
        if any(is_word(each.name or "") for each in others if each.role == "feature"):
            return None
        name, delimiter = (re.escape(each).encode() for each in (first.name or "", self.delimiter))
        return re.compile(rb'\n"?%b"?%b' % (name, delimiter))

    @property
    def _filler(self) -> bytes:
        return b' \t\r\n"\x1a' + self.delimiter.encode()

    def _spaced(self, text: bytes) -> bytes:
        """Aligned columns get one space between their cells."""
        if self.delimiter != " " or not any(blank in text for blank in (_SPACE, _TAB, _RETURN)):
            return text
        out = np.empty(len(text), np.uint8)
        return out[: _squeeze(np.frombuffer(text, np.uint8), out)].tobytes()

    def _trimmed(self, block: bytes) -> tuple[bytes, int]:
        """Without the closing lines that hold nothing, and how many of those are empty rows."""
        filled = len(block.rstrip(self._filler))
        end = (block.find(b"\n", filled) + 1 or len(block)) if filled else 0
        if block.count(b'"', end) % 2:  # that mark closes a cell of several lines
            end = block.find(b"\n", block.index(b'"', end)) + 1 or len(block)
        return block[:end], sum(map(self.is_empty_row, block[end:].split(b"\n")))

    def _looks_clean(self, block: bytes, positions: Sequence[int]) -> bool:
        # Searching for single bytes is nearly free. A header of words would fail to parse anyway.
        suspects = [mark[:1].encode() for mark in COMMENT_MARKS]
        if self.header and not self.numerals.is_word(self._labels[positions[0]]):
            suspects.append(self._spaced(self.header))
        if any(each in block for each in suspects):
            return False
        has_header = self._corner and self._corner.search(b"\n" + block)
        return not has_header and max(scan_quotes(block, self.delimiter)) < 0

    def _tidy_numbers(
        self, block: bytes, positions: Sequence[int], holds_words: dict[int, bool]
    ) -> tuple[np.ndarray, np.ndarray]:
        with suppress(pa.ArrowInvalid):
            return self._cells.plain_numbers(block, positions, holds_words)
        return self._cells.numbers(block, positions, list(holds_words))

    def _rows_alone(self, block: bytes) -> tuple[bytes, int]:
        """With all lines that are not rows left empty, so that the others keep their numbers."""
        block, header = b"\n" + block, self.header and self._spaced(self.header)
        if header and header in block:
            block = re.sub(rb"\n(?:\xef\xbb\xbf)?%b\r?(?=\n)" % re.escape(header), b"\n", block)
        if self._corner and (found := self._corner.search(block)):
            raise _error_at(block, found.start(), CHANGED_HEADER.format("names"))
        block = _SUSPECT_LINE.sub(self._tidied_line, block)[1:]
        # pyarrow would take later rows for the rest of the cell.
        if faults := [at for at in scan_quotes(block, self.delimiter) if at >= 0]:
            raise _error_at(block, min(faults), "a quotation mark here is never closed. Correct it")
        return self._trimmed(block)

    def _tidied_line(self, match: re.Match[bytes]) -> bytes:
        if self.is_empty_row(match[0]):
            return b"\n" + self.delimiter.encode().join([b'""'] * len(self.columns))
        if match[0].strip() == b'"':  # it closes a cell of several lines
            return match[0]
        line = decoded(match[0]).strip("\r\n")
        if not is_comment(line):
            return match[0] if any(cells_of(line.strip("\x1a&"), self.delimiter)) else b"\n"
        if complaint := self.comments.complaint(line):
            raise _error_at(match.string, match.start(), complaint)
        return match[0] if self.comments.kind(line) == "row" else b"\n"

    def _first_mistake(self, block: bytes, positions: Sequence[int]) -> LineError | None:
        lines = [line + "\n" for line in decoded(block).split("\n")]
        for line, _, cells in split(lines, self.delimiter):
            has_values = any(cell in MISSING or is_measurement(cell) for cell in cells)
            if not has_values and is_like_names(cells, self._labels):
                return LineError(line, CHANGED_HEADER.format("names"))
            if cells and len(cells) != len(self.columns):
                count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
                return LineError(
                    line,
                    f"it has {count}, but the table has {len(self.columns)} columns. "
                    "Correct or delete the line",
                )
            if len(cells) > 1 and positions and not has_values:
                remedy = "Correct it or, if the table begins here, use --skip-rows"
                return LineError(line, f"it holds only words, such as {cells[-1][:60]!r}. {remedy}")
            for position in positions if cells else ():
                if self.numerals.is_word(cell := cells[position]):
                    return LineError(line, self._not_a_number(cell, position))
        return None

    def _not_a_number(self, cell: str, position: int) -> str:
        complaint = f"{cell[:60]!r} in column {self._labels[position]!r} is not a number. "
        if re.fullmatch(r"-?[\d.,]+", cell):
            complaint += f"The decimal mark is taken to be {self.numerals.decimal!r} (--decimal). "
        return complaint + "Correct it, or leave the column out with --exclude"


def _error_at(block: bytes, offset: int, complaint: str) -> LineError:
    return LineError(block.count(b"\n", 0, offset), complaint)


@kernel
def _squeeze(text: np.ndarray, out: np.ndarray) -> int:
    """Copy with one space between cells and none around them. Returns the new length."""
    length, is_quoted, is_apart, is_first = 0, False, False, True
    for byte in text:
        if byte == _NEWLINE:
            is_quoted, is_apart, is_first = False, False, True
        elif byte in (_SPACE, _TAB, _RETURN) and not is_quoted:
            is_apart = not is_first
            continue
        else:
            out[length] = _SPACE
            length += is_apart
            is_quoted, is_apart, is_first = is_quoted ^ (byte == _QUOTE), False, False
        out[length] = byte
        length += 1
    return length
