"""What depends on the distance, besides the scan. The points' type tells which one holds."""

import numpy as np
from numpy.typing import DTypeLike
from scipy.spatial.distance import cdist

from daskclust.centers.blocks import lloyd_in_memory, nearest_with_squares
from daskclust.neighbors.scan import Searched, scan_nearest
from daskclust.neighbors.tanimoto import are_bits, consensus, tanimoto_between, tanimoto_distances
from daskclust.runtime.jit import readonly
from daskclust.runtime.popcount import WORD, by_dtype
from daskclust.runtime.simd import square_between

# Enough to round the cells off. More would move centres out to the sparse tails.
LLOYD_STEPS = 4

square_for = by_dtype(square_between, tanimoto_between)


def working_type(stored: DTypeLike) -> np.dtype:
    """That of queries and centres among points of this type."""
    return WORD if stored == WORD else np.dtype(float)


def as_queries(values: np.ndarray, stored: DTypeLike) -> np.ndarray:
    return values.astype(working_type(stored), copy=False)


def all_squares(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The squared distances, of shape (len(a), len(b))."""
    return tanimoto_distances(a, b) if are_bits(a) else cdist(a, b, "sqeuclidean")


def nearest_center(values: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """That of each row, exactly, and the squared distance to it."""
    rows = readonly(as_queries(values, centers.dtype))
    if not are_bits(centers):
        return nearest_with_squares(rows, centers)
    numbered = Searched.numbered(centers)
    found = scan_nearest(numbered, numbered.groups, Searched.ungrouped(rows))
    return found.points[:, 0], found.squares[:, 0]


def round_off(sample: np.ndarray, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move the seeds to centres whose Voronoi cells are roughly round. Also gives their rows."""
    if not are_bits(sample):
        unweighted = readonly(np.empty(0))
        return lloyd_in_memory(readonly(sample), unweighted, seeds, LLOYD_STEPS, tol=0.0)[:2]
    for _ in range(LLOYD_STEPS):
        seeds = consensus(sample, nearest_center(sample, seeds)[0], len(seeds))
    return seeds, np.bincount(nearest_center(sample, seeds)[0], minlength=len(seeds))
