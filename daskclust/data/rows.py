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
from scipy.sparse import issparse

from daskclust.data.grids import Grid
from daskclust.data.loading import BlockLoader, Layout
from daskclust.data.missing import Missing, on_complete_rows, rows_that_count
from daskclust.data.partitions import NO_WEIGHTS, Block, Partition, in_blocks, pin_to_workers
from daskclust.data.planning import Plan, plan_partitions
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.rechunking import as_computed, before_rechunking, rechunked
from daskclust.data.reduction import Reduction
from daskclust.data.scratch import ScratchArray
from daskclust.data.selection import Selection
from daskclust.data.source import ChunkedSource, MemorySource, Source, Span, StoredSource
from daskclust.data.stamps import Stamp, require_unchanged
from daskclust.runtime.budget import current_budget
from daskclust.runtime.jit import readonly
from daskclust.runtime.tasks import Tasks, name_of

type RowValues = np.ndarray | da.Array
type BlockFunction = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Rows:
    source: Source
    lazy: bool  # whether per-row results are Dask arrays
    layout: Layout
    preprocessing: Preprocessing | None = None
    is_resident: bool = False  # then the source is checked and preprocessed already
    missing: Missing = "error"
    keeps_sparse: bool = False  # whether blocks are SciPy's sparse rows, for a pass that knows them
    selection: Selection | None = None  # which of the input's rows these are, unless they are all
    weights: ScratchArray | None = None
    pinned: Tasks[Partition] | None = None  # those of every pass, if the workers keep them
    input_chunks: tuple[int, ...] | None = None  # the lengths of a Dask input's chunks
    grid: Grid | None = None  # the shape that results for each row are given
    files: Sequence[Path] = ()  # of the input
    stamps: Sequence[Stamp] = ()  # of those files that are read again on each pass
    sparse_store: bool = False  # whether a store of weights for them may lack chunks

    @property
    def n_rows(self) -> int:
        return self.source.shape[0]

    @property
    def n_input(self) -> int:
        return self.selection.n_input if self.selection else self.n_rows

    @property
    def n_columns(self) -> int:
        return self.preprocessing.width if self.preprocessing else self.source.shape[1]

    @property
    def n_bytes(self) -> int:
        return 8 * self.n_rows * self.n_columns

    @property
    def read_width(self) -> int:
        held = self.source.held_columns + self.source.unused_columns
        steps = self.preprocessing
        n_bits = len(steps.curves) if steps and steps.unpacks else 0
        return held if self.keeps_sparse else max(held, n_bits, self.n_columns)

    @property
    def can_keep_sparse(self) -> bool:
        """Whether it can up to the shift of its preprocessing."""
        steps, is_whole = self.preprocessing, self.missing == "error"
        return bool(self.source.nonzeros) and is_whole and (steps is None or steps.keeps_zeros)

    def sparse_if_possible(self) -> Rows:
        """For passes that take either kind of block."""
        steps = self.preprocessing
        is_shifted = steps is not None and (steps.center is not None or steps.axes is not None)
        return self.but(keeps_sparse=True) if self.can_keep_sparse and not is_shifted else self

    def as_source(self, change: BlockFunction = np.asarray, width: int | None = None) -> Source:
        """The preprocessed rows, to preprocess further or to put beside others.

        `change` is applied to each block, and gives `width` columns.
        """
        return _PreparedSource(
            shape=(self.n_rows, width or self.n_columns),
            origin=self.source.origin,
            chunk_starts=self.source.chunk_starts,
            decode_bytes=self.source.decode_bytes,
            unused_columns=self.read_width,
            rows=self.but(weights=None),
            change=change,
        )

    def chosen(self, selection: Selection | None) -> Rows:
        """Only these rows. Results for each row still line up with all."""
        if selection is None:
            return self
        source = selection.source(self.source, self.plan(None).spans)
        return self.but(source=source, selection=selection, pinned=None)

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
        return self.source.read(spans).map(cut, self._loaders(spans), starts, weights)

    def blocks(self, plan: Plan) -> Tasks[np.ndarray]:
        """The values of each partition, in one piece."""
        return self.partitions(plan).map(_values)

    @property
    def _splits_freely(self) -> bool:
        """Splitting a stored chunk means decoding it twice, so that is done only if it must be."""
        return not (self.source.decode_bytes or self.is_resident)

    def _loaders(self, spans: Sequence[Span]) -> Iterable[BlockLoader | None] | Tasks[BlockLoader]:
        if self.is_resident:
            return [None] * len(spans)
        loaders = (
            BlockLoader(
                self.layout,
                self.missing,
                self.preprocessing,
                self.source.origins(span),
                self.keeps_sparse,
            )
            for span in spans
        )
        if self.selection is None:
            return loaders
        return self.selection.numbers.read(spans).map(_numbered, loaders, spans)

    def fits_in_memory(self) -> bool:
        """Bits stay packed however few they are, since they would take 64 times the room."""
        are_packed = self.preprocessing is not None and self.preprocessing.gives_bits
        return self.n_bytes <= current_budget().resident and not are_packed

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
        summaries = partitions.map(partial(_summarize, reduction, self.missing))
        return summaries.named(reduction.name).reduce(reduction.combine)

    def map_rows(
        self,
        function: BlockFunction,
        dtype: DTypeLike,
        row: tuple[int, ...] = (),
        extra_columns: int = 1,
        in_cache: bool = True,
    ) -> RowValues:
        """A result of shape `row` for each input row. One that is left out gets -1 or NaN."""
        name = name_of(function)
        if self.missing == "drop":
            function = partial(on_complete_rows, function)
        plan = self.plan(math.prod(row), extra_columns, in_cache)
        values = self.but(weights=None).partitions(plan).map(partial(_map_blocks, function))
        values = values.named(name)
        if self.stamps and not self.is_resident:
            values = values.after(partial(require_unchanged, self.stamps))
        return self.like_input(join_rows(values, plan.spans, dtype, row, self.lazy))

    def like_input(self, values: RowValues) -> RowValues:
        """Results for these rows as results for the input's: lazy if it is, and in its chunks."""
        if self.lazy and isinstance(values, np.ndarray):
            values = da.from_array(values, ("auto", *values.shape[1:]), name=False)
        if self.selection:
            values = self.selection.spread(values)
        if self.lazy and self.input_chunks:
            values = rechunked(values, self.input_chunks)
        return self.grid.shaped(values) if self.grid else values

    def numbered_like_input(self, numbers: da.Array) -> da.Array:
        """The same for results that are numbers of these rows. They stay lazy."""
        if self.selection is None:
            return numbers
        return self.selection.spread(self.selection.renumbered(numbers))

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


