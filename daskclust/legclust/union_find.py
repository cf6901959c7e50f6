"""Disjoint sets: merged one by one in kernels, or all at once from pairs."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from daskclust.runtime.jit import inline


def components_of_pairs(a: np.ndarray, b: np.ndarray, n_nodes: int) -> np.ndarray:
    """The connected component of each node, numbered in the order of their first nodes."""
    graph = coo_array((np.ones(len(a), bool), (a, b)), shape=(n_nodes, n_nodes))
    labels: np.ndarray = connected_components(graph, directed=False)[1]
    return labels


@inline
def find(parents: np.ndarray, member: int) -> int:
    parent = parents[np.uint32(member)]
    while parent != member:
        grandparent = parents[np.uint32(parent)]
        parents[np.uint32(member)] = grandparent
        member = grandparent
        parent = parents[np.uint32(member)]
    return member
