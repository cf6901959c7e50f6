"""Looks for a dip in the density between the two sides of a split, along the line that parts them.

In many noisy columns, the radii of the neighbourhoods hardly show a valley, but one projection
does. It is Fisher's discriminant, fitted to one half of the points and applied to the other, so
that noise cannot pose as a gap. A single cloud has a concave log density along any line. The dip
is the most by which that falls below a chord, so a shoulder counts as well as a second peak.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from sklearn.utils.extmath import randomized_svd

from daskclust.data.scratch import ScratchArray
from daskclust.legclust.dendrogram import group_ranges
from daskclust.neighbors.index import Index
from daskclust.neighbors.sampling import PointSample, least_key, sample_points

SAMPLE_VALUES, FEWEST_PER_GROUP = 2**21, 4
FEWEST_PER_SIDE, MOST_PER_SIDE = 6, 1000
MOST_COLUMNS = 50  # wider points are reduced to their principal components
BANDWIDTH = 0.4  # of the kernel density, in standard deviations of a side
STANDARD_ERRORS = 1.5  # by which a dip is reduced

# Places along the line, from just outside one side's median (0) to just outside the other's (1).
_PLACES = np.arange(-1, 16) / 14
_LEFT, _MIDDLE, _RIGHT = np.array(list(combinations(range(len(_PLACES)), 3))).T
_TO_RIGHT = (_MIDDLE - _LEFT) / (_RIGHT - _LEFT)


def dip_meter(
    index: Index,
    groups: ScratchArray,
    group_points: np.ndarray,
    linkage: np.ndarray,
    redundancy: int,
) -> Callable[[int], float]:
    """Gives the dip of a row of the linkage matrix. It uses at most one point in `redundancy`."""
    quota = SAMPLE_VALUES / (len(group_points) * index.tree.points.shape[1])
    shares = np.clip(quota, FEWEST_PER_GROUP, MOST_PER_SIDE) / group_points
    shares = np.minimum(shares, 1 / redundancy)
    sample = _by_group(sample_points(index, least_key(shares), groups))
    starts = np.searchsorted(sample.groups, np.arange(len(group_points) + 1))
    points_before, ranges = np.r_[0, group_points.cumsum()], group_ranges(linkage)

    def side(node: int) -> tuple[np.ndarray, float]:
        """An even sample of a cluster, and the points that each of its members stands for."""
        first, stop = ranges[node]
        n_points, own = points_before[stop] - points_before[first], slice(*starts[[first, stop]])
        share = min(shares[first:stop].min(), MOST_PER_SIDE / n_points)
        values = sample.values[own][sample.keys[own] >= least_key(share)]
        return values, n_points / max(len(values), 1)

    def dip_of(split: int) -> float:
        a, b = linkage[split, :2].astype(int)
        return _dip(*side(a), *side(b))

    return dip_of


def _by_group(sample: PointSample) -> PointSample:
    """Sorted by group and key, centred, and narrow enough for a covariance matrix."""
    order = np.lexsort((sample.keys, sample.groups))
    sample = PointSample(*(each[order] for each in sample))
    values = sample.values - sample.values.mean(axis=0)
    if min(values.shape) > MOST_COLUMNS:
        values = values @ randomized_svd(values, MOST_COLUMNS, n_iter=2, random_state=0)[2].T
    elif values.shape[1] > MOST_COLUMNS:
        values = values @ np.linalg.qr(values.T).Q
    return sample._replace(values=values)


def _dip(a: np.ndarray, weight_a: float, b: np.ndarray, weight_b: float) -> float:
    if min(len(a), len(b)) < FEWEST_PER_SIDE:
        return 0.0
    a, b = _projected(a, b)
    low, high, spreads = np.median(a), np.median(b), (a.std(), b.std())
    if not low < high:
        return -np.inf
    # The narrower side sets the bandwidth, unless the other would then be all gaps.
    bandwidth = BANDWIDTH * max(min(spreads), max(spreads) / 3, (high - low) / 20)
    offsets = (np.concatenate([a, b])[:, None] - low - (high - low) * _PLACES) / bandwidth
    kernels = np.exp(-np.minimum(offsets**2, 100) / 2)
    weights = np.repeat([weight_a, weight_b], [len(a), len(b)])
    density = weights @ kernels + min(weight_a, weight_b)  # one more point bounds an empty gap
    logs, variances = np.log(density), weights**2 @ kernels**2 / density**2
    left, right = 1 - _TO_RIGHT, _TO_RIGHT
    dips = left * logs[_LEFT] + right * logs[_RIGHT] - logs[_MIDDLE]
    errors = left**2 * variances[_LEFT] + right**2 * variances[_RIGHT] + variances[_MIDDLE]
    return float((dips - STANDARD_ERRORS * np.sqrt(errors)).max())


def _projected(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each half of the points on the discriminant of the other half."""
    lines = [_discriminant(a[1::2], b[1::2]), _discriminant(a[::2], b[::2])]
    on_a, on_b = (
        np.concatenate([side[half::2] @ axis - at for half, (axis, at) in enumerate(lines)])
        for side in (a, b)
    )
    return on_a, on_b


def _discriminant(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, float]:
    """Its direction, in standard deviations, and the place on it midway between the sides."""
    means, d = (a.mean(axis=0), b.mean(axis=0)), a.shape[1]
    a, b = a - means[0], b - means[1]
    covariance = (a.T @ a / len(a) + b.T @ b / len(b)) / 2
    gap = means[1] - means[0]
    # Few points for their columns say little about correlations.
    shrinkage = d / (d + 4 / (1 / len(a) + 1 / len(b)))
    sphere = covariance.trace() / d + 1e-12 * (gap @ gap) + np.finfo(float).tiny
    covariance = (1 - shrinkage) * covariance + shrinkage * sphere * np.eye(d)
    axis = np.linalg.solve(covariance, gap)
    axis /= np.sqrt(axis @ gap) or 1
    return axis, float((means[0] + means[1]) @ axis / 2)
