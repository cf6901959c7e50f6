"""How much a point and an edge count.

A point counts by its density, one over its radius, and an edge by the square of that. Dense
cores then form first and grow outwards, so that borders come to lie in the valleys.
"""

from typing import NamedTuple

from daskclust.legclust.layers import Layers
from daskclust.runtime.jit import inline


class Weighting(NamedTuple):
    min_connections: int
    typical_radius: float
    # Weights are whole numbers, so that their sums are exact in any order. To fit in 64 bits,
    # a density counts between 1 / `spread` and `spread` times the typical one.
    spread: float


def weighting(layers: Layers, n_rows: int, n_layers: int, min_connections: int) -> Weighting:
    largest_sum = n_rows * (n_layers + 1) ** 3
    return Weighting(min_connections, layers.typical_radius, max(2**62 / largest_sum, 1) ** 0.25)


@inline
def density(radius: float, rule: Weighting) -> float:
    """From 1 to the square of the spread."""
    return min(max(rule.spread * rule.typical_radius / radius, 1.0), rule.spread * rule.spread)


@inline
def affinity(radius: float, other: float, rule: Weighting) -> float:
    """Of two neighbours. It is low where their radii differ, as at the edge of a dense cluster."""
    wider = max(radius, other)
    return (min(radius, other) / wider * density(wider, rule)) ** 2
