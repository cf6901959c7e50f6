"""Python objects as input: arrays, dataframes, AnnData, and lists of those."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import zarr
from dask.base import is_dask_collection
from scipy.sparse import issparse

from daskclust.data.grids import Box
from daskclust.data.source import Source, dense
from daskclust.errors import InputError, shown
from daskclust.inputs.cubes import Axes, cube_table, is_cube, refuse_feature_axis
from daskclust.inputs.dask_arrays import dask_table, ingredients
from daskclust.inputs.features import matching
from daskclust.inputs.formats.wholeness import require_whole
from daskclust.inputs.formats.zarr_arrays import zarr_source
from daskclust.inputs.formats.zarr_storage import stored_at
from daskclust.inputs.frames import frame_table
from daskclust.inputs.joins import stacked
from daskclust.inputs.memory import memory_columns, memory_source
from daskclust.inputs.options import Reading
from daskclust.inputs.table import (
    Cells,
    Column,
    MatrixTable,
    Table,
    matrix_shape,
    matrix_table,
    plain_columns,
)


def object_table(data: Any, reading: Reading) -> Table:
    if is_cube(data, reading.feature_axis):
        return _cube_table(data, reading)
    if is_anndata_object(data):
        from daskclust.inputs.anndata_objects import anndata_table  # noqa: PLC0415 - it needs h5py

        return anndata_table(data, reading, partial(object_table, reading=reading))
    if isinstance(data, list | tuple) and data and all(map(_is_matrix, data)):
        return _stacked_table([object_table(part, reading) for part in data])
    _refuse_containers(data)
    return frame_table(data) or _array_table(data, reading.sparse_store)


def is_anndata_object(data: Any) -> bool:
    return all(hasattr(type(data), name) for name in ("obs", "var", "obsm", "X"))


def wine_table() -> Table:
    from sklearn.datasets import load_wine  # noqa: PLC0415 - slow to import

    wine = load_wine()
    columns = [*map(Column, wine.feature_names), Column("cultivar", "annotation")]
    table = matrix_table(memory_source(np.c_[wine.data, wine.target + 1]))
    table.origin, table.columns, table.has_records = "example:wine", columns, True
    return table


def _refuse_containers(data: Any) -> None:
    """Objects that hold data or would give some, but are neither an array nor a dataframe."""
    kind = type(data)
    if isinstance(data, Mapping | zarr.Group) and not hasattr(kind, "shape"):
        remedy = "Give one of its arrays, as in data['name']"
    elif hasattr(kind, "collect"):
        remedy = "Give what its collect() returns"
    elif hasattr(kind, "to_table"):
        remedy = "Give what its to_table() returns"
    else:
        return
    raise InputError(
        f"This {kind.__name__} is neither an array nor a dataframe. {remedy}, or a path."
    )


def _cube_table(data: Any, reading: Reading) -> Table:
    if issparse(data) or not hasattr(data, "dtype"):
        refuse_feature_axis(reading, f"a {type(data).__name__}")
    dims = list(map(str, data.dims)) if (is_labelled := _is_from(data, "xarray")) else None
    coords = {str(name): each.variable for name, each in data.coords.items()} if is_labelled else {}
    axes = Axes("the input", data.shape, dims, reading.feature_axis, coords)
    array = data.data if is_labelled and data.chunks else data
    if isinstance(array, np.ndarray) or is_dask_collection(array):
        files = _checked_files([array], reading.sparse_store)
        table = axes.described(_array_table(axes.as_matrix(array), reading.sparse_store))
        table.columns = plain_columns(len(table.columns), axes.origin, axes.feature_names)
        table.files = table.files or files
        return table
    chunks = array.chunks if isinstance(array, zarr.Array) else None
    table = cube_table(axes, array.dtype, partial(_box, array), chunks)
    table.files = _checked_files([array], reading.sparse_store)
    return table


def _box(array: Any, box: Box) -> np.ndarray:
    values = array[box]
    return dense(values if isinstance(values, np.ndarray) else np.asarray(values))


def _array_table(data: Any, is_sparse: bool) -> Table:
    if isinstance(data, zarr.Array):
        table = matrix_table(zarr_source(data, shown(data.store_path), is_sparse))
        files = stored_at(data)
    elif issparse(data):
        n_rows, width = matrix_shape(data, "the input")
        columns, read = plain_columns(width, "the input"), partial(memory_columns, data)
        return MatrixTable(origin="the input", columns=columns, n_rows=n_rows, read=read)
    elif is_dask_collection(data):
        array = da.asarray(data)
        table, files = dask_table(array), _checked_files(ingredients(array), is_sparse)
    else:
        files = _checked_files([data], is_sparse)
        values = data[...] if _is_from(data, "netCDF4") else data  # keeps the mask
        table = matrix_table(memory_source(values))
    table.files = files
    return table


def _checked_files(objects: Iterable[Any], is_sparse: bool) -> list[Path]:
    """Where the arrays among these objects are stored. Those of Zarr and HDF5 must be whole."""
    files: list[Path] = []
    for each in objects:
        if isinstance(each, np.memmap) and each.filename:
            files.append(Path(each.filename))
        elif isinstance(each, zarr.Array):
            files += stored_at(each)
            require_whole(each, shown(each.store_path), is_sparse)
        elif _is_from(each, "h5py") and hasattr(each, "ndim"):
            from daskclust.inputs.formats.hdf5_links import files_of  # noqa: PLC0415 - h5py is slow

            origin = f"{each.file.filename} {each.name}"
            files += files_of(each, origin)
            require_whole(each, origin, is_sparse)
    return files


def _is_from(data: Any, package: str) -> bool:
    return type(data).__module__.partition(".")[0] == package


def _is_matrix(data: Any) -> bool:
    """A list of anything else is a list of rows."""
    return len(getattr(data, "shape", ())) == 2


def _stacked_table(parts: Sequence[Table]) -> Table:
    for number, part in enumerate(parts):
        part.origin = f"item {number} of the list"
        if len(part.columns) != len(parts[0].columns):
            raise InputError(
                f"Item {number} of the list has {len(part.columns):,} columns, and item 0 has "
                f"{len(parts[0].columns):,}. Give arrays with the same columns."
            )
    return _Stacked(
        origin="the list",
        columns=parts[0].columns,
        files=list(dict.fromkeys(file for part in parts for file in part.files)),
        notes=parts[0].notes,
        parts=parts,
    )


@dataclass(kw_only=True)
class _Stacked(Table):
    parts: Sequence[Table]

    def numbers(self, positions: Sequence[int]) -> Source:
        return stacked([part.numbers(own) for part, own in self._matched(positions)])

    def lasting_numbers(self, positions: Sequence[int]) -> Source:
        return stacked([part.lasting_numbers(own) for part, own in self._matched(positions)])

    def cells(self, positions: Sequence[int]) -> Iterator[Cells]:
        return chain.from_iterable(part.cells(own) for part, own in self._matched(positions))

    def _matched(self, positions: Sequence[int]) -> list[tuple[Table, Sequence[int]]]:
        return [(part, matching(self.parts[0], part, positions)) for part in self.parts]
