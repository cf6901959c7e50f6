"""The rows without gaps as a data set of their own, for a method that numbers its rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import dask.array as da
import numpy as np

from daskclust.data.gaps import incomplete_rows
from daskclust.data.rows import Rows, RowValues, join_rows
from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import ChunkedSource, Span
from daskclust.errors import InputError
from daskclust.runtime.tasks import Tasks


@dataclass(frozen=True)
class CompleteRows:
    rows: Rows
    numbers: ScratchArray  # that each has in the whole
    spans: list[Span]  # of the whole
    starts: list[int]  # how many complete rows precede each span, and the end

    @staticmethod
    def of(whole: Rows, scratch: Scratch) -> CompleteRows:
        spans = whole.spans(2)
        blocks = whole.blocks(spans)
        counts = blocks.map(_without_gaps).map(len).compute()
        if (starts := [0, *accumulate(counts)])[-1] < 2:
            raise InputError("Fewer than two rows have no missing value. Use fewer columns.")
        numbers = scratch.array((starts[-1],), np.int32)
        blocks.map(partial(_write_numbers, numbers), spans, starts[:-1]).compute()
        source = ChunkedSource(
            shape=(starts[-1], whole.n_columns),
            chunk_starts=starts[:-1],
            decode_bytes=whole.source.decode_bytes,
            unused_columns=whole.read_width - whole.n_columns,
            chunks=blocks.map(_without_gaps),
        )
        return CompleteRows(Rows(source, whole.lazy, whole.layout), numbers, spans, starts)

    def spread(self, values: RowValues, are_rows: bool = False) -> RowValues:
        """Values for the complete rows, among -1 for the others. They may be row numbers."""
        chunks = (tuple(np.diff(self.starts).tolist()), *values.shape[1:])
        each = partial(_spread, self.numbers, are_rows)
        parts = Tasks.of_array(da.asarray(values).rechunk(chunks)).map(
            each, self.spans, self.starts[:-1]
        )
        return join_rows(
            parts, self.spans, np.int32, values.shape[1:], isinstance(values, da.Array)
        )


def _without_gaps(block: np.ndarray) -> np.ndarray:
    return np.delete(block, incomplete_rows(block), axis=0)


def _write_numbers(numbers: ScratchArray, block: np.ndarray, span: Span, start: int) -> None:
    numbers.write(start, np.delete(np.arange(*span), incomplete_rows(block)))


def _spread(
    numbers: ScratchArray, are_rows: bool, values: np.ndarray, span: Span, start: int
) -> np.ndarray:
    spread = np.full((span[1] - span[0], *values.shape[1:]), -1, np.int32)
    spread[numbers.rows(start, start + len(values)) - span[0]] = (
        numbers.view()[values] if are_rows else values
    )
    return spread
