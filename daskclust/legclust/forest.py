"""Turns the condensed branches into one linkage matrix, whose order the cells do not change."""

import heapq
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet, leaves_list

from daskclust.legclust.condense import STRAY
from daskclust.legclust.dendrogram import (
    child_pairs,
    clusters_of_groups,
    count_leaves,
    roots_of_groups,
)
from daskclust.legclust.gaps import Gap

# Similarity alone would halve a large cluster before it separates small, distinct ones. Splits
# are therefore ordered by similarity times this power of their size: midway between average
# linkage (0) and the ratio cut (1).
SIZE_EXPONENT = 0.5


class Forest(NamedTuple):
    """The merges within the components of the connection graph."""

    linkage: np.ndarray
    leaves: np.ndarray  # the branches that are groups
    group_of_branch: np.ndarray  # STRAY for the splits

    @property
    def n_components(self) -> int:
        return len(self.leaves) - len(self.linkage)

    @property
    def component_of_group(self) -> np.ndarray:
        return clusters_of_groups(self.linkage, len(self.leaves))


def order_branches(branches: np.ndarray) -> Forest:
    """Number groups and merges by their own properties, not by the order they were found in."""
    children = branches["children"]
    splits = np.flatnonzero(children[:, 0] >= 0)
    strengths = branches["similarity"] * branches["size"] ** SIZE_EXPONENT
    strengths = _at_least_as_parents(strengths, splits, children[splits])
    order = np.lexsort((branches["key"], branches["rows"], -strengths))
    number = np.argsort(order)

    n_groups = len(branches) - len(splits)
    merges = order[n_groups:]
    linkage = np.zeros((len(merges), 4))
    linkage[:, :2] = np.sort(number[children[merges]], axis=1)
    linkage[:, 2] = strengths[merges[:1]] / strengths[merges]
    return Forest(linkage, branches[order[:n_groups]], np.where(number < n_groups, number, STRAY))


def _at_least_as_parents(values: np.ndarray, nodes: np.ndarray, children: np.ndarray) -> np.ndarray:
    raised = values.tolist()
    for node, (a, b) in zip(nodes[::-1].tolist(), child_pairs(children[::-1]), strict=True):
        raised[a], raised[b] = max(raised[a], raised[node]), max(raised[b], raised[node])
    return np.array(raised)


def join_components(forest: Forest, gaps: list[Gap], group_rows: np.ndarray) -> np.ndarray:
    """The whole linkage matrix. Components join last, by gap times the smaller one's rows."""
    joins = _joins(forest, gaps, group_rows)
    if len(joins):
        heights = joins[:, 2]
        heights[:] = 2 * forest.linkage[:, 2].max(initial=1) * np.fmax(heights / heights[0], 1)
    return count_leaves(np.concatenate([forest.linkage, joins]))


def _joins(forest: Forest, gaps: list[Gap], group_rows: np.ndarray) -> np.ndarray:
    """Rows of a linkage matrix, with costs for heights."""
    roots = roots_of_groups(forest.linkage, len(group_rows))
    rows = np.bincount(roots, group_rows, len(group_rows) + len(forest.linkage)).tolist()
    sets = DisjointSet(np.unique(roots).tolist())
    newest = {root: root for root in sets}  # the top node of each set
    queue, joins = sorted((0.0, *gap) for gap in gaps), []
    while queue:
        known_cost, width, near, far = heapq.heappop(queue)
        a, b = newest[sets[roots[near]]], newest[sets[roots[far]]]
        if a == b:
            continue
        cost = width * min(rows[a], rows[b])
        if cost > known_cost:
            heapq.heappush(queue, (cost, width, near, far))
        else:
            sets.merge(roots[near], roots[far])
            newest[sets[roots[near]]] = len(rows)
            rows.append(rows[a] + rows[b])
            joins.append((min(a, b), max(a, b), cost, 0))
    return np.array(joins, float).reshape(-1, 4)


def in_leaf_order(linkage: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Renumber the groups so that every cluster is a run of them. Also gives the new numbers."""
    places = np.argsort(leaves_list(linkage)) if len(linkage) else np.zeros(1, np.intp)
    numbers = np.r_[places, len(places) : 2 * len(places)]
    return np.c_[numbers[linkage[:, :2].astype(np.intp)], linkage[:, 2:]], places
