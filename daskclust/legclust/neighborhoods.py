"""The layers as kernels see them."""

from typing import NamedTuple

import numpy as np

from daskclust.runtime.jit import inline, readonly
from daskclust.runtime.simd import (
    LANES,
    count_bits,
    item,
    lane_bits,
    load,
    prefetch_item,
    prefetch_row,
)

POINT_LANES = 2 * LANES  # point numbers in a vector
ALL_POINTS = readonly(np.empty(0, np.int32))  # as strides
# The edges of this many points tell well enough how a large set is connected.
SAMPLED_POINTS = 512


class Neighborhoods(NamedTuple):
    neighbors: np.ndarray
    radii: np.ndarray
    counts: np.ndarray
    typical_radius: float
    spread: float


@inline
def is_among(point: int, by_point: np.ndarray) -> bool:
    """Where one cell is taken alone, some neighbours lie before or after its points."""
    return (point >= 0) & (point < len(by_point))


@inline
def sampling_weight(point: int, own: int, strides: np.ndarray) -> int:
    """For how many points of its set this one stands, or 0. Without strides, all are taken."""
    if len(strides) == 0:
        return 1
    stride = item(strides, (own,))
    return 0 if np.uint32(point) % np.uint32(stride) else stride


@inline
def list_leaving(neighbors: np.ndarray, point: int, sets: np.ndarray, out: np.ndarray) -> int:
    """List the layers whose neighbour lies outside the point's set, and return their number.

    It has no branch on each neighbour, which would often be mispredicted.
    """
    own, count = item(sets, (point,)), 0
    for layer in range(neighbors.shape[1]):
        out[np.uint64(count)] = layer
        other = item(neighbors, (point, layer))
        count += item(sets, (other if is_among(other, sets) else point,)) != own
    return count


@inline
def prefetch_leaving(layers: Neighborhoods, point: int, leaving: np.ndarray, count: int) -> None:
    """Ask for all those neighbours at once, so that their waits for memory overlap."""
    for i in range(count):
        other = item(layers.neighbors, (point, item(leaving, (i,))))
        prefetch_row(layers.neighbors, other)
        prefetch_item(layers.radii, (other,))
        prefetch_item(layers.counts, (other,))


def sampling_strides(set_sizes: np.ndarray) -> np.ndarray:
    return np.maximum(set_sizes // SAMPLED_POINTS, 1).astype(np.int32)


def padded_neighbors(n_layers: int) -> np.ndarray:
    """Room for one point's neighbours, in whole vectors."""
    return np.full(-(-n_layers // POINT_LANES) * POINT_LANES, np.iinfo(np.int32).min, np.int32)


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
