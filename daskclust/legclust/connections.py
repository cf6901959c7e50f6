"""The weighted connections between elementary clusters, from all the layers."""

import math
from typing import NamedTuple

import numpy as np

from daskclust.data.source import Span
from daskclust.legclust.layers import Layers
from daskclust.legclust.linkage import EDGE
from daskclust.runtime.jit import inline, kernel
from daskclust.runtime.simd import LANES, aligned, item, load, narrow, total, where


class Weighting(NamedTuple):
    min_connections: int
    typical_radius: float
    # Weights are whole numbers, so that their sums are exact in any order. A factor of 1 becomes
    # `unit`, and density counts up to `unit` times the typical one.
    unit: float


def weighting(layers: Layers, n_rows: int, n_layers: int, min_connections: int) -> Weighting:
    largest_sum = n_rows * (n_layers + 1) ** 2
    return Weighting(min_connections, layers.typical_radius, math.sqrt(2**62 / largest_sum))


def cell_edges(
    cell: Span, layers: Layers, counts: np.ndarray, of_point: np.ndarray, rule: Weighting
) -> np.ndarray:
    """The edges that lead from the cell's points to other elementary clusters."""
    neighbors = layers.neighbors.view()
    n_layers = neighbors.shape[1]
    edges = np.empty((cell[1] - cell[0]) * n_layers, EDGE)
    own = aligned(-(-n_layers // LANES) * LANES) - 1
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
            wider = max(radii[point], radii[other])
            likeness = min(radii[point], radii[other]) / wider if wider else 1.0
            density = min(rule.typical_radius / wider, rule.unit)
            factor = connections * likeness**2 * density / (layer + 1)
            weight = (int(rule.unit * factor) + 1) * min(counts[point], counts[other])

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
def _count_shared(own: np.ndarray, neighbors: np.ndarray, other: np.uint32) -> float:
    shared = 0.0
    for start in range(0, len(own), LANES):
        mine, matched = load(own, (start,)), narrow(0.0)
        for layer in range(neighbors.shape[1]):
            matched = where(mine == item(neighbors, (other, layer)), 1.0, matched)
        shared += total(matched)
    return shared
