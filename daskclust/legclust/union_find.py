"""Disjoint sets: merged one by one in kernels, or all at once from links."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from daskclust.runtime.jit import inline


def components_of_links(targets: np.ndarray) -> np.ndarray:
    """The components when each node i is joined to `targets[i]`, in the order of first nodes."""
    n = len(targets)
    graph = csr_array((np.ones(n), np.ascontiguousarray(targets), np.arange(n + 1)), shape=(n, n))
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
