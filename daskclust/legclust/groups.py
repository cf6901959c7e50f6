"""Gives every point its group."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from daskclust.data.scratch import ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.condense import STRAY, Condensed
from daskclust.legclust.elementary import Elementary
from daskclust.neighbors.graph import NeighborGraph
from daskclust.neighbors.search import NeighborSearch


def assign_groups(
    graph: NeighborGraph, elementary: Elementary, condensed: Condensed, group_of_branch: np.ndarray
) -> tuple[ScratchArray, np.ndarray]:
    """The group of each point, and the rows of each group. A stray joins the nearest point's."""
    branches = graph.scratch.sibling().store(condensed.branch_of_cluster)
    tables = (branches, np.append(group_of_branch, STRAY))
    known = graph.map(partial(_look_up, elementary.of_point, tables), np.float64)
    groups, counts = graph.new_values(np.int32), graph.index.counts
    adopt = partial(_adopt_strays, graph.search, counts, known, groups, condensed.n_groups)
    return groups, graph.reduce(adopt)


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


def _adopt_strays(
    search: NeighborSearch,
    counts: ScratchArray,
    known: ScratchArray,
    out: ScratchArray,
    n_groups: int,
    cell: Span,
) -> np.ndarray:
    all_groups = known.view()
    groups = known.rows(*cell).copy()
    strays = np.flatnonzero(groups == STRAY)
    found = search.around_points(cell[0] + strays, 1, all_groups)
    groups[strays] = all_groups[found.points[:, 0]]
    out.write(cell[0], groups)
    return np.bincount(groups.astype(np.intp), counts.rows(*cell), n_groups).astype(np.int64)
