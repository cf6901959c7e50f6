"""Finds the split that parts two groups, which is the highest one between their places."""

from typing import NamedTuple

import numpy as np

from daskclust.legclust.dendrogram import child_pairs, group_ranges
from daskclust.runtime.jit import inline
from daskclust.runtime.simd import item


class Splits(NamedTuple):
    highest: np.ndarray  # at (l, g), among the groups g to g + 2**l
    levels: np.ndarray  # at d - 1, the largest l with 2**l <= d


def split_table(linkage: np.ndarray) -> Splits:
    n_splits, ranges = len(linkage), group_ranges(linkage)
    left_groups = [min(ranges[a][1], ranges[b][1]) - 1 for a, b in child_pairs(linkage)]
    highest = np.zeros((n_splits.bit_length() + 1, n_splits), np.int32)
    highest[0, left_groups] = np.arange(n_splits)
    for level in range(1, len(highest)):
        below, step = highest[level - 1], 2 ** (level - 1)
        highest[level, :-step] = np.maximum(below[:-step], below[step:])
    return Splits(highest, levels=np.frexp(np.arange(1, n_splits + 1))[1] - 1)


@inline
def split_between(splits: Splits, first: int, last: int) -> int:
    level = item(splits.levels, (last - first - 1,))
    second = last - (1 << level)
    return max(item(splits.highest, (level, first)), item(splits.highest, (level, second)))
