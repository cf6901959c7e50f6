"""Lloyd's iteration on one block of rows.

The nearest centre is always the one that exact differences give. A float32 matrix product finds it
several times faster, and is trusted only where the runner-up lies beyond all its rounding error.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from daskclust.runtime.jit import inline, kernel
from daskclust.runtime.simd import (
    LANES,
    WIDE,
    Vector,
    aligned,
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
from daskclust.runtime.tiles import fill_tile, squared_distance, tile_rows

# The product takes this many centres at a time.
CENTER_STEP = 4
# Few enough rows at a time that they stay in the nearest cache until they are added up.
ROW_STEP = 2 * WIDE
# The rounding error of a centre: relative to the deviation within clusters, and to its own size.
ROUNDING, EPSILON = 2.0**-40, 2.0**-52


class Workspace(NamedTuple):
    centers: np.ndarray  # its lines are padded to whole vectors
    origin: np.ndarray
    centers32: np.ndarray  # float32: minus the scaled offsets from the origin, under 1 long
    halves: np.ndarray  # float32: half their squared lengths. Those that pad the step are infinite
    tile: np.ndarray
    rows32: np.ndarray  # float32: a wide vector of rows, as scaled offsets from the origin
    nearest: np.ndarray  # int32


def new_workspace(centers: np.ndarray) -> Workspace:
    k, d = centers.shape
    padded_k = -(-k // CENTER_STEP) * CENTER_STEP
    own = aligned(k, -(-d // LANES) * LANES)
    own[:, :d] = centers
    return Workspace(
        own,
        np.empty(d),
        np.zeros((padded_k, d), np.float32),
        np.full(padded_k, np.inf, np.float32),
        aligned(d, ROW_STEP),
        aligned(d, ROW_STEP, dtype=np.float32),
        np.empty(ROW_STEP, np.int32),
    )


@kernel
def assign(block: np.ndarray, space: Workspace, labels: np.ndarray, squares: np.ndarray) -> None:
    """Fill `labels`, and unless it is empty, `squares` with the squared distances."""
    scale = _centers_to_float32(space)
    for start in range(0, len(block), ROW_STEP):
        count = _assign_rows(block, start, scale, space)
        for row in range(count):
            labels[np.uint64(start + row)] = item(space.nearest, (row,))
        for row in range(start, start + count if len(squares) else 0):
            lanes = narrow(0.0)
            for column in range(0, block.shape[1], LANES):
                offset = _offset(block, row, column, space.centers, item(labels, (row,)))
                lanes = fma(offset, offset, lanes)
            squares[row] = total(lanes)


@kernel
def iterate(
    block: np.ndarray,
    weights: np.ndarray,
    space: Workspace,
    counts: np.ndarray,
    offsets: np.ndarray,
    most_moves: int,
    tol: float,
) -> float:
    """Move the centres until they converge. Then sum the rows' weights and offsets for each.

    Returns the inertia. Empty `weights` are all 1. `offsets` is shaped as the workspace's centres.
    """
    while True:
        counts[:], offsets[:] = 0.0, 0.0
        inertia = _accumulate(block, weights, space, counts, offsets)
        if most_moves == 0:
            return inertia
        shift = move_centers(space.centers, block.shape[1], counts, offsets, inertia)
        if shift == 0:
            return inertia
        most_moves = 0 if shift <= tol else most_moves - 1


@kernel
def move_centers(
    centers: np.ndarray, n_columns: int, counts: np.ndarray, offsets: np.ndarray, inertia: float
) -> float:
    """Lloyd's update: move each centre to the mean of its rows. One without rows stays.

    Returns the sum of the squared moves, over the variance within clusters per column. The
    variance of the data would make any move look small once one cluster lies far from the others.
    """
    weight, shift = 0.0, 0.0
    for center in range(len(counts)):
        weight += counts[center]
    variance = inertia / (weight * n_columns)
    rounding = ROUNDING * math.sqrt(variance)
    for center in range(len(counts)):
        for column in range(n_columns if counts[center] else 0):
            move = offsets[center, column] / counts[center]
            # A centre whose rows are unchanged stays exactly, so that even tol=0 is reached.
            if abs(move) > rounding + EPSILON * abs(centers[center, column]):
                centers[center, column] += move
                shift += move * move
    return shift / variance if shift else 0.0


@inline
def _accumulate(
    block: np.ndarray, weights: np.ndarray, space: Workspace, counts: np.ndarray, sums: np.ndarray
) -> float:
    scale, inertia, centers = _centers_to_float32(space), narrow(0.0), space.centers
    whole = block.shape[1] - block.shape[1] % LANES
    for start in range(0, len(block), ROW_STEP):
        for row in range(start, start + _assign_rows(block, start, scale, space)):
            center = np.uint32(item(space.nearest, (row - start,)))
            weight, squares = item(weights, (row,)) if len(weights) else 1.0, narrow(0.0)
            counts[center] += weight
            for column in range(0, whole, LANES):
                offset = load(block, (row, column)) - load(centers, (center, column))
                squares = _add(offset, weight, sums, (center, column), squares)
            if whole < block.shape[1]:
                offset = _offset(block, row, whole, centers, center)
                squares = _add(offset, weight, sums, (center, whole), squares)
            inertia = fma(squares, weight, inertia)
    return total(inertia)


@inline
def _offset(block: np.ndarray, row: int, column: int, centers: np.ndarray, center: Any) -> Vector:
    """A narrow vector from `column` on, with zeros beyond the last."""
    values = load_first(block, (row, column), block.shape[1] - column)
    return values - load(centers, (center, column))


@inline
def _add(
    offset: Vector, weight: float, sums: np.ndarray, at: tuple[Any, int], squares: Vector
) -> Vector:
    store(sums, at, fma(offset, weight, load(sums, at)))
    return fma(offset, offset, squares)


@inline
def _assign_rows(block: np.ndarray, start: int, scale: float, space: Workspace) -> int:
    """Fill `space.nearest` for one step of rows, and return their number."""
    count, n_columns = fill_tile(block[start : start + ROW_STEP], space.tile), block.shape[1]
    upcoming, fetched = block[start + 2 * ROW_STEP : start + 3 * ROW_STEP], 0
    per_step = -(-ROW_STEP * n_columns * CENTER_STEP // len(space.halves))
    lengths = _rows_to_float32(scale, space)
    ranking = (wide_float32(0.0), wide_float32(np.inf), wide_float32(np.inf))
    for first in range(0, len(space.halves), CENTER_STEP):
        fetched = prefetch(upcoming, fetched, per_step)
        a, b, c, d = _scores(first, space)
        ranking = _ranked(b, first + 1, _ranked(a, first, ranking))
        ranking = _ranked(d, first + 3, _ranked(c, first + 2, ranking))
    nearest, least, second = ranking
    store(space.nearest, (0,), to_int32(nearest))
    # Twice the error of a score is under (d + 4) roundings of 2 + the row's squared length.
    is_sure = (lengths + 2.0) * ((n_columns + 4) * 2.0**-23) < second - least
    if any_lane(where(is_sure, wide_float32(0.0), 1.0) == 1.0):
        _assign_exactly(space)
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


@kernel
def _centers_to_float32(space: Workspace) -> float:
    """Fill `centers32` and `halves`, and return the factor by which they are scaled."""
    centers, origin, longest = space.centers, space.origin, 1e-300
    origin[:] = 0.0
    for center in range(len(centers)):
        for column in range(len(origin)):
            origin[column] += centers[center, column] / len(centers)
    for center in range(len(centers)):
        longest = max(_squared_offset(space, center), longest)
    scale = longest**-0.5
    for center in range(len(centers)):
        space.halves[center] = _squared_offset(space, center) / longest / 2
        for column in range(len(origin)):
            space.centers32[center, column] = (origin[column] - centers[center, column]) * scale
    return scale


@inline
def _squared_offset(space: Workspace, center: int) -> float:
    square = 0.0
    for column in range(len(space.origin)):
        offset = space.centers[center, column] - space.origin[column]
        square += offset * offset
    return square


@inline
def _rows_to_float32(scale: float, space: Workspace) -> Vector:
    """Fill `rows32` from the tile, and return the rows' squared lengths."""
    lengths = wide_float32(0.0)
    for column in range(len(space.origin)):
        origin = item(space.origin, (column,))
        offsets = to_float32(
            (load_wide(space.tile, (column, 0)) - origin) * scale,
            (load_wide(space.tile, (column, WIDE)) - origin) * scale,
        )
        store(space.rows32, (column, 0), offsets)
        lengths = fma(offsets, offsets, lengths)
    return lengths


