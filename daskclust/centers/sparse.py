"""The nearest centres of sparse rows, at the cost of their stored values alone."""

from typing import Any

import numpy as np

from daskclust.data.normalizing import Parts, parts_of, row_sums
from daskclust.runtime.jit import kernel, readonly
from daskclust.runtime.simd import LANES, fma, load, store


def nearest(block: Any, centers: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """`squares` gets the squared distances, unless it is empty."""
    # Beside the centres' mean, a column with a large offset does not drown the others.
    shifted = centers - (mean := centers.mean(axis=0))
    (k, d), padded = centers.shape, -(-len(centers) // LANES) * LANES
    biases, factors = np.full(padded, np.inf), np.zeros((d, padded))
    biases[:k], factors[:, :k] = ((centers + mean) * shifted).sum(axis=1), -2 * shifted.T
    labels, least = np.empty(block.shape[0], np.int32), np.empty(block.shape[0])
    _find_least(parts_of(block), factors, biases, np.empty(padded), labels, least)
    if len(squares):
        squares[:] = least + row_sums(block * block) - 2 * (block @ mean) + mean @ mean
    return labels


def assignment(
    centers: np.ndarray, block: Any, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The fields of an `Assignment`."""
    labels = nearest(block, centers, np.empty(0))
    weights = weights if len(weights) else readonly(np.ones(len(labels)))
    counts, sums = np.bincount(labels, weights, len(centers)), np.zeros((*centers.shape, 2))
    inertia = _add_stored(parts_of(block), labels, weights, readonly(centers), sums)
    of_zeros = (counts[:, None] - sums[..., 0]) * centers
    return counts, sums[..., 1] - of_zeros, inertia + float(np.vdot(of_zeros, centers))


@kernel
def _find_least(
    stored: Parts,
    factors: np.ndarray,
    biases: np.ndarray,
    scores: np.ndarray,
    labels: np.ndarray,
    least: np.ndarray,
) -> None:
    """Of each row's product with `factors`, plus the biases."""
    starts, columns, values = stored
    for row in range(len(labels)):
        for first in range(0, len(scores), LANES):
            sums = load(biases, (first,))
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                sums = fma(load(factors, (columns[at], first)), values[at], sums)
            store(scores, (first,), sums)
        labels[row], least[row] = 0, scores[0]
        for label in range(len(scores)):
            if scores[label] < least[row]:
                labels[row], least[row] = label, scores[label]


@kernel
def _add_stored(
    stored: Parts, labels: np.ndarray, weights: np.ndarray, centers: np.ndarray, sums: np.ndarray
) -> float:
    """`sums` gets their weights and their offsets from the centre. Returns their inertia."""
    (starts, columns, values), inertia = stored, 0.0
    for row in range(len(labels)):
        center, own, weight = centers[labels[row]], sums[labels[row]], weights[row]
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = np.uint32(columns[at])
            offset = values[at] - center[column]
            own[column, 0] += weight
            own[column, 1] += weight * offset
            inertia += weight * offset * offset
    return inertia
