"""Groups of centres that lie near each other, so that a row can pass over a distant one whole."""

import math
from typing import NamedTuple

import numpy as np

from daskclust.runtime.jit import kernel, readonly
from daskclust.runtime.simd import square_between

MANY_CENTERS = 128
# Rows go in steps that visit the same groups, so each group needs a few steps' worth of them.
FEWEST_ROWS_PER_GROUP = 128


class Groups(NamedTuple):
    of_center: np.ndarray
    leaders: np.ndarray  # the centre around which each has formed


def group_centers(centers: np.ndarray, n_rows: int) -> Groups:
    """By farthest-first traversal (Gonzalez, 1985), which keeps the widest group narrow."""
    k = len(centers)
    count = min(math.isqrt(k), n_rows // FEWEST_ROWS_PER_GROUP)
    if k <= MANY_CENTERS or count < 2:
        return Groups(np.zeros(k, np.intp), np.zeros(1, np.intp))
    groups = Groups(np.zeros(k, np.intp), np.zeros(count, np.intp))
    count = _traverse(readonly(centers), np.full(k, np.inf), groups)
    return groups._replace(leaders=groups.leaders[:count])


@kernel
def _traverse(centers: np.ndarray, squares: np.ndarray, groups: Groups) -> int:
    """Returns the number of groups, which is lower if few centres are distinct."""
    farthest = 0
    for group in range(len(groups.leaders)):
        leader = groups.leaders[group] = farthest
        largest = 0.0
        for center in range(len(centers)):
            square = square_between(centers, center, centers, leader)
            if square < squares[center]:
                squares[center], groups.of_center[center] = square, group
            if squares[center] > largest:
                largest, farthest = squares[center], center
        if largest == 0:
            return group + 1
    return len(groups.leaders)
