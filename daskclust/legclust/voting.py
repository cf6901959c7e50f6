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
from daskclust.legclust.neighborhoods import Neighborhoods
from daskclust.legclust.weighting import affinity, paired_rows
from daskclust.neighbors.index import Index
from daskclust.runtime.jit import inline, kernel
from daskclust.runtime.simd import LANES, item, lane_bits, load, narrow, where
from daskclust.runtime.tasks import Tasks

ROUNDS = 3


def smooth_groups(
    index: Index,
    layers: Layers,
    groups: ScratchArray,
    group_rows: np.ndarray,
    least_rows: int,
    scratch: Scratch,
) -> ScratchArray:
    """A group that would keep fewer than `least_rows` of its rows keeps them all."""
    if len(group_rows) == 1:
        return groups
    temporary, voted = scratch.sibling(), groups
    for place in [temporary] * (ROUNDS - 1) + [scratch]:
        before, voted = voted, place.array((index.capacity,), np.int32)
        vote = partial(_vote_in_cell, layers, groups, len(group_rows), before, voted)
        lost_rows = Tasks.over(vote, index.cells).reduce(np.add)
    restored = (lost_rows > 0) & (group_rows - lost_rows < least_rows)
    if restored.any():
        Tasks.over(partial(_restore, groups, restored, voted), index.cells).compute()
    return voted


def _vote_in_cell(
    layers: Layers,
    original: ScratchArray,
    n_groups: int,
    before: ScratchArray,
    after: ScratchArray,
    cell: Span,
) -> np.ndarray:
    """Returns the rows that each original group has lost so far."""
    voted = before.rows(*cell).copy()
    places, weights = np.zeros((2, -(-layers.n_layers // LANES) * LANES))
    places[:] = np.inf
    _vote(cell[0], layers.view(), before.view(), places, weights, voted)
    after.write(cell[0], voted)
    old = original.rows(*cell)
    moved = np.flatnonzero(old != voted)
    return np.bincount(old[moved], layers.counts.rows(*cell)[moved], n_groups)


def _restore(original: ScratchArray, restored: np.ndarray, voted: ScratchArray, cell: Span) -> None:
    old = original.rows(*cell)
    voted.write(cell[0], np.where(restored.take(old), old, voted.rows(*cell)))


@kernel
def _vote(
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
