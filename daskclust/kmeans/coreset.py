"""Coresets: fewer rows with larger weights, chosen by importance sampling."""

import numpy as np

from daskclust.centers.blocks import nearest_with_squares
from daskclust.kmeans.sample import Sample, normalized, with_means_imputed
from daskclust.kmeans.seeding import kmeans_in_memory
from daskclust.runtime.jit import readonly

CORESET_ROWS_PER_CLUSTER, PILOT_STEPS = 100, 5
VALUES_AT_A_TIME = 2**16


def coreset(sample: Sample, size: int, n_clusters: int, rng: np.random.Generator) -> Sample:
    order = np.arange(len(sample.values))
    return coreset_of_rows(sample.values, order, sample.weights, size, n_clusters, rng)


def coreset_of_rows(
    values: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    size: int,
    n_clusters: int,
    rng: np.random.Generator,
) -> Sample:
    """A coreset of about `size` of the rows in `order`.

    It favours the small clusters of a pilot k-means, and the rows that this fits worst.
    """
    if len(order) <= (size := max(size, CORESET_ROWS_PER_CLUSTER * n_clusters)):
        return normalized(values.take(order, axis=0), weights)
    drawn = _draw(weights * size / 4, rng)
    pilot = normalized(values.take(order[drawn], axis=0), np.maximum(weights[drawn], 4 / size))
    means, scales = pilot.means(), 1 / pilot.mean_imputed().deviations()

    def scaled(rows: np.ndarray) -> np.ndarray:
        return readonly(with_means_imputed(rows, means) * scales)

    rough = kmeans_in_memory(scaled(pilot.values), pilot.weights, rng, n_clusters, PILOT_STEPS, 0.0)
    pieces = np.array_split(values, values.size // VALUES_AT_A_TIME + 1)
    found = zip(
        *(nearest_with_squares(scaled(piece), rough.centers) for piece in pieces), strict=True
    )
    labels, squares = (np.concatenate(each).take(order) for each in found)
    within_cluster = weights / np.bincount(labels, weights).take(labels) / n_clusters
    probabilities = np.minimum(size * (weights / 2 + within_cluster / 4), 1)
    probabilities[squares.argpartition(-size // 4)[-size // 4 :]] = 1
    kept = _draw(probabilities, rng)
    return normalized(values.take(order[kept], axis=0), weights[kept] / probabilities[kept])


def _draw(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Systematic sampling, which along sorted rows has less variance than independent draws."""
    return np.flatnonzero(np.diff(np.floor(rng.random() + probabilities.cumsum()), prepend=0) > 0)
