"""Measures the density inside each group, and along the border of each split."""

from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.layers import Layers
from daskclust.legclust.neighborhoods import (
    ALL_POINTS,
    Neighborhoods,
    count_shared,
    list_leaving,
    padded_neighbors,
    prefetch_leaving,
    sampling_strides,
    sampling_weight,
)
from daskclust.legclust.splits import Splits, split_between, split_table
from daskclust.legclust.weighting import affinity, paired_rows
from daskclust.neighbors.graph import NeighborGraph, least_key
from daskclust.runtime.jit import all_readonly, kernel, readonly
from daskclust.runtime.simd import item

OVERLAP_EDGES, FEWEST_OVERLAP_POINTS = 2048, 30  # of the sample that tells the typical overlap


class GroupSums(NamedTuple):
    points: np.ndarray
    log_radii: np.ndarray
    log_densities: np.ndarray


class Borders(NamedTuple):
    """One entry for each row of the linkage matrix."""

    edges: np.ndarray
    overlaps: np.ndarray  # the edges, each weighed by the neighbours that its ends share
    affinities: np.ndarray
    log_densities: np.ndarray  # summed with those affinities as weights
    saddles: np.ndarray  # the highest log density that two groups touching across it both reach


def survey(
    graph: NeighborGraph, layers: Layers, groups: ScratchArray, linkage: np.ndarray
) -> tuple[GroupSums, Borders]:
    log_densities = graph.new_values(np.float64)
    has_repeats = graph.n_points < graph.n_rows
    add_up = partial(_sum_groups, layers, has_repeats, groups, len(linkage) + 1, log_densities)
    sums = GroupSums(*graph.reduce(add_up))
    group_densities, splits = sums.log_densities / sums.points, split_table(linkage)
    # Only the cells of a bounded search number their points alike under any budget.
    strides = sampling_strides(sums.points) if graph.search.buckets else ALL_POINTS
    measure = partial(
        _measure_cell, layers, log_densities, groups, group_densities, strides, splits
    )
    borders = graph.reduce(measure, _combine)
    typical = _typical_overlap(graph, layers) if len(linkage) else 1.0
    return sums, borders._replace(overlaps=borders.overlaps / typical)


def _typical_overlap(graph: NeighborGraph, layers: Layers) -> float:
    """The mean over the edges of a sample of points."""
    wanted = max(OVERLAP_EDGES / layers.n_layers, FEWEST_OVERLAP_POINTS)
    points = graph.sample(least_key([wanted / graph.n_points])).numbers
    near = layers.neighbors.take(points)
    beyond, own = layers.neighbors.take(near.ravel()), padded_neighbors(layers.n_layers)
    return _sum_overlaps(readonly(near), readonly(beyond), own) / near.size


@kernel
def _sum_overlaps(near: np.ndarray, beyond: np.ndarray, own: np.ndarray) -> int:
    """`beyond` has the neighbours of each entry of `near`."""
    total, n_layers = 0, near.shape[1]
    for point in range(len(near)):
        for layer in range(n_layers):
            own[layer] = near[point, layer]
        for other in range(point * n_layers, (point + 1) * n_layers):
            total += (1 + count_shared(own, beyond, other)) ** 2
    return total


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
        log_counts = np.log(rows) + np.log(layers.counts.take(around)).sum(axis=1)
        log_densities += log_counts / (layers.n_layers + 1)
    out.write(cell[0], log_densities)
    own = groups.rows(*cell).astype(np.intp)
    summed = (None, log_radii, log_densities)
    return np.array([np.bincount(own, each, n_groups) for each in summed])


def _measure_cell(
    layers: Layers,
    log_densities: ScratchArray,
    groups: ScratchArray,
    group_densities: np.ndarray,
    strides: np.ndarray,
    splits: Splits,
    cell: Span,
) -> Borders:
    borders = Borders(*np.zeros((5, len(splits.levels))))
    borders.saddles[:] = -np.inf
    by_point, leaving = (log_densities.view(), groups.view()), np.empty(layers.n_layers, np.uint32)
    own = padded_neighbors(layers.n_layers)
    by_group, splits = (readonly(group_densities), readonly(strides)), all_readonly(splits)
    _measure(cell, layers.view(), *by_point, *by_group, splits, leaving, own, borders)
    return borders


def _combine(a: Borders, b: Borders) -> Borders:
    return Borders(
        edges=a.edges + b.edges,
        overlaps=a.overlaps + b.overlaps,
        affinities=a.affinities + b.affinities,
        log_densities=a.log_densities + b.log_densities,
        saddles=np.maximum(a.saddles, b.saddles),
    )


@kernel
def _measure(
    cell: Span,
    layers: Neighborhoods,
    log_densities: np.ndarray,
    groups: np.ndarray,
    group_densities: np.ndarray,
    strides: np.ndarray,
    splits: Splits,
    leaving: np.ndarray,
    near: np.ndarray,
    borders: Borders,
) -> None:
    neighbors = layers.neighbors
    for point in range(cell[0], cell[1]):
        own = groups[point]
        times = sampling_weight(point, own, strides)
        if times == 0:
            continue
        n_leaving = list_leaving(neighbors, point, groups, leaving)
        prefetch_leaving(layers, point, leaving, n_leaving)
        for layer in range(neighbors.shape[1] if n_leaving else 0):
            near[layer] = item(neighbors, (point, layer))
        for i in range(n_leaving):
            other = item(neighbors, (point, leaving[i]))
            group = item(groups, (other,))
            split = split_between(splits, min(own, group), max(own, group))
            weight = times * affinity(layers, point, other) * paired_rows(layers, point, other)
            lower = min(group_densities[own], group_densities[group])
            both = log_densities[point] + item(log_densities, (other,))
            borders.edges[split] += times
            borders.overlaps[split] += times * (1 + count_shared(near, neighbors, other)) ** 2
            borders.affinities[split] += weight
            borders.log_densities[split] += weight * both / 2
            borders.saddles[split] = max(borders.saddles[split], lower)
