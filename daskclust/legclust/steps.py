"""Tells the gaps between curves from those that chance leaves in one.

Along a curve that is sampled at random, the steps from point to point are exponential. So the
chance that a gap is r times the longest of n steps is n B(n, r + 1), whatever the density. Evenly
sampled curves pass this test at gaps so narrow that the last layers still reach across them.
"""

from functools import partial

import numpy as np
from scipy.special import beta

from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.dendrogram import child_pairs
from daskclust.legclust.layers import SMALLEST_RADIUS, Layers
from daskclust.legclust.splits import Splits, split_between, split_table
from daskclust.neighbors.graph import NeighborGraph
from daskclust.runtime.jit import all_readonly, inline, kernel

SIGNIFICANCE = 0.05  # the chance that any step of the data passes for a gap

Lengths = tuple[np.ndarray, np.ndarray]  # each group's longest step, each split's shortest edge


def clear_gaps(
    graph: NeighborGraph,
    layers: Layers,
    groups: ScratchArray,
    group_points: np.ndarray,
    linkage: np.ndarray,
) -> np.ndarray:
    """For each split, whether its shortest edge is too long to be a step of its sides."""
    measure = partial(_measure_cell, graph.points, layers, groups, split_table(linkage))
    group_steps, gaps = graph.reduce(measure, _combine)
    steps, points, are_clear = group_steps.tolist(), group_points.tolist(), []
    for (a, b), gap in zip(child_pairs(linkage), gaps.tolist(), strict=True):
        step, n = max(steps[a], steps[b], SMALLEST_RADIUS), min(points[a], points[b])
        is_clear = gap > step and graph.n_points * n * beta(n, gap / step + 1) < SIGNIFICANCE
        are_clear.append(is_clear)
        steps.append(step if is_clear else max(step, gap))
        points.append(points[a] + points[b])
    return np.array(are_clear)


def _measure_cell(
    points: ScratchArray, layers: Layers, groups: ScratchArray, splits: Splits, cell: Span
) -> Lengths:
    steps, gaps = np.zeros(len(splits.levels) + 1), np.full(len(splits.levels), np.inf)
    by_point = (points.view(), layers.neighbors.view(), groups.view())
    _measure(cell, *by_point, all_readonly(splits), steps, gaps)
    return np.sqrt(steps), np.sqrt(gaps)


def _combine(a: Lengths, b: Lengths) -> Lengths:
    return np.maximum(a[0], b[0]), np.minimum(a[1], b[1])


@kernel
def _measure(
    cell: Span,
    points: np.ndarray,
    neighbors: np.ndarray,
    groups: np.ndarray,
    splits: Splits,
    steps: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """A point's steps lead to its nearest neighbour, and to the nearest on its other side."""
    for point in range(cell[0], cell[1]):
        own, nearest, ahead, behind = groups[point], point, np.inf, np.inf
        for other in neighbors[point]:
            square, group = _product(points, point, other, other), groups[other]
            if group != own:
                split = split_between(splits, min(own, group), max(own, group))
                gaps[split] = min(gaps[split], square)
            if square < ahead:
                nearest, ahead = other, square
        for other in neighbors[point]:
            if groups[other] == own and _product(points, point, nearest, other) < 0:
                behind = min(behind, _product(points, point, other, other))
        steps[own] = max(steps[own], behind if behind < np.inf else ahead)


@inline
def _product(points: np.ndarray, origin: int, a: int, b: int) -> float:
    """The scalar product of the vectors from one point to two others."""
    total = 0.0
    for column in range(points.shape[1]):
        start = np.float64(points[origin, column])
        total += (points[a, column] - start) * (points[b, column] - start)
    return total
