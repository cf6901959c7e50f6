"""The connection graph, contracted to the clusters of one cut."""

import math
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import csr_array

from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.connections import cell_edges
from daskclust.legclust.elementary import SIZE_UNIT
from daskclust.legclust.gaps import Gap
from daskclust.legclust.layers import Layers
from daskclust.legclust.ordering import ClusterGraph
from daskclust.neighbors.graph import NeighborGraph

# A contact adds this share of a typical edge, times the ratio of the two sizes, and at most a whole
# one. A clump with one faint edge would otherwise stay apart longer than one with none.
# benchmarks/accuracy.py scores other values.
CONTACT_SHARE = 0.05


def cluster_graph(
    graph: NeighborGraph,
    layers: Layers,
    groups: ScratchArray,
    cluster_of_group: np.ndarray,
    gaps: list[Gap],
) -> ClusterGraph:
    """A gap between two components counts as one typical edge, and for less the wider it is."""
    clusters = graph.new_values(np.int32)
    count = int(cluster_of_group.max()) + 1
    label = partial(_label_cell, layers, groups, cluster_of_group.astype(np.int32), clusters)
    sizes = graph.reduce(label)
    edges = graph.reduce(partial(_cell_links, layers, clusters, count)).tocoo()
    links: list[dict[int, float]] = [{} for _ in range(count)]
    typical_edge = (layers.spread * layers.n_layers / 2) ** 2
    smaller, larger = np.sort([sizes[edges.row], sizes[edges.col]], axis=0)
    weights = edges.data + typical_edge * np.minimum(CONTACT_SHARE * larger / smaller, 1)
    pairs = zip(edges.row.tolist(), edges.col.tolist(), weights.tolist(), strict=True)
    bridges = [
        (*cluster_of_group[[near, far]].tolist(), typical_edge * _fading(width, layers))
        for width, near, far in gaps
    ]
    joined = DisjointSet(range(count))
    for a, b, weight in (*pairs, *bridges):
        if a != b:
            links[a][b] = links[b][a] = max(links[a].get(b, 0), weight)
            joined.merge(a, b)
    # The points whose edges joined two groups may have moved to a third since.
    for a, b in pairwise(cluster_of_group.tolist()):
        if joined.merge(a, b):
            links[a][b] = links[b][a] = CONTACT_SHARE * typical_edge
    return ClusterGraph(sizes.tolist(), links)


def _fading(width: float, layers: Layers) -> float:
    return math.sqrt(layers.typical_radius / max(width, layers.typical_radius))


def _label_cell(
    layers: Layers,
    groups: ScratchArray,
    cluster_of_group: np.ndarray,
    out: ScratchArray,
    cell: Span,
) -> np.ndarray:
    """Returns the clusters' sizes, in which a point counts by its density."""
    out.write(cell[0], clusters := cluster_of_group.take(groups.rows(*cell)))
    spread = layers.spread
    densities = np.clip(spread * layers.typical_radius / layers.radii.rows(*cell), 1, spread**2)
    sizes = np.floor(SIZE_UNIT * densities) * layers.counts.rows(*cell)
    return np.bincount(clusters, sizes, cluster_of_group.max() + 1)


def _cell_links(layers: Layers, clusters: ScratchArray, count: int, cell: Span) -> csr_array:
    edges = cell_edges(cell, layers.view(), clusters.view(), 1)
    return csr_array((edges["weight"], (edges["a"], edges["b"])), (count, count))
