"""The dendrogram over the groups, and its cuts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from daskclust.errors import InputError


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
        clusters = clusters_of_groups(self.linkage[: n_groups - n_clusters], n_groups)
        by_size = np.argsort(-np.bincount(clusters, self.group_rows), kind="stable")
        return np.argsort(by_size).astype(np.int32)[clusters]


def child_pairs(linkage: np.ndarray) -> Iterator[tuple[int, int]]:
    """The two nodes of each merge, as plain numbers, which Python loops go through fastest."""
    first, second = linkage[:, :2].astype(int).T.tolist()
    return zip(first, second, strict=True)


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
