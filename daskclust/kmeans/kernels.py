"""Distances from one block of rows to the centres, by exact differences."""

import numpy as np

from daskclust.runtime.jit import kernel
from daskclust.runtime.simd import WIDE, item, smaller, store, where, wide
from daskclust.runtime.tiles import TILE, fill_tile, squared_distance


@kernel
def assign(
    block: np.ndarray,
    centers: np.ndarray,
    tile: np.ndarray,
    labels: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Find each row's nearest centre and the squared distance. `tile` has two spare lines."""
    n_columns = block.shape[1]
    for start in range(0, len(block), TILE):
        count = fill_tile(block, start, tile)
        for row in range(0, count, WIDE):
            least, nearest = wide(np.inf), wide(0.0)
            for center in range(len(centers)):
                square = squared_distance(tile, row, centers, center, n_columns)
                nearest = where(square < least, center, nearest)
                least = smaller(square, least)
            store(tile, (n_columns, row), nearest)
            store(tile, (n_columns + 1, row), least)
        for row in range(count):
            labels[row + start] = item(tile, (n_columns, row))
            squares[row + start] = item(tile, (n_columns + 1, row))


@kernel
def accumulate(
    block: np.ndarray,
    weights: np.ndarray,
    centers: np.ndarray,
    tile: np.ndarray,
    labels: np.ndarray,
    squares: np.ndarray,
    counts: np.ndarray,
    offsets: np.ndarray,
) -> tuple[float, int, float]:
    """Add each row's offset from its nearest centre to `offsets`.

    Returns the inertia, and the row that is farthest from its centre with its squared distance.
    Empty `weights` are all 1. `labels` and `squares` are workspace for one tile.
    """
    inertia, farthest, largest = 0.0, 0, 0.0
    for start in range(0, len(block), TILE):
        rows = block[start : start + TILE]
        assign(rows, centers, tile, labels, squares)
        for row in range(len(rows)):
            center = np.uint32(labels[row])
            weight = weights[start + row] if len(weights) else 1.0
            counts[center] += weight
            for column in range(rows.shape[1]):
                offsets[center, column] += weight * (rows[row, column] - centers[center, column])
            inertia += weight * squares[row]
            if squares[row] > largest:
                farthest, largest = start + row, squares[row]
    return inertia, farthest, largest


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
