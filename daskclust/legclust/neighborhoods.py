"""The layers as kernels see them."""

from typing import NamedTuple

import numpy as np

from daskclust.runtime.jit import inline
from daskclust.runtime.simd import LANES, count_bits, item, lane_bits, load

POINT_LANES = 2 * LANES  # point numbers in a vector


class Neighborhoods(NamedTuple):
    neighbors: np.ndarray
    radii: np.ndarray
    counts: np.ndarray
    typical_radius: float
    spread: float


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


def padded_neighbors(n_layers: int) -> np.ndarray:
    """Room for one point's neighbours, in whole vectors."""
    return np.full(-(-n_layers // POINT_LANES) * POINT_LANES, -1, np.int32)


@inline
def count_shared(own: np.ndarray, neighbors: np.ndarray, other: int) -> int:
    """How many of the padded neighbours `own` are also those of the point `other`."""
    shared = 0
    for start in range(0, len(own), POINT_LANES):
        mine = load(own, (start,))
        matched = mine == item(neighbors, (other, 0))
        for layer in range(1, neighbors.shape[1]):
            matched = matched | (mine == item(neighbors, (other, layer)))
        shared += count_bits(lane_bits(matched))
    return shared
