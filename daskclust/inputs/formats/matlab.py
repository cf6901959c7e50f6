"""MATLAB's .mat files. Version 7.3 is HDF5 with each matrix transposed."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from scipy.io import loadmat, whosmat
from scipy.io.matlab import matfile_version

from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.copies import copy_whole, source_of
from daskclust.inputs.formats.choice import choose_array
from daskclust.inputs.formats.groups import numeric_arrays
from daskclust.inputs.formats.stores import Store
from daskclust.inputs.options import Reading
from daskclust.inputs.table import MatrixTable, Table, matrix_shape, plain_columns
from daskclust.runtime.budget import current_budget

_NOT_NUMBERS = ("char", "cell", "struct", "object", "function", "opaque", "unknown")
# In version 7.3, the numbers of an array with such an attribute are not the variable's values.
_STAND_INS = frozenset(["MATLAB_object_decode", "MATLAB_empty"])


def open_matlab(path: Path, origin: str, reading: Reading) -> Table:
    store = Store(path, is_zarr=False)
    with path.open("rb") as file:
        is_hdf5 = matfile_version(file)[0] == 2
        variables = _hdf5_variables(store) if is_hdf5 else whosmat(file)
    shapes = {name: shape for name, shape, kind in variables if kind not in _NOT_NUMBERS}
    nested = [name for name, _, kind in variables if kind in ("struct", "cell")]
    if nested and not reading.array and not any(min(shape) > 1 for shape in shapes.values()):
        raise InputError(
            f"{origin} has no matrix outside {nested[0]!r}, and structs and cells are not read. "
            f"Save the matrix as a variable, as with save(file, '-struct', '{nested[0]}')."
        )
    name = choose_array(shapes, reading.array, origin)
    width = matrix_shape(np.broadcast_to(0.0, shapes[name]), f"{origin} {name}")[1]
    if is_hdf5:
        read = partial(store.dense, name, origin, transposed=True)
    else:
        read = partial(_load, path, origin, name, shapes[name])
    notes = [f"Read the variable {name!r}."]
    return MatrixTable(origin=origin, columns=plain_columns(width, origin), notes=notes, read=read)


def _hdf5_variables(store: Store) -> list[tuple[str, tuple[int, ...], str]]:
    """The name, shape and class of each, as `whosmat` gives them for older versions."""
    with store.opened() as root:
        return [
            (name, array.shape[::-1], np.bytes_(array.attrs.get("MATLAB_class", "cell")).decode())
            for name, array in numeric_arrays(root)
            if not name.startswith("#") and _STAND_INS.isdisjoint(array.attrs)
        ]


def _load(
    path: Path, origin: str, name: str, shape: tuple[int, ...], positions: Sequence[int]
) -> Source:
    """Older versions can only be read whole."""
    budget = current_budget()
    budget.require(
        f"Reading {name!r} from {origin}",
        driver=8 * math.prod(shape),
        remedy="save it with -v7.3, which is read in pieces",
    )
    with path.open("rb") as file:
        values = loadmat(file, variable_names=[name])[name]
    values = values.toarray() if hasattr(values, "toarray") else values
    matrix_shape(values, origin)
    return source_of(copy_whole(origin, values), origin).selected(positions)
