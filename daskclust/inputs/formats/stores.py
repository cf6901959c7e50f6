"""The arrays inside Zarr stores and HDF5 files, which are trees of the same shape."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from daskclust.data.grids import Box
from daskclust.data.source import Source, StoredSource
from daskclust.inputs.copies import copy_rows
from daskclust.inputs.cubes import Axes, cube_table
from daskclust.inputs.files import explained
from daskclust.inputs.formats.conventions import Encoding, encoding_of
from daskclust.inputs.formats.deflated import read_box
from daskclust.inputs.formats.hdf5_links import linked_files, open_file
from daskclust.inputs.formats.wholeness import require_whole
from daskclust.inputs.formats.zarr_arrays import zarr_source
from daskclust.inputs.table import Table, spans_of
from daskclust.locations import is_remote, unless_unlisted, zarr_store
from daskclust.runtime.budget import current_budget

ReadRows = Callable[[int, int], np.ndarray]


@dataclass(frozen=True)
class Store:
    """It opens itself for each read, so that it can be sent to workers."""

    path: Path
    origin: str
    is_zarr: bool = False
    is_sparse: bool = False  # whether absent parts stand for the fill value

    @contextmanager
    def opened(self) -> Iterator[Any]:
        with explained(self.origin, "Zarr store" if self.is_zarr else "HDF5 file"):
            if self.is_zarr:
                yield zarr.open(zarr_store(self.path), mode="r")
                return
            with (
                self.path.open("rb") if is_remote(self.path) else nullcontext(self.path) as source,
                open_file(source) as file,
            ):
                yield file

    def members(self, group: Any) -> list[str]:
        """The names in a group. There are none if its server lists no folders."""
        with unless_unlisted() if is_remote(self.path) else nullcontext():
            return sorted(group.keys())
        return []

    def files_of(self, root: Any, *keys: str) -> list[Path]:
        """The files and folders that hold these arrays or groups. A broken link is an error."""
        if self.is_zarr:
            return [self.path / key if key else self.path for key in keys]
        linked = (path for key in keys for path in linked_files(root, key, self.origin))
        return list(dict.fromkeys([self.path, *linked]))

    def whole(self, root: Any, key: str) -> Any:
        """The array at `key`, once it is known to lack nothing."""
        require_whole(array := root[key], f"{self.origin} {key}", self.is_sparse)
        return array

    def dense(
        self, key: str, positions: Sequence[int], field: str | None = None, transposed: bool = False
    ) -> Source:
        """`field` is a matrix within an array of records."""
        with self.opened() as root:
            if self.is_zarr:
                array = root[key] if key else root
                stored = zarr_source(array, self.origin, self.is_sparse)
                return _decoded(stored, array).selected(positions)
            array = self.whole(root, key)
            shape = (*array.shape, *(array.dtype[field].shape if field else (1,)))[:2]
            stored = StoredSource(
                shape=shape[::-1] if transposed else shape,
                origin=self.origin,
                read_rows=partial(self._read_dense, key, field, transposed),
            )
            decoded, chunk = _decoded(stored, array), array.chunks
            is_slow = chunk or array.is_virtual or is_remote(self.path)
        if is_slow:
            return _copied(decoded, positions, chunk[1 if transposed else 0] if chunk else 1)
        return decoded.selected(positions)

    def cube(self, root: Any, key: str, axes: Axes, transposed: bool = False) -> Table:
        array = root[key] if key else root
        require_whole(array, f"{self.origin} {key}".strip(), self.is_sparse)
        encoding, chunks = encoding_of(array), array.chunks
        if not chunks and (array.is_virtual or is_remote(self.path)):
            chunks = array.shape
        is_packed = any(name in array.attrs for name in ("scale_factor", "add_offset"))
        read = partial(self._read_box, key, encoding, transposed)
        dtype = np.dtype(float) if is_packed else array.dtype
        return cube_table(axes, dtype, read, chunks and chunks[:: -1 if transposed else 1])

    def _read_box(self, key: str, encoding: Encoding, transposed: bool, box: Box) -> np.ndarray:
        with self.opened() as root:
            array, box = root[key] if key else root, box[:: -1 if transposed else 1]
            values = encoding.decode(array[box] if self.is_zarr else read_box(array, box))
        return values.T if transposed else values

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


def is_array(node: Any) -> bool:
    return hasattr(node, "ndim")


def _copied(whole: StoredSource, positions: Sequence[int], chunk_rows: int) -> Source:
    """Tasks take whole chunks if they can, so that none is decoded twice."""
    n_rows, width = whole.shape
    is_affordable = 4 * 8 * chunk_rows * width <= current_budget().task
    if list(positions) != list(range(width)):
        read = partial(_read_selected, whole.read_rows, np.array(positions))
        whole = replace(whole, shape=(n_rows, len(positions)), read_rows=read)
    return copy_rows(whole, spans_of(n_rows, width, chunk_rows if is_affordable else 1))


def _decoded(stored: StoredSource, array: Any) -> StoredSource:
    return replace(stored, read_rows=partial(_read_decoded, stored.read_rows, encoding_of(array)))


def _read_decoded(read: ReadRows, encoding: Encoding, start: int, stop: int) -> np.ndarray:
    return encoding.decode(read(start, stop))


def _read_selected(read: ReadRows, positions: np.ndarray, start: int, stop: int) -> np.ndarray:
    return read(start, stop).take(positions, axis=1)
