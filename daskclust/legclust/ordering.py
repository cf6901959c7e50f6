"""Puts the splits in the order in which they are made, so that the automatic answer is a cut.

The convincing splits come first. They are those of the pruning with the most evidence. The
clusters that they leave are then merged anew with an eye to their sizes, so that a small island
joins a neighbour before two large clusters join each other.

A *speck* is a side of a split that is small beside the other, and that the evidence does not
uphold. Large data has many near the top of the tree. Those above a convincing split merge first.
"""

import heapq
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from daskclust.legclust.dendrogram import child_pairs, count_leaves, roots_of_groups


class ClusterGraph(NamedTuple):
    sizes: list[float]
    links: list[dict[int, float]]  # for each cluster, the weight of its edges to each other one


def split_gains(linkage: np.ndarray, evidence: np.ndarray, small_sides: np.ndarray) -> np.ndarray:
    """The price per cluster up to which each split is part of the best pruning.

    That is the mean evidence of the best subtree that it opens, and no more than its parent's
    (Horn, 1972). So a weak split is carried by strong ones below it. A split that only parts a
    speck from the rest neither is carried nor holds the rest back.
    """
    n_groups, specks = len(linkage) + 1, np.where(evidence < 0, small_sides, -1).tolist()
    gains: list[float] = []
    blocks: dict[int, list[tuple[float, int]]] = {}  # of each branch: minus a mean, and a count
    for (a, b), own, speck in zip(child_pairs(linkage), evidence.tolist(), specks, strict=True):
        total, count = own, 1
        if speck >= 0:
            below = blocks.pop(a + b - speck, [])
        else:
            few, below = sorted((blocks.pop(a, []), blocks.pop(b, [])), key=len)
            for block in few:
                heapq.heappush(below, block)
            while below and -below[0][0] > total / count:
                negative_mean, size = heapq.heappop(below)
                total, count = total - negative_mean * size, count + size
            heapq.heappush(below, (-total / count, count))
        blocks[n_groups + len(gains)] = below
        gains.append(total / count)
    limits = [math.inf] * (2 * n_groups - 1)
    for split, children in reversed(list(enumerate(child_pairs(linkage)))):
        gains[split] = min(gains[split], limit := limits[n_groups + split])
        for child in children:
            limits[child] = gains[split] if specks[split] in (-1, child) else limit
    return np.array(gains)


def convincing_first(
    linkage: np.ndarray, is_convincing: np.ndarray, graph_of: Callable[[np.ndarray], ClusterGraph]
) -> np.ndarray:
    """The linkage matrix in its new order. `graph_of` takes the cluster of each group."""
    if not is_convincing.any():
        return linkage
    n_groups = len(linkage) + 1
    is_cut, is_speck = _with_ancestors(linkage, is_convincing)
    within, numbers = linkage[~is_cut], np.r_[:n_groups, n_groups - 1 + np.cumsum(~is_cut)]
    specks = numbers[is_speck]
    within[:, :2] = numbers[within[:, :2].astype(np.intp)]
    roots, clusters = np.unique(roots_of_groups(within, n_groups), return_inverse=True)
    merges = _merge_clusters(graph_of(clusters), np.isin(roots, specks).tolist())
    nodes = np.r_[roots, n_groups + len(within) : 2 * n_groups - 1]
    # A merge can cost less than one that it builds on, and heights must still rise.
    costs = np.maximum.accumulate(merges[:, 2]) * (1 + 1e-9 * np.arange(len(merges)))
    heights = 2 * within[:, 2].max(initial=1) * np.sqrt(costs / costs[0])
    between = np.c_[nodes[merges[:, :2].astype(np.intp)], heights]
    return count_leaves(np.concatenate([within[:, :3], between]))


def _with_ancestors(linkage: np.ndarray, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """These splits and all above them. Also the nodes that the latter part from the former."""
    is_cut = [False] * (len(linkage) + 1) + splits.tolist()
    is_parted = np.zeros(len(is_cut), bool)
    for node, (a, b) in enumerate(child_pairs(linkage), len(linkage) + 1):
        if not is_cut[node] and (is_cut[a] or is_cut[b]):
            is_cut[node] = is_parted[b if is_cut[a] else a] = True
    return np.array(is_cut[len(linkage) + 1 :]), is_parted


def _merge_clusters(graph: ClusterGraph, is_speck: list[bool]) -> np.ndarray:
    """Specks first, and then the cheapest pair. Each line holds the two clusters and the cost."""
    sizes, links = graph
    latest = list(range(len(sizes)))  # the node that each cluster has become, or -1

    def entry(a: int, b: int) -> tuple[bool, float, int, int]:
        """The cost is the square of the smaller size, roughly, over the weight between the two."""
        cost = (sizes[a] * sizes[b] / (sizes[a] + sizes[b])) ** 2 / links[a][b]
        return not (is_speck[a] or is_speck[b]), cost, a, b

    queue = [entry(a, b) for a, others in enumerate(links) for b in others if a < b]
    heapq.heapify(queue)
    merges: list[tuple[int, int, float]] = []
    while queue:
        _, cost, a, b = known = heapq.heappop(queue)
        if latest[a] < 0 or latest[b] < 0:
            continue
        if (current := entry(a, b)) > known:  # one of them has grown
            heapq.heappush(queue, current)
            continue
        merges.append((latest[a], latest[b], cost))
        kept, gone = (a, b) if len(links[a]) >= len(links[b]) else (b, a)
        latest[kept], latest[gone] = len(sizes) + len(merges) - 1, -1
        sizes[kept] += sizes[gone]
        is_speck[kept] &= is_speck[gone]
        del links[kept][gone], links[gone][kept]
        for other, weight in links[gone].items():
            del links[other][gone]
            links[other][kept] = links[kept][other] = links[kept].get(other, 0) + weight
            heapq.heappush(queue, entry(min(kept, other), max(kept, other)))
    return np.array(merges)
