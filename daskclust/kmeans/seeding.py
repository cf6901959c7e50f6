"""k-means on a sample, from fresh starts."""

import math
from typing import Literal

import numpy as np

from daskclust.kmeans.lloyd import Solution, lloyd, nearest_centers, squared_distances
from daskclust.runtime.jit import frozen

Seeding = Literal["k-means++", "random"]


def cluster_once(
    values: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
    n_clusters: int,
    seeding: Seeding = "k-means++",
    max_iter: int = 300,
    tol: float = 1e-4,
) -> Solution:
    values, weights = frozen(values), frozen(weights)
    if seeding == "random":
        chosen = rng.choice(len(values), n_clusters, replace=False, p=weights / weights.sum())
        centers = values[chosen]
    else:
        centers = _greedy_plus_plus(values, weights, n_clusters, rng)
    return settle(values, weights, max_iter, tol, centers)


def settle(
    values: np.ndarray, weights: np.ndarray, max_iter: int, tol: float, centers: np.ndarray
) -> Solution:
    solution = lloyd(lambda summarize, _: summarize(values, weights), centers, max_iter, tol)
    order = order_of_appearance(nearest_centers(values, solution.centers), len(centers))
    return solution._replace(centers=solution.centers[order])


def order_of_appearance(labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Runs that find the same clusters differ by rounding, which must not decide their numbers."""
    return np.argsort(np.unique(np.r_[labels, :n_clusters], return_index=True)[1])


def _greedy_plus_plus(
    values: np.ndarray, weights: np.ndarray, n_clusters: int, rng: np.random.Generator
) -> np.ndarray:
    """k-means++ (Arthur and Vassilvitskii, 2007), keeping the best of a few draws each time."""

    def draw(chances: np.ndarray, count: int) -> np.ndarray:
        cumulative = np.cumsum(chances)
        return np.searchsorted(cumulative, rng.random(count) * cumulative[-1])

    chosen = list(draw(weights, 1))
    nearest = squared_distances(values, values[chosen])[0]
    for _ in range(1, n_clusters):
        candidates = draw(weights * nearest, 2 + int(math.log(n_clusters)))
        outcomes = np.minimum(squared_distances(values, values[candidates]), nearest)
        costs = np.einsum("cr,r->c", outcomes, weights)
        best = np.argmax(costs <= costs.min() * (1 + 1e-9))  # rounding must not break a tie
        chosen.append(candidates[best])
        nearest = outcomes[best]
    return values[chosen]
