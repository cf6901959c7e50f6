"""Scaling each row by itself. A row of zeros, or a constant one under `snv`, becomes all zeros."""

from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array, issparse

from daskclust.runtime.jit import kernel, readonly

Norm = Literal["l2", "sum", "snv"]


def normalized(block: Any, norm: Norm | None, total: float, kept: np.ndarray | None = None) -> Any:
    """To a length of 1, a sum of `total`, or mean 0 and variance 1. Only `snv` needs dense rows.

    All columns count in that, and only the `kept` ones are returned.
    """
    if norm == "snv":
        block = block - block[:, :1]  # a constant row must come out as exactly 0
        block -= block.mean(axis=1, keepdims=True)
    chosen = block if kept is None else block[:, kept]
    if norm is None:
        return chosen
    if norm == "sum":
        sizes = row_sums(block) / total
    else:
        sizes = np.sqrt(row_sums(block * block) / (block.shape[1] if norm == "snv" else 1))
    sizes[sizes == 0] = 1
    if not issparse(block):
        return chosen / sizes[:, None]
    _divide_rows(_starts(chosen), readonly(chosen.data), sizes, values := np.empty(chosen.nnz))
    return with_values(chosen, values)


def row_sums(block: Any) -> np.ndarray:
    if not issparse(block):
        return block.sum(axis=1)
    sums, has_values = np.zeros(block.shape[0]), np.diff(block.indptr) > 0
    sums[has_values] = np.add.reduceat(block.data, block.indptr[:-1][has_values])
    return sums


def with_values(block: Any, values: np.ndarray) -> Any:
    """A sparse block with others in the place of its stored values."""
    return csr_array((values, block.indices, block.indptr), block.shape)


def _starts(block: Any) -> np.ndarray:
    return readonly(block.indptr.astype(np.uint64))


@kernel
def _divide_rows(
    starts: np.ndarray, values: np.ndarray, sizes: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(sizes)):
        size = sizes[row]
        for at in range(starts[row], starts[row + 1]):
            out[at] = values[at] / size
