"""How much speaks for each split of the tree, from -1 (a chance line) to 1 (a real border).

Each split is judged by its two sides. In few dimensions, the radii of the neighbourhoods
show valleys, and chance gaps must be told from them. In many, a projection shows them better.
benchmarks/legclust_calibration.py fits the weights.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from daskclust.legclust.dendrogram import child_pairs
from daskclust.legclust.layers import Layers
from daskclust.legclust.survey import Borders, GroupSums


class Signs(NamedTuple):
    """With one entry for each row of the linkage matrix, or the weights of those."""

    one: np.ndarray | float = 0  # its weight is the threshold
    # The log density of the lower of the two peaks, over that along the border.
    valley: np.ndarray | float = 0
    # The same over the highest pass between them, which grows certain as the clusters grow wide.
    summit: np.ndarray | float = 0
    # How wide the sides are for their size. Chance alone leaves gaps in a thin curve.
    width: np.ndarray | float = 0
    # How much narrower the border is than a line through either side.
    neck: np.ndarray | float = 0
    # How much weaker the border is than those at twice the count, beyond what one cloud shows.
    weakness: np.ndarray | float = 0
    # The share of the splits so far that cut no edge at all. Beside those, others need more proof.
    apart: np.ndarray | float = 0
    # How much of the smaller side lies on the border, beyond what its size and dimension explain.
    conductance: np.ndarray | float = 0
    # The log of the smaller side's share of the points. Measured data is grainy at small scales.
    share: np.ndarray | float = 0
    # See `dips`.
    dip: np.ndarray | float = 0


FEW_DIMENSIONS, MANY_DIMENSIONS = 2.5, 4.0  # between these, the two sets of weights are blended
WEIGHTS_FOR_FEW = Signs(
    one=-1.09,
    valley=1.67,
    summit=0.48,
    width=1.38,
    neck=0.21,
    weakness=0.97,
    apart=-1.48,
    share=0.11,
)
WEIGHTS_FOR_MANY = Signs(one=-0.47, neck=0.54, conductance=-0.56, share=1.89, dip=8.02)
# No sign counts beyond these bounds, so that none decides alone on data unlike the calibration's.
LOWEST = Signs(1, -1, 0, -np.inf, -2, -2, 0, -6, -6, -0.3)
HIGHEST = Signs(1, 3, 15, 0.5, 3, 3, 1, 1, 0, 1.2)
APART = 1.0  # the least weighted sum of a split that cuts no edge
# Peaks grow with the rows even in a single cloud, so they count only up to here.
HIGHEST_OVER_MEAN = 0.4
DEEPEST_PASS = 3.0
# Points that are added to a border, so that a few missing ones say little.
PSEUDOCOUNT, DAMPING_POINTS = 0.3, 2
# A dip is looked for if the smaller side has this share of the points, or the border is a neck.
NOTABLE_SHARE = 0.01
SPECK_SHARE = 0.05  # of the other side. benchmarks/accuracy.py scores other values
HOPELESS_DEBT = 2.5  # evidence against the splits above, below which no dip is looked for


def measure_signs(
    linkage: np.ndarray,
    n_components: int,
    sums: GroupSums,
    borders: Borders,
    layers: Layers,
) -> Signs:
    """All but the dips, which cost more and are left at their lowest."""
    children = linkage[:, :2].astype(np.intp)
    n_layers, dimension = layers.n_layers, layers.dimension
    points, peak, mean = _weaker_sides(children, sums, n_layers)
    # Widths are in points. In the second, an edge counts by the neighbours that its ends share.
    cut, firm_cut = borders.edges / n_layers, borders.overlaps / n_layers
    inner = _inner_widths(children, cut, sums.points, 1 / n_layers)
    firm_inner = _inner_widths(children, firm_cut, sums.points, 0.25 / n_layers)
    border = np.divide(
        borders.log_densities,
        borders.affinities,
        out=peak - DEEPEST_PASS,
        where=borders.affinities > 0,
    )
    neck = np.log((firm_inner + PSEUDOCOUNT) / (firm_cut + PSEUDOCOUNT))
    signs = Signs(
        one=np.ones(len(points)),
        valley=np.minimum(peak, mean + HIGHEST_OVER_MEAN) - border,
        summit=np.clip(peak - borders.saddles, 0, DEEPEST_PASS) * np.sqrt(inner),
        width=np.log(inner / np.sqrt(points)),
        neck=neck,
        weakness=_weaknesses(linkage[:, 2], cut, n_components),
        apart=np.minimum((n_components - 1) / np.arange(len(linkage), 0, -1), 1),
        conductance=np.log((firm_cut + PSEUDOCOUNT) / points)
        + np.log(points / n_layers) / dimension,
        share=np.log(points / sums.points.sum()),
        dip=np.full(len(points), LOWEST.dip),
    )
    return Signs(*map(np.clip, signs, LOWEST, HIGHEST, strict=True))


def small_sides(linkage: np.ndarray, group_points: np.ndarray) -> np.ndarray:
    """For each split, the node that is small beside the other, or -1."""
    points = group_points.tolist()
    for a, b in child_pairs(linkage):
        points.append(points[a] + points[b])
    children = linkage[:, :2].astype(np.intp)
    sizes = np.take(points, children)
    return np.where(sizes < SPECK_SHARE * sizes[:, ::-1], children, -1).max(axis=1)


def with_dips(
    signs: Signs,
    linkage: np.ndarray,
    small: np.ndarray,
    dimension: float,
    is_apart: np.ndarray,
    dip_of: Callable[[int], float],
) -> Signs:
    """They are measured from the top down, as long as the splits above leave a branch a chance."""
    n_groups, weights = len(linkage) + 1, _weights(dimension)
    dips, totals = np.array(signs.dip), weights @ np.array(signs)
    is_notable = (signs.share >= np.log(NOTABLE_SHARE)) | (np.array(signs.neck) > 0)
    pending = [(len(linkage) - 1, 0.0)]
    while pending:
        split, debt = pending.pop()
        if is_notable[split]:
            dips[split] = np.clip(dip_of(split), LOWEST.dip, HIGHEST.dip)
        total = totals[split] + weights[-1] * (dips[split] - LOWEST.dip)
        evidence = float(squashed(total, is_apart[split]))
        for node in (int(each) for each in linkage[split, :2] if each >= n_groups):
            is_spared = evidence < 0 and small[split] not in (-1, node)
            if (owed := debt if is_spared else max(debt - evidence, 0)) < HOPELESS_DEBT:
                pending.append((node - n_groups, owed))
    return signs._replace(dip=dips)


def weigh(signs: Signs, dimension: float, is_apart: np.ndarray) -> np.ndarray:
    """The evidence for each split."""
    return squashed(_weights(dimension) @ np.array(signs), is_apart)


def _weights(dimension: float) -> np.ndarray:
    many = share_of_many(dimension)
    return (1 - many) * np.array(WEIGHTS_FOR_FEW) + many * np.array(WEIGHTS_FOR_MANY)


def share_of_many(dimension: float) -> float:
    """How far the weights for many dimensions apply."""
    return float(np.interp(dimension, (FEW_DIMENSIONS, MANY_DIMENSIONS), (0, 1)))


def squashed(total: np.ndarray, is_apart: np.ndarray) -> np.ndarray:
    """The evidence for a weighted sum of signs."""
    return np.tanh(np.where(is_apart, np.maximum(total, APART), total))


def _weaknesses(heights: np.ndarray, cuts: np.ndarray, n_components: int) -> np.ndarray:
    """The fall in log height from each split to that at twice its count, less that of one cloud."""
    n_within = len(heights) - n_components + 1
    damped = np.log(heights) - np.log1p(DAMPING_POINTS / (cuts + 0.01))
    logs, counts = np.sort(damped[:n_within]), len(heights) + 1 - np.arange(n_within)
    doubled = np.minimum(2 * counts + 1, len(heights) + 1)
    falls = logs - logs[len(heights) + 1 - doubled] - np.log(doubled / counts)
    return np.r_[falls, np.zeros(n_components - 1)]


def _weaker_sides(children: np.ndarray, sums: GroupSums, n_layers: int) -> np.ndarray:
    """For each split, the lesser of its sides' points, peak densities and mean densities."""

    def lower_bound(log_densities: float, points: float) -> float:
        return log_densities / points - 2 / (points + n_layers) ** 0.5

    points, densities = sums.points.tolist(), sums.log_densities.tolist()
    peaks = list(map(lower_bound, densities, points, strict=True))
    for a, b in child_pairs(children):
        points.append(points[a] + points[b])
        densities.append(densities[a] + densities[b])
        peaks.append(max(peaks[a], peaks[b], lower_bound(densities[-1], points[-1])))
    return np.array([points, peaks, np.divide(densities, points)])[:, children].min(axis=2)


def _inner_widths(
    children: np.ndarray, cuts: np.ndarray, group_points: np.ndarray, least: float
) -> np.ndarray:
    """For each split, the width of its narrower side: the border that divides it or its parts."""
    points = group_points.tolist()
    widths = [max(float(np.median(cuts)), least)] * len(points)
    for (a, b), cut in zip(child_pairs(children), cuts.tolist(), strict=True):
        points.append(points[a] + points[b])
        widths.append(max(cut, (widths[a] * points[a] + widths[b] * points[b]) / points[-1]))
    return np.array(widths)[children].min(axis=1)
