"""Dense and sparse matrices that the driver holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import check_array

from daskclust.data.source import WIDEST_DENSE, MemorySource, Source, Span, filled, rows_between
from daskclust.inputs.table import matrix_shape
from daskclust.runtime.schedulers import shares_memory
from daskclust.runtime.tasks import Tasks


def memory_source(data: Any) -> MemorySource:
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    # Checking takes longer than labelling ten thousand rows.
    is_plain = (
        type(data) is np.ndarray and data.ndim == 2 and data.size and data.dtype.kind in "iuf"
    )
    array = data if is_plain else check_array(data, ensure_all_finite=False)
    return MemorySource(shape=matrix_shape(array, "the input"), array=array)


def memory_columns(matrix: Any, positions: Sequence[int]) -> Source:
    """Of a NumPy array or a SciPy sparse matrix."""
    is_dense = isinstance(matrix, np.ndarray)
    matrix = matrix if is_dense else csr_array(matrix)
    if list(positions) != list(range(matrix.shape[1])):
        matrix = matrix[:, list(positions)]
    if is_dense:
        return memory_source(matrix)
    shape = matrix_shape(matrix, "the input")
    nonzeros = max(matrix.nnz / shape[0], 1) if shape[1] > WIDEST_DENSE else 0
    return _SparseSource(shape=shape, array=matrix, nonzeros=nonzeros)


@dataclass(frozen=True, kw_only=True)
class _SparseSource(MemorySource):
    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        """A slice of sparse rows is a copy, so on threads each task makes its own."""
        if shares_memory():
            blocks = Tasks.over(partial(rows_between, self.array), *zip(*spans, strict=True))
        else:
            blocks = super().read(spans)
        return blocks.map(_canonical if self.nonzeros else filled)


def _canonical(block: Any) -> Any:
    (block := block.astype(float)).sum_duplicates()
    return block
