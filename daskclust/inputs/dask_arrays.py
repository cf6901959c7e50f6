"""Dask arrays and dataframes as input, however they are chunked."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import DataNode, Task

from daskclust.data.arrays import ScratchArray
from daskclust.data.scratch import (
    Scratch,
    hold,
    require_scratch_space,
    room_to_hold,
    unshared_scratch,
    workers_reach_scratch,
)
from daskclust.data.source import ChunkedSource, Source, dense
from daskclust.inputs.table import Table, matrix_shape, plain_columns
from daskclust.runtime import progress
from daskclust.runtime.budget import current_budget
from daskclust.runtime.tasks import Tasks

_ORIGIN = "the input"
COPIES = 2  # in memory: the chunks, and the prepared blocks


@dataclass(kw_only=True)
class DaskTable(Table):
    select: Callable[[Sequence[int]], da.Array]  # its rows may be of unknown number
    is_stored: bool = False  # whether a chunk is only looked up, so that a copy would gain nothing

    def numbers(self, positions: Sequence[int]) -> Source:
        array = self.select(positions)
        if np.isnan(array.shape[0]):
            array = array.copy().compute_chunk_sizes()
        return _source(Tasks.of_array(array), array.chunks[0], array)

    def lasting_numbers(self, positions: Sequence[int]) -> Source:
        if self.is_stored:
            return self.numbers(positions)
        with progress.stage("read"):
            return _computed(self.select(positions))


def dask_table(array: da.Array) -> Table:
    matrix = array[:, None] if array.ndim == 1 else array
    if np.isnan(matrix.shape[1:]).any():
        matrix = matrix.copy().compute_chunk_sizes()
    n_rows, width = matrix_shape(matrix, _ORIGIN)
    return DaskTable(
        origin=_ORIGIN,
        columns=plain_columns(width, _ORIGIN),
        n_rows=None if np.isnan(n_rows) else n_rows,
        select=lambda chosen: (
            matrix if list(chosen) == [*range(width)] else matrix[:, list(chosen)]
        ),
        is_stored=_is_stored(array),
    )


def _is_stored(array: da.Array) -> bool:
    """Whether it is persisted, or reads an array in memory or in a store and does no more."""
    tasks = (each for each in array.__dask_graph__().values() if isinstance(each, Task | tuple))
    is_plain_read = {*array.dask.layers} == {array.name, f"original-{array.name}"}
    return is_plain_read or next(tasks, None) is None


def _computed(array: da.Array) -> Source:
    """Compute each chunk once, and keep it in the workers' memory or else in scratch."""
    stripes = Tasks.of_array(array.rechunk({1: -1})).map(dense).named("compute input")
    size, room = 8 * array.size, current_budget().resident  # NaN if the size is unknown
    if COPIES * size <= room or not workers_reach_scratch():
        if size > room:
            raise unshared_scratch("Keeping the computed input", size, room)
        kept = stripes.persist()
        return _source(kept, kept.map(len).compute() if np.isnan(size) else array.chunks[0], array)
    if not np.isnan(size):
        require_scratch_space("Keeping the computed input", array.nbytes)
    scratch = Scratch(on_disk=True)
    copies = stripes.map(_Keeper(scratch, room_to_hold())).named(stripes.name).compute()
    reads = Tasks.over(_whole, map(scratch.adopted, copies))
    return _source(reads, [copy.shape[0] for copy in copies], array)


def _source(chunks: Tasks[np.ndarray], lengths: Sequence[int], like: da.Array) -> Source:
    *starts, n_rows = accumulate(lengths, initial=0)
    shape = matrix_shape(np.broadcast_to(0.0, (n_rows, like.shape[1])), _ORIGIN)
    return ChunkedSource(shape=shape, chunk_starts=starts, chunks=chunks)


def _whole(copy: ScratchArray) -> np.ndarray:
    return copy.rows_once(0, copy.shape[0])


@dataclass
class _Keeper:
    """Holds chunks in memory while there is room, and stores the rest."""

    scratch: Scratch
    room: int

    def __call__(self, chunk: np.ndarray) -> ScratchArray:
        with _keeping:
            self.room -= chunk.nbytes
            fits = self.room > 0
        return hold(np.array(chunk)) if fits else self.scratch.store(chunk)


_keeping = threading.Lock()


def ingredients(array: da.Array) -> Iterator[Any]:
    """The objects in its graph, among which are the stored arrays that it was made from."""
    for value in array.__dask_graph__().values():
        yield value.value if isinstance(value, DataNode) else value
