"""Step 3: the elementary clusters, which are the connected components of layer 1."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.layers import Layers
from daskclust.legclust.linkage import CLUSTER
from daskclust.legclust.neighborhoods import Neighborhoods, is_among
from daskclust.legclust.union_find import find
from daskclust.legclust.weighting import density
from daskclust.neighbors.graph import NeighborGraph
from daskclust.runtime.jit import kernel, readonly
from daskclust.runtime.simd import item

# Sizes are whole numbers, like the weights of edges.
SIZE_UNIT = 8


class Elementary(NamedTuple):
    of_point: ScratchArray
    clusters: ScratchArray  # of dtype CLUSTER, numbered by their first point
    cells: list[Span]  # the clusters whose first point lies in each cell
    strides: ScratchArray | None = None  # if only a sample of each cluster's points gives edges


def elementary_clusters(
    graph: NeighborGraph, layers: Layers, scratch: Scratch, link: bool
) -> Elementary:
    """Without `link`, every point is a cluster of its own."""
    cells = np.array(graph.index.cells)
    of_point, clusters, borders = components(layers.view(), graph.keys.view(), cells, scratch, link)
    return Elementary(scratch.store(of_point), scratch.store(clusters), [*pairwise(borders)])


def components(
    layers: Neighborhoods, keys: np.ndarray, cells: np.ndarray, scratch: Scratch, link: bool
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Each point's cluster, the clusters, and the number at which those of each cell begin."""
    of_point, borders = scratch.workspace(keys.shape, np.int32), np.zeros(len(cells) + 1, np.intp)
    _number_components(layers, cells, link, of_point, borders)
    clusters = scratch.workspace((borders[-1],), CLUSTER)
    describe(layers, keys, cells, readonly(of_point), clusters)
    return of_point, clusters, borders.tolist()


@kernel
def _number_components(
    layers: Neighborhoods, cells: np.ndarray, link: bool, parents: np.ndarray, borders: np.ndarray
) -> None:
    """Replace `parents` by cluster numbers. A parent always comes before its child."""
    neighbors, counts = layers.neighbors, layers.counts
    for point in range(len(parents)):
        parents[point] = point
    for cell in range(len(cells)):
        for point in range(cells[cell, 0], cells[cell, 1]):
            # A row with more than M copies has no neighbours but those copies.
            first = neighbors[point, 0] if link and counts[point] <= neighbors.shape[1] else point
            if is_among(first, parents):
                a, b = find(parents, point), find(parents, first)
                parents[max(a, b)] = min(a, b)
    n_clusters = 0
    for cell in range(len(cells)):
        for point in range(cells[cell, 0], cells[cell, 1]):
            is_first = parents[point] == point
            parents[point] = n_clusters if is_first else parents[parents[point]]
            n_clusters += is_first
        borders[cell + 1] = n_clusters


@kernel
def describe(
    layers: Neighborhoods,
    keys: np.ndarray,
    cells: np.ndarray,
    of_point: np.ndarray,
    clusters: np.ndarray,
) -> None:
    neighbors, counts = layers.neighbors, layers.counts
    for cell in range(len(cells)):
        start, stop = cells[cell, 0], cells[cell, 1]
        for point in range(start, stop):
            cluster, heaviest_neighbor = clusters[of_point[point]], 1
            for layer in range(neighbors.shape[1]):
                neighbor = item(neighbors, (point, layer))
                if not is_among(neighbor, of_point):
                    continue
                if not start <= neighbor < stop:
                    cluster.waits = clusters[of_point[neighbor]].waits = True
                if counts[point] > 1:
                    heaviest_neighbor = max(heaviest_neighbor, counts[neighbor])
            # Counts carry the density of rounded data, but one spike must not outweigh
            # the cluster around it.
            weight = min(counts[point], heaviest_neighbor)
            cluster.size += weight * int(SIZE_UNIT * density(layers, layers.radii[point]))
            cluster.rows += counts[point]
            cluster.key = max(cluster.key, keys[point])
