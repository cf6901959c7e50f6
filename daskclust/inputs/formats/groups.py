"""Zarr stores and HDF5 files: a lone array, one of a group's, or AnnData."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from daskclust.errors import InputError
from daskclust.inputs.cubes import Axes, is_cube, refuse_feature_axis
from daskclust.inputs.formats.anndata import is_anndata, open_anndata
from daskclust.inputs.formats.choice import choice_notes, choose_array
from daskclust.inputs.formats.matrices import Matrix, matrix_at
from daskclust.inputs.formats.sparse import is_sparse_group
from daskclust.inputs.formats.stores import Store, is_array
from daskclust.inputs.formats.tenx import is_tenx, open_tenx_hdf5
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
            refuse_feature_axis(reading, store.origin)
            return open_anndata(store, root, reading)
        _refuse_loom(store, root)
        if genomes := _tenx_groups(store, root):
            refuse_feature_axis(reading, store.origin)
            return open_tenx_hdf5(store, root, choose_array(genomes, reading.array, store.origin))
        matrices = find_matrices(store, root, reading.array)
        shapes = {key: matrix.shape for key, matrix in matrices.items()}
        key = choose_array(shapes, reading.array, store.origin)
        array = root[key] if key else root
        if is_array(array) and is_cube(array, reading.feature_axis):
            table = store.cube(root, key, _axes(store, root, key, reading.feature_axis))
        else:
            refuse_feature_axis(reading, store.origin)
            table = matrices[key].table(_coordinates(store, root, key))
        table.files = store.files_of(root, key)
    table.notes = choice_notes(shapes, key, reading.array)
    return table


def _tenx_groups(store: Store, root: Any) -> dict[str, tuple[int, ...]]:
    """With their shapes. Older files have one for each genome."""
    groups = {} if store.is_zarr else {key: root.get(key) for key in root}
    found = {key: each for key, each in groups.items() if hasattr(each, "keys") and is_tenx(each)}
    return {key: tuple(each["shape"][:][::-1]) for key, each in found.items()}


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
    return node.dtype.kind in "biuf" and node.ndim > 0 and not _is_bare_dimension(node)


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


def _axes(store: Store, root: Any, key: str, feature_axis: int | str | None) -> Axes:
    array = root[key] if key else root
    found = {
        name: _coordinate(store, root, key, axis) for axis, name in enumerate(_dims(array) or ())
    }
    coords = {name: values for name, values in found.items() if values is not None}
    return Axes(store.origin, array.shape, _dims(array), feature_axis, coords)


def _dims(array: Any) -> list[str] | None:
    """The names of its axes, as xarray writes them to Zarr 2, Zarr 3 and NetCDF."""
    if isinstance(array, zarr.Array):
        names = array.attrs.get("_ARRAY_DIMENSIONS") or getattr(
            array.metadata, "dimension_names", ()
        )
    else:
        names = [
            axis[0].name.rpartition("/")[2] if len(axis) else axis.label for axis in array.dims
        ]
    return list(names) if names and all(names) and len(set(names)) == array.ndim else None


def _coordinates(store: Store, root: Any, key: str) -> list[str] | None:
    """The names of a Zarr matrix's columns."""
    if not (store.is_zarr and key and is_array(root[key]) and root[key].ndim == 2):
        return None
    labels = _coordinate(store, root, key, 1)
    return None if labels is None else texts(labels)


def _coordinate(store: Store, root: Any, key: str, axis: int) -> np.ndarray | None:
    """xarray keeps the labels along an axis in an array that is called after it."""
    if not (key and (dims := _dims(root[key]))):
        return None
    place, size = f"{key.rpartition('/')[0]}/{dims[axis]}".lstrip("/"), root[key].shape[axis]
    if getattr(labels := root.get(place), "shape", None) != (size,) or _is_bare_dimension(labels):
        return None
    # A lone label may well be the fill value, whose chunk Zarr omits.
    return (store.whole(root, place) if size > 1 else labels)[:]


def _is_bare_dimension(array: Any) -> bool:
    return "not a netCDF variable" in str(array.attrs.get("NAME"))
