"""Arrays and dataframes as input. Whoever builds one means all of its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import zarr
from dask.base import is_dask_collection
from sklearn.utils import check_array

from daskclust.data.source import MemorySource, Source
from daskclust.errors import shown
from daskclust.inputs.dask_arrays import dask_source
from daskclust.inputs.formats.zarr_arrays import zarr_source
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Column, Table, matrix_shape, matrix_table


def object_table(data: Any, reading: Reading) -> Table:
    if isinstance(data, zarr.Array):
        return matrix_table(zarr_source(data, shown(data.store_path), reading.sparse_store))
    if hasattr(data, "columns") and hasattr(data, "iloc"):
        names = _names_of(data) or [None] * len(data.columns)
        columns = [
            Column(name, is_numeric=dtype.kind in "biuf")
            for name, dtype in zip(names, data.dtypes, strict=True)
        ]
        return _DataFrame(origin="the dataframe", columns=columns, frame=data)
    if is_dask_collection(data):
        return matrix_table(dask_source(da.asarray(data), reading.sparse_store))
    return matrix_table(_memory_source(data), _names_of(data))


def wine_table() -> Table:
    from sklearn.datasets import load_wine  # noqa: PLC0415 - slow to import

    wine = load_wine()
    columns = [*map(Column, wine.feature_names), Column("cultivar", "annotation")]
    table = matrix_table(_memory_source(np.c_[wine.data, wine.target + 1]))
    table.origin, table.columns, table.has_records = "example:wine", columns, True
    return table


@dataclass(kw_only=True)
class _DataFrame(Table):
    frame: Any

    def numbers(self, positions: Sequence[int]) -> Source:
        frame = self.frame.iloc[:, list(positions)]
        if is_dask_collection(frame):
            return dask_source(frame.astype(float).to_dask_array(lengths=True), is_sparse=True)
        return _memory_source(frame)


def _memory_source(data: Any) -> Source:
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    # Checking takes longer than labelling ten thousand rows.
    is_plain = (
        type(data) is np.ndarray and data.ndim == 2 and data.size and data.dtype.kind in "iuf"
    )
    array = data if is_plain else check_array(data, ensure_all_finite=False)
    return MemorySource(shape=matrix_shape(array, "the input"), array=array)


def _names_of(table: Any) -> Sequence[Any] | None:
    names = tuple(getattr(table, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None
