"""Smooths the borders of groups and clusters, which merging leaves ragged.

Groups are numbered by their place among the dendrogram's leaves, where every cluster of every cut
is a run of places. If any cluster holds most of a point's neighbours, it holds their median
place. One vote therefore serves all cuts.

In many dimensions, most of a point's neighbours lie in other groups. That vote would empty the
groups, so it is mostly undone. A last vote is therefore held among the automatic cut's clusters.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.layers import Layers
from daskclust.legclust.neighborhoods import Neighborhoods
from daskclust.legclust.weighting import affinity, paired_rows
from daskclust.neighbors.graph import NeighborGraph
from daskclust.runtime.jit import inline, kernel, readonly
from daskclust.runtime.simd import LANES, item, lane_bits, load, narrow, where

# A vote counts by this power of its cluster's rows: midway between counting neighbours (0), by
# which large clusters swallow small ones, and comparing shares of the clusters (-1).
SIZE_EXPONENT = -0.5

# Takes all points' groups and a cell, and gives the new groups of the cell's points.
Vote = Callable[[Layers, ScratchArray, Span], np.ndarray]


class Grouping(NamedTuple):
    of_point: ScratchArray
    rows: np.ndarray  # of each group


def vote_on_groups(
    graph: NeighborGraph, layers: Layers, groups: Grouping, least_rows: int
) -> Grouping:
    """Each point moves to the median place of its neighbours."""
    if len(groups.rows) == 1:
        return groups
    return _hold_vote(graph, layers, groups, _median_vote, least_rows)


def vote_on_clusters(
    graph: NeighborGraph,
    layers: Layers,
    groups: Grouping,
    cluster_of_group: np.ndarray,
    least_rows: int,
) -> Grouping:
    """A point that another cluster wins joins the group of its first neighbour in that cluster."""
    weights = np.bincount(cluster_of_group, groups.rows) ** SIZE_EXPONENT
    if len(weights) == 1:
        return groups
    vote = partial(_plurality_vote, cluster_of_group, weights)
    return _hold_vote(graph, layers, groups, vote, least_rows)


def _hold_vote(
    graph: NeighborGraph, layers: Layers, groups: Grouping, vote: Vote, least_rows: int
) -> Grouping:
    """A group keeps all of its rows if it would keep too few, or could never have a majority."""
    voted = graph.new_values(np.int32)
    in_cell = partial(_vote_in_cell, vote, layers, groups, voted)
    restored = groups.rows - graph.reduce(in_cell) < least_rows
    restored |= 2 * (groups.rows - 1) <= layers.n_layers
    settled = graph.new_values(np.int32)
    settle = partial(_settle, layers.counts, groups.of_point, restored, voted, settled)
    return Grouping(settled, graph.reduce(settle))


def _vote_in_cell(
    vote: Vote, layers: Layers, groups: Grouping, out: ScratchArray, cell: Span
) -> np.ndarray:
    """Returns the rows that each group loses."""
    out.write(cell[0], voted := vote(layers, groups.of_point, cell))
    old = groups.of_point.rows(*cell)
    moved = np.flatnonzero(old != voted)
    return np.bincount(old[moved], layers.counts.rows(*cell)[moved], len(groups.rows))


def _settle(
    counts: ScratchArray,
    original: ScratchArray,
    restored: np.ndarray,
    voted: ScratchArray,
    out: ScratchArray,
    cell: Span,
) -> np.ndarray:
    """Returns the rows of each group."""
    old = original.rows(*cell)
    out.write(cell[0], new := np.where(restored.take(old), old, voted.rows(*cell)))
    return np.bincount(new, counts.rows(*cell), len(restored)).astype(np.int64)


def _median_vote(layers: Layers, groups: ScratchArray, cell: Span) -> np.ndarray:
    voted = groups.rows(*cell).copy()
    places, weights = np.zeros((2, -(-layers.n_layers // LANES) * LANES))
    places[:] = np.inf
    _move_to_medians(cell[0], layers.view(), groups.view(), places, weights, voted)
    return voted


def _plurality_vote(
    cluster_of_group: np.ndarray,
    weights: np.ndarray,
    layers: Layers,
    groups: ScratchArray,
    cell: Span,
) -> np.ndarray:
    voted, tally = groups.rows(*cell).copy(), np.zeros(len(weights))
    tables = (readonly(cluster_of_group), readonly(weights))
    _move_to_winners(cell[0], layers.view(), groups.view(), *tables, tally, voted)
    return voted


@kernel
def _move_to_winners(
    start: int,
    layers: Neighborhoods,
    groups: np.ndarray,
    cluster_of_group: np.ndarray,
    weights: np.ndarray,
    tally: np.ndarray,
    voted: np.ndarray,
) -> None:
    for i in range(len(voted)):
        point, own, near = start + i, cluster_of_group[voted[i]], layers.neighbors[start + i]
        n_others = 0
        for layer in range(len(near)):
            n_others += item(cluster_of_group, (item(groups, (near[layer],)),)) != own
        if n_others == 0:
            continue
        tally[own] = layers.counts[point] - 1  # a point's copies vote with it
        for layer in range(len(near)):
            tally[cluster_of_group[groups[near[layer]]]] += paired_rows(layers, point, near[layer])
        best, tally[own] = tally[own] * weights[own], 0
        for layer in range(len(near)):
            group = groups[near[layer]]
            cluster = cluster_of_group[group]
            if tally[cluster] * weights[cluster] > best:
                best, voted[i] = tally[cluster] * weights[cluster], group
            tally[cluster] = 0


@kernel
def _move_to_medians(
    start: int,
    layers: Neighborhoods,
    groups: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
    voted: np.ndarray,
) -> None:
    neighbors, counts = layers.neighbors, layers.counts
    for i in range(len(voted)):
        point, own, near = start + i, voted[i], neighbors[start + i]
        n_others = 0
        for layer in range(len(near)):
            n_others += item(groups, (near[layer],)) != own
        if n_others == 0:
            continue
        # A point's copies vote with it.
        whole = (counts[point] - 1) * affinity(layers, point, point)
        below = above = 0.0
        for layer in range(len(near)):
            other = near[layer]
            group = item(groups, (other,))
            weight = affinity(layers, point, other) * paired_rows(layers, point, other)
            weights[layer] = weight
            whole += weight
            below += weight * (group < own)
            above += weight * (group > own)
        if max(below, above) > whole / 2:
            side = 1.0 if below > above else -1.0
            for layer in range(len(near)):
                places[layer] = side * item(groups, (near[layer],))
            voted[i] = side * _median(places, weights, whole / 2)


@inline
def _median(places: np.ndarray, weights: np.ndarray, half: float) -> float:
    """The lowest place by which more than `half` of the weight has been passed."""
    lowest = np.inf
    for start in range(0, len(places), LANES):
        candidates, passed = load(places, (start,)), narrow(0.0)
        for layer in range(len(places)):
            is_passed = item(places, (layer,)) <= candidates
            passed = passed + where(is_passed, item(weights, (layer,)), 0.0)
        majorities = lane_bits(half < passed)
        for lane in range(LANES):
            place = item(places, (start + lane,))
            lowest = min(lowest, place if majorities >> lane & 1 else np.inf)
    return lowest
