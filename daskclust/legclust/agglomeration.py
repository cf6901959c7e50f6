"""Merges the connection graph: each cell's task as far as is certain, then the driver."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.rows import stacked
from daskclust.data.scratch import Scratch, ScratchArray, require_scratch_space
from daskclust.data.source import Span
from daskclust.legclust.connections import cell_edges
from daskclust.legclust.elementary import Elementary
from daskclust.legclust.layers import Layers
from daskclust.legclust.linkage import (
    CLUSTER,
    EDGE,
    SLOT_BYTES,
    agglomerate,
    build_graph,
    graph_bytes,
    remaining_edges,
)
from daskclust.legclust.neighborhoods import ALL_POINTS
from daskclust.neighbors.graph import NeighborGraph
from daskclust.runtime.budget import current_budget


class _Shrunk[Array: (np.ndarray, ScratchArray)](NamedTuple):
    """What is left of some cells' graph. Clusters go by their elementary numbers."""

    merges: Array
    edges: Array
    survivors: Array
    clusters: Array


def task_bytes_per_point(n_layers: int) -> int:
    return n_layers * (2 * EDGE.itemsize + 2 * SLOT_BYTES) + graph_bytes(1, 0)


def scratch_bytes_per_point(n_layers: int, n_columns: int, in_pieces: bool) -> int:
    """An estimate for the layers and the graph. Few edges reach the driver in few dimensions."""
    share_left = 0.1 if in_pieces else min(1.0, (n_columns / 8) ** 2)
    return round(4 * n_layers + 64 + share_left * n_layers * (EDGE.itemsize + 2 * SLOT_BYTES))


def merge_graph(
    graph: NeighborGraph,
    layers: Layers,
    elementary: Elementary,
    min_connections: int,
    scratch: Scratch,
) -> list[ScratchArray]:
    """All merges, in parts, each after those that it builds on."""
    # Without the list of cells, of which a worker would hold one copy for each of its tasks.
    arrays = (elementary.of_point, elementary.clusters, elementary.strides)
    shrink = partial(_shrink, layers, *arrays, min_connections)
    store = partial(_store, scratch, scratch.sibling())
    parts = graph.collect(shrink, elementary.cells, finalize=store, checkpoint="cells")
    merges = [part.merges for part in parts]
    if any(part.edges.shape[0] for part in parts):
        merges.append(_merge_rest(parts, elementary, scratch))
    return merges


def _shrink(
    layers: Layers,
    of_point: ScratchArray,
    all_clusters: ScratchArray,
    strides: ScratchArray | None,
    min_connections: int,
    cell: Span,
    owned: Span,
) -> _Shrunk[np.ndarray]:
    sampled = strides.view() if strides else ALL_POINTS
    edges = cell_edges(cell, layers.view(), of_point.view(), min_connections, sampled)
    numbers = _renumber(edges, *owned)
    clusters, memory = all_clusters.take(numbers), Scratch()
    graph = build_graph(clusters, lambda: [edges], memory)
    merges = agglomerate(graph, memory).copy()
    # If no cluster had to wait, every edge now lies inside one.
    edges = remaining_edges(graph) if clusters["waits"].any() else np.empty(0, EDGE)
    for records, field in ((merges, "kept"), (merges, "gone"), (edges, "a"), (edges, "b")):
        records[field] = numbers.take(records[field])

    n_owned = owned[1] - owned[0]
    survivors = np.flatnonzero(graph.parents[:n_owned] == np.arange(n_owned))
    clusters = np.zeros(len(survivors), CLUSTER)
    for field in ("size", "key"):
        clusters[field] = graph.nodes[field][survivors]
    return _Shrunk(merges, edges, numbers.take(survivors), clusters)


def _store(
    lasting: Scratch, temporary: Scratch, cells: Iterator[_Shrunk[np.ndarray]]
) -> _Shrunk[ScratchArray]:
    merges, *rest = map(stacked, zip(*cells, strict=True))
    return _Shrunk(lasting.store(merges), *map(temporary.store, rest))


def _renumber(edges: np.ndarray, first: int, stop: int) -> np.ndarray:
    """Number the cell's own clusters from 0, then the others. Returns their former numbers."""
    ends, n_owned = np.concatenate([edges["a"], edges["b"]]) - first, stop - first
    foreign = np.flatnonzero((ends < 0) | (ends >= n_owned))
    others, places = np.unique(ends[foreign], return_inverse=True)
    ends[foreign] = n_owned + places
    edges["a"], edges["b"] = ends.reshape(2, -1)
    return first + np.concatenate([np.arange(n_owned, dtype=np.int32), others])


def _merge_rest(
    parts: list[_Shrunk[ScratchArray]], elementary: Elementary, scratch: Scratch
) -> ScratchArray:
    n_nodes = sum(part.survivors.shape[0] for part in parts)
    needed = graph_bytes(n_nodes, sum(part.edges.shape[0] for part in parts))
    space = Scratch(on_disk=2 * needed > current_budget().driver)
    if space.folder:
        require_scratch_space("Merging the connection graph", needed)

    numbers, clusters = space.workspace((n_nodes,), np.int32), space.workspace((n_nodes,), CLUSTER)
    place_of = scratch.workspace((elementary.cells[-1][1],), np.int32)
    start = 0
    for part in parts:
        places = slice(start, start + part.survivors.shape[0])
        numbers[places], clusters[places] = part.survivors.view(), part.clusters.view()
        place_of[numbers[places]] = np.arange(start, places.stop)
        start = places.stop

    def edge_parts() -> Iterator[np.ndarray]:
        for part in parts:
            edges = part.edges.view().copy()
            edges["a"], edges["b"] = place_of.take(edges["a"]), place_of.take(edges["b"])
            yield edges

    merges = agglomerate(build_graph(clusters, edge_parts, space), space)
    for start in range(0, len(merges), 2**20):
        piece = merges[start : start + 2**20]
        piece["kept"], piece["gone"] = numbers.take(piece["kept"]), numbers.take(piece["gone"])
    return scratch.store(merges)
