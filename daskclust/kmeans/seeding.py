"""k-means on a sample, from fresh starts."""

import math
from typing import Literal

import numpy as np

from daskclust.centers.blocks import (
    Clustering,
    lloyd_in_memory,
    nearest_with_squares,
    squared_distances,
)
from daskclust.centers.bundles import MANY_CENTERS
from daskclust.runtime.jit import readonly

Seeding = Literal["k-means++", "random"]
# A round adds this share of the centres so far, or of those still wanted if they are fewer.
ROUND_SHARE, DRAWS_PER_CENTER = 0.5, 3


def kmeans_in_memory(
    values: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
    n_clusters: int,
    max_iter: int,
    tol: float,
    seeding: Seeding = "k-means++",
) -> Clustering:
    """One run of k-means from fresh seeds."""
    values, weights = readonly(values), readonly(weights)
    centers = seeds(values, weights, n_clusters, seeding, rng)
    return lloyd_in_memory(values, weights, centers, max_iter, tol)


def seeds(
    values: np.ndarray, weights: np.ndarray, count: int, seeding: Seeding, rng: np.random.Generator
) -> np.ndarray:
    """Rows to start from as centres."""
    if seeding == "random":
        return values[rng.choice(len(values), count, replace=False, p=weights / weights.sum())]
    plus_plus = _plus_plus_in_rounds if count > MANY_CENTERS else _greedy_plus_plus
    return plus_plus(values, weights, count, rng)


def draw(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Indices drawn with replacement, in proportion to `weights`."""
    cumulative = weights.cumsum()
    return cumulative.searchsorted(rng.random(count) * cumulative[-1])


def order_of_appearance(labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """The clusters in the order of their first rows, so that rounding cannot renumber them."""
    first_rows = np.full(n_clusters, len(labels))
    np.minimum.at(first_rows, labels, np.arange(len(labels)))
    return first_rows.argsort(kind="stable")


def _greedy_plus_plus(
    values: np.ndarray, weights: np.ndarray, n_clusters: int, rng: np.random.Generator
) -> np.ndarray:
    """k-means++ (Arthur and Vassilvitskii, 2007), keeping the best of a few draws each time."""
    chosen = list(draw(weights, 1, rng))
    nearest = squared_distances(values, values[chosen])[0]
    for _ in range(1, n_clusters):
        candidates = draw(weights * nearest, 2 + int(math.log(n_clusters)), rng)
        outcomes = squared_distances(values, values[candidates])
        costs = np.minimum(outcomes, nearest, out=outcomes) @ weights
        best = (costs <= costs.min() * (1 + 1e-9)).argmax()  # rounding must not break a tie
        chosen.append(candidates[best])
        nearest = outcomes[best]
    return values[chosen]


def _plus_plus_in_rounds(
    values: np.ndarray, weights: np.ndarray, n_clusters: int, rng: np.random.Generator
) -> np.ndarray:
    """The same with many centres at a time, after k-means|| (Bahmani and others, 2012).

    Each row counts only for its nearest candidate, so two that are alike rarely both win.
    """
    chosen = draw(weights, 1, rng)
    nearest = nearest_with_squares(values, values[chosen])[1]
    while (lacking := n_clusters - len(chosen)) > 0:
        count = math.ceil(ROUND_SHARE * min(len(chosen), lacking))
        candidates = np.unique(draw(weights * nearest, DRAWS_PER_CENTER * count, rng))
        labels, squares = nearest_with_squares(values, values[candidates])
        gains = np.bincount(labels, weights * np.maximum(nearest - squares, 0), len(candidates))
        best = candidates[np.argsort(-gains, kind="stable")[:count]]
        nearest = np.minimum(nearest, nearest_with_squares(values, values[best])[1])
        chosen = np.r_[chosen, best]
    return values[chosen]
