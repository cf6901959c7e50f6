"""Turns one block of lines into columns. Clean text takes a single call of pyarrow."""

import csv
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from daskclust.inputs.text.block import COMMENT_MARKS, cells_of, is_comment, split
from daskclust.inputs.text.numerals import MISSING, Numerals, is_measurement
from daskclust.inputs.text.simulation import FIELDS
from daskclust.inputs.text.stream import as_utf8, decoded
from daskclust.runtime.jit import kernel

_SPACE, _TAB, _QUOTE, _RETURN, _NEWLINE = b' \t"\r\n'
_SUSPECT_LINE = re.compile(rb'\n(?: *(?:[#@%!]|//)[^\n]*|[ \t,;|"\r\x1a]+(?=\n|\Z)|&\s*\Z)')
_SUMMARY_ROW = re.compile(rb'(?i)\n"?((?:grand )?totals?|sum|mean|average):?"?[,;|\t ]')
LAST_BYTES, SUMMARY_LINES = 2**12, 5


class LineError(Exception):
    """With the line, counting from 0 within the block, and what is wrong there."""


class Parsed(NamedTuple):
    rows: Any  # a matrix or a pyarrow table
    n_empty_below: int  # lines of bare delimiters. They are rows only if a later block has more


@dataclass(frozen=True)
class Parser:
    delimiter: str
    numerals: Numerals
    labels: Sequence[str]  # of all columns, for messages
    is_numeric: Sequence[bool]
    header: bytes | None  # the line of names, which recurs where files were joined

    def numbers(self, positions: Sequence[int], block: bytes) -> Parsed:
        block, n_empty = self._trimmed(self._spaced(block))
        _require_no_summary(block)
        if self._looks_clean(block, positions):
            with suppress(pa.ArrowInvalid):
                return Parsed(_matrix(self._read(block, positions, pa.float64())), n_empty)
        block, n_more = self._trimmed(self._tidied(block))
        return Parsed(self._tidy_numbers(block, positions), n_empty + n_more)

    def texts(self, positions: Sequence[int], block: bytes) -> Parsed:
        block, n_empty = self._trimmed(self._spaced(block))
        block, n_more = self._trimmed(self._tidied(block))
        table = self._read(as_utf8(block), positions, pa.string())
        return Parsed(_by_column(pc.utf8_trim_whitespace, table), n_empty + n_more)

    def is_empty_row(self, line: bytes) -> bool:
        """As dataframes and spreadsheets write a row without values, unlike a blank line."""
        if self.delimiter == " ":
            line = line.strip()
        has_cells = self.delimiter.encode() in line or b'""' in line
        return has_cells and not line.strip(self._filler) and line.count(b'"') % 2 == 0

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
        if self.header and not self.numerals.is_word(self.labels[positions[0]]):
            suspects.append(self._spaced(self.header))
        return not any(each in block for each in suspects)

    def _tidy_numbers(self, block: bytes, positions: Sequence[int]) -> np.ndarray:
        with suppress(pa.ArrowInvalid):
            return _matrix(self._read(block, positions, pa.float64()))
        try:
            table = self._read(as_utf8(block), positions, pa.string())
            return _matrix(_by_column(self._converted, table))
        except pa.ArrowInvalid as error:
            raise self._first_mistake(block, positions) or error from None

    def _read(self, block: bytes, positions: Sequence[int], kind: pa.DataType) -> pa.Table:
        keys, has_quotes = list(map(str, positions)), b'"' in block
        if has_quotes and block.count(b'"') % 2:
            self._require_closed_quotes(block)
        return pyarrow.csv.read_csv(
            pa.BufferReader(block or b"\n"),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(len(self.labels)))),
                block_size=len(block) + 2,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter, quote_char='"' if has_quotes else False
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=keys,
                column_types=dict.fromkeys(keys, kind),
                null_values=MISSING,
                decimal_point=self.numerals.decimal,
            ),
        )

    def _tidied(self, block: bytes) -> bytes:
        """With all lines that are not rows left empty, so that the others keep their numbers."""
        block, header = b"\n" + block, self.header and self._spaced(self.header)
        if header and header in block:
            block = re.sub(rb"\n(?:\xef\xbb\xbf)?%b\r?(?=\n)" % re.escape(header), b"\n", block)
        return _SUSPECT_LINE.sub(self._tidied_line, block)[1:]

    def _tidied_line(self, match: re.Match[bytes]) -> bytes:
        if self.is_empty_row(match[0]):
            return b"\n" + self.delimiter.encode().join([b'""'] * len(self.labels))
        if match[0].strip() == b'"':  # it closes a cell of several lines
            return match[0]
        line = decoded(match[0]).strip("\r\n")
        cells = cells_of(line.strip("\x1a&"), self.delimiter)
        if line.startswith(FIELDS) and line.split()[2:] != list(self.labels):
            number = match.string.count(b"\n", 0, match.start())
            raise LineError(number, "the FIELDS change here. Split the file")
        # Where rows begin with a name, that may be one such as #12.
        is_row = len(cells) == len(self.labels) and not self.is_numeric[0] and self._is_row(cells)
        is_dropped = not any(cells) or (is_comment(line) and not is_row)
        return b"\n" if is_dropped else match[0]

    def _is_row(self, cells: list[str]) -> bool:
        numbers = compress(cells, self.is_numeric)
        return cells[0][1:2].strip() != "" and not any(map(self.numerals.is_word, numbers))

    def _converted(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        cells = pc.utf8_trim_whitespace(cells)
        cells = pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)
        if pc.all(pc.match_substring_regex(cells, f"^{self.numerals.pattern}$")).as_py() is False:
            raise pa.ArrowInvalid("not a number")
        for old, new in self.numerals.replacements.items():
            cells = pc.replace_substring(cells, chr(old), new)
        return cells.cast(pa.float64())

    def _require_closed_quotes(self, block: bytes) -> None:
        """pyarrow would take all later rows for the rest of the cell."""
        reader = csv.reader([*_lines(block), "\n"], delimiter=self.delimiter)
        start, cells = 0, ["unread"]
        with suppress(csv.Error):  # a cell that outgrows the limit is no different
            stop = 0
            for cells in reader:  # noqa: B007
                start, stop = stop, reader.line_num
            if not cells:
                return
        raise LineError(start, "a quotation mark here or just below is never closed. Correct it")

    def _first_mistake(self, block: bytes, positions: Sequence[int]) -> LineError | None:
        for line, _, cells in split(_lines(block), self.delimiter):
            if cells and len(cells) != len(self.labels):
                count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
                return LineError(
                    line,
                    f"it has {count}, but the table has {len(self.labels)} columns. "
                    "Correct or delete the line, or put # before it",
                )
            has_values = any(cell in MISSING or is_measurement(cell) for cell in cells)
            if len(cells) > 1 and not has_values:
                remedy = "Correct it or, if the table begins here, use --skip-rows"
                return LineError(line, f"it holds only words, such as {cells[-1][:60]!r}. {remedy}")
            for position in positions if cells else ():
                if self.numerals.is_word(cell := cells[position]):
                    return LineError(line, self._not_a_number(cell, position))
        return None

    def _not_a_number(self, cell: str, position: int) -> str:
        complaint = f"{cell[:60]!r} in column {self.labels[position]!r} is not a number. "
        if re.fullmatch(r"-?[\d.,]+", cell):
            complaint += f"The decimal mark is taken to be {self.numerals.decimal!r} (--decimal). "
        return complaint + "Correct it, or leave the column out with --exclude"


def _require_no_summary(block: bytes) -> None:
    """A name that stands only once, at the end, is no category."""
    tail = max(block.rfind(b"\n", 0, -LAST_BYTES), 0)
    if not (found := _SUMMARY_ROW.search(block, tail)) or block.count(found[0]) > 1:
        return
    if block.count(b"\n", found.end()) <= SUMMARY_LINES:
        remedy = "Delete the line, or put # and a space before it"
        raise LineError(block.count(b"\n", 0, found.end()), f"it sums up the other rows. {remedy}")


def _lines(block: bytes) -> list[str]:
    return [line + "\n" for line in decoded(block).split("\n")]


def _by_column(function: Callable[[Any], Any], table: pa.Table) -> pa.Table:
    return pa.Table.from_arrays(list(map(function, table.columns)), table.column_names)


def _matrix(table: pa.Table) -> np.ndarray:
    if len(table) == 0:
        return np.empty((0, table.num_columns))
    return table.combine_chunks().to_batches()[0].to_tensor(null_to_nan=True).to_numpy()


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
