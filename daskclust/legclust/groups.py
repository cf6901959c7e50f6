"""Gives every point its group."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.condense import STRAY, Condensed
from daskclust.legclust.elementary import Elementary
from daskclust.legclust.layers import Layers
from daskclust.neighbors.graph import NeighborGraph
from daskclust.neighbors.search import NeighborSearch


def assign_groups(
    graph: NeighborGraph,
    layers: Layers,
    elementary: Elementary,
    condensed: Condensed,
    group_of_branch: np.ndarray,
) -> tuple[ScratchArray, np.ndarray]:
    """The group of each point, and the rows of each group."""
    branches = graph.scratch.sibling().store(condensed.branch_of_cluster)
    tables = (branches, np.append(group_of_branch, STRAY))
    known = graph.map(partial(_look_up, elementary.of_point, tables), np.float64)
    return adopt_strays(graph, layers, known, condensed.n_groups)


def adopt_strays(
    graph: NeighborGraph, layers: Layers, known: ScratchArray, n_groups: int
) -> tuple[ScratchArray, np.ndarray]:
    """A stray joins its first neighbour that has a group, or else the nearest point with one."""
    groups = graph.new_values(np.int32)
    return groups, graph.reduce(partial(_adopt, graph.search, layers, known, groups, n_groups))


def renumber_groups(
    graph: NeighborGraph, groups: ScratchArray, numbers: np.ndarray
) -> ScratchArray:
    return graph.map(partial(_look_up, groups, [numbers]), np.int32)


def _look_up(
    of_point: ScratchArray, tables: Sequence[ScratchArray | np.ndarray], cell: Span
) -> np.ndarray:
    """Pass each point's value through the tables in turn."""
    values = of_point.rows(*cell)
    for table in tables:
        values = table.take(values)
    return values


def _adopt(
    search: NeighborSearch,
    layers: Layers,
    known: ScratchArray,
    out: ScratchArray,
    n_groups: int,
    cell: Span,
) -> np.ndarray:
    all_groups, groups = known.view(), known.rows(*cell).copy()
    strays, near = np.flatnonzero(groups == STRAY), layers.neighbors.rows(*cell)
    for layer in range(layers.n_layers):
        groups[strays] = all_groups.take(near[strays, layer])
        strays = strays[groups[strays] == STRAY]
    if len(strays):
        found = search.around_points(cell[0] + strays, 1, all_groups)
        groups[strays] = all_groups[found.points[:, 0]]
    out.write(cell[0], groups)
    return np.bincount(groups.astype(np.intp), layers.counts.rows(*cell), n_groups).astype(np.int64)
