"""The default merge rule, from the layers to a dendrogram."""

import math

import numpy as np

from daskclust.data.scratch import Scratch, ScratchArray
from daskclust.errors import InputError
from daskclust.legclust.agglomeration import merge_graph
from daskclust.legclust.condense import Condensed, condense
from daskclust.legclust.connections import Weighting
from daskclust.legclust.dendrogram import Dendrogram, complete, order_branches
from daskclust.legclust.elementary import Elementary, elementary_clusters
from daskclust.legclust.groups import assign_groups, measure_gaps
from daskclust.legclust.layers import Layers
from daskclust.neighbors.index import Index


def default_min_size(n_rows: int) -> int:
    """Chance clumps grow slowly with the data, so the limit's share of the rows shrinks."""
    root = math.isqrt(n_rows)
    return max(root // 4, min(root // 2 + 1, 10))


def build_hierarchy(
    index: Index,
    layers: Layers,
    rule: Weighting,
    n_clusters: int,
    min_size: int | None,
    scratch: Scratch,
) -> tuple[Dendrogram, ScratchArray]:
    """A dendrogram of at least `n_clusters` groups, and the group of each point."""
    elementary, condensed = _condensed_tree(index, layers, rule, n_clusters, min_size, scratch)
    forest = order_branches(condensed.branches)
    cluster_of_point = elementary.of_point.view()
    groups = assign_groups(
        index, cluster_of_point, condensed.branch_of_cluster, forest.group_of_branch, scratch
    )
    group_rows = np.zeros(len(forest.leaves), np.int64)
    for cell in index.cells:
        rows = np.bincount(groups.rows(*cell), index.counts.rows(*cell), len(group_rows))
        group_rows += rows.astype(np.int64)
    gaps = measure_gaps(index, groups, forest.component_of_group, forest.leaves)
    return complete(forest, gaps, group_rows), groups


def _condensed_tree(
    index: Index,
    layers: Layers,
    rule: Weighting,
    n_clusters: int,
    min_size: int | None,
    scratch: Scratch,
) -> tuple[Elementary, Condensed]:
    """If there are too few groups, lower a default size limit, and then do without step 3."""
    default = default_min_size(index.n_rows)
    sizes = [min_size] if min_size else [default >> i for i in range(default.bit_length())]
    temporary, most = scratch.sibling(), 0
    for link in (True, False):
        elementary = elementary_clusters(index, layers, temporary, link)
        merges = merge_graph(index, layers, elementary, rule, temporary)
        for size in sizes:
            condensed = condense(elementary.clusters, merges, index.n_rows, size, temporary)
            if condensed.n_groups >= n_clusters:
                return elementary, condensed
            most = max(most, condensed.n_groups)
    raise InputError(
        f"The data forms at most {most} clusters of min_cluster_size={min_size} rows, "
        f"not {n_clusters}. Lower one of the two."
    )
