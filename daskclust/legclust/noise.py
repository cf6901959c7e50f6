"""Tells noise from the clusters that it lies in."""

import math
from functools import partial

import numpy as np

from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.layers import Layers
from daskclust.legclust.survey import GroupSums
from daskclust.neighbors.index import Index
from daskclust.runtime.tasks import Tasks

NOISE = -1
# In a Gaussian cluster, the log of the radius has a standard deviation of 1 / sqrt(2 d).
DEVIATIONS = 2.5


def noise_radii(sums: GroupSums, label_of_group: np.ndarray, dimension: float) -> np.ndarray:
    """For each group, the radius beyond which a point is too sparse for its cluster."""
    typical = np.bincount(label_of_group, sums.log_radii) / np.bincount(label_of_group, sums.points)
    return np.exp(typical + DEVIATIONS / math.sqrt(2 * dimension))[label_of_group]


def mark_noise(
    index: Index, layers: Layers, groups: ScratchArray, limits: np.ndarray, scratch: Scratch
) -> ScratchArray:
    """The groups, with NOISE for the points whose radius is beyond their group's limit."""
    marked = scratch.array((index.capacity,), np.int32)
    Tasks.over(partial(_mark, layers, groups, limits, marked), index.cells).compute()
    return marked


def _mark(
    layers: Layers, groups: ScratchArray, limits: np.ndarray, out: ScratchArray, cell: Span
) -> None:
    own = groups.rows(*cell)
    is_sparse = layers.radii.rows(*cell) > limits.take(own)
    is_rare = layers.counts.rows(*cell) <= layers.n_layers
    out.write(cell[0], np.where(is_sparse & is_rare, NOISE, own))
