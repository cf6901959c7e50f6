"""Scaling each row by itself. A row of zeros, or a constant one under `snv`, becomes all zeros."""

from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array, issparse

Norm = Literal["l2", "sum", "snv"]


def normalized(block: Any, norm: Norm, total: float) -> Any:
    """To a length of 1, a sum of `total`, or mean 0 and variance 1. Only `snv` needs dense rows."""
    if norm == "snv":
        block = block - block[:, :1]  # a constant row must come out as exactly 0
        block -= block.mean(axis=1, keepdims=True)
    if norm == "sum":
        sizes = row_sums(block) / total
    else:
        sizes = np.sqrt(row_sums(block * block) / (block.shape[1] if norm == "snv" else 1))
    sizes[sizes == 0] = 1
    if issparse(block):
        return with_values(block, block.data / sizes.repeat(np.diff(block.indptr)))
    return block / sizes[:, None]


def row_sums(block: Any) -> np.ndarray:
    return block @ np.ones(block.shape[1]) if issparse(block) else block.sum(axis=1)


def with_values(block: Any, values: np.ndarray) -> Any:
    """A sparse block with others in the place of its stored values."""
    return csr_array((values, block.indices, block.indptr), block.shape)
