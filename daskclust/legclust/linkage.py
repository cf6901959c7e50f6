"""Average linkage on a sparse graph: merge by connection weight over the product of sizes.

The rule is reducible, so two clusters that are each other's best match can merge at once
(the nearest-neighbour chain). Weights are integers and ties go to the lower key, so the tree
does not depend on how the nodes are numbered.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from daskclust.data.scratch import Scratch
from daskclust.legclust.union_find import find
from daskclust.runtime.jit import inline, kernel, readonly

EDGE = np.dtype([("a", np.int32), ("b", np.int32), ("weight", np.int64)])
MERGE = np.dtype([("kept", np.int32), ("gone", np.int32), ("similarity", np.float64)])
CLUSTER = np.dtype(
    [
        ("size", np.float64),
        ("key", np.float64),  # the largest among its points
        ("cohesion", np.float64),  # the similarity of the merge that made it, or 0
        ("rows", np.int32),
        ("waits", np.bool_),  # it may have edges that this graph lacks, so it must not merge here
    ],
    align=True,
)
# A node owns a run of `capacity` edge slots, of which `used` are filled. A cluster's edges lie
# in the runs of its nodes, which `next` chains up to `last`.
_NODE = np.dtype(
    [
        ("size", np.float64),
        ("key", np.float64),
        ("seen_in", np.int64),  # the last scan that met this node
        ("seen_at", np.int64),  # the slot in which that scan put its edge to it
        ("first_edge", np.int64),
        ("capacity", np.int32),
        ("used", np.int32),
        ("next", np.int32),
        ("last", np.int32),
        ("waits", np.bool_),
    ],
    align=True,
)
SLOT_BYTES = 12


class Graph(NamedTuple):
    nodes: np.ndarray
    parents: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


def graph_bytes(n_nodes: int, n_edges: int) -> int:
    return n_nodes * (_NODE.itemsize + MERGE.itemsize + 8) + 2 * SLOT_BYTES * n_edges


def build_graph(
    clusters: np.ndarray, edge_parts: Callable[[], Iterable[np.ndarray]], scratch: Scratch
) -> Graph:
    """`edge_parts` is called twice, so that the edges need never be in memory together."""
    nodes = scratch.workspace(clusters.shape, _NODE)
    for field in ("size", "key", "waits"):
        nodes[field] = clusters[field]
    for edges in edge_parts():
        _count_edges(nodes, readonly(edges))
    parents = scratch.workspace(clusters.shape, np.int32)
    n_slots = _lay_out(nodes, parents)
    targets, weights = (scratch.workspace((n_slots,), kind) for kind in (np.int32, np.int64))
    graph = Graph(nodes, parents, targets, weights)
    for edges in edge_parts():
        _add_edges(graph, readonly(edges))
    return graph


def agglomerate(graph: Graph, scratch: Scratch) -> np.ndarray:
    """Make every merge that is certain, in place. Each comes after those that it builds on."""
    merges = scratch.workspace(graph.nodes.shape, MERGE)
    chain = scratch.workspace(graph.nodes.shape, np.int32)
    return merges[: _follow_chains(graph, chain, merges)]


def remaining_edges(graph: Graph) -> np.ndarray:
    edges = np.empty(len(graph.targets) // 2, EDGE)
    return edges[: _collect_edges(graph, edges)].copy()


@kernel
def _count_edges(nodes: np.ndarray, edges: np.ndarray) -> None:
    for i in range(len(edges)):
        nodes[edges[i].a].capacity += 1
        nodes[edges[i].b].capacity += 1


@kernel
def _lay_out(nodes: np.ndarray, parents: np.ndarray) -> int:
    n_slots = 0
    for i in range(len(nodes)):
        node = nodes[i]
        parents[i], node.last, node.next, node.first_edge = i, i, -1, n_slots
        n_slots += node.capacity
    return n_slots


@kernel
def _add_edges(graph: Graph, edges: np.ndarray) -> None:
    for i in range(len(edges)):
        edge = edges[i]
        for source, target in ((edge.a, edge.b), (edge.b, edge.a)):
            node = graph.nodes[source]
            slot = node.first_edge + node.used
            graph.targets[slot], graph.weights[slot] = target, edge.weight
            node.used += 1


@kernel
def _follow_chains(graph: Graph, chain: np.ndarray, merges: np.ndarray) -> int:
    nodes, parents, n_merges, scan = graph.nodes, graph.parents, 0, 0
    for origin in range(len(nodes)):
        depth = 0
        while depth or (parents[origin] == origin and not nodes[origin].waits):
            if depth == 0:
                chain[0], depth = origin, 1
            scan += 1
            top = find(parents, chain[depth - 1])
            match, similarity = _best_match(graph, top, scan)
            if match < 0 or nodes[match].waits:
                for i in range(depth):
                    nodes[chain[i]].waits = True
                break
            if depth == 1 or match != chain[depth - 2]:
                chain[depth] = match
                depth += 1
                continue
            # The later node stays, so that clusters wait their turn and grow evenly.
            merge = merges[n_merges]
            merge.kept, merge.gone, merge.similarity = max(top, match), min(top, match), similarity
            kept, gone = nodes[merge.kept], nodes[merge.gone]
            parents[merge.gone] = merge.kept
            nodes[kept.last].next, kept.last = merge.gone, gone.last
            kept.size, kept.key = kept.size + gone.size, max(kept.key, gone.key)
            n_merges += 1
            depth -= 2
    return n_merges


@kernel
def _collect_edges(graph: Graph, edges: np.ndarray) -> int:
    n_edges = 0
    for cluster in range(len(graph.nodes)):
        if graph.parents[cluster] != cluster:
            continue
        _best_match(graph, cluster, ~cluster)
        run = cluster
        while run >= 0:
            node = graph.nodes[run]
            for slot in range(node.first_edge, node.first_edge + node.used):
                if graph.targets[slot] > cluster:
                    edge = edges[n_edges]
                    edge.a, edge.b, edge.weight = cluster, graph.targets[slot], graph.weights[slot]
                    n_edges += 1
            run = node.next
    return n_edges


@inline
def _best_match(graph: Graph, cluster: int, scan: int) -> tuple[int, float]:
    """The most similar cluster, or -1. Parallel edges are summed in place on the way."""
    nodes, parents, targets, weights = graph
    best, best_score, size = -1, 0.0, nodes[cluster].size
    reading = writing = cluster
    slot = nodes[writing].first_edge
    while reading >= 0:
        first = nodes[reading].first_edge
        for edge in range(first, first + nodes[reading].used):
            target, weight = find(parents, targets[edge]), weights[edge]
            if target == cluster:
                continue
            other = nodes[target]
            if other.seen_in == scan:
                weight += weights[other.seen_at]
            else:
                while slot == nodes[writing].first_edge + nodes[writing].capacity:
                    nodes[writing].used = nodes[writing].capacity
                    writing = nodes[writing].next
                    slot = nodes[writing].first_edge
                other.seen_in, other.seen_at, targets[slot] = scan, slot, target
                slot += 1
            weights[other.seen_at] = weight
            score = weight / (size * other.size)
            if score > best_score or (score == best_score and other.key <= nodes[best].key):
                best, best_score = target, score
        reading = nodes[reading].next
    nodes[writing].used, nodes[writing].next = slot - nodes[writing].first_edge, -1
    nodes[cluster].last = writing
    return best, best_score
