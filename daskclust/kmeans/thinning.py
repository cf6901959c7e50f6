"""Fewer rows with larger weights, rare clusters and outliers included."""

import numpy as np

from daskclust.kmeans.blocks import nearest_with_squares
from daskclust.kmeans.sample import Sample, normalized, with_gaps_filled
from daskclust.kmeans.seeding import cluster_once
from daskclust.runtime.jit import readonly

KEPT_PER_CLUSTER, PILOT_STEPS = 100, 5
VALUES_AT_A_TIME = 2**16


def thinned(sample: Sample, size: int, n_clusters: int, rng: np.random.Generator) -> Sample:
    order = np.arange(len(sample.values))
    return thinned_rows(sample.values, order, sample.weights, size, n_clusters, rng)


def thinned_rows(
    values: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    size: int,
    n_clusters: int,
    rng: np.random.Generator,
) -> Sample:
    """Of the rows in `order`, keep the worst fits of a rough k-means, and its small clusters."""
    if len(order) <= (size := max(size, KEPT_PER_CLUSTER * n_clusters)):
        return normalized(values.take(order, axis=0), weights)
    drawn = _draw(weights * size / 4, rng)
    pilot = normalized(values.take(order[drawn], axis=0), np.maximum(weights[drawn], 4 / size))
    means, scales = pilot.means(), 1 / pilot.filled().deviations()

    def scaled(rows: np.ndarray) -> np.ndarray:
        return readonly(with_gaps_filled(rows, means) * scales)

    rough = cluster_once(scaled(pilot.values), pilot.weights, rng, n_clusters, PILOT_STEPS, 0.0)
    pieces = np.array_split(values, values.size // VALUES_AT_A_TIME + 1)
    found = zip(
        *(nearest_with_squares(scaled(piece), rough.centers) for piece in pieces), strict=True
    )
    labels, squares = (np.concatenate(each).take(order) for each in found)
    share_of_cluster = weights / np.bincount(labels, weights).take(labels) / n_clusters
    chances = np.minimum(size * (weights / 2 + share_of_cluster / 4), 1)
    chances[squares.argpartition(-size // 4)[-size // 4 :]] = 1
    kept = _draw(chances, rng)
    return normalized(values.take(order[kept], axis=0), weights[kept] / chances[kept])


def _draw(chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each row with its chance. Drawing at even steps along the sorted rows lowers the noise."""
    return np.flatnonzero(np.diff(np.floor(rng.random() + chances.cumsum()), prepend=0) > 0)
