"""A dense or sparse matrix in a store, as a table."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from daskclust.data.source import Source
from daskclust.errors import InputError
from daskclust.inputs.formats.sparse import sparse_matrix
from daskclust.inputs.formats.stores import Store, is_array
from daskclust.inputs.table import MatrixTable, Table, matrix_shape, plain_columns


class Matrix(NamedTuple):
    origin: str
    key: str
    shape: tuple[int, ...]
    read: Callable[[Sequence[int]], Source]
    dtype: np.dtype = np.dtype(float)

    def table(self, names: Iterable[str] | None = None) -> Table:
        stand_in = np.broadcast_to(np.zeros((), self.dtype), self.shape)
        n_rows, width = matrix_shape(stand_in, f"{self.origin} {self.key}".strip())
        columns = plain_columns(width, self.origin, names)
        return MatrixTable(origin=self.origin, columns=columns, n_rows=n_rows, read=self.read)


def matrix_at(store: Store, root: Any, key: str) -> Matrix:
    node = root[key] if key else root
    if is_array(node):
        return Matrix(store.origin, key, node.shape, partial(store.dense, key), node.dtype)
    sparse = sparse_matrix(store, key, node) or _refuse(store, key, node)
    return Matrix(store.origin, key, sparse.shape, sparse.numbers)


def _refuse(store: Store, key: str, group: Any) -> NoReturn:
    raise InputError(
        f"{store.origin} holds the parts of a sparse matrix in {key or '/'!r}, in a layout that is "
        "not read. Save the matrix as .h5ad, with one row per observation."
    )
