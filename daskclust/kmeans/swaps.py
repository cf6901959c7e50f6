"""Leaves a local optimum of k-means by splitting the worst clusters and merging the closest.

After Fritzke's breathing k-means (2020): add centres, and then take as many away, with Lloyd's
iteration after each.
"""

from functools import partial
from operator import attrgetter

import numpy as np

from daskclust.centers.blocks import (
    Clustering,
    lloyd_in_memory,
    nearest_with_squares,
    squared_distances,
)
from daskclust.centers.bundles import MANY_CENTERS
from daskclust.kmeans.sample import Sample
from daskclust.kmeans.seeding import draw
from daskclust.runtime.jit import readonly

# Optima that differ enough to matter can be told apart on this many rows, at this tolerance.
SEARCHED_ROWS, SEARCH_TOL = 1024, 1e-4
# Two centres in one cloud keep turning long after it is clear what they gain.
SPLIT_TOL = 1e-2
PATIENCE, MOST_PATIENCE, NEGLIGIBLE = 3, 8, 1e-4
# Many centres have few of the sample's rows each. Long runs and small gains would only fit those.
FEW_STEPS, SMALL_GAIN = 3, 0.02
CENTERS_PER_SWAP = 16
CENTERS_AT_A_TIME = 256


def improve_by_swaps(
    sample: Sample, best: Clustering, rng: np.random.Generator, max_iter: int, tol: float
) -> Clustering:
    k, iterate = len(best.centers), partial(lloyd_in_memory, *sample, max_iter=max_iter, tol=tol)
    at_once, failures, patience = k // CENTERS_PER_SWAP + 1, 0, PATIENCE
    while failures < patience and 1 < k < len(sample.values):
        if not len(added := _added_centers(sample, best, slice(failures, failures + at_once), rng)):
            break
        grown = iterate(np.concatenate([best.centers, added]), tol=max(tol, SPLIT_TOL))
        trial = iterate(_merged(grown, k))
        if k > MANY_CENTERS and trial.inertia > (1 - SMALL_GAIN) * best.inertia:
            return min(best, trial, key=attrgetter("inertia"))
        if trial.inertia < (1 - NEGLIGIBLE) * best.inertia:
            # Where one swap has paid, more are likely to.
            best, failures, patience = trial, 0, min(patience + 1, MOST_PATIENCE)
        elif at_once > 1:
            at_once //= 2
        else:
            failures += 1
    return best


def _added_centers(
    sample: Sample, best: Clustering, ranks: slice, rng: np.random.Generator
) -> np.ndarray:
    """A new centre for the clusters of these ranks by error, where one could lower the inertia."""
    labels, squares = nearest_with_squares(sample.values, best.centers)
    errors = sample.weights * squares
    by_cluster = np.bincount(labels, errors, len(best.centers))
    worst = np.argsort(-by_cluster, kind="stable")[ranks]
    # A new centre saves at most its cluster's error. Iterating may win back half of a merge's cost.
    worst = worst[by_cluster[worst] > _cheapest_merges(best)[1].min() / 2]
    toward = [draw(errors * (labels == each), 1, rng)[0] for each in worst]
    # Near the old centre, so that the two divide the cluster instead of one taking an outlier.
    return 0.99 * best.centers[worst] + 0.01 * sample.values[toward]


def _merged(found: Clustering, k: int) -> np.ndarray:
    """The `k` centres that the cheapest merges leave. None takes part in two merges."""
    (partners, costs), centers, sizes = _cheapest_merges(found), found.centers.copy(), found.counts
    is_kept, is_free = np.ones((2, len(centers)), bool)
    for gone in costs.argsort(kind="stable"):
        if is_free[pair := [gone, partners[gone]]].all():
            centers[pair[1]] = np.average(centers[pair], axis=0, weights=sizes[pair] + 1e-300)
            is_kept[gone], is_free[pair] = False, False
            if is_kept.sum() == k:
                break
    return centers[is_kept][:k]


def _cheapest_merges(found: Clustering) -> tuple[np.ndarray, np.ndarray]:
    """For each cluster a partner, and what joining it would add to the inertia (Ward, 1963)."""
    centers, inverse_sizes = readonly(found.centers), 1 / (found.counts + 1e-300)
    partners, costs = [], []
    for start in range(0, len(centers), CENTERS_AT_A_TIME):
        some = np.s_[start : start + CENTERS_AT_A_TIME]
        each = squared_distances(centers, centers[some]) / (
            inverse_sizes[some, None] + inverse_sizes
        )
        np.fill_diagonal(each[:, some], np.inf)
        partners.append(each.argmin(axis=1))
        costs.append(each.min(axis=1))
    return np.concatenate(partners), np.concatenate(costs)
