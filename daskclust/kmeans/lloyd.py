"""Lloyd's iteration, on all the rows or on a sample."""

import operator
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from daskclust.data.checkpoints import remembered
from daskclust.data.rows import Rows
from daskclust.kmeans import kernels
from daskclust.runtime import progress
from daskclust.runtime.jit import all_frozen, frozen
from daskclust.runtime.simd import LANES, aligned
from daskclust.runtime.tiles import new_tile

# Applies a function of a block and its weights to all rows, and combines the results.
Pass = Callable[[Callable[[np.ndarray, np.ndarray], Any], Callable[[Any, Any], Any]], Any]


class Assignment(NamedTuple):
    """What one pass learns about a set of centres."""

    counts: np.ndarray
    offsets: np.ndarray  # sums of row minus centre, which do not cancel as sums of rows would
    inertia: float


class Solution(NamedTuple):
    centers: np.ndarray
    inertia: float
    n_iter: int
    converged: bool


def lloyd(over_rows: Pass, centers: np.ndarray, max_iter: int, tol: float) -> Solution:
    """Iterate until the centres' squared moves sum to at most `tol` times the variance.

    That is the variance within clusters, per column. The variance of the data would make any
    move look small once a single cluster lies far from the others.
    """
    assignment = assign_rows(over_rows, centers)
    for n_iter in range(1, max_iter + 1):
        moved = (
            centers
            + assignment.offsets / np.where(assignment.counts, assignment.counts, 1)[:, None]
        )
        if not assignment.counts.all():
            moved[assignment.counts.argmin()] = over_rows(
                partial(_farthest, centers), partial(max, key=operator.itemgetter(0))
            )[1]
        shift = ((moved - centers) ** 2).sum()
        if shift > 0:
            centers, assignment = moved, assign_rows(over_rows, moved)
        variance = assignment.inertia / (assignment.counts.sum() * centers.shape[1])
        if shift <= tol * variance and assignment.counts.all():
            return Solution(centers, assignment.inertia, n_iter, converged=True)
    return Solution(centers, assignment.inertia, max_iter, converged=False)


def lloyd_on_rows(rows: Rows, centers: np.ndarray, max_iter: int, tol: float) -> Solution:
    passes = count(1)

    def over_rows(summarize: Any, combine: Any) -> Any:
        progress.describe(name := f"pass {next(passes)}")
        return remembered(name, partial(rows.reduce_weighted, summarize, combine))

    return lloyd(over_rows, centers, max_iter, tol)


def assign_rows(over_rows: Pass, centers: np.ndarray) -> Assignment:
    return over_rows(partial(_assign_block, _prepared(centers)), _add)


def nearest_centers(block: np.ndarray, centers: np.ndarray) -> np.ndarray:
    labels = np.empty(len(block), np.int32)
    kernels.assign(block, all_frozen(_prepared(centers)), _workspace(block), labels)
    return labels


def squared_distances(block: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Shape (centres, rows)."""
    squares = np.empty((len(centers), len(block)))
    kernels.distances(block, frozen(centers), new_tile(block.shape[1] + 1), squares)
    return squares


def _assign_block(centers: kernels.Centers, block: np.ndarray, weights: np.ndarray) -> Assignment:
    counts, offsets = np.zeros(len(centers.exact)), aligned(*centers.exact.shape)
    inertia = kernels.accumulate(
        block, weights, all_frozen(centers), _workspace(block), counts, offsets
    )
    return Assignment(counts, offsets[:, : block.shape[1]], inertia)


def _add(a: Assignment, b: Assignment) -> Assignment:
    return Assignment._make(map(operator.add, a, b))


def _farthest(centers: np.ndarray, block: np.ndarray, _: np.ndarray) -> tuple[float, list[float]]:
    """The largest squared distance from a row to its centre, and that row."""
    squares = ((block - centers[nearest_centers(block, centers)]) ** 2).sum(axis=1)
    return (float(squares.max()), block[squares.argmax()].tolist()) if len(block) else (-1, [])


def _prepared(centers: np.ndarray) -> kernels.Centers:
    origin = centers.sum(axis=0) / len(centers)
    offsets = centers - origin
    scale = 1 / max(float(np.einsum("kd,kd->k", offsets, offsets).max()) ** 0.5, 1e-150)
    padded = -(-len(centers) // kernels.CENTER_STEP) * kernels.CENTER_STEP
    rough, halves = np.zeros((padded, len(origin)), np.float32), np.full(padded, np.inf, np.float32)
    rough[: len(centers)] = offsets = offsets * -scale
    halves[: len(centers)] = np.einsum("kd,kd->k", offsets, offsets) / 2
    exact = aligned(len(centers), -(-len(origin) // LANES) * LANES)
    exact[:, : len(origin)] = centers
    return kernels.Centers(exact, origin, scale, rough, halves)


def _workspace(block: np.ndarray) -> kernels.Workspace:
    shape = (block.shape[1], kernels.ROW_STEP)
    return kernels.Workspace(
        aligned(*shape), aligned(*shape, dtype=np.float32), np.empty(shape[1], np.int32)
    )
