"""Delimited text. Its first lines settle the layout, and then it is parsed once."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.columns import ROLE_ROWS, numeric_role
from daskclust.inputs.copies import copy_stream, source_of
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Cells, Column, Table, spans_of
from daskclust.inputs.text.block import find_block
from daskclust.inputs.text.header import find_header
from daskclust.inputs.text.numerals import MISSING, Numerals, holds_numbers
from daskclust.inputs.text.parser import LineError, Parsed, Parser
from daskclust.inputs.text.simulation import FIELDS, colvar_columns, xvg_columns
from daskclust.inputs.text.stream import HEAD_BYTES, Opener, TextStream, decoded, open_bytes
from daskclust.runtime import progress
from daskclust.runtime.threads import map_in_order

FEWEST_HEAD_ROWS, LARGEST_HEAD_BYTES = 30, 32 * HEAD_BYTES


def open_text(path: Path, origin: str, reading: Reading) -> Table:
    return text_table(partial(open_bytes, path), origin, reading)


def text_table(opener: Opener, origin: str, reading: Reading) -> Table:
    stream, skipped = TextStream.of(opener, origin, reading.encoding), reading.skip_rows or 0
    text = ["\n"] * skipped + _head(stream, skipped)
    block = find_block(text, reading, origin)
    preamble = text[: block.rows[0].start]
    is_declared = any(line.startswith((FIELDS, "@")) for line in preamble)
    header = find_header(text, block, False if is_declared else reading.header, origin)
    rows = [
        line.cells
        for line in block.lines
        if line.start >= header.first_line and len(line.cells) == block.width
    ]
    if not rows:
        raise InputError(f"{origin} has a header but no rows.")
    names: Sequence[str | None] = header.names or (None,) * block.width
    by_column = list(zip(*rows, strict=True))
    columns = list(map(partial(_describe, block.numerals), names, range(block.width), by_column))
    has_xvg_ending = re.search(r"(?i)\.xvg(\.\w+)?$", origin)
    if has_xvg_ending or any(line.startswith("@TYPE") for line in preamble):
        is_rising = all(a < b for a, b in pairwise(_values(block.numerals, by_column[0])))
        columns = xvg_columns(preamble, columns, is_rising and block.width > 1)
    columns = colvar_columns(preamble, block.width, origin) or columns
    names_line = text[header.line.start].strip("\r\n") if header.line else ""
    # A short line of numbers may also be a row, which must not be dropped where it recurs.
    is_unmistakable = names_line and (block.width > 2 or re.search(r"[^\W\d]", names_line))
    parser = Parser(
        block.delimiter,
        block.numerals,
        labels=[column.name or str(position) for position, column in enumerate(columns)],
        is_numeric=[column.is_numeric for column in columns],
        header=names_line.encode() if is_unmistakable else None,
    )
    notes = [header.note] if header.note else []
    if not header.line and any(parser.is_empty_row(line.encode()) for line in preamble):
        notes.append(f"The rows begin at line {header.first_line + 1}, below empty ones.")
    return _Text(
        origin=origin,
        columns=columns,
        notes=notes,
        has_records=True,
        stream=stream,
        first_line=header.first_line,
        parser=parser,
    )


@dataclass(kw_only=True)
class _Text(Table):
    stream: TextStream
    first_line: int
    parser: Parser

    def numbers(self, positions: Sequence[int]) -> Source:
        blocks = self._rows(self.parser.numbers, positions, partial(np.full, fill_value=np.nan))
        return source_of(copy_stream(blocks, len(positions)), self.origin)

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        return (table.columns for table in self._rows(self.parser.texts, positions, _no_texts))

    def _rows(
        self,
        parse: Callable[[Sequence[int], bytes], Parsed],
        positions: Sequence[int],
        gaps: Callable[[tuple[int, int]], Any],
    ) -> Iterator[Any]:
        """Empty rows keep their place, so that labels line up. Those at the end are no rows."""
        n_waiting = 0
        for rows, n_empty_below in self._parsed(partial(parse, positions)):
            if len(rows):
                for start, stop in spans_of(n_waiting, len(positions)):
                    yield gaps((stop - start, len(positions)))
                yield rows
                n_waiting = 0
            n_waiting += n_empty_below

    def _parsed(self, parse: Callable[[bytes], Parsed]) -> Iterator[Parsed]:
        done = 0
        try:
            for result in map_in_order(parse, self.stream.blocks(self.first_line)):
                yield result
                done += 1
                progress.report()
        except LineError as error:
            # Lines are counted only now, because that takes a good share of the parsing time.
            parsed = islice(self.stream.blocks(self.first_line), done)
            before = sum(block.count(b"\n") for block in parsed)
            line, complaint = error.args
            raise InputError(
                f"{self.origin}, line {self.first_line + before + line + 1}: {complaint}."
            ) from None


def _no_texts(shape: tuple[int, int]) -> pa.Table:
    n_rows, width = shape
    return pa.Table.from_arrays([pa.repeat("", n_rows)] * width, list(map(str, range(width))))


def _head(stream: TextStream, skipped: int) -> list[str]:
    head = b""
    with closing(stream.blocks(skipped, HEAD_BYTES)) as blocks:
        for block in blocks:
            head += block
            n_rows = len(re.findall(rb"\n[^#@\r\n]", head))
            if n_rows > FEWEST_HEAD_ROWS or len(head) > LARGEST_HEAD_BYTES:
                break
    if b"\0" in head:
        raise InputError(
            f"{stream.origin} is not text, and its ending is not that of a known format (.zarr, "
            ".npy, .parquet, .h5, .h5ad, .mat, .fcs, .xlsx). Rename or convert it, or "
            "pass --encoding."
        )
    return [line + "\n" for line in decoded(head).removesuffix("\n").split("\n")]


def _describe(numerals: Numerals, name: str | None, position: int, cells: Sequence[str]) -> Column:
    if holds_numbers(cells, numerals):
        return Column(name, numeric_role(name, position, _values(numerals, cells)))
    if MISSING.issuperset(cells):
        return Column(name, "empty")
    return Column(name, "text", is_numeric=False)


def _values(numerals: Numerals, cells: Sequence[str]) -> Iterator[float]:
    return map(numerals.value, filter(numerals.is_number, cells[:ROLE_ROWS]))
