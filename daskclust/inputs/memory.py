"""Dense and sparse matrices that the driver holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import check_array

from daskclust.data.source import MemorySource, Source, Span
from daskclust.inputs.table import matrix_shape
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
    """Of a NumPy array or a SciPy sparse matrix, which is made dense a block at a time."""
    is_dense = isinstance(matrix, np.ndarray)
    matrix = matrix if is_dense else matrix.tocsr()
    if list(positions) != list(range(matrix.shape[1])):
        matrix = matrix[:, list(positions)]
    if is_dense:
        return memory_source(matrix)
    return _SparseSource(shape=matrix_shape(matrix, "the input"), array=matrix)


@dataclass(frozen=True, kw_only=True)
class _SparseSource(MemorySource):
    def read(self, spans: Sequence[Span]) -> Tasks[np.ndarray]:
        return super().read(spans).map(_dense)


def _dense(block: Any) -> np.ndarray:
    return block.astype(float).toarray()
