"""Rows: the one form in which every algorithm sees its input."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, starmap
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import dask.array as da
import numpy as np
from dask.task_spec import Task
from numpy.typing import DTypeLike

from daskclust.data.missing import (
    Missing,
    no_result,
    on_complete_rows,
    rows_that_count,
    with_skipped,
)
from daskclust.data.preparation import Layout, Preparation
from daskclust.data.preprocessing import Preprocessing
from daskclust.data.reduction import Reduction
from daskclust.data.scratch import ScratchArray
from daskclust.data.source import ChunkedSource, Source, Span, StoredSource
from daskclust.data.spans import plan_blocks, plan_stretches
from daskclust.data.stamps import Stamp, require_unchanged
from daskclust.runtime.budget import current_budget
from daskclust.runtime.jit import readonly
from daskclust.runtime.schedulers import shares_memory
from daskclust.runtime.tasks import Node, Tasks, name_of, run_here, upload

T = TypeVar("T")
RowValues: TypeAlias = np.ndarray | da.Array

Blocks: TypeAlias = Iterable[tuple[np.ndarray, Span]]

# A scheduler takes about two milliseconds for a task, so beyond this number tasks grow instead.
MANY_SHARES, SHARES_PER_WORKER = 256, 4
NO_WEIGHTS = readonly(np.empty(0))


@dataclass(frozen=True)
class Share:
    """The blocks that one task of a pass goes through, in memory."""

    blocks: Sequence[np.ndarray]
    spans: Sequence[Span]

    def __iter__(self) -> Iterator[tuple[np.ndarray, Span]]:
        return zip(map(readonly, self.blocks), self.spans, strict=True)

    def __sizeof__(self) -> int:
        """From this the scheduler knows to bring the task to the rows."""
        return sum(block.nbytes for block in self.blocks)


@dataclass(frozen=True)
class UnreadShare:
    """The same for rows that are read again on each pass."""

    stretches: Sequence[Node]

    def __iter__(self) -> Iterator[tuple[np.ndarray, Span]]:
        return chain.from_iterable(map(run_here, self.stretches))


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
    shares: Tasks[Any] | None = None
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

    def spans(self, extra_columns: int = 0) -> list[Span]:
        """Row ranges that fit a task which needs `extra_columns` more float64 for each row."""
        return plan_blocks(self.source, 8 * (self.read_width + extra_columns), self._splits_freely)

    def blocks(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        """Tasks that give read-only, C-ordered float64 blocks. Only allowed gaps are not finite."""
        return self.source.read(spans).map(_prepare_whole, map(self._preparation, spans), spans)

    def stretches(
        self, results: int = 0, extra_columns: int = 2, in_cache: bool = True
    ) -> tuple[Tasks[Blocks], list[Span]]:
        """Tasks that each give several such blocks, and may keep `results` float64 for each row."""
        # Rows that are selected or put together from pieces are there twice, as are joined results.
        copies = (
            1 if isinstance(self.source, StoredSource) and not self.source.unused_columns else 2
        )
        spans, height = plan_stretches(
            self.source,
            8 * (self.read_width + results + extra_columns),
            8 * (copies * self.read_width + 2 * results),
            self._splits_freely,
            in_cache,
        )
        each = partial(_prepare_in_blocks, height)
        return self.source.read(spans).map(each, map(self._preparation, spans), spans), spans

    @property
    def _splits_freely(self) -> bool:
        """Splitting a stored chunk means decoding it twice, so that is done only if it must be."""
        return not (self.source.decode_bytes or self.is_resident)

    def _preparation(self, span: Span) -> Preparation | None:
        if self.is_resident:
            return None
        skipped = [each for each in self.skipped if each[0] < span[1] and span[0] < each[1]]
        origins = self.source.origins(span)
        return Preparation(self.layout, origins, self.missing, skipped, self.preprocessing)

    def fits_in_memory(self) -> bool:
        return self.n_bytes <= current_budget().resident

    def resident(self) -> Rows:
        """These rows, ready for many passes.

        If they fit, they are read once and kept in the workers' memory. If not, the workers keep
        the way to read them. Either way, what a pass sends does not grow with the rows.
        """
        if self.shares:
            return self
        if not self.fits_in_memory():
            stretches, spans = self.stretches()
            if stretches.graph:  # a Dask array has tasks of its own
                return self
            return self.but(
                shares=upload([UnreadShare(stretches.nodes[each]) for each in _groups(len(spans))])
            )
        spans = self.spans(2)
        groups = _groups(len(spans))
        shares = (
            self.blocks(spans)
            .gathered(groups)
            .map(Share, [spans[each] for each in groups])
            .named("read")
            .persist()
        )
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

    def reduce(self, reduction: Reduction[T]) -> T:
        """One pass over the rows that count."""
        each = partial(_summarize_weighted, reduction.chunk, self.nan_policy, self.weights)
        parts = self.shares or self.stretches()[0]
        summaries = parts.map(partial(_fold_blocks, each, reduction.combine))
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
        stretches, spans = self.stretches(math.prod(row), extra_columns, in_cache)
        # A skipped row is all NaN, which only dropping would otherwise leave without a result.
        skipped = self.skipped if self.nan_policy == "marginalize" else ()
        values = stretches.map(partial(_map_blocks, function, skipped)).named(name)
        if self.stamps and not self.is_resident:
            values = values.after(partial(require_unchanged, self.stamps))
        return join_rows(values, spans, dtype, row, self.lazy)

    def spread_out(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Row numbers drawn evenly across the data."""
        borders = np.linspace(0, self.n_rows, min(size, self.n_rows) + 1).astype(np.int64)
        return rng.integers(borders[:-1], borders[1:])

    def take(self, chosen: np.ndarray) -> np.ndarray:
        """The rows of these distinct, ascending numbers."""
        stretches, spans = self.stretches()
        within = [_within(chosen, span) for span in spans if span[0] <= chosen[-1]]
        needed: Tasks[Blocks] = Tasks(stretches.nodes[: len(within)], stretches.graph)
        return readonly(_stacked(needed.map(_take, within).compute()))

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


