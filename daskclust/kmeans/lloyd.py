"""Lloyd's iteration, on all the rows or on a sample."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.checkpoints import remembered
from daskclust.data.rows import Rows
from daskclust.kmeans import kernels
from daskclust.runtime import progress
from daskclust.runtime.jit import frozen
from daskclust.runtime.tiles import TILE, new_tile


class Assignment(NamedTuple):
    """What one pass learns about a set of centres."""

    counts: np.ndarray
    offsets: np.ndarray  # sums of row minus centre, which do not cancel as sums of rows would
    inertia: float
    farthest_row: np.ndarray
    farthest_square: float


class Solution(NamedTuple):
    centers: np.ndarray
    inertia: float
    n_iter: int
    converged: bool


def lloyd(
    assign: Callable[[np.ndarray], Assignment], centers: np.ndarray, max_iter: int, tol: float
) -> Solution:
    """Iterate until the centres' squared moves sum to at most `tol` times the variance.

    That is the variance within clusters, per column. The variance of the data would make any
    move look small once a single cluster lies far from the others.
    """
    assignment = assign(centers)
    for n_iter in range(1, max_iter + 1):
        moved = (
            centers
            + assignment.offsets / np.where(assignment.counts, assignment.counts, 1)[:, None]
        )
        if not assignment.counts.all():
            moved[assignment.counts.argmin()] = assignment.farthest_row
        shift = ((moved - centers) ** 2).sum()
        if shift > 0:
            centers, assignment = moved, assign(moved)
        variance = assignment.inertia / (assignment.counts.sum() * centers.shape[1])
        if shift <= tol * variance and assignment.counts.all():
            return Solution(centers, assignment.inertia, n_iter, converged=True)
    return Solution(centers, assignment.inertia, max_iter, converged=False)


def lloyd_on_rows(rows: Rows, centers: np.ndarray, max_iter: int, tol: float) -> Solution:
    passes = iter(range(1, max_iter + 2))

    def assign(centers: np.ndarray) -> Assignment:
        progress.describe(name := f"pass {next(passes)}")
        return remembered(name, partial(assign_rows, rows, centers))

    return lloyd(assign, centers, max_iter, tol)


def assign_rows(rows: Rows, centers: np.ndarray) -> Assignment:
    return rows.reduce_weighted(partial(assign_block, centers=centers), _combine)


def assign_block(block: np.ndarray, weights: np.ndarray, centers: np.ndarray) -> Assignment:
    counts, offsets = np.zeros(len(centers)), np.zeros(centers.shape)
    labels, squares = np.empty(TILE, np.int32), np.empty(TILE)
    inertia, farthest, square = kernels.accumulate(
        block, weights, frozen(centers), _tile(block), labels, squares, counts, offsets
    )
    return Assignment(counts, offsets, inertia, block[farthest : farthest + 1].copy(), square)


def nearest_centers(block: np.ndarray, centers: np.ndarray) -> np.ndarray:
    labels = np.empty(len(block), np.int32)
    kernels.assign(block, frozen(centers), _tile(block), labels, np.empty(len(block)))
    return labels


def squared_distances(block: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """Shape (centres, rows)."""
    squares = np.empty((len(centers), len(block)))
    kernels.distances(block, frozen(centers), _tile(block), squares)
    return squares


def _tile(block: np.ndarray) -> np.ndarray:
    return new_tile(block.shape[1] + 2)


def _combine(a: Assignment, b: Assignment) -> Assignment:
    farther = a if a.farthest_square >= b.farthest_square and len(a.farthest_row) else b
    return farther._replace(
        counts=a.counts + b.counts, offsets=a.offsets + b.offsets, inertia=a.inertia + b.inertia
    )
