"""Sparse values in any order, copied into the order of their rows."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from daskclust.data.scratch import Scratch, ScratchArray, require_scratch_space, room_to_hold
from daskclust.data.source import Source, sparse_source
from daskclust.errors import InputError
from daskclust.inputs.table import spans_of
from daskclust.runtime.budget import current_budget

type Triples = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, columns and values

SORTING_BYTES = 64  # for each value


def copy_triples(
    origin: str, shape: tuple[int, int], count: int, pieces: Iterable[Triples], dtype: DTypeLike
) -> Source:
    """There are `count` values. Unless they come row by row, they are sorted in several passes."""
    size = 2 * count * (8 + np.dtype(dtype).itemsize)
    if not (fits := size <= room_to_hold()):
        require_scratch_space(f"Reading {origin}", size)
    scratch = Scratch.for_tasks(fits)
    rows = scratch.sibling().array((count,), np.int32)
    columns, values = (scratch.sibling().array((count,), each) for each in (np.int32, dtype))
    sizes, n_read, last, is_sorted = np.zeros(shape[0], np.int64), 0, 0, True
    for piece in (each for each in pieces if len(each[0])):
        is_inside = all(0 <= a.min() <= a.max() < b for a, b in zip(piece, shape, strict=False))
        if not is_inside or n_read + len(piece[0]) > count:
            raise InputError(f"{origin} is damaged: it has values outside its stated size.")
        for array, part in zip((rows, columns, values), piece, strict=True):
            array.write(n_read, part)
        np.add.at(sizes, piece[0], 1)
        is_sorted &= bool((np.diff(piece[0], prepend=last) >= 0).all())
        n_read, last = n_read + len(piece[0]), piece[0][-1]
    if n_read < count:
        raise InputError(f"{origin} is cut short: it lacks {count - n_read:,} values. Restore it.")
    starts = np.r_[0, sizes.cumsum()]
    if not is_sorted:
        columns, values = _by_row(scratch, starts, rows, columns, values)
    read = partial(_read_rows, scratch.store(starts), columns, values, shape[1])
    return sparse_source(origin, shape, count, read, is_copy=True)


def _by_row(
    scratch: Scratch, starts: np.ndarray, rows: ScratchArray, *arrays: ScratchArray
) -> list[ScratchArray]:
    ordered = [scratch.array(each.shape, each.dtype) for each in arrays]
    marks = range(0, starts[-1], max(current_budget().driver // SORTING_BYTES, 1))
    for first, stop in pairwise(np.union1d(starts.searchsorted(marks), [len(starts) - 1]).tolist()):
        places = np.concatenate(list(_places_of(rows, first, stop)))
        order = rows.take(places).argsort(kind="stable")
        for old, new in zip(arrays, ordered, strict=True):
            new.write(int(starts[first]), old.take(places)[order])
    return ordered


def _places_of(rows: ScratchArray, first: int, stop: int) -> Iterator[np.ndarray]:
    for span in spans_of(rows.shape[0], 1):
        own = rows.rows(*span)
        yield span[0] + np.flatnonzero((own >= first) & (own < stop))


def _read_rows(
    starts: ScratchArray,
    columns: ScratchArray,
    values: ScratchArray,
    width: int,
    start: int,
    stop: int,
) -> Any:
    borders = starts.rows_once(start, stop + 1)
    stored = (np.array(each.rows_once(borders[0], borders[-1])) for each in (values, columns))
    return csr_array((*stored, borders - borders[0]), (stop - start, width), np.float64)