@inline
def _scores(first: int, space: Workspace) -> tuple[Vector, ...]:
    """Half the squared distances to four centres, less what all have in common."""
    centers32, halves = space.centers32, space.halves
    a, b = wide_float32(item(halves, (first,))), wide_float32(item(halves, (first + 1,)))
    c, d = wide_float32(item(halves, (first + 2,))), wide_float32(item(halves, (first + 3,)))
    for column in range(centers32.shape[1]):
        offsets = load_wide(space.rows32, (column, 0))
        a = fma(offsets, item(centers32, (first, column)), a)
        b = fma(offsets, item(centers32, (first + 1, column)), b)
        c = fma(offsets, item(centers32, (first + 2, column)), c)
        d = fma(offsets, item(centers32, (first + 3, column)), d)
    return a, b, c, d


@kernel
def _assign_exactly(space: Workspace) -> None:
    centers, n_columns = space.centers, len(space.origin)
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
    for start in range(0, len(block), tile_rows(tile)):
        count = fill_tile(block[start : start + tile_rows(tile)], tile)
        for center in range(len(centers)):
            for row in range(0, count, WIDE):
                square = squared_distance(tile, row, centers, center, n_columns)
                store(tile, (n_columns, row), square)
            for row in range(count):
                out[center, start + row] = item(tile, (n_columns, row))
