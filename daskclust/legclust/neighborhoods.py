"""The layers as kernels see them."""

from typing import NamedTuple

import numpy as np

from daskclust.runtime.jit import inline
from daskclust.runtime.simd import item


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
