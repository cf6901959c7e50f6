"""How much a point and an edge count.

A point counts by its density, one over its radius, and an edge by the square of that. Dense
cores then form first and grow outwards, so that borders come to lie in the valleys.
"""

from typing import NamedTuple

import numpy as np

from daskclust.runtime.jit import inline
from daskclust.runtime.simd import item


class Neighborhoods(NamedTuple):
    """The layers as kernels see them."""

    neighbors: np.ndarray
    radii: np.ndarray
    counts: np.ndarray
    typical_radius: float
    spread: float


def density_spread(n_rows: int, n_layers: int) -> float:
    """How many times more or less than the typical one a density may count.

    Weights are whole numbers, so that their sums are exact in any order, and must fit in 64 bits.
    """
    largest_sum = n_rows * (n_layers + 1) ** 3
    return float(max(2**62 / largest_sum, 1) ** 0.25)


@inline
def density(layers: Neighborhoods, radius: float) -> float:
    """From 1 to the square of the spread."""
    spread = layers.spread
    return min(max(spread * layers.typical_radius / radius, 1.0), spread * spread)


@inline
def affinity(layers: Neighborhoods, point: int, other: int) -> float:
    """Of two neighbours. It is low where their radii differ, as at the edge of a dense cluster."""
    a, b = item(layers.radii, (point,)), item(layers.radii, (other,))
    wider = max(a, b)
    return (min(a, b) / wider * density(layers, wider)) ** 2


@inline
def list_leaving(neighbors: np.ndarray, point: int, sets: np.ndarray, out: np.ndarray) -> int:
    """List the layers whose neighbour lies outside the point's set, and return their number.

    It has no branch on each neighbour, which would often be mispredicted.
    """
    own, count = item(sets, (point,)), 0
    for layer in range(neighbors.shape[1]):
        out[np.uint64(count)] = layer
        count += item(sets, (item(neighbors, (point, layer)),)) != own
    return count


@inline
def paired_rows(layers: Neighborhoods, point: int, other: int) -> int:
    """An edge between repeated rows counts as often as the rarer one occurs."""
    return min(item(layers.counts, (point,)), item(layers.counts, (other,)))
