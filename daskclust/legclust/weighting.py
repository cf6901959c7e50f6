"""How much a point and an edge count.

A point counts by its density, one over its radius, and an edge by the square of that. Dense
cores then form first and grow outwards, so that borders come to lie in the valleys.
"""

from daskclust.legclust.neighborhoods import Neighborhoods
from daskclust.runtime.jit import inline
from daskclust.runtime.simd import item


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
def paired_rows(layers: Neighborhoods, point: int, other: int) -> int:
    """An edge between repeated rows counts as often as the rarer one occurs."""
    return min(item(layers.counts, (point,)), item(layers.counts, (other,)))
