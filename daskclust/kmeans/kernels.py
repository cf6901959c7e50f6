"""Distances from one block of rows to the centres.

The nearest centre is always the one that exact differences give. A float32 matrix product finds it
several times faster, and is trusted only where the runner-up lies beyond all its rounding error.
"""

from typing import Any, NamedTuple

import numpy as np

from daskclust.runtime.jit import inline, kernel
from daskclust.runtime.simd import (
    LANES,
    WIDE,
    Vector,
    any_lane,
    fma,
    item,
    larger,
    load,
    load_first,
    load_wide,
    narrow,
    prefetch,
    smaller,
    store,
    to_float32,
    to_int32,
    total,
    where,
    wide,
    wide_float32,
)
from daskclust.runtime.tiles import TILE, fill_tile, squared_distance

# The product takes this many centres at a time.
CENTER_STEP = 4
# Few enough rows at a time that they stay in the nearest cache until they are added up.
ROW_STEP = 2 * WIDE


class Centers(NamedTuple):
    exact: np.ndarray  # its lines are padded to whole vectors
    origin: np.ndarray
    scale: float
    rough: np.ndarray  # float32: minus the scaled offsets from the origin, each under 1 long
    halves: np.ndarray  # float32: half their squared lengths. Those that pad the step are infinite


class Workspace(NamedTuple):
    tile: np.ndarray
    rough: np.ndarray  # float32: a wide vector of rows, as scaled offsets from the origin
    nearest: np.ndarray  # int32


@kernel
def assign(block: np.ndarray, centers: Centers, space: Workspace, labels: np.ndarray) -> None:
    for start in range(0, len(block), ROW_STEP):
        for row in range(_assign_rows(block, start, centers, space)):
            labels[np.uint64(start + row)] = item(space.nearest, (row,))


@kernel
def accumulate(
    block: np.ndarray,
    weights: np.ndarray,
    centers: Centers,
    space: Workspace,
    counts: np.ndarray,
    offsets: np.ndarray,
) -> float:
    """Add each row's offset from its nearest centre to `offsets`, and return the inertia.

    Empty `weights` are all 1. The lines of `offsets` are padded to whole vectors.
    """
    inertia, n_columns = narrow(0.0), block.shape[1]
    rest = n_columns % LANES
    whole = n_columns - rest
    for start in range(0, len(block), ROW_STEP):
        for row in range(start, start + _assign_rows(block, start, centers, space)):
            center = np.uint32(item(space.nearest, (row - start,)))
            weight, squares = item(weights, (row,)) if len(weights) else 1.0, narrow(0.0)
            counts[center] += weight
            for column in range(0, whole, LANES):
                offset = load(block, (row, column)) - load(centers.exact, (center, column))
                squares = _add(offset, weight, offsets, (center, column), squares)
            if rest:
                tail = load_first(block, (row, whole), rest) - load(centers.exact, (center, whole))
                squares = _add(tail, weight, offsets, (center, whole), squares)
            inertia = fma(squares, weight, inertia)
    return total(inertia)


@inline
def _add(
    offset: Vector, weight: float, sums: np.ndarray, at: tuple[Any, int], squares: Vector
) -> Vector:
    store(sums, at, fma(offset, weight, load(sums, at)))
    return fma(offset, offset, squares)


@inline
def _assign_rows(block: np.ndarray, start: int, centers: Centers, space: Workspace) -> int:
    """Fill `space.nearest` for one step of rows, and return their number."""
    count, n_columns = fill_tile(block[start : start + ROW_STEP], 0, space.tile), block.shape[1]
    upcoming, fetched = block[start + 2 * ROW_STEP : start + 3 * ROW_STEP], 0
    per_step = -(-ROW_STEP * n_columns * CENTER_STEP // len(centers.rough))
    lengths = _roughen(centers, space)
    ranking = (wide_float32(0.0), wide_float32(np.inf), wide_float32(np.inf))
    for first in range(0, len(centers.rough), CENTER_STEP):
        fetched = prefetch(upcoming, fetched, per_step)
        a, b, c, d = _scores(first, centers, space)
        ranking = _ranked(b, first + 1, _ranked(a, first, ranking))
        ranking = _ranked(d, first + 3, _ranked(c, first + 2, ranking))
    nearest, least, second = ranking
    store(space.nearest, (0,), to_int32(nearest))
    # Twice the error of a score is under (d + 4) roundings of 2 + the row's squared length.
    is_sure = (lengths + 2.0) * ((n_columns + 4) * 2.0**-23) < second - least
    if any_lane(where(is_sure, wide_float32(0.0), 1.0) == 1.0):
        _assign_exactly(n_columns, centers.exact, space)
    return count


@inline
def _ranked(
    score: Vector, center: int, ranking: tuple[Vector, ...]
) -> tuple[Vector, Vector, Vector]:
    """The nearest centre so far, its score, and that of the runner-up."""
    nearest, least, second = ranking
    return (
        where(score < least, center, nearest),
        smaller(score, least),
        smaller(larger(score, least), second),
    )


@inline
def _roughen(centers: Centers, space: Workspace) -> Vector:
    """Returns the squared lengths."""
    lengths = wide_float32(0.0)
    for column in range(len(centers.origin)):
        origin = item(centers.origin, (column,))
        offsets = to_float32(
            (load_wide(space.tile, (column, 0)) - origin) * centers.scale,
            (load_wide(space.tile, (column, WIDE)) - origin) * centers.scale,
        )
        store(space.rough, (column, 0), offsets)
        lengths = fma(offsets, offsets, lengths)
    return lengths


@inline
def _scores(first: int, centers: Centers, space: Workspace) -> tuple[Vector, ...]:
    """Half the squared distances to four centres, less what all have in common."""
    rough, halves = centers.rough, centers.halves
    a, b = wide_float32(item(halves, (first,))), wide_float32(item(halves, (first + 1,)))
    c, d = wide_float32(item(halves, (first + 2,))), wide_float32(item(halves, (first + 3,)))
    for column in range(rough.shape[1]):
        offsets = load_wide(space.rough, (column, 0))
        a = fma(offsets, item(rough, (first, column)), a)
        b = fma(offsets, item(rough, (first + 1, column)), b)
        c = fma(offsets, item(rough, (first + 2, column)), c)
        d = fma(offsets, item(rough, (first + 3, column)), d)
    return a, b, c, d


@kernel
def _assign_exactly(n_columns: int, centers: np.ndarray, space: Workspace) -> None:
    for row in (0, WIDE):
        least, nearest = wide(np.inf), wide(0.0)
        for center in range(len(centers)):
            square = squared_distance(space.tile, row, centers, center, n_columns)
            nearest = where(square < least, center, nearest)
            least = smaller(square, least)
        store(space.nearest, (row,), to_int32(nearest))


@kernel
def distances(block: np.ndarray, centers: np.ndarray, tile: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, of shape (centres, rows), with squared distances."""
    n_columns = block.shape[1]
    for start in range(0, len(block), TILE):
        count = fill_tile(block, start, tile)
        for center in range(len(centers)):
            for row in range(0, count, WIDE):
                square = squared_distance(tile, row, centers, center, n_columns)
                store(tile, (n_columns, row), square)
            for row in range(count):
                out[center, start + row] = item(tile, (n_columns, row))
