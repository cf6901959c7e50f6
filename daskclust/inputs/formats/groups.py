"""Zarr stores and HDF5 files: a lone array, one of a group's, or AnnData."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import zarr

from daskclust.errors import InputError
from daskclust.inputs.formats.anndata import is_anndata, open_anndata
from daskclust.inputs.formats.choice import choice_notes, choose_array
from daskclust.inputs.formats.matrices import Matrix, matrix_at
from daskclust.inputs.formats.sparse import is_sparse_group
from daskclust.inputs.formats.stores import Store, is_array
from daskclust.inputs.frames import texts
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Table

DEEPEST = 8  # HDF5 links can form a loop


def open_zarr(path: Path, origin: str, reading: Reading) -> Table:
    return _open(Store(path, origin, is_zarr=True, is_sparse=reading.sparse_store), reading)


def open_hdf5(path: Path, origin: str, reading: Reading) -> Table:
    return _open(Store(path, origin, is_sparse=reading.sparse_store), reading)


def find_matrices(store: Store, root: Any, wanted: str | None) -> dict[str, Matrix]:
    """By their keys. If one is wanted and is there, the others are not looked for."""
    if wanted and not is_array(root) and _is_visible(store, root, key := wanted.strip("/")):
        return {key: matrix_at(store, root, key)}
    keys = _numeric_keys(store, root, root, "")
    return {key: matrix_at(store, root, key) for key in keys}


def _open(store: Store, reading: Reading) -> Table:
    with store.opened() as root:
        if is_anndata(root):
            return open_anndata(store, root, reading)
        _refuse_loom(store, root)
        matrices = find_matrices(store, root, reading.array)
        shapes = {key: matrix.shape for key, matrix in matrices.items()}
        key = choose_array(shapes, reading.array, store.origin)
        table = matrices[key].table(_coordinates(store, root, key))
        table.files = store.files_of(root, key)
    table.notes = choice_notes(shapes, key, reading.array)
    return table


def _is_visible(store: Store, root: Any, key: str) -> bool:
    """Whether a walk would find numbers at this key. A web server may allow no walk."""
    steps = key.split("/")
    parents = [root, *(root.get("/".join(steps[:end])) for end in range(1, len(steps)))]
    if any(each is None or is_array(each) or is_sparse_group(each) for each in parents):
        return False
    return _holds_numbers(root.get(key))


def _holds_numbers(node: Any) -> bool:
    if not is_array(node):
        return hasattr(node, "keys") and is_sparse_group(node)
    is_bare_dimension = "not a netCDF variable" in str(node.attrs.get("NAME"))
    return node.dtype.kind in "biuf" and node.ndim > 0 and not is_bare_dimension


def _numeric_keys(store: Store, root: Any, node: Any, key: str) -> Iterator[str]:
    if node is None:
        store.files_of(root, key)  # a broken link may have led to the very array that is meant
    elif _holds_numbers(node):
        yield key
    elif hasattr(node, "keys") and key.count("/") < DEEPEST:
        if not (names := store.members(node)) and not key and store.is_zarr:
            raise InputError(
                f"{store.origin} is a Zarr group that shows no arrays. If its server lists no "
                "folders, name the array with --array."
            )
        for name in names:
            yield from _numeric_keys(store, root, node.get(name), f"{key}/{name}".lstrip("/"))


def _refuse_loom(store: Store, root: Any) -> None:
    if not store.is_zarr and all(name in root for name in ("matrix", "row_attrs", "col_attrs")):
        raise InputError(
            f"{store.origin} is a Loom file, whose rows are genes, and is not read. Convert it, "
            "as with anndata.io.read_loom(file).write_h5ad('cells.h5ad')."
        )


def _coordinates(store: Store, root: Any, key: str) -> list[str] | None:
    """xarray keeps the column names in an array that is called after the second dimension."""
    if not key:
        return None
    array = root[key]
    dimensions = array.attrs.get("_ARRAY_DIMENSIONS")  # in Zarr 2
    if not dimensions and isinstance(array, zarr.Array):
        dimensions = getattr(array.metadata, "dimension_names", None)
    if not dimensions or len(dimensions) != 2:
        return None
    labels = f"{key.rpartition('/')[0]}/{dimensions[1]}".lstrip("/")
    if getattr(root.get(labels), "shape", None) != array.shape[1:]:
        return None
    # A lone label may well be the fill value, whose chunk Zarr omits.
    return texts((store.whole(root, labels) if array.shape[1] > 1 else root[labels])[:])
