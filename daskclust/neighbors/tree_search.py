"""Exact search in a tree, for a vector of neighbouring queries at a time.

Distances are sums of squared differences, taken in column order. They are therefore the same
to the last bit however the points are divided, and so are the neighbours.
"""

from typing import NamedTuple

import numpy as np

from daskclust.neighbors.found import Neighbors, insert, nothing_found, place
from daskclust.neighbors.tree import DEEPEST, LEAF, Tree, bounding_boxes
from daskclust.runtime.jit import all_readonly, inline, kernel, readonly
from daskclust.runtime.simd import (
    LANES,
    Vector,
    aligned,
    any_lane,
    fma,
    item,
    lane_bits,
    larger,
    load,
    lowest_bit,
    narrow,
    smaller,
    store,
    total,
    where,
)

# Candidates are noted until the distances that count are known, because few of them will stay.
MOST_NOTED = 512
# Beyond every distance, but below the infinity that stands for a query's own group.
LARGEST = 1e300


class _Workspace(NamedTuple):
    """The last axis of an array with several runs over the queries of one vector."""

    queries: np.ndarray  # one line per column, then the queries' groups
    least: np.ndarray  # the smallest squares so far, in order
    squares: np.ndarray  # to the points of one leaf
    noted_squares: np.ndarray
    noted_points: np.ndarray
    ranks: np.ndarray  # of one noted point
    nodes: np.ndarray  # a stack of nodes still to visit
    bounds: np.ndarray  # the squared distances to their boxes


class _Groups(NamedTuple):
    of_points: np.ndarray
    of_queries: np.ndarray
    of_nodes: np.ndarray  # that all of a node's points share, or NaN; empty if it is not known


def search_tree(
    tree: Tree, queries: np.ndarray, count: int, groups: np.ndarray, query_groups: np.ndarray
) -> Neighbors:
    """The nearest points outside each query's own group. Queries should be in tree order."""
    return _neighbors(tree, queries, count, _Groups(groups, query_groups, np.empty(0)))


def search_across_groups(tree: Tree, groups: np.ndarray) -> Neighbors:
    """For each of the tree's points, the nearest in another group, however large the groups are."""
    lowest, highest = bounding_boxes(groups[:, None], tree.links)[:, :, 0].T
    of_nodes = np.where(lowest == highest, lowest, np.nan)
    return _neighbors(tree, tree.points[: len(groups)], 1, _Groups(groups, groups, of_nodes))


def _neighbors(tree: Tree, queries: np.ndarray, count: int, groups: _Groups) -> Neighbors:
    found = nothing_found(len(queries), count)
    space = _Workspace(
        queries=aligned(queries.shape[1] + 1, LANES),
        least=aligned(count, LANES),
        squares=aligned(LEAF, LANES),
        noted_squares=aligned(MOST_NOTED + LEAF + 1, LANES),
        noted_points=np.empty(MOST_NOTED + LEAF, np.intp),
        ranks=aligned(LANES),
        nodes=np.empty(DEEPEST, np.intp),
        bounds=aligned(DEEPEST, LANES),
    )
    _search(all_readonly(tree), all_readonly(groups), readonly(queries), space, found)
    return found


@kernel
def _search(
    tree: Tree, groups: _Groups, queries: np.ndarray, space: _Workspace, found: Neighbors
) -> None:
    for start in range(0, len(queries), LANES):
        _begin(queries, groups.of_queries, start, space)
        space.nodes[0], depth, n_noted, is_empty = len(tree.links) - 1, 1, 0, True
        while depth:
            depth -= 1
            node, bound = item(space.nodes, (depth,)), load(space.bounds, (depth, 0))
            worst = _worst(space)
            while any_lane(bound <= worst):
                if len(groups.of_nodes):
                    is_own = _query_groups(space) == item(groups.of_nodes, (node,))
                    if not any_lane(where(is_own, np.inf, bound) <= worst):
                        break
                first, second = item(tree.links, (node, 0)), item(tree.links, (node, 1))
                if first < 0:
                    if any_lane(_measure_leaf(tree.points, ~first, second, space) <= worst):
                        n_before = n_noted
                        n_noted = _note(groups.of_points, ~first, second, n_noted, space)
                        _merge_into_least(n_before, n_noted, space)
                    break
                to_first = _box_square(tree.boxes, first, space.queries)
                to_second = _box_square(tree.boxes, second, space.queries)
                if total(to_second - to_first) < 0:
                    first, second, to_first, to_second = second, first, to_second, to_first
                space.nodes[depth] = second
                store(space.bounds, (depth, 0), to_second)
                depth += any_lane(to_second <= worst)
                node, bound = first, to_first
            if depth == 0 or n_noted >= MOST_NOTED:
                _keep_nearest(tree.keys, start, n_noted, is_empty, space, found)
                n_noted, is_empty = 0, False


