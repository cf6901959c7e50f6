"""NumPy's .npy files."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.lib.format import open_memmap, read_array_header_1_0, read_array_header_2_0, read_magic

from daskclust.data.grids import Box
from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Source, StoredSource
from daskclust.errors import InputError
from daskclust.inputs.copies import copy_pieces
from daskclust.inputs.cubes import Axes, cube_table, is_cube
from daskclust.inputs.options import Reading
from daskclust.inputs.table import (
    MatrixTable,
    Table,
    matrix_shape,
    matrix_table,
    plain_columns,
    require_real,
    spans_of,
)
from daskclust.locations import is_remote


def open_npy(path: Path, origin: str, reading: Reading) -> Table:
    with path.open("rb") as file:
        header = _read_header(file, path.stat().st_size, origin)
    if is_cube(header, reading.feature_axis):
        axes = Axes(origin, header.shape, None, reading.feature_axis)
        return axes.table(header.dtype, partial(_cube_numbers, path, header, axes))
    shape = matrix_shape(np.broadcast_to(np.zeros((), header.dtype), header.shape), origin)
    if not is_remote(path):
        read_rows = partial(_mapped_rows, path)
        return matrix_table(StoredSource(shape=shape, origin=origin, read_rows=read_rows))
    read = partial(_fetched, path, header._replace(shape=shape), origin)
    return MatrixTable(
        origin=origin, columns=plain_columns(shape[1], origin), n_rows=shape[0], read=read
    )


class _Header(NamedTuple):
    shape: tuple[int, ...]
    is_by_column: bool
    dtype: np.dtype
    n_bytes: int


def _read_header(file: IO[bytes], file_bytes: int, origin: str) -> _Header:
    read_header = read_array_header_1_0 if read_magic(file)[0] == 1 else read_array_header_2_0
    sizes, is_by_column, dtype = read_header(file)
    surplus = file_bytes - file.tell() - math.prod(sizes) * dtype.itemsize
    require_real(dtype, origin)
    if surplus < 0:
        raise InputError(f"{origin} is cut short: it lacks {-surplus:,} bytes. Restore it.")
    if surplus > 0:
        raise InputError(
            f"{origin} goes on for {surplus:,} bytes after its array of shape {sizes}, as when "
            "more is appended to it. Save all rows as one array, or each array in its own file."
        )
    return _Header(sizes, is_by_column, dtype, file.tell())


def _mapped_rows(path: Path, start: int, stop: int) -> np.ndarray:
    return open_memmap(path, mode="r")[start:stop].reshape(stop - start, -1)


def _cube_numbers(path: Path, header: _Header, axes: Axes, positions: Sequence[int]) -> Source:
    copy = _copy_of(path, header, axes.origin) if is_remote(path) else None
    table = cube_table(axes, header.dtype, partial(_box, path, header, copy), None)
    return replace(table.numbers(positions), is_copy=bool(copy))


def _box(path: Path, header: _Header, copy: ScratchArray | None, box: Box) -> np.ndarray:
    if copy is None:
        return open_memmap(path, mode="r")[box]
    return copy.view().reshape(header.shape, order="F" if header.is_by_column else "C")[box]


def _copy_of(path: Path, header: _Header, origin: str) -> ScratchArray:
    """A remote file is fetched once, from end to end, since not every server sends ranges."""
    size, dtype = math.prod(header.shape), header.dtype.newbyteorder("=")
    return copy_pieces(origin, (size, 1), {0: partial(_values, path, header)}, dtype)


def _fetched(path: Path, header: _Header, origin: str, positions: Sequence[int]) -> Source:
    (n_rows, width), read = (
        header.shape,
        partial(_copied_rows, _copy_of(path, header, origin), header),
    )
    source = StoredSource(shape=(n_rows, width), origin=origin, read_rows=read, is_copy=True)
    return source.selected(positions)


def _values(path: Path, header: _Header) -> Iterator[np.ndarray]:
    with path.open("rb") as raw, io.BufferedReader(raw) as file:
        file.read(header.n_bytes)
        for start, stop in spans_of(math.prod(header.shape), 1):
            content = file.read((stop - start) * header.dtype.itemsize)
            yield np.frombuffer(content, header.dtype).reshape(stop - start, 1)


def _copied_rows(copy: ScratchArray, header: _Header, start: int, stop: int) -> np.ndarray:
    n_rows, width = header.shape
    if header.is_by_column:
        return np.hstack(
            [copy.rows(at + start, at + stop) for at in range(0, n_rows * width, n_rows)]
        )
    return copy.rows_once(start * width, stop * width).reshape(-1, width)
