"""The weighted connections between elementary clusters, from all the layers."""

import math
from typing import NamedTuple

import numpy as np

from daskclust.data.source import Span
from daskclust.legclust.linkage import EDGE
from daskclust.legclust.neighborhoods import (
    ALL_POINTS,
    Neighborhoods,
    count_shared,
    list_leaving,
    padded_neighbors,
    prefetch_leaving,
    sampling_weight,
)
from daskclust.legclust.weighting import affinity, paired_rows
from daskclust.runtime.jit import inline, kernel, readonly
from daskclust.runtime.simd import item

# Edges between the same two clusters are summed while a table of this size remembers the first.
# Near points follow each other, so it catches most, and the graph sums the rest.
RECENT_EDGES = 2**13


class _Workspace(NamedTuple):
    own: np.ndarray  # one point's neighbours, padded to whole vectors
    leaving: np.ndarray  # the layers in which they belong to another cluster
    recent: np.ndarray  # places in the edges, by a hash of their ends


def cell_edges(
    cell: Span,
    layers: Neighborhoods,
    of_point: np.ndarray,
    min_connections: int,
    strides: np.ndarray = ALL_POINTS,
) -> np.ndarray:
    """The edges that lead from the cell's points to other elementary clusters."""
    n_layers = layers.neighbors.shape[1]
    space = _Workspace(
        own=padded_neighbors(n_layers),
        leaving=np.empty(n_layers, np.uint32),
        recent=np.zeros(RECENT_EDGES, np.uint64),
    )
    edges = np.zeros((cell[1] - cell[0]) * n_layers, EDGE)
    return edges[: _weigh(cell, layers, of_point, readonly(strides), min_connections, space, edges)]


@kernel
def _weigh(
    cell: Span,
    layers: Neighborhoods,
    of_point: np.ndarray,
    strides: np.ndarray,
    min_connections: int,
    space: _Workspace,
    edges: np.ndarray,
) -> int:
    neighbors, n_edges = layers.neighbors, 0
    for point in range(cell[0], cell[1]):
        cluster = of_point[point]
        times = sampling_weight(point, cluster, strides)
        if times == 0:
            continue
        for layer in range(neighbors.shape[1]):
            space.own[layer] = item(neighbors, (point, layer))
        n_leaving = list_leaving(neighbors, point, of_point, space.leaving)
        prefetch_leaving(layers, point, space.leaving, n_leaving)
        for i in range(n_leaving):
            layer = space.leaving[i]
            other = space.own[layer]
            connections = 1 + count_shared(space.own, neighbors, other)
            if connections < min_connections:
                continue
            # Shared neighbours tell a cluster's inside from a chance contact, and the early
            # layers hold the neighbours that disturb the local structure least.
            factor = connections * connections / math.sqrt(layer + 1)
            weight = int(factor * affinity(layers, point, other)) + 1
            weight *= times * paired_rows(layers, point, other)
            n_edges = _add(edges, n_edges, space.recent, cluster, item(of_point, (other,)), weight)
    return n_edges


@inline
def _add(edges: np.ndarray, n_edges: int, recent: np.ndarray, a: int, b: int, weight: int) -> int:
    """Returns the new number of edges."""
    a, b = min(a, b), max(a, b)
    entry = np.uint64((89 * a + b) & (RECENT_EDGES - 1))
    known = edges[recent[entry]]
    is_new = (known.a != a) | (known.b != b)
    recent[entry] = np.uint64(n_edges) if is_new else recent[entry]
    edge = edges[recent[entry]]
    edge.a, edge.b, edge.weight = a, b, edge.weight + weight
    return n_edges + is_new
