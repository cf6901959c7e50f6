"""The arrays inside Zarr stores and HDF5 files, which are trees of the same shape."""

import base64
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import zarr
from scipy.sparse import csr_array

from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Source, StoredSource
from daskclust.inputs.copies import copy_pieces, copy_rows
from daskclust.inputs.formats.deflated import read_box
from daskclust.inputs.formats.zarr_arrays import require_all_chunks, zarr_source
from daskclust.inputs.table import spans_of
from daskclust.locations import is_remote, zarr_store
from daskclust.runtime.budget import current_budget

ReadRows = Callable[[int, int], np.ndarray]


@dataclass(frozen=True)
class Store:
    """It opens itself for each read, so that it can be sent to workers."""

    path: Path
    is_zarr: bool
    is_sparse: bool = False

    @contextmanager
    def opened(self) -> Iterator[Any]:
        if self.is_zarr:
            yield zarr.open(zarr_store(self.path), mode="r")
            return
        with (
            self.path.open("rb") if is_remote(self.path) else nullcontext(self.path) as source,
            _open_hdf5(source) as file,
        ):
            yield file

    def dense(
        self, key: str, origin: str, positions: Sequence[int], *,
        field: str | None = None, transposed: bool = False,
    ) -> Source:  # fmt: skip
        """`field` is a matrix within an array of records."""
        with self.opened() as root:
            array = root[key] if key else root
            if self.is_zarr:
                whole = zarr_source(array, origin, self.is_sparse)
                return _unpacked(whole, array).selected(positions)
            shape = (*array.shape, *(array.dtype[field].shape if field else (1,)))[:2]
            whole = StoredSource(
                shape=shape[::-1] if transposed else shape,
                origin=origin,
                read_rows=partial(self._read_dense, key, field, transposed),
            )
            whole, chunk = _unpacked(whole, array), array.chunks
        if chunk or is_remote(self.path):
            return _copied(whole, positions, chunk[1 if transposed else 0] if chunk else 1)
        return whole.selected(positions)

    def sparse(
        self, key: str, origin: str, positions: Sequence[int], shape: tuple[int, int], by_row: bool
    ) -> Source:
        """A matrix in SciPy's compressed form."""
        if self.is_zarr and not self.is_sparse:
            with self.opened() as root:
                for part in ("indptr", "data"):
                    require_all_chunks(root[key][part], f"{origin}/{part}")
        if by_row:
            chosen = None if list(positions) == list(range(shape[1])) else positions
            read = partial(self._read_lines, key, shape[1], chosen)
            return StoredSource(
                shape=(shape[0], len(positions)), origin=origin, read_rows=read,
                unused_columns=(shape[1] - len(positions)) // 4,
            )  # fmt: skip
        read = partial(self._read_lines, key, shape[0], None)
        current_budget().require(f"Reading a column of {origin}", task=3 * 8 * shape[0])
        pieces = {
            start: partial(_read_each, read, positions[start:stop])
            for start, stop in spans_of(len(positions), shape[0])
        }
        columns = copy_pieces(origin, (len(positions), shape[0]), pieces)
        read = partial(_transposed_rows, columns)
        return StoredSource(shape=(shape[0], len(positions)), origin=origin, read_rows=read)

    def _read_dense(
        self, key: str, field: str | None, transposed: bool, start: int, stop: int
    ) -> np.ndarray:
        with self.opened() as root:
            array = root[key]
            box = [slice(0, size) for size in array.shape]
            box[1 if transposed else 0] = slice(start, stop)
            values = read_box(array, tuple(box))
        values = values.T if transposed else values
        return (values[field] if field else values).reshape(stop - start, -1)

    def _read_lines(
        self, key: str, width: int, positions: Sequence[int] | None, start: int, stop: int
    ) -> np.ndarray:
        with self.opened() as root:
            borders = root[key]["indptr"][start : stop + 1]
            stored = [root[key][part][borders[0] : borders[-1]] for part in ("data", "indices")]
        lines = csr_array((*stored, borders - borders[0]), (stop - start, width), np.float64)
        lines.check_format()
        lines = lines if positions is None else lines[:, positions]
        return lines.toarray(out=np.empty(lines.shape))  # unlike zeros, it gets huge pages


def _open_hdf5(source: Any) -> h5py.File:
    """Many cluster file systems have no locks. But a file that the user holds open has them on."""
    try:
        return h5py.File(source, "r", locking=False)
    except OSError:
        return h5py.File(source, "r")


def _copied(whole: StoredSource, positions: Sequence[int], chunk_rows: int) -> Source:
    """Tasks take whole chunks if they can, so that none is decoded twice."""
    n_rows, width = whole.shape
    is_affordable = 4 * 8 * chunk_rows * width <= current_budget().task
    if list(positions) != list(range(width)):
        read = partial(_read_selected, whole.read_rows, np.array(positions))
        whole = replace(whole, shape=(n_rows, len(positions)), read_rows=read)
    return copy_rows(whole, spans_of(n_rows, width, chunk_rows if is_affordable else 1))


def _unpacked(source: StoredSource, array: Any) -> StoredSource:
    """xarray and NetCDF store small integers, and say in attributes what they stand for."""
    scale, offset = array.attrs.get("scale_factor"), array.attrs.get("add_offset")
    return replace(
        source, read_rows=partial(_unpack, source.read_rows, _gaps(array), scale, offset)
    )


def _gaps(array: Any) -> list[float]:
    """The values that stand for a missing one."""
    fill = array.attrs.get("_FillValue")
    if isinstance(fill, str):  # xarray's form of a float in Zarr 3
        fill = np.frombuffer(base64.b64decode(fill), "<f8")
    if fill is None and isinstance(array, zarr.Array) and "_ARRAY_DIMENSIONS" in array.attrs:
        fill = array.metadata.fill_value
    declared = [*np.ravel(fill).tolist(), *np.ravel(array.attrs.get("missing_value")).tolist()]
    return [gap for gap in declared if isinstance(gap, int | float) and not np.isnan(gap)]


def _unpack(
    read: ReadRows, gaps: list[float], scale: Any, offset: Any, start: int, stop: int
) -> np.ndarray:
    values = read(start, stop)
    for gap in gaps:
        values = np.where(values == gap, np.nan, values)
    if scale is None and offset is None:
        return values
    return values * np.float64(1 if scale is None else scale) + (0 if offset is None else offset)


def _read_selected(read: ReadRows, positions: np.ndarray, start: int, stop: int) -> np.ndarray:
    return read(start, stop).take(positions, axis=1)


def _read_each(read: ReadRows, lines: Sequence[int]) -> Iterator[np.ndarray]:
    for run in np.split(lines, np.flatnonzero(np.diff(lines) != 1) + 1):
        yield read(run[0], run[-1] + 1)


def _transposed_rows(columns: ScratchArray, start: int, stop: int) -> np.ndarray:
    return columns.view()[:, start:stop].T
