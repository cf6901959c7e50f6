"""The dendrogram over the groups, and its cuts."""

import heapq
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet, leaves_list

from daskclust.errors import InputError
from daskclust.legclust.condense import STRAY
from daskclust.legclust.groups import Gap
from daskclust.legclust.union_find import components_of_pairs

# Similarity alone would halve a large cluster before it separates small, distinct ones. Splits
# are therefore ordered by similarity times this power of their size: midway between average
# linkage (0) and the ratio cut (1).
SIZE_EXPONENT = 0.5


class Dendrogram(NamedTuple):
    linkage: np.ndarray  # SciPy's format, over the groups
    group_rows: np.ndarray
    scores: np.ndarray  # the evidence for 1, 2, 3... clusters

    @property
    def best_count(self) -> int:
        return int(self.scores.argmax()) + 1

    def cut(self, n_clusters: int) -> np.ndarray:
        """The cluster of each group. Clusters are numbered from the largest down."""
        n_groups = len(self.group_rows)
        if not 1 <= n_clusters <= n_groups:
            raise InputError(
                f"The dendrogram gives 1 to {n_groups} clusters, not {n_clusters}. For more, "
                "fit again with that n_clusters or with a smaller min_cluster_size."
            )
        clusters = _clusters(self.linkage[: n_groups - n_clusters], n_groups)
        by_size = np.argsort(-np.bincount(clusters, self.group_rows), kind="stable")
        return np.argsort(by_size).astype(np.int32)[clusters]


class Forest(NamedTuple):
    """The merges within the components of the connection graph."""

    linkage: np.ndarray
    leaves: np.ndarray  # the branches that are groups
    group_of_branch: np.ndarray  # STRAY for the splits

    @property
    def component_of_group(self) -> np.ndarray:
        return _clusters(self.linkage, len(self.leaves))


def order_branches(branches: np.ndarray) -> Forest:
    """Number groups and merges by their own properties, not by the order they were found in."""
    strengths = branches["similarity"] * branches["size"] ** SIZE_EXPONENT
    children = branches["children"]
    splits = np.flatnonzero(children[:, 0] >= 0)
    for split in splits[::-1]:
        strengths[children[split]] = np.maximum(strengths[children[split]], strengths[split])
    order = np.lexsort((branches["key"], branches["rows"], -strengths))
    number = np.argsort(order)

    n_groups = len(branches) - len(splits)
    merges = order[n_groups:]
    linkage = np.zeros((len(merges), 4))
    linkage[:, :2] = np.sort(number[children[merges]], axis=1)
    linkage[:, 2] = strengths[merges[:1]] / strengths[merges]
    return Forest(linkage, branches[order[:n_groups]], np.where(number < n_groups, number, STRAY))


def join_components(forest: Forest, gaps: list[Gap], group_rows: np.ndarray) -> np.ndarray:
    """The whole linkage matrix. Components join last, by gap times the smaller one's rows."""
    n_groups, n_merges = len(group_rows), len(forest.linkage)
    sets = DisjointSet(range(n_groups))
    top = list(range(n_groups))  # the newest node over each set
    member = list(range(n_groups))  # a group under each node
    rows, leaves = list(group_rows), [1] * n_groups
    linkage = np.zeros((n_groups - 1, 4))

    def merge(a: int, b: int, height: float) -> None:
        sets.merge(member[a], member[b])
        top[sets[member[a]]] = len(rows)
        member.append(member[a])
        linkage[len(rows) - n_groups] = min(a, b), max(a, b), height, leaves[a] + leaves[b]
        rows.append(rows[a] + rows[b])
        leaves.append(leaves[a] + leaves[b])

    for a, b, height, _ in forest.linkage:
        merge(int(a), int(b), height)
    queue = sorted((0.0, *gap) for gap in gaps)
    while queue:
        known_cost, width, near, far = heapq.heappop(queue)
        a, b = top[sets[near]], top[sets[far]]
        cost = width * min(rows[a], rows[b])
        if a != b and cost > known_cost:
            heapq.heappush(queue, (cost, width, near, far))
        elif a != b:
            merge(a, b, cost)
    joins = linkage[n_merges:, 2]
    if len(joins):
        joins[:] = 2 * forest.linkage[:, 2].max(initial=1) * np.fmax(joins / joins[0], 1)
    return linkage


def in_leaf_order(linkage: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Renumber the groups so that every cluster is a run of them. Also gives the new numbers."""
    places = np.argsort(leaves_list(linkage)) if len(linkage) else np.zeros(1, np.intp)
    numbers = np.r_[places, len(places) : 2 * len(places)]
    return np.c_[numbers[linkage[:, :2].astype(np.intp)], linkage[:, 2:]], places


def _clusters(linkage: np.ndarray, n_groups: int) -> np.ndarray:
    made = np.repeat(n_groups + np.arange(len(linkage)), 2)
    children = linkage[:, :2].astype(np.intp).ravel()
    return components_of_pairs(children, made, n_groups + len(linkage))[:n_groups]
