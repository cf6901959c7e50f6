"""Tells noise from the clusters that it lies in."""

import math
from functools import partial

import numpy as np

from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.layers import Layers
from daskclust.legclust.survey import GroupSums
from daskclust.neighbors.graph import NeighborGraph

NOISE = -1
# In a Gaussian cluster, the log of the radius has a standard deviation of 1 / sqrt(2 d).
DEVIATIONS = 2.5


def noise_radii(sums: GroupSums, label_of_group: np.ndarray, dimension: float) -> np.ndarray:
    """For each group, the radius beyond which a point is too sparse for its cluster."""
    typical = np.bincount(label_of_group, sums.log_radii) / np.bincount(label_of_group, sums.points)
    return np.exp(typical + DEVIATIONS / math.sqrt(2 * dimension))[label_of_group]


def mark_noise(
    graph: NeighborGraph, layers: Layers, groups: ScratchArray, limits: np.ndarray
) -> ScratchArray:
    """The groups, with NOISE for the points whose radius is beyond their group's limit."""
    return graph.map(partial(_mark, layers, groups, limits), np.int32)


def _mark(layers: Layers, groups: ScratchArray, limits: np.ndarray, cell: Span) -> np.ndarray:
    own = groups.rows(*cell)
    is_sparse = layers.radii.rows(*cell) > limits.take(own)
    is_rare = layers.counts.rows(*cell) <= layers.n_layers
    return np.where(is_sparse & is_rare, NOISE, own)
