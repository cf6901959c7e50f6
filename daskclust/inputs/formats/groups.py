"""Zarr stores and HDF5 files: a lone array, one of a group's, or AnnData."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import zarr

from daskclust.inputs.formats.anndata import open_anndata, texts
from daskclust.inputs.formats.choice import choose_array
from daskclust.inputs.formats.stores import Store
from daskclust.inputs.options import Reading
from daskclust.inputs.table import MatrixTable, Table, matrix_shape, plain_columns

DEEPEST = 8  # HDF5 links can form a loop


def open_zarr(path: Path, origin: str, reading: Reading) -> Table:
    return _open(Store(path, is_zarr=True, is_sparse=reading.sparse_store), origin, reading.array)


def open_hdf5(path: Path, origin: str, reading: Reading) -> Table:
    return _open(Store(path, is_zarr=False), origin, reading.array)


def numeric_arrays(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if hasattr(node, "dtype"):
        if node.dtype.kind in "biuf" and node.ndim:
            yield key, node
    elif node is not None and key.count("/") < DEEPEST:
        for name in sorted(node.keys()):
            yield from numeric_arrays(node.get(name), f"{key}/{name}".lstrip("/"))


def _open(store: Store, origin: str, wanted: str | None) -> Table:
    with store.opened() as root:
        if isinstance(root, zarr.Array) and wanted is None:
            key, array, names = "", root, None
        elif not isinstance(root, zarr.Array) and "obs" in root and "var" in root:
            return open_anndata(store, root, origin, wanted)
        else:
            arrays = dict(numeric_arrays(root))
            key = choose_array({key: each.shape for key, each in arrays.items()}, wanted, origin)
            array, names = arrays[key], _coordinates(root, key)
        columns = plain_columns(matrix_shape(array, f"{origin} {key}".strip())[1], origin, names)
    notes = [f"Read the array {key!r}."] if key else []
    return MatrixTable(
        origin=origin, columns=columns, notes=notes, read=partial(store.dense, key, origin)
    )


def _coordinates(root: Any, key: str) -> list[str] | None:
    """xarray keeps the column names in an array that is called after the second dimension."""
    array = root[key]
    dimensions = array.attrs.get("_ARRAY_DIMENSIONS")  # in Zarr 2
    if not dimensions and isinstance(array, zarr.Array):
        dimensions = getattr(array.metadata, "dimension_names", None)
    if not dimensions or len(dimensions) != 2:
        return None
    labels = root.get(f"{key.rpartition('/')[0]}/{dimensions[1]}".lstrip("/"))
    return None if labels is None else texts(labels[:])
