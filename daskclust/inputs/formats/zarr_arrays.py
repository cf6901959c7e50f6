"""Zarr arrays as input."""

import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from gzip import BadGzipFile

import numpy as np
import zarr
from zarr.buffer.cpu import NDBuffer

from daskclust.data.source import StoredSource
from daskclust.errors import InputError
from daskclust.inputs.formats.wholeness import require_whole
from daskclust.inputs.formats.zarr_chunks import chunk_files
from daskclust.inputs.table import matrix_shape
from daskclust.runtime.budget import MIB

# Zarr decodes the chunks of one request at the same time, so requests are kept small.
REQUEST_BYTES = 4 * MIB

Fill = Callable[[np.ndarray, int, int], None]  # a target, from this row and column on


def zarr_source(array: zarr.Array, origin: str, is_sparse: bool) -> StoredSource:
    shape = matrix_shape(array, origin)
    require_whole(array, origin, is_sparse)
    chunk_bytes = math.prod(array.chunks) * array.dtype.itemsize
    if files := None if is_sparse else chunk_files(array):
        fill, at_once = files.fill, 1
    else:
        fill, at_once = partial(_request, array), max(1, REQUEST_BYTES // chunk_bytes)
    return StoredSource(
        shape=shape,
        origin=origin,
        chunk_starts=range(0, shape[0], array.chunks[0]),
        # A request is held as stored and as decoded.
        decode_bytes=2 * min(at_once * chunk_bytes, max(array.nbytes, chunk_bytes)),
        read_rows=partial(_read_rows, array, origin, fill, at_once),
    )


def read_slice(array: zarr.Array, origin: str, rows: slice) -> np.ndarray:
    with _naming_damage(origin, rows):
        return np.asarray(array[rows])


@contextmanager
def _naming_damage(origin: str, rows: slice) -> Iterator[None]:
    try:
        yield
    except (
        ValueError,
        RuntimeError,
        EOFError,
        FileNotFoundError,
        BadGzipFile,
        zlib.error,
    ) as error:
        raise InputError(
            f"{origin} has a damaged chunk in rows {rows.start:,} to {rows.stop - 1:,} "
            f"({error}). Restore it from a copy."
        ) from error


def _read_rows(
    array: zarr.Array, origin: str, fill: Fill, at_once: int, start: int, stop: int
) -> np.ndarray:
    n_columns = array.shape[1] if array.ndim == 2 else 1
    chunk_rows, chunk_columns = (*array.chunks, 1)[:2]
    width = min(at_once * chunk_columns, n_columns)
    height = chunk_rows * max(1, at_once // math.ceil(width / chunk_columns))
    block = np.empty((stop - start, n_columns), array.dtype)
    for top in range(start - start % chunk_rows, stop, height):
        rows = slice(max(top, start), min(top + height, stop))
        with _naming_damage(origin, rows):
            for left in range(0, n_columns, width):
                fill(
                    block[rows.start - start : rows.stop - start, left : left + width],
                    rows.start,
                    left,
                )
    return block


def _request(array: zarr.Array, target: np.ndarray, row: int, column: int) -> None:
    region = (slice(row, row + len(target)), slice(column, column + target.shape[1]))
    out = NDBuffer.from_numpy_array(target if array.ndim == 2 else target[:, 0])
    array.get_basic_selection(region[: array.ndim], out=out)
