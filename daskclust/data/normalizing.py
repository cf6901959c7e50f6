"""Scaling each row by itself. A row of zeros, or a constant one under `snv`, becomes all zeros."""

from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array, issparse

from daskclust.runtime.jit import kernel, readonly

Norm = Literal["l2", "sum", "snv"]
type Parts = tuple[np.ndarray, np.ndarray, np.ndarray]  # starts of lines, indices and values


def normalized(block: Any, norm: Norm | None, total: float, kept: np.ndarray | None = None) -> Any:
    """To a length of 1, a sum of `total`, or mean 0 and variance 1. Only `snv` needs dense rows.

    All columns count in that, and only the `kept` ones are returned.
    """
    if norm == "snv":
        block = block - block[:, :1]  # a constant row must come out as exactly 0
        block -= block.mean(axis=1, keepdims=True)
    sizes = _sizes(block, norm, total)
    if issparse(block) and (norm or kept is not None):
        return _scaled_columns(block, sizes, kept)
    chosen = block if kept is None else block[:, kept]
    return chosen / sizes[:, None] if norm else chosen


def row_sums(block: Any) -> np.ndarray:
    if not issparse(block):
        return block.sum(axis=1)
    sums, has_values = np.zeros(block.shape[0]), np.diff(block.indptr) > 0
    sums[has_values] = np.add.reduceat(block.data, block.indptr[:-1][has_values])
    return sums


def parts_of(block: Any) -> Parts:
    """Of a sparse block, for a kernel."""
    indices = block.indices.astype(np.int32, copy=False)
    return readonly(block.indptr.astype(np.int64)), readonly(indices), readonly(block.data)


def with_values(block: Any, values: np.ndarray) -> Any:
    """A sparse block with others in the place of its stored values."""
    return csr_array((values, block.indices, block.indptr), block.shape)


def _sizes(block: Any, norm: Norm | None, total: float) -> np.ndarray:
    """What each row is divided by."""
    if norm is None:
        return np.broadcast_to(1.0, block.shape[0])
    if norm == "sum":
        sizes = row_sums(block) / total
    else:
        sizes = np.sqrt(row_sums(block * block) / (block.shape[1] if norm == "snv" else 1))
    return np.where(sizes == 0, 1, sizes)


def _scaled_columns(block: Any, sizes: np.ndarray, kept: np.ndarray | None) -> Any:
    """In one sweep, where SciPy takes three."""
    kept = np.arange(block.shape[1]) if kept is None else kept
    places = np.full(block.shape[1], -1, np.int32)
    places[kept] = np.arange(len(kept))
    stored = parts_of(block)
    # Only the pages that are written take room.
    values, columns = np.empty(block.nnz + 1), np.empty(block.nnz + 1, np.int32)
    starts = np.zeros(len(sizes) + 1, np.int32)
    _scale_and_pick(stored, readonly(sizes), readonly(places), values, columns, starts)
    return csr_array((values[: starts[-1]], columns[: starts[-1]], starts), (len(sizes), len(kept)))


@kernel
def _scale_and_pick(
    stored: Parts,
    sizes: np.ndarray,
    places: np.ndarray,
    new_values: np.ndarray,
    new_columns: np.ndarray,
    new_starts: np.ndarray,
) -> None:
    """A value that is not kept is overwritten by the next, which saves a branch."""
    (starts, columns, values), count = stored, np.uint64(0)
    for row in range(len(sizes)):
        first = count
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            place = places[np.uint32(columns[at])]
            new_values[count], new_columns[count] = values[at], place
            count += np.uint64(place >= 0)
        for at in range(first, count):
            new_values[at] /= sizes[row]
        new_starts[row + 1] = count
