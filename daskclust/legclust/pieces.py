"""Contracts a large, wide graph on the workers, to *pieces* that stand for elementary clusters.

In many dimensions nearly every point has a neighbour in another cell, so no merge within a cell is
certain. Each cell is therefore clustered alone, down to groups. Those are the pieces, and their
edges to all cells then count in merging them.
"""

from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from daskclust.data.arrays import MemoryArray
from daskclust.data.checkpoints import checkpointed
from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.condense import STRAY, Limits, condense
from daskclust.legclust.connections import cell_edges
from daskclust.legclust.elementary import Elementary, components, describe
from daskclust.legclust.groups import adopt_strays
from daskclust.legclust.layers import Layers
from daskclust.legclust.linkage import CLUSTER, agglomerate, build_graph
from daskclust.legclust.neighborhoods import sampling_strides
from daskclust.neighbors.graph import NeighborGraph
from daskclust.runtime.jit import all_readonly, readonly

type Described = tuple[np.ndarray, np.ndarray]  # the pieces, and how many points each has


def contract_cells(
    graph: NeighborGraph, layers: Layers, limits: Limits, min_connections: int, scratch: Scratch
) -> Elementary | None:
    """None if the cells have no pieces at all."""
    in_cell = checkpointed("room", partial(graph.new_values, np.int32))
    cut = partial(_cut_cell, layers, graph.keys, limits, min_connections, in_cell)
    cohesions = [
        cell for task in graph.collect(cut, finalize=list, checkpoint="cells") for cell in task
    ]
    spans = list(pairwise(accumulate(map(len, cohesions), initial=0)))
    if (count := spans[-1][1]) == 0:
        return None
    known = graph.map(partial(_shifted, in_cell), np.float64, spans)
    of_point, _ = adopt_strays(graph, layers, known, count)
    measure = partial(_describe_cell, layers, graph.keys, of_point, count)
    pieces, points = graph.reduce(measure, _joined)
    pieces["cohesion"], pieces["waits"] = np.concatenate(cohesions), True
    strides = scratch.store(sampling_strides(points))
    return Elementary(of_point, scratch.store(pieces), spans, strides)


def _cut_cell(
    layers: Layers,
    keys: ScratchArray,
    limits: Limits,
    min_connections: int,
    out: ScratchArray,
    cell: Span,
) -> np.ndarray:
    """Numbers the cell's pieces from 0. Returns the cohesion of each."""
    alone, whole, memory = all_readonly(layers.of_cell(cell)), (0, cell[1] - cell[0]), Scratch()
    of_point, clusters, _ = components(alone, keys.rows(*cell), np.array([whole]), memory, True)
    edges = cell_edges(whole, alone, readonly(of_point), min_connections)
    merges = agglomerate(build_graph(clusters, lambda: [edges], memory), memory)
    n_rows = int(alone.counts.sum())
    tree = condense(MemoryArray(clusters), [MemoryArray(merges)], n_rows, limits, memory)
    is_piece = tree.branches["children"][:, 0] < 0
    pieces = np.append(is_piece.cumsum() - 1, STRAY).take(tree.branch_of_cluster)
    out.write(cell[0], _without_rims(pieces.take(of_point), alone.neighbors))

    kept, gone = pieces[merges["kept"]], pieces[merges["gone"]]
    within, cohesions = (kept == gone) & (kept != STRAY), np.full(tree.n_groups, np.inf)
    np.minimum.at(cohesions, kept[within], merges["similarity"][within])
    return np.nan_to_num(cohesions, posinf=0)


def _without_rims(pieces: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
    """A point whose neighbours mostly lie in other cells was placed by few, and becomes a stray.

    Each piece keeps those that do better than its mean, or a cluster across several cells could
    lose all of its points.
    """
    inside = (neighbors.view(np.uint32) < len(neighbors)).sum(axis=1)
    means = np.bincount(pieces - STRAY, inside) / np.maximum(np.bincount(pieces - STRAY), 1)
    least = np.minimum(means[pieces - STRAY], neighbors.shape[1] / 2)
    return np.where(inside >= least, pieces, STRAY)


def _shifted(in_cell: ScratchArray, cell: Span, pieces: Span) -> np.ndarray:
    own = in_cell.rows(*cell)
    return np.where(own == STRAY, STRAY, pieces[0] + own)


def _describe_cell(
    layers: Layers, keys: ScratchArray, of_point: ScratchArray, count: int, cell: Span
) -> Described:
    pieces = np.zeros(count, CLUSTER)
    describe(layers.view(), keys.view(), np.array([cell]), of_point.view(), pieces)
    return pieces, np.bincount(of_point.rows(*cell), minlength=count)


def _joined(a: Described, b: Described) -> Described:
    joined = a[0].copy()
    for field, combine in (("size", np.add), ("rows", np.add), ("key", np.maximum)):
        joined[field] = combine(a[0][field], b[0][field])
    return joined, a[1] + b[1]
