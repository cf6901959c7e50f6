"""The neighbour graph: how an algorithm works on points and their neighbours, cell by cell.

A task gets a cell, which is a range of points. It writes values for those points alone, and may
read any point's values from an earlier pass.
"""

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from daskclust.data.checkpoints import resumable
from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import Span
from daskclust.neighbors.batches import over_cells
from daskclust.neighbors.distinct import HASH_RANGE
from daskclust.neighbors.index import Index
from daskclust.neighbors.metrics import as_queries
from daskclust.neighbors.search import NeighborSearch
from daskclust.runtime.popcount import WORD
from daskclust.runtime.tasks import name_of


class PointSample(NamedTuple):
    numbers: np.ndarray
    values: np.ndarray
    keys: np.ndarray
    groups: np.ndarray


def least_key(fraction: ArrayLike) -> np.ndarray:
    """The key that about this fraction of the points reach."""
    return HASH_RANGE * (1 - np.asarray(fraction))


@dataclass(frozen=True)
class NeighborGraph:
    """It stays on the driver. Tasks get its `search` and arrays, which are small references."""

    index: Index
    search: NeighborSearch
    scratch: Scratch

    @property
    def n_rows(self) -> int:
        return self.index.n_rows

    @property
    def n_points(self) -> int:
        return self.index.n_points

    @property
    def n_columns(self) -> int:
        return self.points.shape[1]

    @property
    def points(self) -> ScratchArray:
        return self.index.tree.points

    @property
    def holds_bits(self) -> bool:
        return self.points.dtype == WORD

    @property
    def keys(self) -> ScratchArray:
        """They break ties and draw samples, in a way that no order of the rows changes."""
        return self.index.tree.keys

    def new_values(self, dtype: DTypeLike, row: tuple[int, ...] = ()) -> ScratchArray:
        """Room for one value of shape `row` for each point."""
        return self.scratch.sibling().array((self.index.capacity, *row), dtype)

    def map(
        self, function: Callable[..., np.ndarray], dtype: DTypeLike, *arguments: Iterable[Any]
    ) -> ScratchArray:
        """A value for each point. `function` gives those of a cell."""
        write = partial(_write_cell, function, out := self.new_values(dtype))
        tasks = over_cells(self.index.cells, write, *arguments, finalize=list)
        tasks.named(name_of(function)).compute()
        return out

    def reduce[T](
        self,
        function: Callable[[Span], T],
        combine: Callable[[T, T], T] = operator.add,
        checkpoint: str | None = None,
    ) -> T:
        """One pass over the cells. With a `checkpoint`, a run resumes in the middle of it."""
        tasks = over_cells(self.index.cells, function, finalize=partial(reduce, combine))
        return (resumable(checkpoint, tasks) if checkpoint else tasks).reduce(combine)

    def collect[T, U](
        self,
        function: Callable[..., T],
        *arguments: Iterable[Any],
        finalize: Callable[[Iterator[T]], U],
        checkpoint: str,
    ) -> list[U]:
        """One pass, of which each task gives what `finalize` makes of the results of its cells."""
        tasks = over_cells(self.index.cells, function, *arguments, finalize=finalize)
        return resumable(checkpoint, tasks).compute()

    def sample(self, least_keys: np.ndarray, groups: ScratchArray | None = None) -> PointSample:
        """The points that reach their group's least key, in order. By default all are in one."""
        sample = partial(_sample_cell, self.points, self.keys, least_keys, groups)
        return _joined(over_cells(self.index.cells, sample, finalize=_joined).compute())


def _write_cell(
    function: Callable[..., np.ndarray], out: ScratchArray, cell: Span, *arguments: Any
) -> None:
    out.write(cell[0], function(cell, *arguments))


def _sample_cell(
    points: ScratchArray,
    all_keys: ScratchArray,
    least_keys: np.ndarray,
    groups: ScratchArray | None,
    cell: Span,
) -> PointSample:
    keys = all_keys.rows(*cell)
    own = groups.rows(*cell) if groups else np.zeros(len(keys), np.int32)
    chosen = np.flatnonzero(keys >= least_keys.take(own))
    values = as_queries(points.rows(*cell)[chosen], points.dtype)
    return PointSample(cell[0] + chosen, values, keys[chosen], own[chosen])


def _joined(parts: Iterable[PointSample]) -> PointSample:
    return PointSample(*map(np.concatenate, zip(*parts, strict=True)))
