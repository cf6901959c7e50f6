"""Bundles of centres that lie near each other, so that a row can pass over a distant one whole."""

import math
from typing import NamedTuple

import numpy as np

from daskclust.runtime.jit import kernel, readonly
from daskclust.runtime.simd import square_between

MANY_CENTERS = 128
# Rows go in steps that visit the same bundles, so each bundle needs a few steps' worth of them.
FEWEST_ROWS_PER_BUNDLE = 128


class Bundles(NamedTuple):
    of_center: np.ndarray
    leaders: np.ndarray  # the centre around which each has formed


def bundle_centers(centers: np.ndarray, n_rows: int) -> Bundles:
    """By farthest-first traversal (Gonzalez, 1985), which keeps the widest bundle narrow."""
    k = len(centers)
    count = min(math.isqrt(k), n_rows // FEWEST_ROWS_PER_BUNDLE)
    if k <= MANY_CENTERS or count < 2:
        return Bundles(np.zeros(k, np.intp), np.zeros(1, np.intp))
    bundles = Bundles(np.zeros(k, np.intp), np.zeros(count, np.intp))
    count = _traverse(readonly(centers), np.full(k, np.inf), bundles)
    return bundles._replace(leaders=bundles.leaders[:count])


@kernel
def _traverse(centers: np.ndarray, squares: np.ndarray, bundles: Bundles) -> int:
    """Returns the number of bundles, which is lower if few centres are distinct."""
    farthest = 0
    for bundle in range(len(bundles.leaders)):
        leader = bundles.leaders[bundle] = farthest
        largest = 0.0
        for center in range(len(centers)):
            square = square_between(centers, center, centers, leader)
            if square < squares[center]:
                squares[center], bundles.of_center[center] = square, bundle
            if squares[center] > largest:
                largest, farthest = squares[center], center
        if largest == 0:
            return bundle + 1
    return len(bundles.leaders)
