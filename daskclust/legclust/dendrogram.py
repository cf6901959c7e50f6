"""The dendrogram over the groups, and its cuts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from daskclust.errors import InputError

MOST_OTHER_COUNTS = 3
# About the weight of a cluster's share in the evidence: twice the resolution admits half the size.
RESOLUTION_WEIGHT = 2


class Dendrogram(NamedTuple):
    linkage: np.ndarray  # SciPy's format, over the groups
    group_rows: np.ndarray
    scores: np.ndarray  # the evidence for 1, 2, 3... clusters

    def best_count(self, resolution: float) -> int:
        """Each cluster earns a bonus between -1 and 1, which is 0 at a resolution of 1."""
        bonus = np.tanh(RESOLUTION_WEIGHT * np.log(resolution))
        return int((self.scores + bonus * np.arange(len(self.scores))).argmax()) + 1

    def plausible_counts(self) -> dict[int, float]:
        """The best count, the runners-up, and those at the widest gaps in height, best first."""
        scores = self.scores
        by_score = np.argsort(-scores, kind="stable")[:MOST_OTHER_COUNTS]
        gaps = -np.diff(np.log(self.linkage[::-1, 2]))[: 2 * by_score.max() + MOST_OTHER_COUNTS]
        chosen = np.union1d(by_score, 1 + np.argsort(-gaps, kind="stable")[:MOST_OTHER_COUNTS])
        return {int(i) + 1: float(scores[i]) for i in sorted(chosen, key=lambda i: -scores[i])}

    def cut(self, n_clusters: int) -> np.ndarray:
        """The cluster of each group. Clusters are numbered from the largest down."""
        n_groups = len(self.group_rows)
        if not 1 <= n_clusters <= n_groups:
            raise InputError(
                f"The dendrogram gives 1 to {n_groups} clusters, not {n_clusters}. For more, "
                "fit again with that n_clusters or with a smaller min_cluster_size."
            )
        clusters = clusters_of_groups(self.linkage[: n_groups - n_clusters], n_groups)
        by_size = np.argsort(-np.bincount(clusters, self.group_rows), kind="stable")
        return np.argsort(by_size).astype(np.int32)[clusters]


def child_pairs(linkage: np.ndarray) -> Iterator[tuple[int, int]]:
    """The two nodes of each merge, as plain numbers, which Python loops go through fastest."""
    first, second = linkage[:, :2].astype(int).T.tolist()
    return zip(first, second, strict=True)


def count_leaves(linkage: np.ndarray) -> np.ndarray:
    """The whole linkage matrix, with its last column filled in."""
    leaves = [1] * (len(linkage) + 1)
    for a, b in child_pairs(linkage):
        leaves.append(leaves[a] + leaves[b])
    return np.c_[linkage[:, :3], leaves[len(linkage) + 1 :]]


def group_ranges(linkage: np.ndarray) -> list[tuple[int, int]]:
    """The run of groups below each node, for groups that are numbered in the order of leaves."""
    ranges = [(group, group + 1) for group in range(len(linkage) + 1)]
    for a, b in child_pairs(linkage):
        ranges.append((min(ranges[a][0], ranges[b][0]), max(ranges[a][1], ranges[b][1])))
    return ranges


def clusters_of_groups(linkage: np.ndarray, n_groups: int) -> np.ndarray:
    """The cluster of each group after these merges, numbered in the order of first groups."""
    roots = roots_of_groups(linkage, n_groups)
    _, firsts, clusters = np.unique(roots, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[clusters]


def roots_of_groups(linkage: np.ndarray, n_groups: int) -> np.ndarray:
    """The highest node over each group."""
    above = np.arange(n_groups + len(linkage))
    above[linkage[:, :2].astype(np.intp)] = n_groups + np.arange(len(linkage))[:, None]
    for _ in range(len(linkage).bit_length()):  # each step doubles the reach
        above = above[above]
    return above[:n_groups]
