"""The evidence for each split of bits, from the edges that leave its sides.

Fingerprints have valleys at every scale, so the signs in `evidence` say nothing about them.
"""

from functools import partial

import numpy as np

from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.dendrogram import child_pairs
from daskclust.legclust.layers import Layers
from daskclust.legclust.survey import Borders
from daskclust.neighbors.graph import NeighborGraph

# A split has no evidence either way if it cuts this share of its smaller side's edges, each
# weighed by its shared neighbours. benchmarks/molecules.py scores other values.
EVEN_CONDUCTANCE = 0.03
# Nor has it if both sides lose this share of their edges, as any part of mere noise does.
EVEN_LEAK = 0.5


def weigh_conductance(
    graph: NeighborGraph,
    layers: Layers,
    groups: ScratchArray,
    group_points: np.ndarray,
    linkage: np.ndarray,
    borders: Borders,
) -> np.ndarray:
    """From -1 to 1, for each row of the linkage matrix."""
    edges = (layers.n_layers * group_points).tolist()
    inner = graph.reduce(partial(_inner_edges, layers, groups, len(edges))).tolist()
    for (a, b), cut in zip(child_pairs(linkage), borders.edges.tolist(), strict=True):
        edges.append(edges[a] + edges[b])
        inner.append(inner[a] + inner[b] + cut)
    sides = linkage[:, :2].astype(np.intp)
    conductances = borders.overlaps / np.take(edges, sides).min(axis=1)
    leaks = (1 - np.divide(inner, edges))[sides].min(axis=1)
    ratios = np.maximum(conductances / EVEN_CONDUCTANCE, leaks / EVEN_LEAK)
    return (1 - ratios**2) / (1 + ratios**2)


def _inner_edges(layers: Layers, groups: ScratchArray, n_groups: int, cell: Span) -> np.ndarray:
    own = groups.rows(*cell)
    stay = (groups.take(layers.neighbors.rows(*cell)) == own[:, None]).sum(axis=1)
    return np.bincount(own, stay, n_groups)