@inline
def _begin(queries: np.ndarray, groups: np.ndarray, start: int, space: _Workspace) -> None:
    n_queries, n_columns = queries.shape
    for lane in range(LANES):
        query = min(start + lane, n_queries - 1)
        for column in range(n_columns):
            space.queries[column, lane] = item(queries, (query, column))
        space.queries[n_columns, lane] = item(groups, (query,))
    for rank in range(len(space.least)):
        store(space.least, (rank, 0), narrow(LARGEST))
    store(space.bounds, (0, 0), narrow(0.0))


@inline
def _worst(space: _Workspace) -> Vector:
    return load(space.least, (len(space.least) - 1, 0))


@inline
def _query_groups(space: _Workspace) -> Vector:
    return load(space.queries, (len(space.queries) - 1, 0))


@inline
def _box_square(boxes: np.ndarray, node: int, queries: np.ndarray) -> Vector:
    square = narrow(0.0)
    for column in range(boxes.shape[2]):
        query = load(queries, (column, 0))
        below = item(boxes, (node, 0, column)) - query
        above = query - item(boxes, (node, 1, column))
        gap = larger(larger(below, above), 0.0)
        square = fma(gap, gap, square)
    return square


@inline
def _measure_leaf(points: np.ndarray, start: int, stop: int, space: _Workspace) -> Vector:
    """Returns the least of the squares."""
    nearest = narrow(np.inf)
    for point in range(start, stop, 4):
        s0 = s1 = s2 = s3 = narrow(0.0)
        for column in range(points.shape[1]):
            query = load(space.queries, (column, 0))
            d0 = query - item(points, (point, column))
            d1 = query - item(points, (point + 1, column))
            d2 = query - item(points, (point + 2, column))
            d3 = query - item(points, (point + 3, column))
            s0, s1, s2, s3 = fma(d0, d0, s0), fma(d1, d1, s1), fma(d2, d2, s2), fma(d3, d3, s3)
        store(space.squares, (point - start, 0), s0)
        store(space.squares, (point - start + 1, 0), s1)
        store(space.squares, (point - start + 2, 0), s2)
        store(space.squares, (point - start + 3, 0), s3)
        nearest = smaller(nearest, smaller(smaller(s0, s1), smaller(s2, s3)))
    return nearest


@inline
def _note(groups: np.ndarray, start: int, stop: int, n_noted: int, space: _Workspace) -> int:
    """Note the points of the measured leaf that may count. Returns the new number of notes."""
    worst, query_groups = _worst(space), _query_groups(space)
    for point in range(start, stop):
        own_group = query_groups == item(groups, (point,))
        square = where(own_group, np.inf, load(space.squares, (point - start, 0)))
        store(space.noted_squares, (n_noted, 0), square)
        space.noted_points[np.uint64(n_noted)] = point
        n_noted += any_lane(square <= worst)
    return n_noted


@inline
def _merge_into_least(first: int, stop: int, space: _Workspace) -> None:
    """Sort these notes in, two at a time, because that halves the loads and stores."""
    store(space.noted_squares, (stop, 0), narrow(np.inf))
    for note in range(first, stop, 2):
        a, b = load(space.noted_squares, (note, 0)), load(space.noted_squares, (note + 1, 0))
        low, high = smaller(a, b), larger(a, b)
        prior = second_prior = narrow(0.0)
        for rank in range(len(space.least)):
            kept = load(space.least, (rank, 0))
            arriving = smaller(larger(prior, low), larger(second_prior, high))
            store(space.least, (rank, 0), smaller(arriving, kept))
            prior, second_prior = kept, prior


@inline
def _keep_nearest(
    keys: np.ndarray, start: int, n_noted: int, is_empty: bool, space: _Workspace, found: Neighbors
) -> None:
    """Move the noted points that still count to `found`. If it is empty, nothing has to shift."""
    worst, real_lanes = _worst(space), (1 << min(LANES, len(found.points) - start)) - 1
    for note in range(n_noted):
        squares, point = load(space.noted_squares, (note, 0)), item(space.noted_points, (note,))
        lanes = lane_bits(squares <= worst) & real_lanes
        if lanes:
            store(space.ranks, (0,), _count_below(space.least, squares))
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            square = item(space.noted_squares, (note, lane))
            if is_empty:
                place(found, start + lane, int(item(space.ranks, (lane,))), point, square, keys)
            else:
                insert(found, start + lane, point, square, keys)


@inline
def _count_below(least: np.ndarray, squares: Vector) -> Vector:
    count = narrow(0.0)
    for rank in range(len(least)):
        count = count + where(load(least, (rank, 0)) < squares, 1.0, 0.0)
    return count
