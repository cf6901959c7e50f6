"""Exact search in a tree, for a vector of neighbouring queries at a time.

Distances are sums of squared differences, taken in column order. They are therefore the same
to the last bit however the points are divided, and so are the neighbours.
"""

from typing import NamedTuple

import numpy as np

from daskclust.neighbors.tree import DEEPEST, LEAF, Tree
from daskclust.runtime.jit import all_frozen, frozen, inline, kernel
from daskclust.runtime.simd import (
    LANES,
    Vector,
    aligned,
    any_lane,
    fma,
    item,
    larger,
    load,
    narrow,
    store,
    total,
    where,
)

SQUARE, KEY, POINT = range(3)


class Neighbors(NamedTuple):
    points: np.ndarray  # (queries, count), nearest first; -1 where there are too few
    squares: np.ndarray


class _Workspace(NamedTuple):
    queries: np.ndarray  # one line per column, then the queries' groups
    best: np.ndarray  # (count, 3, LANES): the nearest so far, by SQUARE, KEY and POINT
    squares: np.ndarray  # to the points of one leaf
    hopeful: np.ndarray  # those of them that are near enough to some query
    nodes: np.ndarray  # a stack of nodes still to visit
    bounds: np.ndarray  # the squared distances to their boxes


def search_tree(
    tree: Tree, queries: np.ndarray, count: int, groups: np.ndarray, query_groups: np.ndarray
) -> Neighbors:
    """The nearest points outside each query's own group. Queries should be in tree order."""
    found = Neighbors(np.empty((len(queries), count), np.int32), np.empty((len(queries), count)))
    space = _Workspace(
        queries=aligned(queries.shape[1] + 1, LANES),
        best=aligned(count, 3, LANES),
        squares=aligned(LEAF, LANES),
        hopeful=np.empty(LEAF + 1, np.intp),
        nodes=np.empty(DEEPEST, np.intp),
        bounds=aligned(DEEPEST, LANES),
    )
    _search(all_frozen(tree), frozen(groups), frozen(queries), frozen(query_groups), space, found)
    return found


@kernel
def _search(
    tree: Tree,
    groups: np.ndarray,
    queries: np.ndarray,
    query_groups: np.ndarray,
    space: _Workspace,
    found: Neighbors,
) -> None:
    n_queries, n_columns = queries.shape
    for start in range(0, n_queries, LANES):
        for lane in range(LANES):
            query = min(start + lane, n_queries - 1)
            for column in range(n_columns):
                space.queries[column, lane] = item(queries, (query, column))
            space.queries[n_columns, lane] = query_groups[query]
        for rank in range(len(space.best)):
            store(space.best, (rank, SQUARE, 0), narrow(np.inf))
            store(space.best, (rank, KEY, 0), narrow(-1.0))
            store(space.best, (rank, POINT, 0), narrow(-1.0))
        _walk(tree, groups, space)
        for lane in range(min(LANES, n_queries - start)):
            for rank in range(len(space.best)):
                found.points[start + lane, rank] = item(space.best, (rank, POINT, lane))
                found.squares[start + lane, rank] = item(space.best, (rank, SQUARE, lane))


@inline
def _walk(tree: Tree, groups: np.ndarray, space: _Workspace) -> None:
    last = len(space.best) - 1
    space.nodes[0], depth = len(tree.links) - 1, 1
    store(space.bounds, (0, 0), narrow(0.0))
    while depth:
        depth -= 1
        node, bound = item(space.nodes, (depth,)), load(space.bounds, (depth, 0))
        worst = load(space.best, (last, SQUARE, 0))
        while any_lane(bound <= worst):
            first, second = item(tree.links, (node, 0)), item(tree.links, (node, 1))
            if first < 0:
                _scan_leaf(tree, groups, ~first, second, space)
                break
            to_first = _box_square(tree.boxes, first, space.queries)
            to_second = _box_square(tree.boxes, second, space.queries)
            if total(to_second - to_first) < 0:
                first, second, to_first, to_second = second, first, to_second, to_first
            space.nodes[depth] = second
            store(space.bounds, (depth, 0), to_second)
            depth += any_lane(to_second <= worst)
            node, bound = first, to_first


@inline
def _box_square(boxes: np.ndarray, node: int, queries: np.ndarray) -> Vector:
    square = narrow(0.0)
    for column in range(boxes.shape[2]):
        query = load(queries, (column, 0))
        below, above = (
            item(boxes, (node, 0, column)) - query,
            query - item(boxes, (node, 1, column)),
        )
        gap = larger(larger(below, above), 0.0)
        square = fma(gap, gap, square)
    return square


@inline
def _scan_leaf(tree: Tree, groups: np.ndarray, start: int, stop: int, space: _Workspace) -> None:
    points, n_columns = tree.points, tree.points.shape[1]
    for point in range(start, stop, 4):
        s0 = s1 = s2 = s3 = narrow(0.0)
        for column in range(n_columns):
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

    n_hopeful, worst = 0, load(space.best, (len(space.best) - 1, SQUARE, 0))
    for i in range(stop - start):
        space.hopeful[np.uint64(n_hopeful)] = i
        n_hopeful += any_lane(load(space.squares, (i, 0)) <= worst)
    query_groups = load(space.queries, (n_columns, 0))
    for h in range(n_hopeful):
        i = item(space.hopeful, (h,))
        own_group = query_groups == item(groups, (start + i,))
        square = where(own_group, np.inf, load(space.squares, (i, 0)))
        _insert(space.best, square, item(tree.keys, (start + i,)), start + i)


@inline
def _insert(best: np.ndarray, square: Vector, key: float, point: int) -> None:
    """Put the point into each lane's sorted list, where it belongs in it."""
    rank = len(best) - 1
    kept_square, kept_key, kept_point = _entry(best, rank)
    moves = _precedes(square, key, kept_square, kept_key)
    if not any_lane(moves):
        return
    while rank:
        prior_square, prior_key, prior_point = _entry(best, rank - 1)
        shifts = _precedes(square, key, prior_square, prior_key)
        store(
            best, (rank, SQUARE, 0), where(shifts, prior_square, where(moves, square, kept_square))
        )
        store(best, (rank, KEY, 0), where(shifts, prior_key, where(moves, key, kept_key)))
        store(best, (rank, POINT, 0), where(shifts, prior_point, where(moves, point, kept_point)))
        kept_square, kept_key, kept_point, moves = prior_square, prior_key, prior_point, shifts
        rank -= 1
    store(best, (0, SQUARE, 0), where(moves, square, kept_square))
    store(best, (0, KEY, 0), where(moves, key, kept_key))
    store(best, (0, POINT, 0), where(moves, point, kept_point))


@inline
def _entry(best: np.ndarray, rank: int) -> tuple[Vector, Vector, Vector]:
    return load(best, (rank, SQUARE, 0)), load(best, (rank, KEY, 0)), load(best, (rank, POINT, 0))


@inline
def _precedes(square: Vector, key: float, other_square: Vector, other_key: Vector) -> Vector:
    return (square < other_square) | ((square == other_square) & (key < other_key))
