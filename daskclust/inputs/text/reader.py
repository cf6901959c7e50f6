"""Delimited text. Its first lines settle the layout, and then it is parsed once."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.copies import copy_stream, source_of
from daskclust.inputs.guesses import Audit
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Cells, Table
from daskclust.inputs.text.block import cells_of
from daskclust.inputs.text.layout import TextLayout, find_layout
from daskclust.inputs.text.parser import Parser
from daskclust.inputs.text.passes import TextPass
from daskclust.inputs.text.ranges import parse_on_workers
from daskclust.inputs.text.simulation import VECTOR_MARKS
from daskclust.inputs.text.stream import (
    HEAD_BYTES,
    Opener,
    TextStream,
    decoded,
    is_compressed,
    open_bytes,
)
from daskclust.runtime.budget import active_client

FEWEST_HEAD_ROWS, LARGEST_HEAD_BYTES = 30, 32 * HEAD_BYTES


def open_text(path: Path, origin: str, reading: Reading) -> Table:
    return text_table(partial(open_bytes, path), origin, reading, path)


def text_table(opener: Opener, origin: str, reading: Reading, path: Path | None = None) -> Table:
    stream, skipped = TextStream.of(opener, origin, reading.encoding), reading.skip_rows or 0
    text = ["\n"] * skipped + _head(stream, skipped)
    layout = find_layout(text, reading, origin)
    header, parser = layout.header, _parser(text, layout)
    notes = [header.note] if header.note else []
    above = text[: header.first_line]
    if not header.line and any(parser.is_empty_row(line.encode()) for line in above):
        notes.append(f"The rows begin at line {header.first_line + 1}, below empty ones.")
    blanks = VECTOR_MARKS if layout.has_vectors else b""
    return _Text(
        origin=origin,
        columns=layout.columns,
        notes=notes,
        has_records=True,
        is_trajectory=layout.is_trajectory,
        stream=replace(stream, delimiter=parser.delimiter, blanks=blanks),
        first_line=header.first_line,
        parser=parser,
        path=path,
    )


def _parser(text: list[str], layout: TextLayout) -> Parser:
    block, line = layout.block, layout.header.line
    names = text[line.start].strip("\r\n") if line else ""
    # A short line of numbers may also be a row, which must not be dropped where it recurs.
    is_unmistakable = names and (block.width > 2 or re.search(r"[^\W\d]", names))
    header = names.encode() if is_unmistakable else None
    return Parser(block.delimiter, block.numerals, layout.columns, layout.comments, header)


@dataclass(kw_only=True)
class _Text(Table):
    stream: TextStream
    first_line: int
    parser: Parser
    path: Path | None = None  # unless the text is in memory

    def numbers(self, positions: Sequence[int]) -> Source:
        return self.audited_numbers(positions, Audit(self.origin, {}))

    def audited_numbers(self, positions: Sequence[int], audit: Audit) -> Source:
        if self.path and active_client():
            is_serial = self.stream.needs_rewriting or is_compressed(self.path)
            size = None if is_serial else self.path.stat().st_size
            return parse_on_workers(self._new_pass(), size, positions, audit)
        return source_of(copy_stream(self._matrices(positions, audit), len(positions)), self.origin)

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        with (text := self._new_pass()).blaming_lines():
            yield from (table.columns for table in text.texts(positions, _no_texts))

    def place_of(self, row: int, cell: str) -> str:
        """Comments, blank lines and cells of several lines may have pushed it further down."""
        earliest = self.first_line + row
        lines = (line for block in self.stream.blocks() for line in block.splitlines())
        for number, line in islice(enumerate(lines, 1), earliest, None):
            with suppress(csv.Error):
                if cell.strip() in cells_of(decoded(line), self.parser.delimiter):
                    return f"line {number}"
        return super().place_of(row, cell)

    def _matrices(self, positions: Sequence[int], audit: Audit) -> Iterator[np.ndarray]:
        """It ends only once the file has passed every check, so a checkpoint vouches for those."""
        with (text := self._new_pass()).blaming_lines():
            yield from text.numbers(positions, audit.positions, audit.add)
            text.check_ending(positions)
        audit.conclude()

    def _new_pass(self) -> TextPass:
        return TextPass(self.stream, self.first_line, self.parser)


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
