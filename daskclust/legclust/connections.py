"""The weighted connections between elementary clusters, from all the layers."""

import math

import numpy as np

from daskclust.data.source import Span
from daskclust.legclust.layers import Layers
from daskclust.legclust.linkage import EDGE
from daskclust.legclust.weighting import Weighting, affinity
from daskclust.runtime.jit import inline, kernel
from daskclust.runtime.simd import WIDE, aligned, count_bits, item, lane_bits, load_wide


def cell_edges(
    cell: Span, layers: Layers, counts: np.ndarray, of_point: np.ndarray, rule: Weighting
) -> np.ndarray:
    """The edges that lead from the cell's points to other elementary clusters."""
    neighbors = layers.neighbors.view()
    n_layers = neighbors.shape[1]
    edges = np.empty((cell[1] - cell[0]) * n_layers, EDGE)
    own = aligned(-(-n_layers // (2 * WIDE)) * 2 * WIDE, dtype=np.int32) - 1
    return edges[
        : _weigh(*cell, neighbors, layers.radii.view(), counts, of_point, rule, own, edges)
    ]


@kernel
def _weigh(
    start: int,
    stop: int,
    neighbors: np.ndarray,
    radii: np.ndarray,
    counts: np.ndarray,
    of_point: np.ndarray,
    rule: Weighting,
    own: np.ndarray,
    edges: np.ndarray,
) -> int:
    n_edges = 0
    for point in range(start, stop):
        for layer in range(neighbors.shape[1]):
            own[layer] = item(neighbors, (point, layer))
        first_edge = n_edges
        for layer in range(neighbors.shape[1]):
            other = np.uint32(item(neighbors, (point, layer)))
            if of_point[other] == of_point[point]:
                continue
            connections = 1 + _count_shared(own, neighbors, other)
            if connections < rule.min_connections:
                continue
            # Shared neighbours tell a cluster's inside from a chance contact, and the early
            # layers hold the neighbours that disturb the local structure least.
            factor = connections * connections / math.sqrt(layer + 1)
            weight = int(factor * affinity(radii[point], radii[other], rule)) + 1
            weight *= min(counts[point], counts[other])

            slot = first_edge
            while slot < n_edges and edges[slot].b != of_point[other]:
                slot += 1
            edge = edges[slot]
            if slot == n_edges:
                edge.a, edge.b, edge.weight = of_point[point], of_point[other], 0
                n_edges += 1
            edge.weight += weight
    return n_edges


@inline
def _count_shared(own: np.ndarray, neighbors: np.ndarray, other: np.uint32) -> int:
    shared = 0
    for start in range(0, len(own), 2 * WIDE):
        mine = load_wide(own, (start,))
        matched = mine == item(neighbors, (other, 0))
        for layer in range(1, neighbors.shape[1]):
            matched = matched | (mine == item(neighbors, (other, layer)))
        shared += count_bits(lane_bits(matched))
    return shared
