"""Turns one block of lines into columns. Clean text takes a single call of pyarrow."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from daskclust.inputs.text.block import COMMENT_MARKS, cells_of, is_comment, split
from daskclust.inputs.text.numerals import MISSING, Numerals, is_measurement
from daskclust.inputs.text.simulation import FIELDS
from daskclust.inputs.text.stream import decoded
from daskclust.runtime.jit import kernel

_SPACE, _TAB, _QUOTE, _RETURN, _NEWLINE = b' \t"\r\n'
_SUSPECT_LINE = re.compile(rb'\n(?: *(?:[#@%!]|//)[^\n]*|[ \t,;|"\r\x1a]+(?=\n|\Z)|&\s*\Z)')
_SUMMARY_ROW = re.compile(rb'(?i)\n"?((?:grand )?totals?|sum|mean|average):?"?[,;|\t ]')
LAST_BYTES, SUMMARY_LINES = 2**12, 5


class LineError(Exception):
    """With the line, counting from 0 within the block, and what is wrong there."""


@dataclass(frozen=True)
class Parser:
    delimiter: str
    numerals: Numerals
    labels: Sequence[str]  # of all columns, for messages
    is_numeric: Sequence[bool]
    header: bytes | None  # the line of names, which recurs where files were joined

    def numbers(self, positions: Sequence[int], block: bytes) -> np.ndarray:
        _require_no_summary(block)
        # Searching for single bytes is nearly free. A header of words would fail to parse anyway.
        suspects = [mark[:1].encode() for mark in COMMENT_MARKS]
        if self.header and self.numerals.is_number(self.labels[positions[0]]):
            suspects.append(self.header)
        if self.delimiter != " " and not any(each in block for each in suspects):
            with suppress(pa.ArrowInvalid):
                table = self._read(block, positions, pa.float64())
                # A gap may be a blank row, which only the whole line can show.
                if not any(column.null_count for column in table.columns):
                    return _matrix(table)
        block = self._tidied(block)
        with suppress(pa.ArrowInvalid):
            return _matrix(self._read(block, positions, pa.float64()))
        try:
            table = self._read(decoded(block).encode(), positions, pa.string())
            return _matrix(pa.table(list(map(self._converted, table.columns)), table.column_names))
        except pa.ArrowInvalid as error:
            raise self._first_mistake(block, positions) or error from None

    def texts(self, positions: Sequence[int], block: bytes) -> list[pa.ChunkedArray]:
        table = self._read(decoded(self._tidied(block)).encode(), positions, pa.string())
        return list(map(pc.utf8_trim_whitespace, table.columns))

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
        if self.delimiter == " ":
            squeezed = np.empty(len(block), np.uint8)
            block = squeezed[: _squeeze(np.frombuffer(block, np.uint8), squeezed)].tobytes()
        block = b"\n" + block
        if self.header and self.header in block:
            block = re.sub(
                rb"\n(?:\xef\xbb\xbf)?%b\r?(?=\n)" % re.escape(self.header), b"\n", block
            )
        return _SUSPECT_LINE.sub(self._blanked, block)[1:]

    def _blanked(self, match: re.Match[bytes]) -> bytes:
        line = decoded(match[0]).strip("\r\n")
        cells = cells_of(line.strip("\x1a&"), self.delimiter)
        if line.startswith(FIELDS) and line.split()[2:] != list(self.labels):
            raise LineError(
                match.string.count(b"\n", 0, match.start()),
                "the FIELDS change here. Split the file",
            )
        # Where rows begin with a name, that may be one such as #12.
        is_row = len(cells) == len(self.labels) and not self.is_numeric[0] and self._is_row(cells)
        is_dropped = is_comment(line) and not is_row if any(cells) else True
        return b"\n" if is_dropped else match[0]

    def _is_row(self, cells: list[str]) -> bool:
        numbers = (
            cell for cell, is_numeric in zip(cells, self.is_numeric, strict=True) if is_numeric
        )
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
                return LineError(
                    line,
                    f"it has {len(cells)} cell{'s' * (len(cells) > 1)}, but the table has "
                    f"{len(self.labels)} columns. Correct or delete the line, or put # before it",
                )
            if len(cells) > 1 and not any(
                cell in MISSING or is_measurement(cell) for cell in cells
            ):
                remedy = "Correct it or, if the table begins here, use --skip-rows"
                return LineError(line, f"it holds only words, such as {cells[-1][:60]!r}. {remedy}")
            for position in positions if cells else ():
                if self.numerals.is_word(cell := cells[position]):
                    is_misread = re.fullmatch(r"-?[\d.,]+", cell)
                    return LineError(
                        line,
                        f"{cell[:60]!r} in column {self.labels[position]!r} is not a number. "
                        + f"The decimal mark is taken to be {self.numerals.decimal!r} (--decimal). "
                        * bool(is_misread)
                        + "Correct it, or leave the column out with --exclude",
                    )
        return None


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
