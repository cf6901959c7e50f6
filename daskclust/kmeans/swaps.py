"""Leaves a local optimum of k-means by moving the least useful centre into the worst cluster.

After Fritzke's breathing k-means (2020): add a centre, settle, take one away, and settle again.
"""

import numpy as np

from daskclust.kmeans.blocks import Settled, misfits, settle, squared_distances
from daskclust.kmeans.sample import Sample
from daskclust.kmeans.seeding import draw

# Optima that differ enough to matter can be told apart on this many rows, at this tolerance.
SEARCHED_ROWS, SEARCH_TOL = 1024, 1e-4
PATIENCE, NEGLIGIBLE, SETTLING = 3, 1e-4, 4
VALUES_AT_A_TIME = 2**17


def improve_by_swaps(
    sample: Sample, best: Settled, rng: np.random.Generator, max_iter: int, tol: float
) -> Settled:
    patience = PATIENCE
    while better := _swap(sample, best, patience, rng, max_iter, tol):
        best, patience = better, patience + 1  # where one swap has paid, more are likely to
    return best


def _swap(
    sample: Sample, best: Settled, tries: int, rng: np.random.Generator, max_iter: int, tol: float
) -> Settled | None:
    """The first that lowers the inertia."""
    if not 1 < (k := len(best.centers)) < len(sample.values):
        return None
    labels, squares = misfits(sample.values, best.centers)
    errors = sample.weights * squares
    by_cluster = np.bincount(labels, errors, k)
    # A new centre saves at most a cluster's error, and settling wins back only part of a loss.
    promising = np.count_nonzero(by_cluster > _usefulness(sample, best.centers).min() / SETTLING)
    for worst in np.argsort(-by_cluster, kind="stable")[: min(tries, promising)]:
        toward = sample.values[draw(errors * (labels == worst), 1, rng)]
        # Near the old centre, so that the two share the cluster instead of one taking an outlier.
        added = 0.99 * best.centers[worst] + 0.01 * toward
        more = settle(*sample, np.concatenate([best.centers, added]), max_iter, tol).centers
        is_kept = np.arange(k + 1) != _usefulness(sample, more).argmin()
        trial = settle(*sample, more[is_kept], max_iter, tol)
        if trial.inertia < (1 - NEGLIGIBLE) * best.inertia:
            return trial
    return None


def _usefulness(sample: Sample, centers: np.ndarray) -> np.ndarray:
    """By how much the inertia would grow without each centre."""
    losses, step = np.zeros(len(centers)), VALUES_AT_A_TIME // len(centers) + 1
    for start in range(0, len(sample.values), step):
        values, weights = (each[start : start + step] for each in sample)
        labels, nearest = misfits(values, centers)
        squares = squared_distances(values, centers)
        squares[labels, np.arange(len(labels))] = np.inf
        losses += np.bincount(labels, weights * (squares.min(axis=0) - nearest), len(centers))
    return losses
