"""The Tanimoto distance between rows of bits, which is 1 less the share of their bits in common.

It is the square of a Euclidean distance in some space (Gower, 1971). So it stands wherever a
search or the entropy ranking takes squared distances, and all their geometry still holds.
"""

import numpy as np

from daskclust.runtime.jit import inline, kernel, readonly
from daskclust.runtime.popcount import WORD, WORD_BITS, shared_bits
from daskclust.runtime.simd import Vector, item, lowest_bit


def are_bits(points: np.ndarray) -> bool:
    """Points of any other type have the Euclidean distance."""
    return points.dtype == WORD


@inline
def distance_from_counts(shared: float, both: float) -> float:
    """`both` is the sum of the two rows' bits. Two empty rows are equal."""
    return (both - 2 * shared) / max(both - shared, 1)


@inline
def may_be_within(differing: Vector, both: Vector, limit: float) -> Vector:
    """For rows that differ in at least so many bits. Half a bit covers the rounding."""
    return differing <= (both + differing) * (min(limit, 1.0) / 2) + 0.5


@inline
def tanimoto_between(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    both = shared_bits(a, i, a, i) + shared_bits(b, j, b, j)
    return distance_from_counts(shared_bits(a, i, b, j), both)


def tanimoto_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of shape (len(a), len(b))."""
    _fill_distances(readonly(a), readonly(b), np.empty(len(b)), out := np.empty((len(a), len(b))))
    return out


def consensus(points: np.ndarray, labels: np.ndarray, n_labels: int) -> np.ndarray:
    """For each label, its commonest bits: as many as its points have on average."""
    counts = np.zeros((n_labels, points.shape[1] * WORD_BITS), np.int32)
    _count_bits(readonly(points), readonly(labels), counts)
    wanted = counts.sum(axis=1) / np.maximum(np.bincount(labels, minlength=n_labels), 1)
    is_set, by_count = np.empty(counts.shape, bool), np.argsort(-counts, axis=1, kind="stable")
    np.put_along_axis(is_set, by_count, np.arange(counts.shape[1]) < wanted[:, None], axis=1)
    return np.packbits(is_set, axis=1, bitorder="little").view("<u4").astype(WORD)


@kernel
def _fill_distances(a: np.ndarray, b: np.ndarray, bits_of_b: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(b)):
        bits_of_b[j] = shared_bits(b, j, b, j)
    for i in range(len(a)):
        own = shared_bits(a, i, a, i)
        for j in range(len(b)):
            out[i, j] = distance_from_counts(shared_bits(a, i, b, j), own + bits_of_b[j])


@kernel
def _count_bits(points: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> None:
    for point in range(len(points)):
        for column in range(points.shape[1]):
            word = np.int64(item(points, (point, column)))
            while word:
                counts[labels[point], column * WORD_BITS + lowest_bit(word)] += 1
                word &= word - 1