@dataclass(frozen=True, kw_only=True)
class _PreparedSource(Source):
    rows: Rows
    change: BlockFunction

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        partitions = self.rows.partitions(Plan(list(spans), self.rows.plan().height))
        return partitions.map(partial(_map_blocks, self.change))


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


def relabelled(labels: RowValues, new_of_old: np.ndarray) -> RowValues:
    """-1 stays -1."""
    if isinstance(labels, np.ndarray):
        return np.append(new_of_old, np.int32(-1)).take(labels)
    change = partial(relabelled, new_of_old=new_of_old)
    return before_rechunking(partial(da.map_blocks, change, dtype=np.int32), labels)


def _numbered(numbers: np.ndarray, loader: BlockLoader, span: Span) -> BlockLoader:
    return replace(loader, start=span[0], numbers=numbers)


def _values(partition: Partition) -> np.ndarray:
    return readonly(stacked([block.values for block in partition]))


def _values_at(partition: Sequence[Block], place: int) -> np.ndarray:
    return partition[place].values


def _summarize[T](reduction: Reduction[T], missing: Missing, partition: Partition) -> T:
    # An array that has travelled to another worker is writable again.
    blocks = (
        rows_that_count(
            values if issparse(values) else readonly(values), readonly(weights), missing
        )
        for values, _, weights in partition
    )
    return reduce(reduction.combine, starmap(reduction.chunk, blocks))


def _map_blocks(function: BlockFunction, partition: Partition) -> np.ndarray:
    return stacked([function(block.values) for block in partition])


def _within(chosen: np.ndarray, start: int, stop: int) -> np.ndarray:
    return chosen[slice(*chosen.searchsorted((start, stop)))]


def _take(partition: Partition, chosen: np.ndarray) -> list[np.ndarray]:
    """From each block. One that is wanted whole is not copied."""
    wanted = ((b.values, _within(chosen, b.start, b.stop) - b.start) for b in partition)
    return [each if len(rows) == len(each) else each.take(rows, axis=0) for each, rows in wanted]
