"""The nearest points found so far, in sorted lists."""

from typing import NamedTuple

import numpy as np

from daskclust.runtime.jit import inline
from daskclust.runtime.simd import LANES, any_lane, item, load_lanes, narrow, shifted, store, where


class Neighbors(NamedTuple):
    points: np.ndarray  # (queries, count), nearest first; -1 where there are too few
    squares: np.ndarray

    def part(self, queries: slice | np.ndarray) -> Neighbors:
        return Neighbors(self.points[queries], self.squares[queries])


def nothing_found(n_queries: int, count: int) -> Neighbors:
    return Neighbors(np.full((n_queries, count), -1, np.int32), np.full((n_queries, count), np.inf))


@inline
def insert(found: Neighbors, query: int, point: int, square: float, keys: np.ndarray) -> None:
    """Put the point where it belongs, and shift the farther ones."""
    points, squares = found
    row, rank, count = np.uint64(query), points.shape[1], points.shape[1]
    while rank:
        prior, prior_square = item(points, (row, rank - 1)), item(squares, (row, rank - 1))
        if prior_square < square or (prior_square == square and keys[prior] < keys[point]):
            break
        if rank < count:
            points[row, np.uint64(rank)], squares[row, np.uint64(rank)] = prior, prior_square
        rank -= 1
    if rank < count:
        points[row, np.uint64(rank)], squares[row, np.uint64(rank)] = point, square


@inline
def insert_by_vectors(found: Neighbors, query: int, point: int, square: float) -> bool:
    """The same without a branch to mispredict. It declines ties, and lists of odd lengths."""
    points, squares = found
    count = points.shape[1]
    if count % LANES:
        return False
    is_tie = False
    for rank in range(0, count, LANES):
        is_tie |= any_lane(load_lanes(squares, (query, rank)) == square)
    if is_tie:
        return False
    last_squares, last_points = narrow(-np.inf), load_lanes(points, (query, 0))
    for rank in range(0, count, LANES):
        at = (query, rank)
        own_squares, own_points = load_lanes(squares, at), load_lanes(points, at)
        prior_squares = shifted(last_squares, own_squares)
        stays, is_place = own_squares < square, prior_squares < square
        store(squares, at, where(stays, own_squares, where(is_place, square, prior_squares)))
        moved = where(is_place, point, shifted(last_points, own_points))
        store(points, at, where(stays, own_points, moved))
        last_squares, last_points = own_squares, own_points
    return True


@inline
def place(
    found: Neighbors, query: int, rank: int, point: int, square: float, keys: np.ndarray
) -> None:
    """Put the point at a rank that is known, but for the equally near points that share it."""
    points, squares = found
    row = np.uint64(query)
    for slot in range(np.uint64(rank), np.uint64(points.shape[1])):
        rival = points[row, slot]
        if rival < 0:
            points[row, slot], squares[row, slot] = point, square
            return
        if keys[point] < keys[rival]:
            points[row, slot], point = point, rival
