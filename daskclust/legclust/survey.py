"""Measures the density inside each group, and along the border of each split."""

from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.layers import Layers
from daskclust.legclust.weighting import Neighborhoods, affinity, paired_rows
from daskclust.neighbors.index import Index
from daskclust.runtime.jit import frozen, inline, kernel
from daskclust.runtime.simd import item
from daskclust.runtime.tasks import Tasks


class GroupSums(NamedTuple):
    rows: np.ndarray
    points: np.ndarray
    log_radii: np.ndarray
    log_densities: np.ndarray


class Borders(NamedTuple):
    """One entry for each row of the linkage matrix."""

    edges: np.ndarray
    affinities: np.ndarray
    log_densities: np.ndarray  # summed with those affinities as weights
    saddles: np.ndarray  # the highest log density that two groups touching across it both reach


def survey(
    index: Index, layers: Layers, groups: ScratchArray, linkage: np.ndarray, scratch: Scratch
) -> tuple[GroupSums, Borders]:
    log_densities = scratch.sibling().array((index.capacity,), np.float64)
    has_repeats = index.n_points < index.n_rows
    add_up = partial(_sum_groups, layers, has_repeats, groups, len(linkage) + 1, log_densities)
    sums = GroupSums(*Tasks.over(add_up, index.cells).reduce(np.add))
    group_densities, splits = sums.log_densities / sums.points, _split_table(linkage)
    measure = partial(_measure_cell, layers, log_densities, groups, group_densities, splits)
    return sums, Tasks.over(measure, index.cells).reduce(_combine)


def _sum_groups(
    layers: Layers,
    has_repeats: bool,
    groups: ScratchArray,
    n_groups: int,
    out: ScratchArray,
    cell: Span,
) -> np.ndarray:
    rows, log_radii = layers.counts.rows(*cell), np.log(layers.radii.rows(*cell))
    log_densities = -layers.dimension * log_radii
    if has_repeats:  # on a lattice, they carry all of the density
        around = layers.neighbors.rows(*cell)
        log_counts = np.log(rows) + np.log(layers.counts.view().take(around)).sum(axis=1)
        log_densities += log_counts / (layers.n_layers + 1)
    out.write(cell[0], log_densities)
    own = groups.rows(*cell).astype(np.intp)
    summed = (rows, None, log_radii, log_densities)
    return np.array([np.bincount(own, each, n_groups) for each in summed])


def _split_table(linkage: np.ndarray) -> np.ndarray:
    """Entry (l, g) is the highest split among the groups g to g + 2**l."""
    n_splits = len(linkage)
    last_group = list(range(n_splits + 1))
    table = np.zeros((n_splits.bit_length() + 1, n_splits), np.int32)
    for split, children in enumerate(linkage[:, :2].astype(int).tolist()):
        left, right = sorted(last_group[child] for child in children)
        table[0, left] = split
        last_group.append(right)
    for level in range(1, len(table)):
        step = 2 ** (level - 1)
        table[level, :-step] = np.maximum(table[level - 1, :-step], table[level - 1, step:])
    return table


def _measure_cell(
    layers: Layers,
    log_densities: ScratchArray,
    groups: ScratchArray,
    group_densities: np.ndarray,
    splits: np.ndarray,
    cell: Span,
) -> Borders:
    borders = Borders(*np.zeros((4, splits.shape[1])))
    borders.saddles[:] = -np.inf
    by_point, by_group = (log_densities.view(), groups.view()), frozen(group_densities)
    _measure(cell, layers.view(), *by_point, by_group, frozen(splits), borders)
    return borders


def _combine(a: Borders, b: Borders) -> Borders:
    return Borders._make([*map(np.add, a[:-1], b[:-1]), np.maximum(a.saddles, b.saddles)])


@kernel
def _measure(
    cell: Span,
    layers: Neighborhoods,
    log_densities: np.ndarray,
    groups: np.ndarray,
    group_densities: np.ndarray,
    splits: np.ndarray,
    borders: Borders,
) -> None:
    neighbors = layers.neighbors
    for point in range(cell[0], cell[1]):
        own = groups[point]
        for layer in range(neighbors.shape[1]):
            other = np.uint32(item(neighbors, (point, layer)))
            if groups[other] == own:
                continue
            split = _split_between(splits, min(own, groups[other]), max(own, groups[other]))
            weight = affinity(layers, point, other) * paired_rows(layers, point, other)
            lower = min(group_densities[own], group_densities[groups[other]])
            both = log_densities[point] + log_densities[other]
            borders.edges[split] += 1
            borders.affinities[split] += weight
            borders.log_densities[split] += weight * both / 2
            borders.saddles[split] = max(borders.saddles[split], lower)


@inline
def _split_between(splits: np.ndarray, first: int, last: int) -> int:
    level = 0
    while 2 << level <= last - first:
        level += 1
    return max(splits[level, first], splits[level, last - (1 << level)])
