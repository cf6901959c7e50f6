"""Turns whatever a user passes as data into `Rows`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import zarr
from dask.base import is_dask_collection
from sklearn.utils import check_array

from daskclust.data.columns import ColumnChoice, column_positions
from daskclust.data.dask_source import dask_source
from daskclust.data.npy_source import open_npy
from daskclust.data.rows import Rows
from daskclust.data.source import MemorySource, Source, matrix_shape
from daskclust.data.zarr_source import open_zarr, zarr_source
from daskclust.errors import InputError, did_you_mean

WINE_EXAMPLE = "example:wine"


def open_rows(data: Any, columns: ColumnChoice = None) -> Rows:
    if isinstance(data, Rows):
        return data
    source = _open_source(data, columns)
    lazy = not isinstance(source, MemorySource)
    if columns is None or source.positions is not None:
        return Rows(source, lazy)
    positions = column_positions(columns, source.names, source.shape[1], source.origin)
    return Rows(source, lazy, None if positions == [*range(source.shape[1])] else tuple(positions))


def _open_source(data: Any, columns: ColumnChoice) -> Source:
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        return _wine() if str(path) == WINE_EXAMPLE else _open_file(path, columns)
    if isinstance(data, zarr.Array):
        return zarr_source(data, str(data.store_path))
    if hasattr(data, "columns") and hasattr(data, "iloc"):
        return _dataframe_source(data, columns)
    if is_dask_collection(data):
        return dask_source(da.asarray(data))
    return _memory_source(data, _names_of(data))


def require_exists(path: Path) -> None:
    if not path.exists():
        hint = did_you_mean(path.name, (entry.name for entry in path.parent.glob("*")))
        raise InputError(f"{path} does not exist. {hint}".strip())


def _open_file(path: Path, columns: ColumnChoice) -> Source:
    require_exists(path)
    if path.is_dir():
        return open_zarr(path)
    if path.suffix.lower() == ".npy":
        return open_npy(path)
    if path.suffix.lower() == ".csv":
        from daskclust.data.csv_source import open_csv  # noqa: PLC0415 - pyarrow is slow to import

        return open_csv(path, columns)
    raise InputError(f"{path} is of an unknown format. Give a Zarr store, a .npy or a .csv file.")


def _wine() -> Source:
    from sklearn.datasets import load_wine  # noqa: PLC0415 - slow to import

    wine = load_wine()
    return _memory_source(wine.data, tuple(wine.feature_names))


def _dataframe_source(frame: Any, columns: ColumnChoice) -> Source:
    """A pandas or Dask dataframe. Columns that are not chosen may hold anything."""
    full_width = len(frame.columns)
    positions = column_positions(columns, _names_of(frame), full_width, "the dataframe")
    frame = frame.iloc[:, positions]
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "biuf":
            raise InputError(f"Column {name!r} holds {dtype} values, not numbers. Leave it out.")
    if is_dask_collection(frame):
        source = dask_source(frame.astype(float).to_dask_array(lengths=True), _names_of(frame))
    else:
        source = _memory_source(frame, _names_of(frame))
    return replace(source, positions=tuple(positions), full_width=full_width)


def _memory_source(data: Any, names: tuple[str, ...] | None) -> Source:
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    array = check_array(data, ensure_all_finite=False)
    return MemorySource(shape=matrix_shape(array, "the input"), names=names, array=array)


def _names_of(table: Any) -> tuple[str, ...] | None:
    names = tuple(getattr(table, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None
