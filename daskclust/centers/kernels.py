"""Lloyd's iteration on one block of rows."""

import math
from typing import Any

import numpy as np

from daskclust.centers.nearest import Workspace, assign_rows, prepare_centers, row_at
from daskclust.runtime.jit import inline, kernel
from daskclust.runtime.simd import (
    LANES,
    WIDE,
    Vector,
    fma,
    item,
    load,
    load_first,
    narrow,
    square_between,
    store,
    total,
)
from daskclust.runtime.tiles import fill_tile, squared_distance, tile_rows

# The rounding error of a centre: relative to the deviation within clusters, and to its own size.
ROUNDING, EPSILON = 2.0**-40, 2.0**-52


@kernel
def assign(
    block: np.ndarray, order: np.ndarray, space: Workspace, labels: np.ndarray, squares: np.ndarray
) -> None:
    """In that order, fill `labels`, and unless it is empty, `squares` with squared distances."""
    scale = prepare_centers(space)
    for start in range(0, len(block), len(space.nearest)):
        count = assign_rows(block, order, start, scale, space)
        for place in range(count):
            labels[np.uint64(start + place)] = item(space.nearest, (place,))
        for place in range(start, start + count if len(squares) else 0):
            row, center = row_at(order, place), item(labels, (place,))
            squares[place] = square_between(block, row, space.centers, center)


@kernel
def iterate(
    block: np.ndarray,
    order: np.ndarray,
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
        inertia = _accumulate(block, order, weights, space, counts, offsets)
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
    block: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    space: Workspace,
    counts: np.ndarray,
    sums: np.ndarray,
) -> float:
    scale, inertia, centers = prepare_centers(space), narrow(0.0), space.centers
    whole = block.shape[1] - block.shape[1] % LANES
    for start in range(0, len(block), len(space.nearest)):
        for place in range(assign_rows(block, order, start, scale, space)):
            row, center = row_at(order, start + place), np.uint32(item(space.nearest, (place,)))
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
