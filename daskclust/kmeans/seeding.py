"""k-means on a sample, from fresh starts."""

import math
from typing import Literal

import numpy as np

from daskclust.centers.blocks import Clustering, lloyd_in_memory, squared_distances
from daskclust.runtime.jit import readonly

Seeding = Literal["k-means++", "random"]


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
    return _greedy_plus_plus(values, weights, count, rng)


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
