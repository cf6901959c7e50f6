"""Looks for a dip in the density between the two sides of a split, along the line that parts them.

In many noisy columns, the radii of the neighbourhoods hardly show a valley, but one projection
does. It is Fisher's discriminant, fitted to one half of the points and applied to the other, so
that noise cannot pose as a gap. A single cloud has a concave log density along any line. The dip
is the most by which that falls below a chord, so a shoulder counts as well as a second peak.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dposv

from daskclust.data.pca import widest_axes
from daskclust.data.scratch import ScratchArray
from daskclust.legclust.dendrogram import group_ranges
from daskclust.neighbors.graph import NeighborGraph, PointSample, least_key
from daskclust.runtime.jit import kernel
from daskclust.runtime.simd import LANES, exp, fma, load, smaller, store, where

SAMPLE_VALUES, FEWEST_PER_GROUP = 2**21, 4
FEWEST_PER_SIDE, MOST_PER_SIDE = 6, 1000
MOST_COLUMNS = 50  # wider points are reduced to their principal components
BANDWIDTH = 0.4  # of the kernel density, in standard deviations of a side
STANDARD_ERRORS = 1.5  # by which a dip is reduced

# The density is taken at even places, from one step outside one side's median to one outside the
# other's.
PLACES = 17
PADDED_PLACES = -(-PLACES // LANES) * LANES
KERNEL_REACH = 6  # in bandwidths

_TINY = float(np.finfo(float).tiny)


def dip_meter(
    graph: NeighborGraph,
    groups: ScratchArray,
    group_points: np.ndarray,
    linkage: np.ndarray,
    redundancy: int,
) -> Callable[[int], float]:
    """Gives the dip of a row of the linkage matrix. It uses at most one point in `redundancy`."""
    quota = SAMPLE_VALUES / (len(group_points) * graph.n_columns)
    shares = np.clip(quota, FEWEST_PER_GROUP, MOST_PER_SIDE) / group_points
    shares = np.minimum(shares, 1 / redundancy)
    sample = _by_group(graph.sample(least_key(shares), groups))
    starts = np.searchsorted(sample.groups, np.arange(len(group_points) + 1))
    points_before, ranges = np.r_[0, group_points.cumsum()], group_ranges(linkage)

    def side(node: int) -> tuple[np.ndarray, float]:
        """An even sample of a cluster, and the points that each of its members stands for."""
        first, stop = ranges[node]
        n_points, own = points_before[stop] - points_before[first], slice(*starts[[first, stop]])
        share = min(shares[first:stop].min(), MOST_PER_SIDE / n_points)
        values = sample.values[own].compress(sample.keys[own] >= least_key(share), axis=0)
        return values, n_points / max(len(values), 1)

    def dip_of(split: int) -> float:
        a, b = linkage[split, :2].astype(int)
        return _dip(*side(a), *side(b))

    return dip_of


def _by_group(sample: PointSample) -> PointSample:
    """Sorted by group and key, centred, and narrow enough for a covariance matrix."""
    order = np.lexsort((sample.keys, sample.groups))
    sample = PointSample(*(each.take(order, axis=0) for each in sample))
    values = sample.values - sample.values.mean(axis=0)
    if min(values.shape) > MOST_COLUMNS:
        values = values @ widest_axes(values, MOST_COLUMNS)[1]
    elif values.shape[1] > MOST_COLUMNS:
        values = values @ np.linalg.qr(values.T).Q
    return sample._replace(values=values)


def _dip(a: np.ndarray, weight_a: float, b: np.ndarray, weight_b: float) -> float:
    """It overwrites the two samples."""
    if min(len(a), len(b)) < FEWEST_PER_SIDE:
        return 0.0
    (on_a, on_b), sums = _projected(a, b), np.zeros((2, PADDED_PLACES))
    (low, spread_a), (high, spread_b) = _median_and_spread(on_a), _median_and_spread(on_b)
    if not low < high:
        return -np.inf
    # The narrower side sets the bandwidth, unless the other would then be all gaps.
    spread = max(min(spread_a, spread_b), max(spread_a, spread_b) / 3, (high - low) / 20)
    places = low + np.arange(-1, PADDED_PLACES - 1) * ((high - low) / (PLACES - 3))
    for values, weight in ((on_a, weight_a), (on_b, weight_b)):
        _add_kernels(values, weight, places, BANDWIDTH * spread, sums)
    density = sums[0] + min(weight_a, weight_b)  # one more point bounds an empty gap
    return _deepest(np.log(density), sums[1] / density**2)


def _median_and_spread(values: np.ndarray) -> tuple[float, float]:
    """In a fraction of the time of NumPy's functions, for few values."""
    ordered, n = np.sort(values), len(values)
    deviations = ordered - ordered.sum() / n
    return (ordered[n // 2] + ordered[(n - 1) // 2]) / 2, math.sqrt(deviations @ deviations / n)


def _projected(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each half of the points on the discriminant of the other half, from midway between sides."""
    means = np.zeros((2, 2, a.shape[1]))  # by side and half
    _center_halves(a, means[0])
    _center_halves(b, means[1])
    gaps, middles = means[1] - means[0], (means[1] + means[0]) / 2
    axes = np.array([_discriminant(a[half::2], b[half::2], gaps[half]) for half in (0, 1)])
    on_a, on_b = np.empty(len(a)), np.empty(len(b))
    _project(a, means[0], middles, axes, on_a)
    _project(b, means[1], middles, axes, on_b)
    return on_a, on_b


def _discriminant(a: np.ndarray, b: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """Its direction in standard deviations, for centred sides whose means differ by `gap`."""
    covariance = a.T @ a
    _pool(covariance, len(a), b.T @ b, len(b), gap)
    axis: np.ndarray = dposv(covariance, gap)[1]
    return axis / (math.sqrt(axis @ gap) or 1)


@kernel
def _center_halves(values: np.ndarray, means: np.ndarray) -> None:
    """The halves are the even rows and the odd ones."""
    for row in range(len(values)):
        share = 1 / ((len(values) + 1 - row % 2) // 2)
        for column in range(values.shape[1]):
            means[row % 2, column] += share * values[row, column]
    for row in range(len(values)):
        for column in range(values.shape[1]):
            values[row, column] -= means[row % 2, column]


@kernel
def _pool(a: np.ndarray, n_a: int, b: np.ndarray, n_b: int, gap: np.ndarray) -> None:
    """Turn the scatter matrix `a` into the mean of both covariances, shrunk towards a sphere."""
    d, sphere = len(a), _TINY
    # Few points for their columns say little about correlations.
    shrinkage = d / (d + 4 / (1 / n_a + 1 / n_b))
    for i in range(d):
        sphere += (a[i, i] / n_a + b[i, i] / n_b) / (2 * d) + 1e-12 * gap[i] * gap[i]
        for j in range(d):
            a[i, j] = (1 - shrinkage) * (a[i, j] / n_a + b[i, j] / n_b) / 2
    for i in range(d):
        a[i, i] += shrinkage * sphere


@kernel
def _project(
    centered: np.ndarray, means: np.ndarray, origins: np.ndarray, axes: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(out)):
        half, other, total = row % 2, 1 - row % 2, 0.0
        for column in range(centered.shape[1]):
            offset = centered[row, column] + means[half, column] - origins[other, column]
            total += offset * axes[other, column]
        out[row] = total


@kernel
def _add_kernels(
    values: np.ndarray, weight: float, places: np.ndarray, bandwidth: float, sums: np.ndarray
) -> None:
    """Add each value's Gaussian kernel to `sums[0]`, and its square to `sums[1]`."""
    for first in range(0, PADDED_PLACES, LANES):
        heights, squares = load(sums, (0, first)), load(sums, (1, first))
        for value in values:
            gap = (load(places, (first,)) - value) / bandwidth
            square = smaller(gap * gap, KERNEL_REACH**2)
            height = where(square < KERNEL_REACH**2, exp(square * -0.5) * weight, 0.0)
            heights, squares = heights + height, fma(height, height, squares)
        store(sums, (0, first), heights)
        store(sums, (1, first), squares)


@kernel
def _deepest(logs: np.ndarray, variances: np.ndarray) -> float:
    """The most by which a log density surely lies below the chord between two others."""
    deepest = -np.inf
    for left in range(PLACES):
        for right in range(left + 2, PLACES):
            for middle in range(left + 1, right):
                r = (middle - left) / (right - left)
                dip = (1 - r) * logs[left] + r * logs[right] - logs[middle]
                error = (1 - r) ** 2 * variances[left] + r**2 * variances[right] + variances[middle]
                deepest = max(deepest, dip - STANDARD_ERRORS * math.sqrt(error))
    return deepest
