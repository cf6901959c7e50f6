"""An AnnData object as input, in memory or backed by its file."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from daskclust.errors import shown
from daskclust.inputs.annotated import Choice, annotated_table
from daskclust.inputs.formats.matrices import matrix_at
from daskclust.inputs.formats.stores import Store
from daskclust.inputs.frames import pandas_frame
from daskclust.inputs.memory import memory_columns
from daskclust.inputs.options import Reading
from daskclust.inputs.table import MatrixTable, Table, matrix_shape, plain_columns

ORIGIN = "the AnnData object"


def anndata_table(data: Any, reading: Reading, open_other: Callable[[Any], Table]) -> Table:
    """`open_other` takes a dataframe, or an array that is not in memory."""

    def choice(matrix: Any, names: Sequence[Any] | None) -> Choice:
        return Choice(
            matrix.shape, partial(_open, matrix, names, reading, open_other), names is not None
        )

    found = [("X", data.X, data.var_names)]
    found += [("raw", data.raw.X, data.raw.var_names)] if data.raw is not None else []
    found += [(name, layer, data.var_names) for name, layer in data.layers.items() if name]
    found += [(name, entry, None) for name, entry in data.obsm.items()]
    choices = {
        name: choice(matrix, names)
        for name, matrix, names in found
        if len(getattr(matrix, "shape", ())) == 2
    }
    obs = data.obs.rename(columns=str).reset_index(
        names=data.obs.index.name or "index", allow_duplicates=True
    )
    return annotated_table(choices, pandas_frame(obs, ORIGIN), reading.array)


def _open(
    matrix: Any, names: Sequence[Any] | None, reading: Reading, open_other: Callable[[Any], Table]
) -> Table:
    if isinstance(matrix, np.ndarray):
        n_rows, width = matrix_shape(matrix, ORIGIN)
        columns, read = plain_columns(width, ORIGIN), partial(memory_columns, matrix)
        table: Table = MatrixTable(origin=ORIGIN, columns=columns, n_rows=n_rows, read=read)
    elif isinstance(node := getattr(matrix, "group", matrix), h5py.HLObject):
        table = _backed(node, reading.sparse_store)
    else:
        table = open_other(matrix)
    if names is not None:
        table.columns = plain_columns(len(names), ORIGIN, map(str, names))
    return table


def _backed(node: Any, is_sparse: bool) -> Table:
    """Tasks read it from its file."""
    node.file.flush()
    path = Path(node.file.filename).resolve()
    store = Store(path, shown(path), is_sparse=is_sparse)
    table = matrix_at(store, node.file, node.name).table()
    table.files = store.files_of(node.file, node.name)
    return table
