"""Delimited text. Its first lines settle the layout, and then it is parsed once."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.copies import copy_stream, source_of
from daskclust.inputs.guesses import Audit
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Cells, Table, spans_of
from daskclust.inputs.text.layout import TextLayout, find_layout
from daskclust.inputs.text.parser import Parsed, Parser
from daskclust.inputs.text.simulation import VECTOR_MARKS
from daskclust.inputs.text.stream import (
    HEAD_BYTES,
    LineError,
    Opener,
    TextStream,
    decoded,
    open_bytes,
)
from daskclust.runtime import progress
from daskclust.runtime.tasks import map_in_order

FEWEST_HEAD_ROWS, LARGEST_HEAD_BYTES = 30, 32 * HEAD_BYTES


def open_text(path: Path, origin: str, reading: Reading) -> Table:
    return text_table(partial(open_bytes, path), origin, reading)


def text_table(opener: Opener, origin: str, reading: Reading) -> Table:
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

    def numbers(self, positions: Sequence[int]) -> Source:
        return self.audited_numbers(positions, Audit(self.origin, {}))

    def audited_numbers(self, positions: Sequence[int], audit: Audit) -> Source:
        return source_of(copy_stream(self._matrices(positions, audit), len(positions)), self.origin)

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        parsed = self._parsed(partial(self.parser.texts, positions), deque(maxlen=0))
        return (table.columns for table in _with_empty_rows(parsed, len(positions), _no_texts))

    def _matrices(self, positions: Sequence[int], audit: Audit) -> Iterator[np.ndarray]:
        """It ends only once the file has passed every check, so a checkpoint vouches for those."""
        last_blocks: deque[tuple[int, bytes]] = deque(maxlen=2)
        parsed = self._parsed(partial(self.parser.numbers, positions, audit.positions), last_blocks)
        gaps = partial(np.full, fill_value=np.nan)
        yield from _with_empty_rows(_audited(parsed, audit), len(positions), gaps)
        if last_blocks:
            with self._blaming_lines(lambda: last_blocks[0][0]):
                self.parser.check_ending(b"".join(block for _, block in last_blocks), positions)
        audit.conclude()

    def _parsed(
        self, parse: Callable[[bytes], Parsed], seen: deque[tuple[int, bytes]]
    ) -> Iterator[Parsed]:
        def blocks() -> Iterator[bytes]:
            for numbered in enumerate(self.stream.blocks(self.first_line)):
                seen.append(numbered)
                yield numbered[1]

        done = 0
        with self._blaming_lines(lambda: done):
            for result in map_in_order(parse, blocks()):
                yield result
                done += 1
                progress.report()

    @contextmanager
    def _blaming_lines(self, block_number: Callable[[], int]) -> Iterator[None]:
        """Lines are counted only on an error, because that would slow the parse."""
        try:
            yield
        except LineError as error:
            with closing(self.stream.blocks(self.first_line)) as blocks:
                before = sum(block.count(b"\n") for block in islice(blocks, block_number()))
            line, complaint = error.args
            raise InputError(
                f"{self.origin}, line {self.first_line + before + line + 1}: {complaint}."
            ) from None


def _audited(parsed: Iterator[Parsed], audit: Audit) -> Iterator[Parsed]:
    for each in parsed:
        audit.add(each.audited)
        yield each


def _with_empty_rows(
    parsed: Iterator[Parsed], width: int, gaps: Callable[[tuple[int, int]], Any]
) -> Iterator[Any]:
    """Empty rows keep their place, so that labels line up. Those at the end are no rows."""
    n_waiting = 0
    for rows, n_empty_below, _ in parsed:
        if len(rows):
            for start, stop in spans_of(n_waiting, width):
                yield gaps((stop - start, width))
            yield rows
            n_waiting = 0
        n_waiting += n_empty_below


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
