"""The rows without gaps as a data set of their own, for a method that numbers its rows."""

from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import dask.array as da
import numpy as np

from daskclust.data.missing import incomplete_rows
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
    starts: list[int]  # how many complete rows precede each span

    @staticmethod
    def of(whole: Rows, scratch: Scratch) -> CompleteRows:
        plan = whole.plan(None)
        spans, blocks = plan.spans, whole.blocks(plan)
        by_span = scratch.sibling().array((whole.n_rows,), np.int32)
        counts = blocks.map(partial(_write_numbers, by_span), spans).compute()
        *starts, n_complete = accumulate(counts, initial=0)
        if n_complete < 2:
            raise InputError("Fewer than two rows have no missing value. Use fewer columns.")
        numbers = scratch.array((n_complete,), np.int32)
        for (first, _), start, count in zip(spans, starts, counts, strict=True):
            numbers.write(start, by_span.rows(first, first + count))
        source = ChunkedSource(
            shape=(n_complete, whole.n_columns),
            chunk_starts=starts,
            decode_bytes=whole.source.decode_bytes,
            unused_columns=whole.read_width - whole.n_columns,
            chunks=blocks.map(_without_gaps),
        )
        return CompleteRows(Rows(source, whole.lazy, whole.layout), numbers, spans, starts)

    def spread(self, values: RowValues, are_rows: bool = False) -> RowValues:
        """Values for the complete rows, among -1 for the others. They may be row numbers."""
        row, lazy = values.shape[1:], isinstance(values, da.Array)
        lengths = tuple(np.diff(self.starts, append=self.rows.n_rows).tolist())
        parts = Tasks.of_array(da.asarray(values).rechunk((lengths, *row)))
        spread = parts.map(partial(_spread, self.numbers, are_rows), self.spans, self.starts)
        return join_rows(spread, self.spans, np.int32, row, lazy)


def _without_gaps(block: np.ndarray) -> np.ndarray:
    return np.delete(block, incomplete_rows(block), axis=0)


def _write_numbers(numbers: ScratchArray, block: np.ndarray, span: Span) -> int:
    """Those of the complete rows, from the start of the span on. Returns how many they are."""
    complete = np.delete(np.arange(*span), incomplete_rows(block))
    numbers.write(span[0], complete)
    return len(complete)


def _spread(
    numbers: ScratchArray, are_rows: bool, values: np.ndarray, span: Span, start: int
) -> np.ndarray:
    spread = np.full((span[1] - span[0], *values.shape[1:]), -1, np.int32)
    places = numbers.rows(start, start + len(values)) - span[0]
    spread[places] = numbers.take(values) if are_rows else values
    return spread
