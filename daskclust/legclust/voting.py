"""Smooths the borders between groups, which merging leaves ragged.

Groups are numbered by their place among the dendrogram's leaves, where every cluster of every cut
is a run of places. If any cluster holds most of a point's neighbours, it holds their median
place. One vote therefore serves all cuts.
"""

from functools import partial

import numpy as np

from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.layers import Layers
from daskclust.legclust.weighting import Weighting, affinity
from daskclust.neighbors.index import Index
from daskclust.runtime.jit import inline, kernel
from daskclust.runtime.simd import LANES, item, lane_bits, load, narrow, where
from daskclust.runtime.tasks import Tasks

ROUNDS = 3


def smooth_groups(
    index: Index,
    layers: Layers,
    rule: Weighting,
    groups: ScratchArray,
    group_rows: np.ndarray,
    least_rows: int,
    scratch: Scratch,
) -> ScratchArray:
    """A group that would keep fewer than `least_rows` of its rows keeps them all."""
    temporary, voted = scratch.sibling(), groups
    for _ in range(ROUNDS if len(group_rows) > 1 else 0):
        before, voted = voted, temporary.array((index.capacity,), np.int32)
        vote = partial(_vote_in_cell, layers, index.counts, rule, before, voted)
        Tasks.over(vote, index.cells).compute()
    count_lost = partial(_lost_rows, index.counts, groups, voted, len(group_rows))
    restored = group_rows - Tasks.over(count_lost, index.cells).reduce(np.add) < least_rows
    smoothed = scratch.array((index.capacity,), np.int32)
    Tasks.over(partial(_settle, groups, voted, restored, smoothed), index.cells).compute()
    return smoothed


def _vote_in_cell(
    layers: Layers,
    counts: ScratchArray,
    rule: Weighting,
    before: ScratchArray,
    after: ScratchArray,
    cell: Span,
) -> None:
    neighbors, voted = layers.neighbors.view(), before.rows(*cell).copy()
    space = np.zeros((2, -(-neighbors.shape[1] // LANES) * LANES))
    space[0] = np.inf
    _vote(cell[0], neighbors, layers.radii.view(), counts.view(), rule, before.view(), space, voted)
    after.write(cell[0], voted)


def _lost_rows(
    counts: ScratchArray, before: ScratchArray, after: ScratchArray, n_groups: int, cell: Span
) -> np.ndarray:
    moved = np.flatnonzero(before.rows(*cell) != after.rows(*cell))
    return np.bincount(before.rows(*cell)[moved], counts.rows(*cell)[moved], n_groups)


def _settle(
    before: ScratchArray, after: ScratchArray, restored: np.ndarray, out: ScratchArray, cell: Span
) -> None:
    old = before.rows(*cell)
    out.write(cell[0], np.where(restored.take(old), old, after.rows(*cell)))


@kernel
def _vote(
    start: int,
    neighbors: np.ndarray,
    radii: np.ndarray,
    counts: np.ndarray,
    rule: Weighting,
    groups: np.ndarray,
    space: np.ndarray,
    voted: np.ndarray,
) -> None:
    places, weights = space[0], space[1]
    for i in range(len(voted)):
        point, own, near = start + i, voted[i], neighbors[start + i]
        n_others = 0
        for layer in range(len(near)):
            n_others += item(groups, (near[layer],)) != own
        if n_others == 0:
            continue
        # A point's copies vote with it.
        whole = (counts[point] - 1) * affinity(radii[point], radii[point], rule)
        below = above = 0.0
        for layer in range(len(near)):
            other = np.uint32(near[layer])
            weight = affinity(radii[point], radii[other], rule) * min(counts[point], counts[other])
            weights[layer] = weight
            whole += weight
            below += weight * (groups[other] < own)
            above += weight * (groups[other] > own)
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
            passed = passed + where(
                item(places, (layer,)) <= candidates, item(weights, (layer,)), 0.0
            )
        majorities = lane_bits(half < passed)
        for lane in range(LANES):
            lowest = min(
                lowest, item(places, (start + lane,)) if majorities >> lane & 1 else np.inf
            )
    return lowest
