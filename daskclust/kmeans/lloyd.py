"""Lloyd's iteration over all the rows, one pass at a time."""

import math
import operator
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.centers.blocks import Assignment, assignment, moved_centers, nearest_with_squares
from daskclust.data.passes import Passes
from daskclust.data.reduction import Reduction
from daskclust.data.rows import Rows
from daskclust.data.source import filled
from daskclust.runtime.tasks import add_fields

MOST_MOMENTUM = 0.9


class Solution(NamedTuple):
    centers: np.ndarray
    sizes: np.ndarray  # the summed weights of each cluster's rows
    inertia: float
    n_iter: int
    converged: bool


def lloyd(rows: Rows, centers: np.ndarray, max_iter: int, tol: float, momentum: bool) -> Solution:
    """Iterate until the squared moves sum to at most `tol` times the variance within clusters.

    With `momentum`, centres go on past their means in the direction in which those have moved
    (Nesterov, 1983). It builds up anew whenever the inertia rises, and the last step has none.
    """
    passes = Passes(rows.sparse_if_possible())

    def assign(centers: np.ndarray) -> Assignment:
        return passes.reduce(Reduction("assign", partial(assignment, centers), add_fields))

    found, means, streak = assign(centers), centers, 0
    for n_iter in range(1, max_iter + 1):
        if found.counts.all():
            moved, shift = moved_centers(centers, found)
        else:
            farthest = passes.reduce(Reduction("farthest", partial(_farthest, centers), _farther))
            moved, shift = _relocated(centers, found, farthest), math.inf
        if shift > 0:
            is_pushed = momentum and tol < shift < math.inf and n_iter < max_iter
            push = min(streak / (streak + 3), MOST_MOMENTUM) if is_pushed else 0
            centers, means = moved + push * (moved - means), moved
            found, before = assign(centers), found
            streak = streak + 1 if is_pushed and found.inertia < before.inertia else 0
        if shift <= tol and found.counts.all():
            return Solution(centers, found.counts, found.inertia, n_iter, converged=True)
    return Solution(centers, found.counts, found.inertia, max_iter, converged=False)


class _Farthest(NamedTuple):
    """The row that lies farthest from its centre."""

    square: float  # of the distance
    row: list[float]
    label: int
    weight: float


def _farthest(centers: np.ndarray, block: np.ndarray, weights: np.ndarray) -> _Farthest:
    if block.shape[0] == 0:
        return _Farthest(-1.0, [], 0, 0.0)
    labels, squares = nearest_with_squares(block, centers)
    at = squares.argmax()
    weight = float(weights[at]) if len(weights) else 1.0
    return _Farthest(float(squares[at]), filled(block[[at]])[0].tolist(), int(labels[at]), weight)


_farther = partial(max, key=operator.itemgetter(0))


def _relocated(centers: np.ndarray, found: Assignment, farthest: _Farthest) -> np.ndarray:
    """Lloyd's update, with the farthest row taken from its cluster to be an empty one's centre."""
    (_, row, label, weight), counts, offsets = farthest, found.counts.copy(), found.offsets.copy()
    counts[label] -= weight
    offsets[label] -= weight * (row - centers[label])
    moved = moved_centers(centers, Assignment(counts, offsets, found.inertia))[0]
    moved[found.counts.argmin()] = row
    return moved
