"""Gives every point its group, and measures the gaps that the connection graph leaves."""

from functools import partial

import numpy as np

from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.data.source import Span
from daskclust.legclust.condense import STRAY
from daskclust.legclust.union_find import components_of_pairs
from daskclust.neighbors.distinct import HASH_RANGE
from daskclust.neighbors.finder import Finder
from daskclust.neighbors.index import Index, StoredTree
from daskclust.neighbors.tree import build_tree
from daskclust.neighbors.tree_search import search_tree
from daskclust.runtime.tasks import Tasks

# Gaps are measured between about this many points, at a cost that grows with their square.
GAP_SAMPLE_POINTS = 2**11

Gap = tuple[float, int, int]  # its width, and the groups on its two sides


def assign_groups(
    index: Index,
    finder: Finder,
    cluster_of_point: np.ndarray,
    branch_of_cluster: np.ndarray,
    group_of_branch: np.ndarray,
    scratch: Scratch,
) -> tuple[ScratchArray, np.ndarray]:
    """The group of each point, and the rows of each group. A stray joins the nearest point's."""
    known = scratch.sibling().array((index.capacity,), np.float64)
    group_or_stray = np.append(group_of_branch, STRAY)
    for start, stop in index.cells:
        known.write(start, group_or_stray[branch_of_cluster[cluster_of_point[start:stop]]])
    groups, n_groups = scratch.array((index.capacity,), np.int32), int(group_of_branch.max()) + 1
    adopt = partial(_adopt_strays, finder, index.counts, known, groups, n_groups)
    return groups, Tasks.over(adopt, index.cells).reduce(np.add)


def _adopt_strays(
    finder: Finder,
    counts: ScratchArray,
    known: ScratchArray,
    out: ScratchArray,
    n_groups: int,
    cell: Span,
) -> np.ndarray:
    all_groups = known.view()
    groups = known.rows(*cell).copy()
    strays = np.flatnonzero(groups == STRAY)
    found = finder.around_points(cell[0] + strays, 1, all_groups)
    groups[strays] = all_groups[found.points[:, 0]]
    out.write(cell[0], groups)
    return np.bincount(groups.astype(np.intp), counts.rows(*cell), n_groups).astype(np.int64)


def measure_gaps(
    index: Index, groups: ScratchArray, component_of_group: np.ndarray, leaves: np.ndarray
) -> list[Gap]:
    """The edges of a minimum spanning tree over the components, by Borůvka's method.

    It uses the points with the largest keys, a sample that no order of the rows changes.
    `leaves` holds each group's rows and largest key.
    """
    rows_of_component = np.bincount(component_of_group, leaves["rows"])
    if len(rows_of_component) == 1:
        return []
    share = GAP_SAMPLE_POINTS / len(rows_of_component) / rows_of_component
    least_keys = np.minimum(HASH_RANGE * (1 - share[component_of_group]), leaves["key"])
    parts = Tasks.over(partial(_sample, index.tree, groups, least_keys), index.cells).compute()
    points, keys, sampled_groups = map(np.concatenate, zip(*parts, strict=True))
    tree, order = build_tree(points, keys)
    sampled_groups = sampled_groups[order]

    gaps: list[Gap] = []
    components = component_of_group[sampled_groups]
    while components.max() > 0:
        tags = components.astype(float)
        found = search_tree(tree, tree.points[: len(order)], 1, tags, tags)
        by_width = np.lexsort((tree.keys, found.squares[:, 0]))
        near = by_width[np.unique(components[by_width], return_index=True)[1]]
        far = found.points[near, 0]
        widths = np.sqrt(found.squares[near, 0])
        gaps += zip(widths, sampled_groups[near], sampled_groups[far], strict=True)
        components = components_of_pairs(components[near], components[far], len(near))[components]
    return gaps


def _sample(
    tree: StoredTree, groups: ScratchArray, least_keys: np.ndarray, cell: Span
) -> tuple[np.ndarray, ...]:
    keys, own_groups = tree.keys.rows(*cell), groups.rows(*cell)
    chosen = keys >= least_keys[own_groups]
    return tree.points.rows(*cell)[chosen], keys[chosen], own_groups[chosen]
