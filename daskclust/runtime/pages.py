"""Limits the pages of memory-mapped files that a task on a Dask worker has resident.

The system takes such pages back whenever it needs the room. Dask counts them as the worker's own
all the same, and pauses or kills it. So a task there goes through a large file one *window* at a
time, and releases the pages in between. They stay in the system's cache.
"""

import math
import mmap
import sys
from typing import Any

import numpy as np
from distributed import get_worker

# Of a worker thread's memory. A task may hold a few windows beside its own arrays.
WINDOW_SHARE = 1 / 16
# Touching one byte of a file can map this many.
HUGE_PAGE = 2**21


def window_bytes() -> int:
    """Without a worker's memory limit to keep to, one window holds everything."""
    try:
        worker = get_worker()
    except ValueError:
        return sys.maxsize
    limit = worker.memory_manager.memory_limit
    return int(WINDOW_SHARE * limit / worker.state.nthreads) if limit else sys.maxsize


def window_rows(array: np.ndarray) -> int:
    """The rows of this array in one window."""
    return max(window_bytes() // _row_bytes(array), 1) if _map_of(array) else sys.maxsize


def count_windows(*arrays: np.ndarray) -> int:
    """The windows that these arrays fill together."""
    return sum(array.nbytes for array in arrays if _map_of(array)) // window_bytes() + 1


def release(*arrays: np.ndarray) -> None:
    """Give up the resident pages of those that are mapped. They can still be read."""
    if hasattr(mmap, "MADV_DONTNEED"):
        for mapped in filter(None, map(_map_of, arrays)):
            mapped.madvise(mmap.MADV_DONTNEED)


def are_scattered(array: np.ndarray, rows: np.ndarray) -> bool:
    """Whether reading these rows could make more than a window resident."""
    if len(array) <= window_rows(array):
        return False
    rows_per_page = max(HUGE_PAGE // _row_bytes(array), 1)
    touched = np.zeros(len(array) // rows_per_page + 1, bool)
    touched[rows // rows_per_page] = True
    return int(touched.sum()) * rows_per_page > window_rows(array)


def take(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`array.take(rows, axis=0)`, one window at a time."""
    if not are_scattered(array, rows):
        return array.take(rows, axis=0)
    flat, height = rows.ravel(), window_rows(array)
    windows = (flat // height).astype(np.min_scalar_type(len(array) // height))
    order = np.argsort(windows, kind="stable")
    taken = np.empty((len(flat), *array.shape[1:]), array.dtype)
    for places in np.split(order, np.flatnonzero(np.diff(windows[order])) + 1):
        taken[places] = array.take(flat[places], axis=0)
        release(array)
    return taken.reshape(*rows.shape, *array.shape[1:])


def _row_bytes(array: np.ndarray) -> int:
    return max(math.prod(array.shape[1:]) * array.itemsize, 1)


def _map_of(array: Any) -> mmap.mmap | None:
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, mmap.mmap) else None
