"""The default merge rule, from the layers to a dendrogram."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from daskclust.data.checkpoints import checkpointed
from daskclust.data.scratch import ScratchArray
from daskclust.errors import InputError
from daskclust.legclust.agglomeration import merge_graph
from daskclust.legclust.cluster_graph import cluster_graph
from daskclust.legclust.condense import Condensed, Limits, condense
from daskclust.legclust.conductance import weigh_conductance
from daskclust.legclust.dendrogram import Dendrogram
from daskclust.legclust.dips import dip_meter
from daskclust.legclust.elementary import Elementary, elementary_clusters
from daskclust.legclust.evidence import (
    measure_signs,
    share_of_many,
    small_sides,
    weigh,
    with_dips,
)
from daskclust.legclust.forest import in_leaf_order, join_components, order_branches
from daskclust.legclust.gaps import measure_gaps
from daskclust.legclust.groups import assign_groups, renumber_groups
from daskclust.legclust.layers import Layers
from daskclust.legclust.ordering import convincing_first, split_gains
from daskclust.legclust.pieces import contract_cells
from daskclust.legclust.probe import CURVED
from daskclust.legclust.steps import clear_gaps
from daskclust.legclust.survey import Borders, GroupSums, survey
from daskclust.legclust.voting import Grouping, vote_on_clusters, vote_on_groups
from daskclust.neighbors.graph import NeighborGraph

ISLAND_LAYERS = 2  # by default, an island is a group if it could fill this many neighbourhoods
ISLAND_PARTS = 4  # the borders of cells may cut it into so many, each of which must stay a piece


def default_min_size(n_rows: int) -> int:
    """Chance clumps grow slowly with the data, so the limit's share of the rows shrinks."""
    root = math.isqrt(n_rows)
    return max(root // 4, min(root // 2 + 1, 10))


class Demands(NamedTuple):
    n_groups: int  # at least
    min_size: int | None
    min_connections: int


class Hierarchy(NamedTuple):
    dendrogram: Dendrogram
    group_of_point: ScratchArray
    sums: GroupSums


def build_hierarchy(graph: NeighborGraph, layers: Layers, demands: Demands) -> Hierarchy:
    elementary, condensed = _condensed_tree(graph, layers, demands)
    forest = order_branches(condensed.branches)
    groups, rows = assign_groups(graph, layers, elementary, condensed, forest.group_of_branch)
    gaps = measure_gaps(graph, groups, forest.component_of_group, forest.leaves)
    linkage, places = in_leaf_order(join_components(forest, gaps, rows))
    groups = renumber_groups(graph, groups, places)

    least_rows = demands.min_size or (default_min_size(graph.n_rows) + 1) // 2
    grouping = Grouping(groups, rows[np.argsort(places)])
    groups, rows = grouping = vote_on_groups(graph, layers, grouping, least_rows)
    sums, borders = survey(graph, layers, groups, linkage)
    gains = _gains(graph, layers, groups, linkage, forest.n_components, sums, borders)
    gaps = [(width, places[near], places[far]) for width, near, far in gaps]
    graph_of = partial(cluster_graph, graph, layers, groups, gaps=gaps)
    linkage = convincing_first(linkage, gains > 0, graph_of)
    dendrogram = Dendrogram(linkage, rows, scores=np.r_[0, np.sort(gains)[::-1].cumsum()])
    clusters = dendrogram.cut(dendrogram.best_count(resolution=1))
    groups, rows = vote_on_clusters(graph, layers, grouping, clusters, demands.min_size or 1)
    return Hierarchy(dendrogram._replace(group_rows=rows), groups, sums)


def _gains(
    graph: NeighborGraph,
    layers: Layers,
    groups: ScratchArray,
    linkage: np.ndarray,
    n_components: int,
    sums: GroupSums,
    borders: Borders,
) -> np.ndarray:
    if len(linkage) == 0:
        return np.empty(0)
    is_apart, small = borders.edges == 0, small_sides(linkage, sums.points)
    if graph.holds_bits:
        evidence = weigh_conductance(graph, layers, groups, sums.points, linkage, borders)
        return split_gains(linkage, evidence, small)
    signs = measure_signs(linkage, n_components, sums, borders, layers)
    if layers.dimension < CURVED:
        is_apart |= clear_gaps(graph, layers, groups, sums.points, linkage)
    if share_of_many(layers.dimension):
        dip_of = dip_meter(graph, groups, sums.points, linkage, layers.redundancy)
        signs = with_dips(signs, linkage, small, layers.dimension, is_apart, dip_of)
    return split_gains(linkage, weigh(signs, layers.dimension, is_apart), small)


def _condensed_tree(
    graph: NeighborGraph, layers: Layers, demands: Demands
) -> tuple[Elementary, Condensed]:
    """If there are too few groups, lower a default size limit, and then start from finer parts."""
    n_clusters, min_size, min_connections = demands
    default = default_min_size(graph.n_rows)
    sizes = [min_size] if min_size else [default >> i for i in range(default.bit_length())]
    island = max(ISLAND_LAYERS * layers.n_layers * layers.redundancy, 1)
    temporary, most = graph.scratch.sibling(), 0
    starts: dict[str, Callable[[], Elementary | None]] = {
        "components": partial(elementary_clusters, graph, layers, temporary, link=True),
        "points": partial(elementary_clusters, graph, layers, temporary, link=False),
    }
    if graph.search.buckets:
        piece = min(sizes[0], default)
        limits = Limits(piece, max(min(piece, island) // ISLAND_PARTS, 1))
        contract = partial(contract_cells, graph, layers, limits, min_connections, temporary)
        starts = {"pieces": contract} | starts
    for name, start in starts.items():
        if not (elementary := checkpointed(name, start)):
            continue
        merge = partial(merge_graph, graph, layers, elementary, min_connections, temporary)
        merges = checkpointed(f"merges of {name}", merge)
        for size in sizes:
            limits = Limits(size, min_size or min(size, island))
            condensed = condense(elementary.clusters, merges, graph.n_rows, limits, temporary)
            if condensed.n_groups >= n_clusters:
                return elementary, condensed
            most = max(most, condensed.n_groups)
    raise InputError(
        f"The data forms at most {most} connected clusters of min_cluster_size={min_size} rows, "
        f"not {n_clusters}. Lower one of the two."
    )
