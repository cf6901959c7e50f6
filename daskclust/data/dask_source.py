"""Dask arrays as input, however they are chunked."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import dask.array as da
import numpy as np
import zarr
from dask.task_spec import DataNode, Task

from daskclust.data.source import Source, Span, matrix_shape
from daskclust.data.zarr_source import require_all_chunks
from daskclust.errors import InputError
from daskclust.runtime.tasks import Node, Tasks


@dataclass(frozen=True, kw_only=True)
class ChunkedSource(Source):
    """A grid of chunks that tasks produce, in C order, with one stripe per `chunk_starts`."""

    chunks: Tasks[np.ndarray]

    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        return Tasks([self._read(*span) for span in spans], self.chunks.graph)

    def _read(self, start: int, stop: int) -> Node:
        across = len(self.chunks.nodes) // len(self.chunk_starts)
        first = bisect_right(self.chunk_starts, start) - 1
        last = bisect_left(self.chunk_starts, stop)
        cuts = [slice(max(start - row, 0), stop - row) for row in self.chunk_starts[first:last]]
        return Task(None, _assemble, cuts, *self.chunks.nodes[first * across : last * across])


def dask_source(array: da.Array, names: tuple[str, ...] | None = None) -> Source:
    origin = "the input"
    if array.ndim == 1:
        array = array[:, None]
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    shape = matrix_shape(array, origin)
    for value in array.__dask_graph__().values():
        stored = value.value if isinstance(value, DataNode) else value
        if isinstance(stored, zarr.Array):
            require_all_chunks(stored, str(stored.store_path))
    return ChunkedSource(
        shape=shape,
        names=names,
        origin=origin,
        chunk_starts=list(accumulate(array.chunks[0][:-1], initial=0)),
        chunks=Tasks.of_array(array),
    )


def _assemble(cuts: list[slice], *chunks: np.ndarray) -> np.ndarray:
    if not isinstance(chunks[0], np.ndarray):
        raise InputError(
            f"The Dask array's chunks are of type {type(chunks[0]).__name__}. "
            "Convert them to dense NumPy arrays."
        )
    across = len(chunks) // len(cuts)
    grid = [
        [np.ma.filled(chunk[cut].astype(float, copy=False), np.nan) for chunk in stripe]
        for i, cut in enumerate(cuts)
        for stripe in [chunks[i * across : (i + 1) * across]]
    ]
    return grid[0][0] if len(chunks) == 1 else np.block(grid)
