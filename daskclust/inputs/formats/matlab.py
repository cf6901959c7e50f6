"""MATLAB's .mat files. Version 7.3 is HDF5 with each dense matrix transposed."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import matfile_version

from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.copies import copy_whole, source_of
from daskclust.inputs.cubes import Axes, is_cube
from daskclust.inputs.formats.choice import choice_notes, choose_array
from daskclust.inputs.formats.groups import find_matrices
from daskclust.inputs.formats.matrices import Matrix
from daskclust.inputs.formats.stores import Store, is_array
from daskclust.inputs.options import Reading
from daskclust.inputs.table import Table, matrix_shape
from daskclust.runtime.budget import current_budget

_NOT_NUMBERS = ("char", "cell", "struct", "object", "function", "opaque", "unknown")
# In version 7.3, the numbers of an array with such an attribute are not the variable's values.
_STAND_INS = frozenset(["MATLAB_object_decode", "MATLAB_empty"])


def open_matlab(path: Path, origin: str, reading: Reading) -> Table:
    with path.open("rb") as file:
        if matfile_version(file)[0] == 2:
            return _open_hdf5(Store(path, origin, is_sparse=reading.sparse_store), reading)
        variables = whosmat(file)
    matrices = {
        name: Matrix(origin, name, shape, partial(_load, path, origin, name, shape))
        for name, shape, kind in variables
        if kind not in _NOT_NUMBERS
    }
    nested = [name for name, _, kind in variables if kind in ("struct", "cell")]

    def cube(name: str, axes: Axes) -> Table:
        return axes.table(
            np.dtype(float), partial(_load, path, origin, name, axes.shape, axes=axes)
        )

    return _chosen(matrices, nested, origin, reading, cube)[1]


def _open_hdf5(store: Store, reading: Reading) -> Table:
    with store.opened() as root:
        matrices = {
            name: _transposed(store, matrix) if is_array(root[name]) else matrix
            for name, matrix in find_matrices(store, root, None).items()
            if not name.startswith("#") and _holds_values(root[name])
        }
        cells = [name for name in root if _class_of(root[name]) == "cell" and name[0] != "#"]
        cube = partial(store.cube, root, transposed=True)
        name, table = _chosen(matrices, cells, store.origin, reading, cube)
        table.files = store.files_of(root, name)
    return table


def _class_of(node: Any) -> str:
    return np.bytes_(node.attrs.get("MATLAB_class", "cell")).decode()


def _holds_values(node: Any) -> bool:
    return _class_of(node) not in _NOT_NUMBERS and _STAND_INS.isdisjoint(node.attrs)


def _transposed(store: Store, stored: Matrix) -> Matrix:
    read = partial(store.dense, stored.key, transposed=True)
    return stored._replace(shape=stored.shape[::-1], read=read)


def _chosen(
    matrices: Mapping[str, Matrix],
    nested: Sequence[str],
    origin: str,
    reading: Reading,
    cube: Callable[[str, Axes], Table],
) -> tuple[str, Table]:
    wanted = reading.array
    shapes = {name: matrix.shape for name, matrix in matrices.items()}
    if nested and not wanted and not any(min(shape) > 1 for shape in shapes.values()):
        raise InputError(
            f"{origin} has no matrix outside {nested[0]!r}, and structs and cells are not read. "
            f"Save the matrix as a variable, as with save(file, '-struct', '{nested[0]}')."
        )
    name = choose_array(shapes, wanted, origin)
    axes = Axes(origin, shapes[name], None, reading.feature_axis)
    table = cube(name, axes) if is_cube(axes, reading.feature_axis) else matrices[name].table()
    table.notes = choice_notes(shapes, name, wanted)
    return name, table


def _load(
    path: Path,
    origin: str,
    name: str,
    shape: Sequence[int],
    positions: Sequence[int],
    axes: Axes | None = None,
) -> Source:
    """Older versions can only be read whole."""
    budget = current_budget()
    budget.require(
        f"Reading {name!r} from {origin}",
        driver=8 * math.prod(shape),
        remedy="save it with -v7.3, which is read in pieces",
    )
    with path.open("rb") as file:
        values = loadmat(file, variable_names=[name], spmatrix=False)[name]
    values = values.toarray() if hasattr(values, "toarray") else values
    if axes:
        values = axes.as_matrix(values)
    matrix_shape(values, origin)
    return source_of(copy_whole(origin, values), origin).selected(positions)
