"""Measures the gaps between the components that the connection graph leaves."""

import numpy as np

from daskclust.data.scratch import ScratchArray
from daskclust.legclust.union_find import components_of_links
from daskclust.neighbors.choice import MOST_TREE_COLUMNS
from daskclust.neighbors.graph import NeighborGraph, least_key
from daskclust.neighbors.scan import Searched, scan_nearest
from daskclust.neighbors.tree import build_tree
from daskclust.neighbors.tree_search import search_across_groups

# Gaps are measured between about this many points, and at least one of each group.
GAP_SAMPLE_POINTS = 2**11

Gap = tuple[float, int, int]  # its width, and the groups on its two sides


def measure_gaps(
    graph: NeighborGraph, groups: ScratchArray, component_of_group: np.ndarray, leaves: np.ndarray
) -> list[Gap]:
    """The edges of a minimum spanning tree over the components, by Borůvka's method.

    It uses the points with the largest keys, a sample that no order of the rows changes.
    `leaves` holds each group's rows and largest key.
    """
    rows_of_component = np.bincount(component_of_group, leaves["rows"])
    if len(rows_of_component) == 1:
        return []
    share = GAP_SAMPLE_POINTS / len(rows_of_component) / rows_of_component
    least_keys = np.minimum(least_key(share[component_of_group]), leaves["key"])
    _, points, keys, sampled_groups = graph.sample(least_keys, groups)
    tree = None
    if points.shape[1] <= MOST_TREE_COLUMNS:
        tree, order = build_tree(points, keys)
        points, keys, sampled_groups = points[order], keys[order], sampled_groups[order]

    gaps: list[Gap] = []
    components = component_of_group[sampled_groups]
    while components.max() > 0:
        tagged = Searched(points, components.astype(float))
        if tree:
            found = search_across_groups(tree, tagged.groups)
        else:
            found = scan_nearest(tagged, keys, tagged)
        by_width = np.lexsort((keys, found.squares[:, 0]))
        near = by_width[np.unique(components[by_width], return_index=True)[1]]
        far = found.points[near, 0]
        widths = np.sqrt(found.squares[near, 0])
        gaps += zip(widths, sampled_groups[near], sampled_groups[far], strict=True)
        components = components_of_links(components[far])[components]
    return gaps
