"""Rows: the one form in which every algorithm sees its input."""

from __future__ import annotations

import math
import operator
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias, TypeVar

import dask.array as da
import numpy as np
from dask.task_spec import Task
from numpy.typing import DTypeLike

from daskclust.data.gaps import Missing, around_gaps, require_usable, rows_that_count
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.scratch import ScratchArray
from daskclust.data.source import ChunkedSource, Source, Span
from daskclust.runtime.budget import MIB, current_budget
from daskclust.runtime.jit import frozen
from daskclust.runtime.tasks import Tasks, run_here, shares_memory, upload

T = TypeVar("T")
RowValues: TypeAlias = np.ndarray | da.Array

# Large enough to hide a task's overhead, small enough that the allocator reuses the memory.
BLOCK_BYTES = 30 * MIB
SMALLEST_BLOCK_BYTES = 2 * MIB
# A task may hold a block as read, as selected, as transformed, and its own results.
BLOCK_COPIES = 4
# A scheduler takes about two milliseconds for a task, so beyond these numbers tasks grow instead.
MANY_BLOCKS, MANY_SHARES = 4096, 256
SHARES_PER_WORKER = 4
NO_WEIGHTS = frozen(np.empty(0))


class Layout(NamedTuple):
    """Which of the input's columns the rows hold. A model keeps it, to find them in new data."""

    names: Sequence[str] | None
    positions: Sequence[int]
    input_width: int
    array: str | None = None  # as it was asked for
    fcs_state: str | None = None

    @property
    def labels(self) -> list[str]:
        return list(self.names or map(str, self.positions))


@dataclass(frozen=True)
class Share:
    """The blocks that one task of a pass goes through, or the tasks that would read them."""

    blocks: Sequence[Any]
    spans: Sequence[Span]

    def __sizeof__(self) -> int:
        """From this the scheduler knows to bring the task to the rows."""
        return sum(getattr(block, "nbytes", 1024) for block in self.blocks)


