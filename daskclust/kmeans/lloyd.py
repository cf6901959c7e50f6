"""Lloyd's iteration over all the rows, one pass at a time."""

import operator
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.passes import Passes
from daskclust.data.reduction import Reduction
from daskclust.data.rows import Rows
from daskclust.kmeans.blocks import Assignment, assignment, nearest_with_squares
from daskclust.runtime.tasks import add_fields


class Solution(NamedTuple):
    centers: np.ndarray
    sizes: np.ndarray  # the summed weights of each cluster's rows
    inertia: float
    n_iter: int
    converged: bool


def lloyd(rows: Rows, centers: np.ndarray, max_iter: int, tol: float) -> Solution:
    """Iterate until the centres' squared moves sum to at most `tol` times the variance.

    That is the variance within clusters, per column. The variance of the data would make any
    move look small once a single cluster lies far from the others.
    """
    passes = Passes(rows)

    def assign(centers: np.ndarray) -> Assignment:
        return passes.reduce(Reduction("assign", partial(assignment, centers), add_fields))

    found = assign(centers)
    for n_iter in range(1, max_iter + 1):
        moved = centers + found.offsets / np.where(found.counts, found.counts, 1)[:, None]
        if not found.counts.all():
            farthest = Reduction("farthest", partial(_farthest, centers), _farther)
            moved[found.counts.argmin()] = passes.reduce(farthest)[1]
        shift = ((moved - centers) ** 2).sum()
        if shift > 0:
            centers, found = moved, assign(moved)
        variance = found.inertia / (found.counts.sum() * centers.shape[1])
        if shift <= tol * variance and found.counts.all():
            return Solution(centers, found.counts, found.inertia, n_iter, converged=True)
    return Solution(centers, found.counts, found.inertia, max_iter, converged=False)


def _farthest(centers: np.ndarray, block: np.ndarray, _: np.ndarray) -> tuple[float, list[float]]:
    """The largest squared distance from a row to its centre, and that row."""
    squares = nearest_with_squares(block, centers)[1]
    return (float(squares.max()), block[squares.argmax()].tolist()) if len(block) else (-1, [])


_farther = partial(max, key=operator.itemgetter(0))
