"""Samples of an index's points. They go by keys, so that no order of the rows changes them."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Span
from daskclust.neighbors.distinct import HASH_RANGE
from daskclust.neighbors.index import Index, StoredTree
from daskclust.runtime.tasks import Tasks


class PointSample(NamedTuple):
    numbers: np.ndarray
    values: np.ndarray
    keys: np.ndarray
    groups: np.ndarray


def least_key(share: ArrayLike) -> np.ndarray:
    """The key that about this share of the points reach."""
    return HASH_RANGE * (1 - np.asarray(share))


def sample_points(
    index: Index, least_keys: np.ndarray, groups: ScratchArray | None = None
) -> PointSample:
    """The points that reach their group's least key, in order. Without groups, all are in one."""
    parts = Tasks.over(partial(_sample_cell, index.tree, least_keys, groups), index.cells).compute()
    return PointSample(*map(np.concatenate, zip(*parts, strict=True)))


def _sample_cell(
    tree: StoredTree, least_keys: np.ndarray, groups: ScratchArray | None, cell: Span
) -> PointSample:
    keys = tree.keys.rows(*cell)
    own = groups.rows(*cell) if groups else np.zeros(len(keys), np.int32)
    chosen = np.flatnonzero(keys >= least_keys.take(own))
    return PointSample(cell[0] + chosen, tree.points.rows(*cell)[chosen], keys[chosen], own[chosen])