@dataclass(frozen=True)
class Rows:
    source: Source
    lazy: bool  # whether per-row results are Dask arrays
    layout: Layout
    preprocessing: Preprocessing | None = None
    is_resident: bool = False  # then the source is checked and preprocessed already
    missing: Missing = "error"
    weights: ScratchArray | None = None
    shares: Tasks[Share] | None = None

    @property
    def n_rows(self) -> int:
        return self.source.shape[0]

    @property
    def n_columns(self) -> int:
        return self.preprocessing.width if self.preprocessing else self.source.shape[1]

    @property
    def n_bytes(self) -> int:
        return 8 * self.n_rows * self.n_columns

    @property
    def read_width(self) -> int:
        return max(self.source.shape[1] + self.source.unused_columns, self.n_columns)

    def spans(self, extra_columns: int = 0) -> list[Span]:
        """Row ranges that fit a task which needs `extra_columns` more float64 for each row."""
        budget, source = current_budget(), self.source
        row_bytes = 8 * (self.read_width + extra_columns)
        budget.require(
            f"Reading a chunk of {source.origin}",
            task=source.decode_bytes + BLOCK_COPIES * row_bytes,
            remedy="use fewer workers or smaller chunks",
        )
        most = (budget.task - source.decode_bytes) // (BLOCK_COPIES * row_bytes)
        wanted = min(
            math.ceil(self.n_rows / _block_count(self.n_rows * row_bytes, budget.workers)), most
        )
        # Splitting a stored chunk means decoding it twice, so that is done only if it must be.
        longest = most if source.decode_bytes or self.is_resident else wanted
        return _plan_spans(source.chunk_starts, self.n_rows, wanted, longest)

    def blocks(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        """Tasks that give read-only, C-ordered float64 blocks. Only allowed gaps are not finite."""
        blocks = self.source.read(spans)
        if self.is_resident:
            return blocks.map(frozen)
        places = (partial(_place, self.layout, self.source.origins(s), s[0]) for s in spans)
        return blocks.map(partial(_prepare, self.missing, self.preprocessing), places)

    def fits_in_memory(self) -> bool:
        return self.n_bytes <= current_budget().resident

    def resident(self) -> Rows:
        """These rows, ready for many passes.

        If they fit, they are read once and kept in the workers' memory. If not, the workers keep
        the way to read them. Either way, what a pass sends does not grow with the rows.
        """
        if self.shares:
            return self
        spans, fits = self.spans(2), self.fits_in_memory()
        blocks = self.blocks(spans)
        if blocks.graph and not fits:  # a Dask array has tasks of its own
            return self
        # Tasks are cheap on threads, where small ones even out the load.
        workers = current_budget().workers
        each = min(SHARES_PER_WORKER, math.ceil(MANY_SHARES / workers))
        count = len(spans) if shares_memory() else each * workers
        borders = np.unique(np.linspace(0, len(spans), count + 1).astype(int)).tolist()
        groups = list(map(slice, borders, borders[1:]))
        if not fits:
            return self.but(shares=upload([Share(blocks.nodes[g], spans[g]) for g in groups]))
        shares = blocks.gathered(groups).map(Share, [spans[group] for group in groups]).persist()
        nodes = [
            Task(None, _block_of, share, place)
            for share, group in zip(shares.nodes, groups, strict=True)
            for place in range(group.stop - group.start)
        ]
        source = ChunkedSource(
            shape=(self.n_rows, self.n_columns),
            origin=self.source.origin,
            chunk_starts=[start for start, _ in spans],
            chunks=Tasks(nodes, shares.graph),
        )
        return self.but(source=source, is_resident=True, shares=shares)

    def reduce_weighted(
        self, summarize: Callable[[np.ndarray, np.ndarray], T], combine: Callable[[T, T], T]
    ) -> T:
        """One pass over the rows that count, with their weights. Empty weights are all 1."""
        each = partial(_summarize_weighted, summarize, self.missing, self.weights)
        if self.shares:
            return self.shares.map(partial(_fold_share, each, combine)).reduce(combine)
        spans = self.spans(2)
        return self.blocks(spans).map(each, spans).reduce(combine)

    def sum_weighted(self, summarize: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """The same for plain sums, where every row is given a weight."""
        return self.reduce_weighted(partial(_with_ones, summarize), operator.add)

    def map_rows(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        dtype: DTypeLike,
        row: tuple[int, ...] = (),
        extra_columns: int = 1,
    ) -> RowValues:
        """A result of shape `row` for each row. A dropped row gets -1 or NaN."""
        if self.missing == "drop":
            function = partial(around_gaps, function)
        spans = self.spans(math.prod(row) + extra_columns)
        return join_rows(self.blocks(spans).map(function), spans, dtype, row, self.lazy)

    def spread_out(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Row numbers drawn evenly across the data."""
        borders = np.linspace(0, self.n_rows, min(size, self.n_rows) + 1).astype(np.int64)
        return rng.integers(borders[:-1], borders[1:])

    def take(self, chosen: np.ndarray) -> np.ndarray:
        """The rows of these distinct, ascending numbers."""
        spans = [span for span in self.spans() if span[0] <= chosen[-1]]
        within = (chosen[slice(*np.searchsorted(chosen, span))] - span[0] for span in spans)
        return frozen(_stacked(self.blocks(spans).map(_take, within).compute()))

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        return self.take(self.spread_out(size, rng))

    def but(self, **changes: Any) -> Rows:
        return replace(self, **changes)


def join_rows(
    values: Tasks[np.ndarray],
    spans: Iterable[Span],
    dtype: DTypeLike,
    row: tuple[int, ...],
    lazy: bool,
) -> RowValues:
    """One result per span, as a Dask array or at once."""
    if lazy:
        return values.to_array([stop - start for start, stop in spans], dtype, row)
    return _stacked(values.compute())


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def gather(values: RowValues) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return values
    return np.concatenate(Tasks.of_array(values).compute())


def _block_count(n_bytes: int, workers: int) -> int:
    """Equally many for each worker, so that none waits for another."""
    if (worthwhile := max(n_bytes // SMALLEST_BLOCK_BYTES, 1)) < 2 * workers:
        return min(worthwhile, workers)
    rounds = max(math.ceil(n_bytes / (BLOCK_BYTES * workers)), 2)
    return workers * min(rounds, math.ceil(MANY_BLOCKS / workers))


def _plan_spans(chunk_starts: Sequence[int], n_rows: int, wanted: int, longest: int) -> list[Span]:
    """Join small chunks into spans of up to `wanted` rows, and split those over `longest`."""
    spans, start = [], 0
    while start < n_rows:
        reach = bisect_right(chunk_starts, start + wanted)
        stop = n_rows if start + wanted >= n_rows else chunk_starts[reach - 1]
        if stop <= start:
            stop = chunk_starts[reach] if reach < len(chunk_starts) else n_rows
        step = math.ceil((stop - start) / math.ceil((stop - start) / longest))
        spans += [(row, min(row + step, stop)) for row in range(start, stop, step)]
        start = stop
    return spans


def _prepare(
    missing: Missing,
    preprocessing: Preprocessing | None,
    block: Any,
    place_of: Callable[[int, int], str],
) -> np.ndarray:
    block = frozen(np.ascontiguousarray(block, np.float64))
    require_usable(block, missing, place_of)
    if preprocessing is None:
        return block
    preprocessing.require_in_domain(block, place_of)
    return frozen(preprocessing.apply(block))


def _place(
    layout: Layout, origins: list[tuple[int, str]], first_row: int, row: int, column: int
) -> str:
    start, origin = [each for each in origins if each[0] <= first_row + row][-1]
    label = repr(layout.names[column]) if layout.names else layout.positions[column]
    return f"Row {first_row + row - start} (counting from 0), column {label} of {origin}"


def _block_of(share: Share, place: int) -> np.ndarray:
    return share.blocks[place]


def _fold_share(
    summarize: Callable[[np.ndarray, Span], T], combine: Callable[[T, T], T], share: Share
) -> T:
    blocks = (frozen(run_here(each) if callable(each) else each) for each in share.blocks)
    return reduce(combine, map(summarize, blocks, share.spans))


def _summarize_weighted(
    summarize: Callable[[np.ndarray, np.ndarray], T],
    missing: Missing,
    weights: ScratchArray | None,
    block: np.ndarray,
    span: Span,
) -> T:
    return summarize(
        *rows_that_count(block, weights.rows(*span) if weights else NO_WEIGHTS, missing)
    )


def _with_ones(
    summarize: Callable[[np.ndarray, np.ndarray], T], block: np.ndarray, weights: np.ndarray
) -> T:
    return summarize(block, weights if len(weights) else np.ones(len(block)))


def _take(block: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return block if len(rows) == len(block) else block.take(rows, axis=0)