def _groups(n_tasks: int) -> list[slice]:
    """The tasks of each share. On threads they are cheap, and small ones even out the load."""
    if not shares_memory():
        workers = current_budget().workers
        n_groups = min(workers * min(SHARES_PER_WORKER, math.ceil(MANY_SHARES / workers)), n_tasks)
    else:
        n_groups = n_tasks
    return [slice(n_tasks * i // n_groups, n_tasks * (i + 1) // n_groups) for i in range(n_groups)]


def _prepare_whole(values: Any, preparation: Preparation | None, span: Span) -> np.ndarray:
    return preparation.apply(values, span[0]) if preparation else readonly(values)


def _prepare_in_blocks(
    height: int, values: Any, preparation: Preparation | None, stretch: Span
) -> Blocks:
    height = math.ceil(len(values) / math.ceil(len(values) / height))
    for top in range(0, len(values), height):
        span = (stretch[0] + top, min(stretch[0] + top + height, stretch[1]))
        yield _prepare_whole(values[top : top + height], preparation, span), span


def _block_of(share: Share, place: int) -> np.ndarray:
    return share.blocks[place]


def _fold_blocks(
    summarize: Callable[[np.ndarray, Span], T], combine: Callable[[T, T], T], blocks: Blocks
) -> T:
    return reduce(combine, starmap(summarize, blocks))


def _map_blocks(
    function: Callable[[np.ndarray], np.ndarray], skipped: Sequence[Span], blocks: Blocks
) -> np.ndarray:
    results = ((function(block), start) for block, (start, _) in blocks)
    return _stacked([with_skipped(each, skipped, at, no_result(each)) for each, at in results])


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


def _within(chosen: np.ndarray, span: Span) -> np.ndarray:
    return chosen[slice(*chosen.searchsorted(span))]


def _take(blocks: Blocks, chosen: np.ndarray) -> np.ndarray:
    return _stacked([block.take(_within(chosen, span) - span[0], axis=0) for block, span in blocks])
