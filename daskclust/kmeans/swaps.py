"""Leaves a local optimum of k-means by moving the least useful centre into the worst cluster.

After Fritzke's breathing k-means (2020): add a centre, settle, take one away, and settle again.
"""

from collections.abc import Callable

import numpy as np

from daskclust.kmeans.lloyd import Solution, nearest_centers, squared_distances
from daskclust.kmeans.sample import Sample

PATIENCE, NEGLIGIBLE = 3, 1e-4
ROWS_AT_A_TIME = 1024


def improve_by_swaps(
    sample: Sample,
    best: Solution,
    settle: Callable[[np.ndarray], Solution],
    rng: np.random.Generator,
) -> Solution:
    failures, k = 0, len(best.centers)
    while failures < min(PATIENCE, k - 1) and len(sample.values) > k:
        labels = nearest_centers(sample.values, best.centers)
        errors = sample.weights * ((sample.values - best.centers[labels]) ** 2).sum(axis=1)
        worst = np.argsort(-np.bincount(labels, errors, k), kind="stable")[failures]
        if not (chances := errors * (labels == worst)).any():
            break
        toward = sample.values[rng.choice(len(labels), p=chances / chances.sum())]
        # Near the old centre, so that the two share the cluster instead of one taking an outlier.
        more = settle(np.vstack([best.centers, 0.99 * best.centers[worst] + 0.01 * toward])).centers
        trial = settle(np.delete(more, _usefulness(sample, more).argmin(), axis=0))
        is_better = trial.inertia < (1 - NEGLIGIBLE) * best.inertia
        best, failures = (trial, 0) if is_better else (best, failures + 1)
    return best


def _usefulness(sample: Sample, centers: np.ndarray) -> np.ndarray:
    """By how much the inertia would grow without each centre."""
    losses = np.zeros(len(centers))
    for start in range(0, len(sample.values), ROWS_AT_A_TIME):
        rows = np.s_[start : start + ROWS_AT_A_TIME]
        squares = squared_distances(sample.values[rows], centers)
        nearest, second = np.partition(squares, 1, axis=0)[:2]
        losses += np.bincount(
            squares.argmin(axis=0), sample.weights[rows] * (second - nearest), len(centers)
        )
    return losses
