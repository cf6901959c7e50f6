"""Steps 3 to 5 as published: merge pairs of clusters, one layer at a time."""

import numpy as np
from scipy.sparse import coo_array

from daskclust.legclust.union_find import components_of_links
from daskclust.runtime.jit import kernel


def pairwise_bytes(n_rows: int, n_layers: int) -> int:
    return n_rows * (32 * n_layers + 64)


def merge_pairwise(layers: np.ndarray, min_connections: int) -> tuple[np.ndarray, list[int]]:
    """The cluster of each row, numbered by first row, and their number after each layer."""
    labels = components_of_links(layers[:, 0])
    connections = np.empty((3, 0), np.int32)  # first cluster, second cluster, edges between them
    counts = [int(labels.max()) + 1]
    for layer in layers.T[1:]:
        n_clusters = counts[-1]
        added = [labels, labels[layer], np.ones_like(labels)]
        connections = _summed(np.hstack([connections, added]), n_clusters)
        first, second, edges = connections[:, connections[2] >= min_connections]
        if len(edges) == 0:
            break
        order = np.lexsort((first, second, -edges))
        partners = np.arange(n_clusters)
        _match(first[order], second[order], partners)
        merged = components_of_links(partners)
        labels, connections[:2] = merged[labels], merged[connections[:2]]
        counts.append(int(labels.max()) + 1)
    return labels, counts


def _summed(connections: np.ndarray, n_clusters: int) -> np.ndarray:
    a, b, edges = connections[:, connections[0] != connections[1]]
    pairs = (np.minimum(a, b), np.maximum(a, b))
    summed = coo_array((edges, pairs), shape=(n_clusters, n_clusters)).tocsr().tocoo()
    return np.array([summed.row, summed.col, summed.data], np.int32)


@kernel
def _match(first: np.ndarray, second: np.ndarray, partners: np.ndarray) -> None:
    for i in range(len(first)):
        a, b = first[i], second[i]
        if partners[a] == a and partners[b] == b:
            partners[a], partners[b] = b, a
