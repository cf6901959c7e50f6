"""Rows: the one form in which every algorithm sees its input."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, starmap
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import Task
from numpy.typing import DTypeLike

from daskclust.data.loading import BlockLoader, Layout
from daskclust.data.missing import (
    Missing,
    no_result,
    on_complete_rows,
    rows_that_count,
    with_skipped,
)
from daskclust.data.partitions import NO_WEIGHTS, Block, Partition, in_blocks, pin_to_workers
from daskclust.data.planning import Plan, plan_partitions
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rechunking import as_computed, rechunked
from daskclust.data.reduction import Reduction
from daskclust.data.scratch import ScratchArray
from daskclust.data.source import ChunkedSource, MemorySource, Source, Span, StoredSource
from daskclust.data.stamps import Stamp, require_unchanged
from daskclust.runtime.budget import current_budget
from daskclust.runtime.jit import readonly
from daskclust.runtime.tasks import Tasks, name_of

type RowValues = np.ndarray | da.Array


@dataclass(frozen=True)
class Rows:
    source: Source
    lazy: bool  # whether per-row results are Dask arrays
    layout: Layout
    preprocessing: Preprocessing | None = None
    is_resident: bool = False  # then the source is checked and preprocessed already
    missing: Missing = "error"
    skipped: Sequence[Span] = ()  # rows that do not count and get no cluster, in ascending order
    weights: ScratchArray | None = None
    pinned: Tasks[Partition] | None = None  # those of every pass, if the workers keep them
    input_chunks: tuple[int, ...] | None = None  # the lengths of a Dask input's chunks
    files: Sequence[Path] = ()  # of the input
    stamps: Sequence[Stamp] = ()  # of those files that are read again on each pass
    sparse_store: bool = False  # whether a store of weights for them may lack chunks

    @property
    def n_rows(self) -> int:
        return self.source.shape[0]

    @property
    def n_skipped(self) -> int:
        return sum(stop - start for start, stop in self.skipped)

    @property
    def n_columns(self) -> int:
        return self.preprocessing.width if self.preprocessing else self.source.shape[1]

    @property
    def n_bytes(self) -> int:
        return 8 * self.n_rows * self.n_columns

    @property
    def read_width(self) -> int:
        return max(self.source.shape[1] + self.source.unused_columns, self.n_columns)

    @property
    def nan_policy(self) -> Missing:
        """How to treat the NaN in a block. A skipped row is all NaN, whatever `missing` says."""
        return "drop" if self.skipped and self.missing == "error" else self.missing

    def plan(self, results: int | None = 0, extra_columns: int = 2, in_cache: bool = True) -> Plan:
        """Partitions for tasks that need `extra_columns` more float64 for each row of a block.

        They keep `results` float64 for each row. With None, each partition is a single block.
        """
        # Rows that are selected or put together from pieces are there twice, as are joined results.
        is_plain = isinstance(self.source, StoredSource) and not self.source.unused_columns
        copies = 1 if is_plain else 2
        held = None if results is None else 8 * (copies * self.read_width + 2 * results)
        row_bytes = 8 * (self.read_width + (results or 0) + extra_columns)
        return plan_partitions(self.source, row_bytes, held, self._splits_freely, in_cache)

    def partitions(self, plan: Plan) -> Tasks[Partition]:
        spans, height = plan
        starts = [start for start, _ in spans]
        weights = self.weights.read(spans) if self.weights else [NO_WEIGHTS] * len(spans)
        cut = partial(in_blocks, height)
        return self.source.read(spans).map(cut, map(self._loader, spans), starts, weights)

    def blocks(self, plan: Plan) -> Tasks[np.ndarray]:
        """The values of each partition, in one piece."""
        return self.partitions(plan).map(_values)

    @property
    def _splits_freely(self) -> bool:
        """Splitting a stored chunk means decoding it twice, so that is done only if it must be."""
        return not (self.source.decode_bytes or self.is_resident)

    def _loader(self, span: Span) -> BlockLoader | None:
        if self.is_resident:
            return None
        skipped = [each for each in self.skipped if each[0] < span[1] and span[0] < each[1]]
        origins = self.source.origins(span)
        return BlockLoader(self.layout, origins, self.missing, skipped, self.preprocessing)

    def fits_in_memory(self) -> bool:
        return self.n_bytes <= current_budget().resident

    def resident(self) -> Rows:
        """These rows, ready for many passes. If they fit, they stay in the workers' memory."""
        if self.pinned:
            return self
        if not self.fits_in_memory():
            partitions = self.partitions(self.plan())
            if partitions.graph:  # they wait for other tasks, such as those of a Dask array
                return self
            return self.but(pinned=pin_to_workers(partitions, in_memory=False)[0])
        plan = self.plan(None)
        pinned, groups = pin_to_workers(self.partitions(plan), in_memory=True)
        nodes = [
            Task(None, _values_at, partition, place)
            for partition, group in zip(pinned.nodes, groups, strict=True)
            for place in range(group.stop - group.start)
        ]
        source = ChunkedSource(
            shape=(self.n_rows, self.n_columns),
            origin=self.source.origin,
            chunk_starts=[start for start, _ in plan.spans],
            chunks=Tasks(nodes, pinned.graph),
        )
        return self.but(source=source, is_resident=True, pinned=pinned)

    def gathered(self) -> Rows:
        """These rows in this process's memory, where they must fit."""
        values = stacked(self.blocks(self.plan(None)).compute())
        source = MemorySource(shape=(self.n_rows, self.n_columns), array=values)
        return self.but(source=source, lazy=False, is_resident=True, pinned=None)

    def reduce[T](self, reduction: Reduction[T]) -> T:
        """One pass over the rows that count."""
        partitions = self.pinned or self.partitions(self.plan())
        summaries = partitions.map(partial(_summarize, reduction, self.nan_policy))
        return summaries.named(reduction.name).reduce(reduction.combine)

    def map_rows(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        dtype: DTypeLike,
        row: tuple[int, ...] = (),
        extra_columns: int = 1,
        in_cache: bool = True,
    ) -> RowValues:
        """A result of shape `row` for each row. A dropped or skipped row gets -1 or NaN."""
        name = name_of(function)
        if self.nan_policy == "drop":
            function = partial(on_complete_rows, function)
        plan = self.plan(math.prod(row), extra_columns, in_cache)
        # A skipped row is all NaN, which only dropping would otherwise leave without a result.
        skipped = self.skipped if self.nan_policy == "marginalize" else ()
        values = (
            self.but(weights=None)
            .partitions(plan)
            .map(partial(_map_blocks, function, skipped))
            .named(name)
        )
        if self.stamps and not self.is_resident:
            values = values.after(partial(require_unchanged, self.stamps))
        return self.like_input(join_rows(values, plan.spans, dtype, row, self.lazy))

    def like_input(self, values: RowValues) -> RowValues:
        """A result for each row, lazy if the input is, and in the chunks of a Dask input."""
        if not self.lazy:
            return values
        if isinstance(values, np.ndarray):
            values = da.from_array(values, ("auto", *values.shape[1:]), name=False)
        return rechunked(values, self.input_chunks) if self.input_chunks else values

    def spread_out(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Row numbers drawn evenly across the data."""
        borders = np.linspace(0, self.n_rows, min(size, self.n_rows) + 1).astype(np.int64)
        return rng.integers(borders[:-1], borders[1:])

    def take(self, chosen: np.ndarray) -> np.ndarray:
        """The rows of these distinct, ascending numbers."""
        spans, height = self.plan()
        within = [_within(chosen, *span) for span in spans if span[0] <= chosen[-1]]
        needed = self.but(weights=None).partitions(Plan(spans[: len(within)], height))
        return readonly(stacked([*chain.from_iterable(needed.map(_take, within).compute())]))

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
    return stacked(values.compute())


def stacked(parts: Sequence[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def gather(values: RowValues) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return values
    return np.concatenate(Tasks.of_array(as_computed(values)).compute())


def _values(partition: Partition) -> np.ndarray:
    return readonly(stacked([block.values for block in partition]))


def _values_at(partition: Sequence[Block], place: int) -> np.ndarray:
    return partition[place].values


def _summarize[T](reduction: Reduction[T], missing: Missing, partition: Partition) -> T:
    # An array that has travelled to another worker is writable again.
    blocks = (rows_that_count(readonly(b.values), readonly(b.weights), missing) for b in partition)
    return reduce(reduction.combine, starmap(reduction.chunk, blocks))


def _map_blocks(
    function: Callable[[np.ndarray], np.ndarray], skipped: Sequence[Span], partition: Partition
) -> np.ndarray:
    results = ((function(block.values), block.start) for block in partition)
    return stacked([with_skipped(each, skipped, at, no_result(each)) for each, at in results])


def _within(chosen: np.ndarray, start: int, stop: int) -> np.ndarray:
    return chosen[slice(*chosen.searchsorted((start, stop)))]


def _take(partition: Partition, chosen: np.ndarray) -> list[np.ndarray]:
    """From each block. One that is wanted whole is not copied."""
    wanted = ((b.values, _within(chosen, b.start, b.stop) - b.start) for b in partition)
    return [each if len(rows) == len(each) else each.take(rows, axis=0) for each, rows in wanted]
