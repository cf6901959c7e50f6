"""How many clusters a dendrogram shows.

Each split gets evidence from -1 (a chance line through one cluster) to 1 (a real border), and
the best count is the one whose splits have the largest sum. The weights were fitted to generated
data: blobs, curves, mixed shapes, heavy tails, and single clouds with nothing to find.
"""

from typing import NamedTuple

import numpy as np

from daskclust.legclust.dendrogram import child_pairs
from daskclust.legclust.survey import Borders, GroupSums


class Signs(NamedTuple):
    """What speaks for each split, the first split first."""

    # The log density of the lower of the two peaks, over that along the border.
    valley: np.ndarray
    # The same over the highest pass between them, which grows certain as the clusters grow wide.
    summit: np.ndarray
    # How wide the sides are for their size. Chance alone leaves gaps in a thin curve.
    width: np.ndarray
    # How much weaker the split is than those at twice the count, beyond what one cloud shows.
    weakness: np.ndarray
    # The share of splits so far that cut no edge at all. Beside those, others need more proof.
    apart: np.ndarray


WEIGHTS = np.array([1.3, 0.4, 1.5, 1.1, -1.6])
THRESHOLD = 1.2
# Peaks and widths grow with the rows even in a single cloud, so they count only up to here.
HIGHEST_OVER_MEAN, WIDEST = 0.4, 0.5
# A border is credited with this many more points' edges, so that a few missing ones say little.
IMAGINED_POINTS = 2
DEEPEST_PASS = 3.0
GRAIN = 0.5
MOST_OTHER_COUNTS = 3


def score_counts(
    linkage: np.ndarray, n_components: int, sums: GroupSums, borders: Borders, n_layers: int
) -> np.ndarray:
    """The summed evidence for 1, 2, 3... clusters."""
    evidence = np.ones(len(linkage))
    if len(linkage) >= n_components:
        found = _signs(linkage, n_components, sums, borders, n_layers)
        evidence[n_components - 1 :] = np.tanh(WEIGHTS @ np.array(found) - THRESHOLD)
    # Measured data is often grainy at the scale of the groups, so the finest counts need more.
    evidence -= GRAIN * np.arange(len(linkage)) / max(len(linkage), 1)
    return np.r_[0, np.cumsum(evidence)]


def plausible_counts(linkage: np.ndarray, scores: np.ndarray) -> dict[int, float]:
    """The best count, the runners-up, and those at the widest gaps in height, best first."""
    by_score = np.argsort(-scores, kind="stable")[:MOST_OTHER_COUNTS]
    gaps = -np.diff(np.log(linkage[::-1, 2]))[: 2 * by_score.max() + MOST_OTHER_COUNTS]
    chosen = np.union1d(by_score, 1 + np.argsort(-gaps, kind="stable")[:MOST_OTHER_COUNTS])
    return {int(i) + 1: float(scores[i]) for i in sorted(chosen, key=lambda i: -scores[i])}


def _signs(
    linkage: np.ndarray, n_components: int, sums: GroupSums, borders: Borders, n_layers: int
) -> Signs:
    """For the splits within components."""
    n_splits = len(linkage) - n_components + 1
    children = linkage[:n_splits, :2].astype(np.intp)
    edges, affinities, log_densities, saddles = (each[:n_splits] for each in borders)
    cut_points = edges / n_layers
    points, peak, inner, mean = _weaker_sides(children, cut_points, sums, n_layers)
    # Votes can wear a border of very few edges away.
    border = np.divide(log_densities, affinities, out=peak - DEEPEST_PASS, where=affinities > 0)

    counts = np.arange(n_components + 1, len(linkage) + 2)
    damping = np.log1p(IMAGINED_POINTS / (cut_points + 0.01))
    heights = np.sort(np.log(linkage[:n_splits, 2]) - damping)[::-1]
    doubled = np.minimum(2 * counts + 1, counts[-1])
    return Signs(
        valley=(np.minimum(peak, mean + HIGHEST_OVER_MEAN) - border)[::-1],
        summit=(np.clip(peak - saddles, 0, DEEPEST_PASS) * np.sqrt(inner))[::-1],
        width=np.minimum(np.log(inner / np.sqrt(points)), WIDEST)[::-1],
        weakness=heights - heights[doubled - counts[0]] - np.log(doubled / counts),
        apart=(n_components - 1) / (counts - 1),
    )


def _weaker_sides(
    children: np.ndarray, cut_points: np.ndarray, sums: GroupSums, n_layers: int
) -> np.ndarray:
    """For each split, the lesser of its sides' points, peak densities, widths and mean densities.

    A cluster's width is the border, in points, that it takes to divide it or its typical part.
    """

    def lower_bound(log_densities: float, points: float) -> float:
        return log_densities / points - 2 / (points + n_layers) ** 0.5

    points, densities = sums.points.tolist(), sums.log_densities.tolist()
    peaks = list(map(lower_bound, densities, points))
    widths = [max(float(np.median(cut_points)), 1 / n_layers)] * len(points)
    for (a, b), cut in zip(child_pairs(children), cut_points.tolist(), strict=True):
        points.append(points[a] + points[b])
        densities.append(densities[a] + densities[b])
        peaks.append(max(peaks[a], peaks[b], lower_bound(densities[-1], points[-1])))
        widths.append(max(cut, (widths[a] * points[a] + widths[b] * points[b]) / points[-1]))
    return np.array([points, peaks, widths, np.divide(densities, points)])[:, children].min(axis=2)
